/* usage: measure JOB
 *
 * Times messages between two ranks. Each rank reads the names of measures from the pipe JOB.RANK, and sleeps between
 * them, so that two jobs can take short turns:
 *   a number   half of a round trip of that many bytes
 *   rate       one 8-byte message in a stream of windows of 64
 *   match      one message among 10,000 posted receives, matched from the oldest on
 *   unmatch    the same, matched from the newest on
 * For each, the pipe JOB.times gets the microseconds, and the nanoseconds that a cache line took between the ranks.
 * Each figure is the median of batches, so that a stolen time slice doesn't count. */
#include <fcntl.h>
#include <mpi.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
enum { WINDOW = 64, POSTED = 10000, MAX_BATCHES = 1000, MAX_BYTES = 4 << 20 };
static const double SECONDS = 0.01;

static int rank;
static char *out, *in;
static atomic_long *line;
static MPI_Request requests[POSTED];

static double round_trips(int bytes) {
    int rounds = bytes > 65536 ? 4 : 50;
    double start = MPI_Wtime();
    for (int i = 0; i < rounds; i++) {
        if (rank == 0) MPI_Send(out, bytes, MPI_BYTE, 1, 0, WORLD);
        MPI_Recv(in, bytes, MPI_BYTE, !rank, 0, WORLD, MPI_STATUS_IGNORE);
        if (rank == 1) MPI_Send(out, bytes, MPI_BYTE, 0, 0, WORLD);
    }
    return (MPI_Wtime() - start) / rounds / 2;
}

static void acknowledge(void) {
    if (rank == 1) MPI_Send(out, 0, MPI_BYTE, 0, POSTED, WORLD);
    else MPI_Recv(in, 0, MPI_BYTE, 1, POSTED, WORLD, MPI_STATUS_IGNORE);
}

static double windows(int count) {
    double start = MPI_Wtime();
    for (int window = 0; window < count; window++) {
        for (int i = 0; i < WINDOW; i++) {
            if (rank == 0) MPI_Isend(out, 8, MPI_BYTE, 1, 0, WORLD, &requests[i]);
            else MPI_Irecv(in + 8 * i, 8, MPI_BYTE, 0, 0, WORLD, &requests[i]);
        }
        MPI_Waitall(WINDOW, requests, MPI_STATUSES_IGNORE);
        acknowledge();
    }
    return (MPI_Wtime() - start) / count / WINDOW;
}

/* Posting is timed too, since that is where an index costs. */
static double matches(int backwards) {
    double start = MPI_Wtime();
    for (int i = 0; rank == 1 && i < POSTED; i++) MPI_Irecv(in + 8 * i, 8, MPI_BYTE, 0, i, WORLD, &requests[i]);
    acknowledge();
    for (int i = 0; rank == 0 && i < POSTED; i++) MPI_Send(out, 8, MPI_BYTE, 1, backwards ? POSTED - 1 - i : i, WORLD);
    if (rank == 1) MPI_Waitall(POSTED, requests, MPI_STATUSES_IGNORE);
    acknowledge();
    return (MPI_Wtime() - start) / POSTED;
}

/* Passes a cache line to and fro, with no MPI. */
static double passes(int count) {
    static long turn;
    double start = MPI_Wtime();
    for (int i = 0; i < count; i++, turn += 2) {
        while (*line != turn + rank) continue;
        atomic_store_explicit(line, turn + rank + 1, memory_order_release);
    }
    return (MPI_Wtime() - start) / count / 2;
}

static int ascending(const void *a, const void *b) {
    return (*(const double *) a > *(const double *) b) - (*(const double *) a < *(const double *) b);
}

static double median(double (*batch)(int), int argument, double seconds) {
    static double times[MAX_BATCHES];
    int count = 0;
    batch(argument);
    double end = MPI_Wtime() + seconds;
    for (int more = 1; more; MPI_Bcast(&more, 1, MPI_INT, 0, WORLD)) {
        times[count++] = batch(argument);
        more = count < 3 || (count < MAX_BATCHES && MPI_Wtime() < end);
    }
    qsort(times, count, sizeof *times, ascending);
    return times[count / 2];
}

static FILE *open_pipe(const char *job, const char *end, const char *mode) {
    char name[256];
    snprintf(name, sizeof name, "%s.%s", job, end);
    FILE *pipe = fopen(name, mode);
    if (!pipe) perror(name), MPI_Abort(WORLD, 1);
    return pipe;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    FILE *measures = open_pipe(argv[1], rank ? "1" : "0", "r"), *times = open_pipe(argv[1], "times", "w");
    int shared = shm_open(argv[1], O_RDWR | O_CREAT, 0600);
    if (ftruncate(shared, sizeof *line)) perror(argv[1]), MPI_Abort(WORLD, 1);
    line = mmap(NULL, sizeof *line, PROT_READ | PROT_WRITE, MAP_SHARED, shared, 0);
    MPI_Barrier(WORLD);
    shm_unlink(argv[1]);
    out = memset(malloc(MAX_BYTES), 1, MAX_BYTES), in = memset(malloc(MAX_BYTES), 2, MAX_BYTES);
    for (char name[16]; fscanf(measures, "%15s", name) == 1 && strcmp(name, "end");) {
        double time = !strcmp(name, "rate") ? median(windows, 10, SECONDS)
                    : !strcmp(name, "match") ? median(matches, 0, SECONDS)
                    : !strcmp(name, "unmatch") ? median(matches, 1, SECONDS)
                    : median(round_trips, atoi(name), SECONDS);
        double pass = median(passes, 100, SECONDS / 20);
        if (rank == 0) fprintf(times, "%.4f %.0f\n", time * 1e6, pass * 1e9), fflush(times);
    }
    MPI_Finalize();
}

/* Times messages between two ranks. Prints "NAME MICROSECONDS" for each argument:
 *   a number   half of a round trip of that many bytes
 *   rate       one 8-byte message in a stream of windows of 64
 *   match      one message among 10,000 posted receives, matched from the oldest on
 *   unmatch    the same, matched from the newest on
 * Each figure is the median of batches, so that a stolen time slice doesn't count. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD
enum { WINDOW = 64, POSTED = 10000, MAX_BATCHES = 1000 };
static const double SECONDS = 0.15;

static int rank;
static char *out, *in;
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

static int ascending(const void *a, const void *b) {
    return (*(const double *) a > *(const double *) b) - (*(const double *) a < *(const double *) b);
}

static double median(double (*batch)(int), int argument) {
    static double times[MAX_BATCHES];
    int count = 0;
    batch(argument);
    double end = MPI_Wtime() + SECONDS;
    for (int more = 1; more; MPI_Bcast(&more, 1, MPI_INT, 0, WORLD)) {
        times[count++] = batch(argument);
        more = count < 3 || (count < MAX_BATCHES && MPI_Wtime() < end);
    }
    qsort(times, count, sizeof *times, ascending);
    return times[count / 2];
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    for (int i = 1; i < argc; i++) {
        int bytes = atoi(argv[i]), room = bytes + 8 * POSTED;
        out = memset(malloc(room), 1, room), in = memset(malloc(room), 2, room);
        double time = !strcmp(argv[i], "rate") ? median(windows, 10)
                    : !strcmp(argv[i], "match") ? median(matches, 0)
                    : !strcmp(argv[i], "unmatch") ? median(matches, 1)
                    : median(round_trips, bytes);
        if (rank == 0) printf("%s %.4f\n", argv[i], time * 1e6);
        free(out), free(in);
    }
    MPI_Finalize();
}

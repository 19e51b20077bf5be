/* Puts an MPI through what it asks of a transport, and checks every byte.
 * Arguments name the parts to run; with none, all but "threads" run. Rank 0 prints "ok" at the end. */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define CHECK(x) do { if (!(x)) { fprintf(stderr, "rank %d, line %d: %s\n", rank, __LINE__, #x); abort(); } } while (0)

static int rank, size, left, right;

static unsigned char *pattern(size_t length, int seed) {
    unsigned char *bytes = malloc(length + 1);
    for (size_t i = 0; i < length; i++) bytes[i] = i * 7 + (i >> 8) + (i >> 16) + seed;
    return bytes;
}

static void pass_round(MPI_Comm comm, int length) {
    unsigned char *out = pattern(length, rank), *expected = pattern(length, left), *in = calloc(length + 1, 1);
    MPI_Status status;
    int count;
    MPI_Sendrecv(out, length, MPI_BYTE, right, 1, in, length + 1, MPI_BYTE, left, 1, comm, &status);
    MPI_Get_count(&status, MPI_BYTE, &count);
    CHECK(count == length && !memcmp(in, expected, length) && !in[length]);
    free(out), free(in), free(expected);
}

static void sizes(void) {
    for (int length = 0; length < 5 << 20; length = length * 3 + 1) pass_round(WORLD, length);
}

/* All are sent before any receive is posted, and they are received in the opposite order. */
static void unexpected(void) {
    enum { COUNT = 3000 };
    static int values[COUNT];
    static MPI_Request requests[COUNT];
    for (int i = 0; i < COUNT; i++) {
        values[i] = i + rank;
        MPI_Isend(&values[i], 1, MPI_INT, right, i, WORLD, &requests[i]);
    }
    MPI_Barrier(WORLD);
    for (int i = COUNT - 1, value; i >= 0; i--) {
        MPI_Recv(&value, 1, MPI_INT, i % 2 ? left : MPI_ANY_SOURCE, i, WORLD, MPI_STATUS_IGNORE);
        CHECK(value == i + left);
    }
    MPI_Waitall(COUNT, requests, MPI_STATUSES_IGNORE);
}

static void probes(void) {
    enum { LONG = 300000 };
    unsigned char *out = pattern(LONG, rank), *expected = pattern(LONG, left), *in = calloc(LONG, 1);
    MPI_Request requests[2], never;
    MPI_Message message;
    MPI_Status status;
    int count, cancelled;
    MPI_Isend(out, LONG, MPI_BYTE, right, 5, WORLD, &requests[0]);
    MPI_Issend(out, 3, MPI_BYTE, right, 6, WORLD, &requests[1]);
    MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &message, &status);
    MPI_Get_count(&status, MPI_BYTE, &count);
    CHECK(status.MPI_SOURCE == left && status.MPI_TAG == 5 && count == LONG);
    MPI_Probe(left, MPI_ANY_TAG, WORLD, &status);
    CHECK(status.MPI_TAG == 6);
    MPI_Recv(in, 3, MPI_BYTE, left, 6, WORLD, MPI_STATUS_IGNORE);
    MPI_Mrecv(in, LONG, MPI_BYTE, &message, MPI_STATUS_IGNORE);
    CHECK(!memcmp(in, expected, LONG));
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);

    MPI_Irecv(in, 1, MPI_BYTE, left, 7, WORLD, &never);
    MPI_Cancel(&never);
    MPI_Wait(&never, &status);
    MPI_Test_cancelled(&status, &cancelled);
    CHECK(cancelled);
    free(out), free(in), free(expected);
}

static void truncation(void) {
    char out[64] = "too long", in[64] = "";
    MPI_Comm comm;
    MPI_Request request;
    int class;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    MPI_Isend(out, 64, MPI_CHAR, right, 0, comm, &request);
    MPI_Error_class(MPI_Recv(in, 3, MPI_CHAR, left, 0, comm, MPI_STATUS_IGNORE), &class);
    CHECK(class == MPI_ERR_TRUNCATE && !in[3]);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Comm_free(&comm);
}

static void datatypes(void) {
    for (int blocks = 3; blocks < 10000; blocks *= 50) {
        int count = blocks * 200, *out = malloc(count * sizeof(int)), *in = calloc(count, sizeof(int));
        MPI_Datatype halves;
        MPI_Type_vector(blocks, 100, 200, MPI_INT, &halves);
        MPI_Type_commit(&halves);
        for (int i = 0; i < count; i++) out[i] = i + rank;
        MPI_Sendrecv(out, 1, halves, right, 0, in, 1, halves, left, 0, WORLD, MPI_STATUS_IGNORE);
        for (int i = 0; i < count; i++) CHECK(in[i] == (i % 200 < 100 ? i + left : 0));
        MPI_Type_free(&halves);
        free(out), free(in);
    }
}

static void collectives(void) {
    for (int each = 1; each < 100000; each *= 40) {
        int count = each * size, *out = malloc(count * sizeof(int)), *in = malloc(count * sizeof(int));
        for (int i = 0; i < count; i++) out[i] = i + rank;
        MPI_Alltoall(out, each, MPI_INT, in, each, MPI_INT, WORLD);
        for (int i = 0; i < count; i++) CHECK(in[i] == rank * each + i % each + i / each);
        MPI_Allreduce(out, in, count, MPI_INT, MPI_SUM, WORLD);
        for (int i = 0; i < count; i++) CHECK(in[i] == i * size + size * (size - 1) / 2);
        free(out), free(in);
    }
}

static void one_sided(void) {
    enum { LONG = 1 << 20 };
    unsigned char *out = pattern(LONG, rank), *expected = pattern(LONG, left), *back = calloc(LONG, 1);
    unsigned char *exposed = calloc(LONG, 1);
    long total = 0, one = 1, before;
    MPI_Win window;
    MPI_Win_create(exposed, LONG, 1, MPI_INFO_NULL, WORLD, &window);
    MPI_Win_fence(0, window);
    MPI_Put(out, LONG, MPI_BYTE, right, 0, LONG, MPI_BYTE, window);
    MPI_Win_fence(0, window);
    MPI_Get(back, LONG, MPI_BYTE, right, 0, LONG, MPI_BYTE, window);
    MPI_Win_fence(0, window);
    CHECK(!memcmp(exposed, expected, LONG) && !memcmp(back, out, LONG));
    MPI_Win_free(&window);

    MPI_Win_create(&total, sizeof total, sizeof total, MPI_INFO_NULL, WORLD, &window);
    MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
    MPI_Fetch_and_op(&one, &before, MPI_LONG, 0, 0, MPI_SUM, window);
    MPI_Accumulate(&one, 1, MPI_LONG, 0, 0, 1, MPI_LONG, MPI_SUM, window);
    MPI_Win_unlock(0, window);
    MPI_Win_free(&window);
    CHECK(before >= 0 && before < 2 * size && total == (rank ? 0 : 2 * size));
    free(out), free(expected), free(back), free(exposed);
}

static void *talk(void *comm) {
    for (int length = 1; length < 1 << 20; length *= 4) pass_round(*(MPI_Comm *) comm, length);
    return NULL;
}

static void threads(void) {
    MPI_Comm comms[3];
    pthread_t talkers[3];
    for (int i = 0; i < 3; i++) MPI_Comm_dup(WORLD, &comms[i]);
    for (int i = 0; i < 3; i++) pthread_create(&talkers[i], NULL, talk, &comms[i]);
    for (int i = 0; i < 3; i++) pthread_join(talkers[i], NULL);
    for (int i = 0; i < 3; i++) MPI_Comm_free(&comms[i]);
}

/* Says where this rank is, and how it is connected: its segments are the nameless files of /dev/shm. */
static void segments(void) {
    char line[512];
    int count = 0;
    MPI_Barrier(WORLD);
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps)) count += strstr(line, "/dev/shm/#") != NULL;
    fclose(maps);
    gethostname(line, sizeof line);
    printf("host %s\nsegments %d\n", line, count);
    fflush(stdout);
}

static int asked(const char *part, int argc, char **argv) {
    for (int i = 1; i < argc; i++) if (!strcmp(argv[i], part)) return 1;
    return argc == 1 && strcmp(part, "threads");
}

int main(int argc, char **argv) {
    int wanted = asked("threads", argc, argv) ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, provided;
    MPI_Init_thread(&argc, &argv, wanted, &provided);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    CHECK(provided >= wanted);
    left = (rank + size - 1) % size, right = (rank + 1) % size;
#define PART(name) if (asked(#name, argc, argv)) name(), MPI_Barrier(WORLD)
    PART(sizes);
    PART(unexpected);
    PART(probes);
    PART(truncation);
    PART(datatypes);
    PART(collectives);
    PART(segments);
    PART(one_sided);
    PART(threads);
    if (rank == 0) puts("ok");
    MPI_Finalize();
}

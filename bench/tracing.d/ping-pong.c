// Prints the one-way latency of 8 bytes, in microseconds: that of the best of many short rounds.
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
    enum { TRIPS = 25 };
    int rank, more = 1;
    double message = 0, best = 1;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (double end = MPI_Wtime() + 0.3; more; MPI_Bcast(&more, 1, MPI_INT, 0, MPI_COMM_WORLD)) {
        double start = MPI_Wtime();
        for (int trip = 0; trip < TRIPS; trip++) {
            if (rank == 0) MPI_Send(&message, 1, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
            MPI_Recv(&message, 1, MPI_DOUBLE, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            if (rank == 1) MPI_Send(&message, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
        }
        double now = MPI_Wtime();
        if (now - start < best) best = now - start;
        more = now < end;
    }
    if (rank == 0) printf("%.4f\n", best / TRIPS / 2 * 1e6);
    MPI_Finalize();
}

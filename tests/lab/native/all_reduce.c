/* An MPI job. Arguments: what one rank does (ok, crash or abort), and which rank. */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv) {
    int rank, one = 1, sum;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == atoi(argv[2]) && !strcmp(argv[1], "crash")) *(volatile int *)0 = 1;
    if (rank == atoi(argv[2]) && !strcmp(argv[1], "abort")) MPI_Abort(MPI_COMM_WORLD, 3);
    MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Finalize();
    return 0;
}

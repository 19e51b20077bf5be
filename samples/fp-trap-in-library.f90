! A correct program, whose traps UCX trips in MPI_Init.
! Build it with -ffpe-trap=invalid,zero,overflow, and run it on MPICH over UCX 1.13 with UCX_PROTO_ENABLE=y.
program fp_trap_in_library
   use mpi_f08
   implicit none
   integer :: rank, total
   call MPI_Init()
   call MPI_Comm_rank(MPI_COMM_WORLD, rank)
   call MPI_Allreduce(rank, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD)
   if (rank == 0) print '(a, i0)', 'sum ', total
   call MPI_Finalize()
end program

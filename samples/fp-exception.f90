! Rank 1 takes the mean of nothing. Build it with -ffpe-trap=invalid,zero,overflow.
module statistics
contains
   real(8) function mean(total, count)
      real(8), intent(in) :: total, count
      mean = total / count
   end function
end module

program fp_exception
   use mpi_f08
   use statistics
   implicit none
   integer :: rank
   call MPI_Init()
   call MPI_Comm_rank(MPI_COMM_WORLD, rank)
   print *, mean(0d0, 1d0 - rank)
   call MPI_Barrier(MPI_COMM_WORLD)
   call MPI_Finalize()
end program

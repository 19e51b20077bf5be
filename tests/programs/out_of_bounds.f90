program out_of_bounds
  use mpi
  integer :: depths(4), ranks, error
  call MPI_Init(error)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
  depths(ranks + 4) = 0
  call MPI_Finalize(error)
end program

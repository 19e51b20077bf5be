! Asks for more memory than any machine has.
program out_of_memory
    use mpi_f08
    implicit none
    double precision, allocatable :: field(:, :, :)

    call MPI_Init()
    allocate (field(100000, 100000, 100000))
    field = 0
    call MPI_Finalize()
end program

! Turns its traps on only after MPI_Init, and then sends a large message.
program late_trap
   use, intrinsic :: ieee_exceptions
   use mpi_f08
   implicit none
   integer :: rank
   integer, save :: message(262144) = 0
   call MPI_Init()
   call ieee_set_halting_mode(ieee_usual, .true.)
   call MPI_Comm_rank(MPI_COMM_WORLD, rank)
   if (rank == 0) then
      message(size(message)) = 42
      call MPI_Send(message, size(message), MPI_INTEGER, 1, 0, MPI_COMM_WORLD)
   else
      call MPI_Recv(message, size(message), MPI_INTEGER, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
      print '(a, i0)', 'received ', message(size(message))
   end if
   call MPI_Finalize()
end program

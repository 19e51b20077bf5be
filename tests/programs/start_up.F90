! Starts MPI through the binding and call that the preprocessor picks.
program start_up
#if defined F08
   use mpi_f08
#elif defined MODULE
   use mpi
#else
   include 'mpif.h'
#endif
   integer :: provided, error
#ifdef THREAD
   call MPI_Init_thread(MPI_THREAD_FUNNELED, provided, error)
#else
   call MPI_Init(error)
#endif
   call MPI_Finalize(error)
end program

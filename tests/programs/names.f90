! Divides by zero in a module's procedure, which an external subroutine calls.
module ocean
contains
   subroutine advect(cells)
      integer :: cells
      cells = 100 / cells
   end subroutine
end module

subroutine step(cells)
   use ocean
   integer :: cells
   call advect(cells)
end subroutine

program model
   integer :: cells
   cells = command_argument_count()
   call step(cells)
end program

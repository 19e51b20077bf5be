//! Turns off the cross-memory attach of an MPICH that is running, through MPI's tool interface.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::null_mut;

use crate::mpi_library::Library;
use crate::next;

type Handle = *mut c_void;
type Access = unsafe extern "C" fn(Handle, *mut c_int) -> c_int;

/// Returns whether it was on. `None` if this MPI has none, or leaves ranks of one node to its network's library.
pub fn switch_off_cma(mpi: &Library) -> Option<bool> {
    const MPI_THREAD_MULTIPLE: c_int = 3;
    // Other MPIs take long to start the interface.
    mpi.version.contains("MPICH").then_some(())?;
    // SAFETY: the MPI standard gives each function its type, and MPICH's switches are integers. The interface is
    // not finalised, since MPICH would then drop its variables for good.
    unsafe {
        let function = |name| next::function_in::<Access>(mpi.path(), name);
        let start = next::function_in::<unsafe extern "C" fn(c_int, *mut c_int) -> c_int>(
            mpi.path(),
            c"PMPI_T_init_thread",
        )?;
        let (read, write) = (function(c"PMPI_T_cvar_read")?, function(c"PMPI_T_cvar_write")?);
        let is_on = |handle| {
            let mut value = 0;
            (read(handle, &raw mut value) == 0).then_some(value != 0)
        };
        (start(MPI_THREAD_MULTIPLE, &mut 0) == 0).then_some(())?;
        let switch = variable(mpi, c"MPIR_CVAR_CH4_CMA_ENABLE")?;
        (!is_on(variable(mpi, c"MPIR_CVAR_NOLOCAL")?)?).then_some(())?;
        Some(is_on(switch)? && write(switch, &mut 0) == 0)
    }
}

/// # Safety
/// The tool interface must have been started.
unsafe fn variable(mpi: &Library, name: &CStr) -> Option<Handle> {
    type Find = unsafe extern "C" fn(*const c_char, *mut c_int) -> c_int;
    type Open = unsafe extern "C" fn(c_int, *mut c_void, *mut Handle, *mut c_int) -> c_int;
    let (mut index, mut handle, mut count) = (0, null_mut(), 0);
    // SAFETY: the MPI standard gives each function its type.
    let is_open = unsafe {
        next::function_in::<Find>(mpi.path(), c"PMPI_T_cvar_get_index")?(name.as_ptr(), &raw mut index) == 0
            && next::function_in::<Open>(mpi.path(), c"PMPI_T_cvar_handle_alloc")?(
                index,
                null_mut(),
                &raw mut handle,
                &raw mut count,
            ) == 0
    };
    (is_open && count == 1).then_some(handle)
}

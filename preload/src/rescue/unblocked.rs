//! Keeps SIGFPE out of signal masks. A trap on a thread that blocks it would kill, with no handler run.

use std::ffi::{CStr, c_int, c_void};
use std::sync::OnceLock;

use libc::sigset_t;

use crate::signals::mask;
use crate::{imports, next, settings};

type SetMask = unsafe extern "C" fn(c_int, Option<&sigset_t>, *mut sigset_t) -> c_int;

static REAL: [OnceLock<SetMask>; 2] = [const { OnceLock::new() }; 2];

/// A thread inherits its mask, often with all signals blocked.
pub fn on_this_thread() {
    if settings::get().rescue {
        mask::unblock(libc::SIGFPE);
    }
}

/// For the masks that the modules which are loaded now set later.
pub(super) fn from_now_on() {
    let replacements = [replacement::<0>(c"pthread_sigmask"), replacement::<1>(c"sigprocmask")];
    // SAFETY: each has its function's type.
    unsafe { imports::redirect(&Vec::from_iter(replacements.into_iter().flatten()), "libc.") };
}

fn replacement<const NUMBER: usize>(name: &CStr) -> Option<(&CStr, *const c_void)> {
    let real = next::lookup(libc::RTLD_DEFAULT, name, None)?;
    // SAFETY: both functions have this type.
    REAL[NUMBER].get_or_init(|| unsafe { std::mem::transmute::<*mut c_void, SetMask>(real.as_ptr()) });
    Some((name, set_mask::<NUMBER> as *const c_void))
}

unsafe extern "C" fn set_mask<const NUMBER: usize>(
    how: c_int,
    new: Option<&sigset_t>,
    old: *mut sigset_t,
) -> c_int {
    let mut new = new.copied();
    // SAFETY: a `sigset_t` starts with the kernel's 64 bits. The caller's other arguments are passed on.
    unsafe {
        if let Some(set) = new.as_mut().filter(|_| how != libc::SIG_UNBLOCK) {
            *std::ptr::from_mut(set).cast::<u64>() &= !mask::set_of(&[libc::SIGFPE]);
        }
        REAL[NUMBER].wait()(how, new.as_ref(), old)
    }
}

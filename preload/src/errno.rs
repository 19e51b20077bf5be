use std::ffi::c_int;

pub fn get() -> c_int {
    // SAFETY: the C library keeps the calling thread's errno at this address.
    unsafe { *libc::__errno_location() }
}

pub fn set(value: c_int) {
    // SAFETY: as in `get`.
    unsafe { *libc::__errno_location() = value }
}

/// Puts errno back when dropped, so that the program never sees ours.
pub struct Saved(c_int);

impl Saved {
    pub fn new() -> Self {
        Self(get())
    }
}

impl Drop for Saved {
    fn drop(&mut self) {
        set(self.0);
    }
}

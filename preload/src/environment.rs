//! The process's variables, also before the C library has set `environ`.

use std::ffi::{CStr, CString, c_char};
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use fabtrace_record::launch::{self, Environment};

static INITIAL: AtomicPtr<*const c_char> = AtomicPtr::new(std::ptr::null_mut());

unsafe extern "C" {
    static environ: *const *const c_char;
}

pub fn remember_initial(variables: *const *const c_char) {
    INITIAL.store(variables.cast_mut(), Relaxed);
}

/// The null-terminated array of `NAME=value` strings. It may itself be null.
pub fn array() -> *const *const c_char {
    // SAFETY: a plain read of a pointer that the C library defines.
    let current = unsafe { environ };
    if current.is_null() { INITIAL.load(Relaxed) } else { current }
}

fn entries() -> impl Iterator<Item = &'static [u8]> {
    // SAFETY: that is the process's environment.
    unsafe { entries_of(array()) }
}

/// # Safety
/// `array` must be like [`array`]'s, and outlive the result.
pub unsafe fn entries_of(array: *const *const c_char) -> impl Iterator<Item = &'static [u8]> {
    // SAFETY: the array ends with a null pointer, where this stops.
    let entries = (0..).map_while(move |index| (!array.is_null()).then(|| unsafe { *array.add(index) }));
    // SAFETY: each entry is a C string, as `getenv` assumes too.
    entries.take_while(|entry| !entry.is_null()).map(|entry| unsafe { CStr::from_ptr(entry) }.to_bytes())
}

/// An empty value counts as none. Copy the value before the program can change its environment.
pub fn get(name: &str) -> Option<&'static [u8]> {
    entries()
        .find_map(|entry| entry.strip_prefix(name.as_bytes())?.strip_prefix(b"="))
        .filter(|value| !value.is_empty())
}

/// The descriptor over which a rank talks to Hydra or Slurm.
pub fn pmi_socket() -> Option<i32> {
    str::from_utf8(get("PMI_FD")?).ok()?.parse().ok()
}

/// Each name with its value. Copy them before the program can change its environment.
fn variables() -> impl Iterator<Item = (&'static str, &'static [u8])> {
    entries().filter_map(|entry| {
        let (name, value) = entry.split_at(entry.iter().position(|&byte| byte == b'=')?);
        Some((str::from_utf8(name).ok()?, &value[1..]))
    })
}

pub fn names() -> impl Iterator<Item = &'static str> {
    variables().map(|(name, _)| name)
}

/// A copy of the variables that concern the job. Not for a signal handler.
pub fn of_the_job() -> Environment {
    variables()
        .filter(|(name, _)| launch::concerns_a_job(name))
        .filter_map(|(name, value)| Some((name.to_owned(), str::from_utf8(value).ok()?.to_owned())))
        .collect()
}

/// Only before `main`, or as the MPI starts. MPIs change the environment then too, so no other thread can be
/// reading it.
pub fn set(name: &str, value: &str) {
    if let Ok(name) = CString::new(name)
        && let Ok(value) = CString::new(value)
    {
        // SAFETY: both are C strings.
        unsafe { libc::setenv(name.as_ptr(), value.as_ptr(), 1) };
    }
}

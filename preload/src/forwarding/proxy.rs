//! Has the library preloaded into Hydra's proxies on other nodes too.
//!
//! Hydra ends a failed job with SIGKILL, so no rank is left to write down those that vanished. The proxy is.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::sync::OnceLock;

use crate::arch::export_with_prelude;
use crate::next::Next;

pub static EXECVP: Next = Next::new(c"execvp");
/// `LD_PRELOAD=...`, quoted for the remote shell. It is set in `mpiexec` alone.
static SETTING: OnceLock<CString> = OnceLock::new();

pub fn preload(library: &str) {
    let is_plain = library.starts_with('/') && !library.contains(['\'', '!', '\n']);
    if is_plain && let Ok(setting) = CString::new(format!("LD_PRELOAD='{library}'")) {
        SETTING.set(setting).ok();
    }
}

export_with_prelude!(execvp => choose);

extern "C" fn choose() -> *mut c_void {
    if SETTING.get().is_some() { with_preload as *mut c_void } else { EXECVP.address() }
}

/// Turns `ssh HOST hydra_pmi_proxy ...` into `ssh HOST env LD_PRELOAD=... hydra_pmi_proxy ...`.
unsafe extern "C" fn with_preload(file: *const c_char, arguments: *const *const c_char) -> c_int {
    // SAFETY: `execvp` takes C strings, in an array that ends with a null pointer, and that is its type.
    // `mpiexec` has one thread, so its fork may allocate.
    unsafe {
        let mut words: Vec<_> =
            (0..).map(|index| *arguments.add(index)).take_while(|word| !word.is_null()).collect();
        let ends_with = |word: *const c_char, ends: &[&str]| {
            let word = CStr::from_ptr(word).to_string_lossy();
            ends.iter().any(|end| word.trim_end_matches('"').ends_with(end))
        };
        let proxy =
            words.iter().position(|&word| ends_with(word, &["hydra_pmi_proxy", "hydra_bstrap_proxy"]));
        if let Some((place, setting)) = proxy.zip(SETTING.get()).filter(|_| ends_with(file, &["ssh", "rsh"]))
        {
            words.splice(place..place, [c"env".as_ptr(), setting.as_ptr()]);
        }
        words.push(std::ptr::null());
        EXECVP.function::<unsafe extern "C" fn(*const c_char, *const *const c_char) -> c_int>()(
            file,
            words.as_ptr(),
        )
    }
}

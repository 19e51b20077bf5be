//! The launcher's own arguments, which can be changed before its `main` reads them.

use std::ffi::{CStr, CString, c_char};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use crate::environment;

static ARRAY: AtomicPtr<*const c_char> = AtomicPtr::new(std::ptr::null_mut());

pub fn remember(arguments: *const *const c_char) {
    ARRAY.store(arguments.cast_mut(), Relaxed);
}

/// The places in `argv` that hold the launcher's options. The program's own arguments are not among them.
pub struct Arguments(Vec<*mut *const c_char>);

impl Arguments {
    pub fn of_this_process() -> Self {
        let array = ARRAY.load(Relaxed);
        // SAFETY: the array ends with a null pointer, where this stops.
        let places = (0..)
            .map(|index| array.wrapping_add(index))
            .take_while(|place| !array.is_null() && unsafe { !(**place).is_null() });
        let mut is_programs = false;
        let is_launchers = |place: &*mut *const c_char| {
            // A colon begins the options for another program.
            is_programs = text(*place) != ":" && (is_programs || is_program(text(*place)));
            !is_programs
        };
        Self(places.skip(1).filter(is_launchers).collect())
    }

    /// Replaces each argument for which `change` gives another. It also gets the two arguments before.
    pub fn rewrite(&self, change: impl Fn([&str; 2], &str) -> Option<String>) {
        let mut before = ["", ""];
        for &place in &self.0 {
            let argument = text(place);
            if let Some(new) = change(before, argument)
                .filter(|_| !argument.is_empty())
                .and_then(|new| CString::new(new).ok())
            {
                // SAFETY: `argv` is writable, and the string is never freed.
                unsafe { *place = new.into_raw() };
            }
            before = [before[1], argument];
        }
    }
}

/// Empty if it is not UTF-8.
fn text(place: *mut *const c_char) -> &'static str {
    // SAFETY: the place is in `argv`, whose strings last as long as the process.
    unsafe { CStr::from_ptr(*place) }.to_str().unwrap_or_default()
}

/// Launchers have too many options to know which take a value. The program is the first word that can be run.
fn is_program(word: &str) -> bool {
    let runs = |path: &Path| {
        path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    };
    let folders = String::from_utf8_lossy(environment::get("PATH").unwrap_or_default());
    // These are the values of options, though they name programs and libraries.
    let is_value = word.contains(".so") || ["ssh", "rsh"].iter().any(|agent| word.ends_with(agent));
    !is_value
        && (runs(Path::new(word))
            || !word.contains('/') && folders.split(':').any(|folder| runs(&Path::new(folder).join(word))))
}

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

/// Whether one of the launcher's options passes `test`, which also gets the two arguments before.
pub fn any(test: impl Fn([&str; 2], &str) -> bool) -> bool {
    !options(|before, argument| test(before, argument).then_some(())).is_empty()
}

/// Replaces each of the launcher's options for which `change` gives another. It also gets the two arguments before.
pub fn rewrite(change: impl Fn([&str; 2], &str) -> Option<String>) {
    for (place, new) in options(|before, argument| CString::new(change(before, argument)?).ok()) {
        // SAFETY: `argv` is writable, and the string is never freed.
        unsafe { *place = new.into_raw() };
    }
}

/// The places of the options that `choose` gives a value for. The program's own arguments are left out.
fn options<T>(choose: impl Fn([&str; 2], &str) -> Option<T>) -> Vec<(*mut *const c_char, T)> {
    let array = ARRAY.load(Relaxed);
    // SAFETY: the array ends with a null pointer, where this stops.
    let places = (0..)
        .map(|index| array.wrapping_add(index))
        .take_while(|place| !array.is_null() && unsafe { !(**place).is_null() });
    let (mut before, mut since_colon, mut chosen) = (["", ""], Vec::new(), Vec::new());
    for place in places.skip(1) {
        let argument = text(place);
        // A colon begins the options for another program.
        if argument == ":" {
            since_colon.clear();
        }
        since_colon.push(argument);
        // Looking for the program searches the PATH, which is slow. So that comes last.
        if let Some(value) = choose(before, argument)
            && !argument.is_empty()
            && !since_colon.iter().any(|word| is_program(word))
        {
            chosen.push((place, value));
        }
        before = [before[1], argument];
    }
    chosen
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

//! Gives our variables to the daemons that a launcher starts on other nodes.
//!
//! Their ranks inherit them. And a daemon that has the library writes down the ranks that were killed, which
//! no rank can do once the launcher has killed them all.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::sync::OnceLock;

use fabtrace_record::file_name;

use crate::arch::export_with_prelude;
use crate::next::Next;

pub const DAEMONS: [&str; 4] = ["orted", "prted", "hydra_pmi_proxy", "hydra_bstrap_proxy"];

/// `NAME=value` words for a remote shell. Only a launcher has them.
static SETTINGS: OnceLock<Vec<String>> = OnceLock::new();

pub fn give(variables: impl Iterator<Item = (String, String)>) {
    let word = |(name, value): (String, String)| {
        let is_plain =
            value.chars().all(|letter| letter.is_ascii_alphanumeric() || "/._-+,:=@".contains(letter));
        if is_plain {
            format!("{name}={value}")
        } else {
            format!("{name}='{}'", value.replace('\'', r"'\''"))
        }
    };
    // No quoting gets a line's end past both sh and csh.
    let is_safe = |(name, value): &(String, String)| {
        name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_') && !value.contains('\n')
    };
    SETTINGS.set(variables.filter(is_safe).map(word).collect()).ok();
}

type Words = *const *const c_char;
/// `execvp` ignores the last argument.
type Exec = unsafe extern "C" fn(*const c_char, Words, Words) -> c_int;

macro_rules! exec_hooks {
    ($($name:ident: $next:ident = $symbol:literal;)*) => {$(
        pub static $next: Next = Next::new($symbol);

        const _: () = {
            extern "C" fn choose() -> *mut c_void {
                if SETTINGS.get().is_some() { hook as *mut c_void } else { $next.address() }
            }
            unsafe extern "C" fn hook(file: *const c_char, arguments: Words, variables: Words) -> c_int {
                // SAFETY: that is its type, and these are the caller's arguments.
                unsafe { exec($next.function(), file, arguments, variables) }
            }
            export_with_prelude!($name => choose);
        };
    )*};
}

exec_hooks! {
    execve: EXECVE = c"execve";
    execvp: EXECVP = c"execvp";
}

/// # Safety
/// The arguments must be valid for `real`.
unsafe fn exec(real: Exec, file: *const c_char, arguments: Words, variables: Words) -> c_int {
    // SAFETY: the array holds C strings, and ends with a null pointer. Launchers come here by `fork`, after
    // which the C library's `malloc` works.
    unsafe {
        let words = (0..).map_while(|index| {
            arguments.as_ref().map(|_| *arguments.add(index)).filter(|word| !word.is_null())
        });
        let words: Option<Vec<_>> = words.map(|word| CStr::from_ptr(word).to_str().ok()).collect();
        let Some(words) = words.and_then(|words| with_settings(&words)) else {
            return real(file, arguments, variables);
        };
        let pointers: Vec<_> = words.iter().map(|word| word.as_ptr()).chain([std::ptr::null()]).collect();
        real(file, pointers.as_ptr(), variables)
    }
}

/// Turns `ssh HOST ... DAEMON -OPTION ...` into `ssh HOST ... env NAME=value DAEMON -OPTION ...`. Open MPI's word
/// for its daemon may be a shell's whole command line, which ends with the daemon.
fn with_settings(words: &[&str]) -> Option<Vec<CString>> {
    let is_daemon =
        |word: &str| DAEMONS.contains(&file_name(word.rsplit(' ').next().unwrap_or(word).trim_matches('"')));
    let place =
        words.windows(2).position(|pair| is_daemon(pair[0].trim_end()) && pair[1].starts_with('-'))?;
    // A daemon on this node has our variables already, and so has one that srun starts.
    if place == 0 || file_name(words[0]) == "srun" {
        return None;
    }
    let word = words[place].trim_end();
    let (before, daemon) = word.rsplit_once(' ').filter(|_| !word.ends_with('"')).unwrap_or(("", word));
    let settings = SETTINGS.get()?.iter().map(String::as_str);
    let start = words[..place].iter().copied().chain(Some(before).filter(|before| !before.trim().is_empty()));
    let all = start.chain(["env"]).chain(settings).chain([daemon]).chain(words[place + 1..].iter().copied());
    all.map(|word| CString::new(word).ok()).collect()
}

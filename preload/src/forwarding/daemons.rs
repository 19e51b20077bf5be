//! Gives our variables to the daemons that a launcher starts on other nodes.
//!
//! Their ranks inherit them. And a daemon that has the library writes down the ranks that were killed, which
//! no rank can do once the launcher has killed them all.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use fabtrace_record::file_name;
use fabtrace_record::launch::DAEMONS;

use crate::arch::export_with_prelude;
use crate::next::Next;
use crate::{environment, recorder};

/// `NAME=value` words for a remote shell. Only a launcher has them.
static SETTINGS: OnceLock<Vec<String>> = OnceLock::new();

/// The [`rank_marks`] that the launcher itself was started with, as under `srun`.
static INHERITED_MARKS: AtomicU8 = AtomicU8::new(0);

/// One bit for each of the variables by which a launcher tells a process that it is a rank.
///
/// # Safety
/// `variables` must be null or an environment.
unsafe fn rank_marks(variables: Words) -> u8 {
    let marks = ["OMPI_COMM_WORLD_RANK=", "PMIX_RANK=", "MPI_LOCALRANKID="];
    let has = |mark: &str| {
        // SAFETY: the caller's promise.
        unsafe { environment::entries_of(variables) }.any(|entry| entry.starts_with(mark.as_bytes()))
    };
    marks.into_iter().fold(0, |bits, mark| bits << 1 | u8::from(has(mark)))
}

pub fn give(variables: impl Iterator<Item = (String, String)>) {
    // SAFETY: that is the process's environment.
    INHERITED_MARKS.store(unsafe { rank_marks(environment::array()) }, Relaxed);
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
    ($($name:ident: $next:ident = $symbol:literal, $environment:expr;)*) => {$(
        pub static $next: Next = Next::new($symbol);

        const _: () = {
            extern "C" fn choose() -> *mut c_void {
                // Another program takes this one's place, which is no sudden death.
                recorder::retire();
                if SETTINGS.get().is_some() { hook as *mut c_void } else { $next.address() }
            }
            unsafe extern "C" fn hook(file: *const c_char, arguments: Words, variables: Words) -> c_int {
                // SAFETY: that is its type, and these are the caller's arguments.
                unsafe { exec($next.function(), file, arguments, $environment(variables)) }
            }
            export_with_prelude!($name => choose);
        };
    )*};
}

exec_hooks! {
    execve: EXECVE = c"execve", std::convert::identity;
    execvp: EXECVP = c"execvp", |_| environment::array();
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
        // A rank's command line is the user's, whatever it mentions.
        let starts_rank = rank_marks(variables) & !INHERITED_MARKS.load(Relaxed) != 0;
        let Some(words) = words.filter(|_| !starts_rank).and_then(|words| with_settings(&words)) else {
            return real(file, arguments, variables);
        };
        let pointers: Vec<_> = words.iter().map(|word| word.as_ptr()).chain([std::ptr::null()]).collect();
        real(file, pointers.as_ptr(), variables)
    }
}

/// Turns `ssh HOST ... DAEMON -OPTION ...` into `ssh HOST ... env NAME=value DAEMON -OPTION ...`. Open MPI puts
/// other commands for the remote shell into the same word as its daemon.
fn with_settings(words: &[&str]) -> Option<Vec<CString>> {
    // A daemon on this node has our variables already, and so has one that srun starts.
    if file_name(words.first()?) == "srun" {
        return None;
    }
    let (place, start) =
        (1..words.len()).find_map(|place| Some((place, daemon_in(words[place], words.get(place + 1))?)))?;
    let (before, daemon) = words[place].split_at(start);
    let settings = SETTINGS.get()?.iter().map(String::as_str);
    // The remote shell gets all the words joined by spaces, so one may be split.
    let first = words[..place].iter().copied().chain(Some(before).filter(|before| !before.trim().is_empty()));
    let all = first.chain(["env"]).chain(settings).chain([daemon]).chain(words[place + 1..].iter().copied());
    all.map(|word| CString::new(word).ok()).collect()
}

/// Where in `word` the command of a daemon begins. Its options follow, there or in the `next` word.
fn daemon_in(word: &str, next: Option<&&str>) -> Option<usize> {
    let starts = [0].into_iter().chain(word.match_indices([' ', ';']).map(|(at, _)| at + 1));
    // Hydra quotes its proxy's path, which may hold spaces.
    starts.take(if word.starts_with('"') { 1 } else { usize::MAX }).find(|&start| {
        let rest = &word[start..];
        let (command, options) =
            rest.split_once(' ').filter(|_| !rest.starts_with('"')).unwrap_or((rest, ""));
        let has_options = [options.trim_start()].iter().chain(next).any(|option| option.starts_with('-'));
        has_options
            && !command.contains([';', '='])
            && DAEMONS.contains(&file_name(command.trim_matches('"')))
    })
}

//! The `FABTRACE_` variables, read once as the process starts.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::OnceLock;
use std::time::Duration;

use fabtrace_record::{DEFAULT_DIR, launch};

use crate::environment;

const DEFAULT_DEADLINE: Duration = Duration::from_secs(5);
const PATH_LIMIT: usize = libc::PATH_MAX as usize;

/// What `FABTRACE_TRANSPORT` asks for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Transport {
    Own,
    Shim,
    Unknown,
}

pub struct Settings {
    pub rescue: bool,
    pub transport: Transport,
    /// Whether a healthy process leaves a record too.
    pub traces: bool,
    /// For a crash to run its course. `None` waits for ever.
    pub deadline: Option<Duration>,
    dir: Option<&'static Path>,
}

pub fn get() -> &'static Settings {
    static SETTINGS: OnceLock<Settings> = OnceLock::new();
    SETTINGS.get_or_init(|| Settings {
        rescue: text("FABTRACE_RESCUE").is_some_and(launch::is_on),
        transport: transport(),
        traces: text("FABTRACE_TRACE").is_some_and(|value| {
            !["0", "no", "off", "false"].iter().any(|off| value.eq_ignore_ascii_case(off))
        }),
        deadline: deadline(),
        // SAFETY: this runs once.
        dir: unsafe { dir() },
    })
}

impl Settings {
    /// Where records go. It is absolute, so the program may change its directory.
    pub fn dir(&self) -> Option<&Path> {
        self.dir
    }
}

fn text(name: &str) -> Option<&'static str> {
    str::from_utf8(environment::get(name)?).ok().map(str::trim)
}

fn transport() -> Transport {
    match text("FABTRACE_TRANSPORT") {
        None => Transport::Own,
        Some(name) if name.eq_ignore_ascii_case("shim") => Transport::Shim,
        Some(_) => Transport::Unknown,
    }
}

fn deadline() -> Option<Duration> {
    let given =
        text("FABTRACE_DEADLINE").and_then(|seconds| Duration::try_from_secs_f64(seconds.parse().ok()?).ok());
    // With these, the user has asked UCX to hold a crashed process for a debugger.
    let held =
        || text("UCX_HANDLE_ERRORS").is_some_and(|how| how.contains("freeze") || how.contains("debug"));
    given.or_else(|| (!held()).then_some(DEFAULT_DEADLINE)).filter(|deadline| !deadline.is_zero())
}

/// # Safety
/// It may be called only once.
unsafe fn dir() -> Option<&'static Path> {
    static mut PATH: [u8; PATH_LIMIT] = [0; PATH_LIMIT];
    let given = environment::get("FABTRACE_DIR").unwrap_or(DEFAULT_DIR.as_bytes());
    // SAFETY: by the caller's promise, this is the only reference.
    let path = unsafe { (&raw mut PATH).as_mut() }?;
    let mut length = 0;
    if !given.starts_with(b"/") {
        // SAFETY: the kernel writes at most the buffer's length. The C library's wrapper may allocate.
        let written = unsafe { libc::syscall(libc::SYS_getcwd, path.as_mut_ptr(), path.len()) };
        length = usize::try_from(written).ok().filter(|_| path[0] == b'/')?;
        path[length - 1] = b'/';
    }
    path[..PATH_LIMIT - 1].get_mut(length..length + given.len())?.copy_from_slice(given);
    Some(Path::new(OsStr::from_bytes(&path[..length + given.len()])))
}

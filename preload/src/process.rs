//! What the library knows about the process as a whole.

use std::ffi::{CStr, c_char};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32};

use fabtrace_record::Phase;

static FIRST_PID: AtomicU32 = AtomicU32::new(0);
static HAD_STDERR: AtomicBool = AtomicBool::new(true);
static IS_ALONE: AtomicBool = AtomicBool::new(false);
static PHASE: AtomicU8 = AtomicU8::new(Phase::BeforeInit as u8);

pub fn start() {
    FIRST_PID.store(std::process::id(), Relaxed);
    // SAFETY: F_GETFD only asks whether the descriptor is open.
    HAD_STDERR.store(unsafe { libc::fcntl(libc::STDERR_FILENO, libc::F_GETFD) } >= 0, Relaxed);
}

/// Whether our constructor has run.
pub fn has_started() -> bool {
    FIRST_PID.load(Relaxed) != 0
}

/// Whether this is a copy made by `fork`. It has its parent's variables, but is no rank.
pub fn is_fork() -> bool {
    ![0, std::process::id()].contains(&FIRST_PID.load(Relaxed))
}

/// If the process started without one, descriptor 2 is now one of its own files.
pub fn has_stderr() -> bool {
    HAD_STDERR.load(Relaxed)
}

pub fn phase() -> Phase {
    let phases = [Phase::Initializing, Phase::Running, Phase::Finalized];
    phases.into_iter().find(|&phase| phase as u8 == PHASE.load(Relaxed)).unwrap_or(Phase::BeforeInit)
}

pub fn advance_to(phase: Phase) {
    PHASE.fetch_max(phase as u8, Relaxed);
}

/// Whether the launcher started several ranks, and MPI took this one for the only one.
pub fn is_alone() -> bool {
    IS_ALONE.load(Relaxed)
}

pub fn note_alone() {
    IS_ALONE.store(true, Relaxed);
}

/// The last component of `argv[0]`. It is empty before the C library has started.
pub fn name() -> &'static [u8] {
    unsafe extern "C" {
        static program_invocation_short_name: *const c_char;
    }
    // SAFETY: the C library keeps a C string there.
    unsafe { CStr::from_ptr(program_invocation_short_name) }.to_bytes()
}

/// Whether this is what starts the ranks on a node. It exits with 0 however they ended.
pub fn is_launchers_daemon() -> bool {
    fabtrace_record::launch::DAEMONS.iter().any(|daemon| daemon.as_bytes() == name())
}

/// Whether this is, by its name, a launcher or its daemon.
pub fn starts_ranks() -> bool {
    is_launchers_daemon() || str::from_utf8(name()).is_ok_and(fabtrace_record::launch::is_launcher)
}

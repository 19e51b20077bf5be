//! Where cross-memory attach is denied, makes the MPI copy through shared memory. Nothing here gets round a denial.

mod denial;
mod mpich;
mod seccomp;
mod ucx;
mod ucx_copying;

use std::ffi::{c_int, c_long, c_ulong, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use fabtrace_record::{Phase, Rescue, launch};

use super::announcement::announce_now;
use super::node::{self, Claim, Name};
use crate::mpi_library::Library;
use crate::{environment, errno, imports, modules, process, shim, tracing};

const SWITCHES: [(&str, &str); 5] = [
    ("MPIR_CVAR_CH4_CMA_ENABLE", "0"),
    ("FI_SHM_DISABLE_CMA", "1"),
    ("MV2_SMP_USE_CMA", "0"),
    ("PSM2_KASSIST_MODE", "none"),
    ("PSM3_KASSIST_MODE", "none"),
];

/// The MPI that has started, and may be using cross-memory attach.
static RUNNING: OnceLock<Library> = OnceLock::new();
/// Whether a test of a peer's reach has been refused.
static WAS_PROBE_REFUSED: AtomicBool = AtomicBool::new(false);

/// What was found before the MPI started.
pub struct Prospect {
    is_denied: bool,
    /// Whether the user's own settings let MPICH, and UCX, try it.
    would_try: (bool, bool),
    /// By this the ranks of a node learn of one another.
    meeting: Option<Claim>,
}

pub fn before_mpi_init() -> Prospect {
    // After a session the MPI has read its variables, and may not survive a fork.
    let is_denied = process::phase() != Phase::Running && denial::is_denied();
    let switch = |name| environment::get(name).map(|value| launch::is_on(&String::from_utf8_lossy(value)));
    let mpich_would_not =
        switch("MPIR_CVAR_CH4_CMA_ENABLE") == Some(false) || switch("MPIR_CVAR_NOLOCAL") == Some(true);
    let would_try = (!mpich_would_not, ucx::may_use_cma());
    if is_denied {
        environment::set("UCX_TLS", &ucx::transports_without_cma());
        SWITCHES.into_iter().for_each(|(name, value)| environment::set(name, value));
        node::claim(Name::CmaDenied).map(Claim::keep);
    }
    Prospect { is_denied, would_try, meeting: node::claim(Name::Meeting) }
}

/// Only now have all ranks of the node come, and told Yama whom they let in.
pub fn after_mpi_init(prospect: Prospect, caller: *const c_void) {
    let Some(mpi) = Library::for_caller(caller) else { return };
    if prospect.is_denied {
        // Open MPI and Intel MPI cope by themselves, and so does UCX if it can't even write to its own process.
        let (mpich_would, ucx_would) = prospect.would_try;
        if mpich_would && shim::is_mpich_with_own_cma(caller)
            || ucx_would && ucx::is_loaded() && denial::allows_writing_to_itself()
        {
            announce(WITHIN_A_NODE);
        }
        return;
    }
    let is_shut_out = prospect.meeting.and_then(Claim::other_rank).is_some_and(denial::is_shut_out_by);
    // In MPICH the sender chooses, and the receiver reads.
    if is_shut_out || node::is_claimed(Name::CmaDenied) {
        switch_off(&mpi, is_shut_out && ucx::overlooks_closed_peers());
    }
    RUNNING.get_or_init(|| mpi);
    // SAFETY: it has the function's type.
    unsafe { imports::redirect(&[(c"prctl", prctl as *const c_void)], "libc.") };
}

unsafe extern "C" fn prctl(option: c_int, a: c_ulong, b: c_ulong, c: c_ulong, d: c_ulong) -> c_int {
    before_system_call(libc::SYS_prctl, [option as c_ulong, a, b]);
    // SAFETY: the caller's arguments are passed on.
    unsafe { libc::prctl(option, a, b, c, d) }
}

/// A program may lock itself down once MPI has chosen its transports. The call itself is left as it is.
pub fn before_system_call(number: c_long, arguments: [c_ulong; 3]) {
    static IS_OFF: AtomicBool = AtomicBool::new(false);
    let Some(mpi) = RUNNING.get().filter(|_| process::phase() == Phase::Running && !process::is_fork())
    else {
        return;
    };
    let _errno = errno::Saved::new();
    if denial::follows_from(number, arguments) && !IS_OFF.swap(true, Relaxed) {
        tracing::unseen(|| {
            switch_off(mpi, true);
            Some(())
        });
    }
}

/// Whether a test of a peer's reach is to be left out, and count as passed. UCX 1.16 to 1.18 repeat theirs as the peer
/// connects, and abort if the answer has changed, though by then they copy through their own buffers.
pub fn skips_probe_by(caller: *const c_void) -> bool {
    let is_ucxs = |module: &_| modules::file_name(module).starts_with(b"libuct_cma.");
    !WAS_PROBE_REFUSED.load(Relaxed)
        && ucx_copying::is_on()
        && modules::find(|module| modules::holds(module, caller).then(|| is_ucxs(module))) == Some(true)
}

/// UCX then goes without that peer's memory, and must get the same answer again.
pub fn note_refused_probe() {
    WAS_PROBE_REFUSED.store(true, Relaxed);
}

const WITHIN_A_NODE: &str =
    "the MPI copies through shared memory; large messages within a node may take twice as long";

fn switch_off(mpi: &Library, in_ucx_too: bool) {
    match mpich::switch_off_cma(mpi) {
        Some(true) => announce(WITHIN_A_NODE),
        Some(false) => {}
        None if in_ucx_too => ucx_copying::copy_from_now_on(|| {
            announce(
                "UCX copies every message through its own buffers; large ones may take twice as long, also between nodes",
            );
        }),
        None => {}
    }
}

fn announce(action: &str) {
    let rescue = Rescue { cause: "cma-denied".to_owned(), culprit: None, action: action.to_owned() };
    announce_now(&rescue, None);
}

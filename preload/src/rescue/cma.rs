//! Where cross-memory attach is denied, has the data copied another way.

use std::ffi::{c_long, c_void};
use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::process;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::Relaxed};

use fabtrace_record::{Phase, Rescue};
use libc::{SYS_process_vm_readv as READ, SYS_process_vm_writev as WRITE, iovec};

use super::trial::{self, Outcome};
use crate::{environment, errno, next, shim};

const SWITCHES: [(&str, &str); 5] = [
    ("MPIR_CVAR_CH4_CMA_ENABLE", "0"),
    ("FI_SHM_DISABLE_CMA", "1"),
    ("MV2_SMP_USE_CMA", "0"),
    ("PSM2_KASSIST_MODE", "none"),
    ("PSM3_KASSIST_MODE", "none"),
];

/// Returns whether it is denied. A filter may also kill for the attempt, so a copy of the process makes it.
pub fn avoid_if_denied() -> bool {
    // Under Yama a child may not read its parent, though ranks may let each other. The MPIs check Yama themselves.
    let has_yama = fs::read("/proc/sys/kernel/yama/ptrace_scope").is_ok_and(|scope| !scope.starts_with(b"0"));
    let rank = process::id();
    let is_denied = is_refused(|| {
        can_copy(READ, process::id()) && can_copy(WRITE, process::id()) && (has_yama || can_copy(READ, rank))
    });
    if is_denied {
        let transports = environment::get("UCX_TLS").map(String::from_utf8_lossy);
        environment::set("UCX_TLS", &without_cma(transports.as_deref().unwrap_or("all")));
        SWITCHES.into_iter().for_each(|(name, value)| environment::set(name, value));
    }
    is_denied
}

/// Open MPI and Intel MPI cope by themselves, and so does UCX if it can't even write to its own process.
pub fn announce_if_it_mattered(caller: *const c_void) {
    let misleads_ucx = || {
        next::lookup_in(c"libucp.so.0", c"ucp_init_version", None).is_some()
            && !is_refused(|| can_copy(WRITE, process::id()))
    };
    if shim::is_mpich_with_own_cma(caller) || misleads_ucx() {
        announce("the MPI copies through shared memory; large messages within a node may take twice as long");
    }
}

fn announce(action: &str) {
    super::announce_now(
        &Rescue { cause: "cma-denied".to_owned(), culprit: None, action: action.to_owned() },
        None,
    );
}

fn is_refused(attempt: impl FnOnce() -> bool) -> bool {
    matches!(trial::run(attempt), Outcome::Answered(false) | Outcome::Killed(libc::SIGSYS))
}

/// `peer` is this process or the one that it is a copy of.
fn can_copy(call: c_long, peer: u32) -> bool {
    static BYTES: [AtomicU8; 2] = [const { AtomicU8::new(0) }; 2];
    let [local, remote] = BYTES.each_ref().map(|byte| iovec { iov_base: byte.as_ptr().cast(), iov_len: 1 });
    // SAFETY: either call copies one of those two bytes to the other. A narrower number would leave half of its
    // variadic slot undefined.
    unsafe { libc::syscall(call, peer, &raw const local, 1_u64, &raw const remote, 1_u64, 0_u64) == 1 }
}

pub fn is_too_late_to_avoid() -> bool {
    super::is_on() && crate::process::phase() == Phase::Running
}

/// Makes a copy that was refused after the MPI had chosen its transports, when it can't be told otherwise.
///
/// It goes through `/proc/PID/mem`, for which the kernel checks the same permission to trace. So it cures a
/// system call that is missing or filtered, and gets past neither Yama nor a user namespace.
///
/// # Safety
/// The lists must be those of a `process_vm_readv` call, or with `writes` of a `process_vm_writev` call.
pub unsafe fn copy_instead(peer: i32, writes: bool, local: &[iovec], remote: &[iovec]) -> Option<usize> {
    static ANNOUNCED: AtomicBool = AtomicBool::new(false);
    let _errno = errno::Saved::new();
    let memory = File::options().read(!writes).write(writes).open(format!("/proc/{peer}/mem")).ok()?;
    let (mut locals, mut remotes) = (local.iter().copied(), remote.iter().copied());
    let (mut here, mut there, mut copied) = (locals.next(), remotes.next(), 0);
    while let (Some(near), Some(far)) = (&mut here, &mut there) {
        let (length, offset) = (near.iov_len.min(far.iov_len), far.iov_base as i64);
        // SAFETY: the caller offered this buffer for just this copy, and the kernel checks it.
        let done = unsafe {
            match writes {
                true => libc::pwrite(memory.as_raw_fd(), near.iov_base, length, offset),
                false => libc::pread(memory.as_raw_fd(), near.iov_base, length, offset),
            }
        };
        let done = usize::try_from(done).ok().filter(|&done| done > 0 || length == 0)?;
        copied += done;
        for part in [&mut *near, &mut *far] {
            *part = iovec { iov_base: part.iov_base.wrapping_byte_add(done), iov_len: part.iov_len - done };
        }
        here = here.filter(|part| part.iov_len > 0).or_else(|| locals.next());
        there = there.filter(|part| part.iov_len > 0).or_else(|| remotes.next());
    }
    if !ANNOUNCED.swap(true, Relaxed) {
        announce(
            "the ranks copy through /proc/PID/mem; large messages within a node may take several times as long",
        );
    }
    Some(copied)
}

/// Takes a value of `UCX_TLS`: `all`, a list to use, or `^` and a list to avoid.
fn without_cma(transports: &str) -> String {
    if transports == "all" {
        return "^cma".to_owned();
    }
    if transports.starts_with('^') {
        return format!("{transports},cma");
    }
    let others = transports.split(',').filter(|&name| name != "cma");
    // `sm` and `shm` stand for `mm` and the single-copy transports together.
    others.map(|name| if matches!(name, "sm" | "shm") { "mm" } else { name }).collect::<Vec<_>>().join(",")
}

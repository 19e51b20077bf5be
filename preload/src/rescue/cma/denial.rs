//! Whether cross-memory attach is denied, or is about to be.

use std::ffi::{c_int, c_long, c_uint, c_ulong};
use std::process;
use std::sync::atomic::AtomicU8;

use fabtrace_record::Address;
use libc::{SYS_process_vm_readv as READ, SYS_process_vm_writev as WRITE, iovec};

use super::seccomp;
use crate::tracing::circumstances;
use crate::tracing::circumstances::{field, read};
use crate::trial::{self, Outcome};
use crate::{errno, tracing, workspace};

/// A filter may also kill for the attempt, so a copy of the process makes it.
pub fn is_denied() -> bool {
    // SAFETY: the call only asks.
    let is_closed = unsafe { libc::prctl(libc::PR_GET_DUMPABLE) } != 1 && !may_trace_anyone();
    // Under Yama a child may not read its parent, though ranks may let each other.
    let (rank, has_yama) = (process::id(), yama_scope() != 0);
    is_closed
        || is_refused(|| {
            can_copy(READ, process::id())
                && can_copy(WRITE, process::id())
                && (has_yama || can_copy(READ, rank))
        })
}

pub fn allows_writing_to_itself() -> bool {
    !is_refused(|| can_copy(WRITE, process::id()))
}

/// As ranks in containers of their own are. The kernel checks the permission before the address.
pub fn is_shut_out_by(rank: u32) -> bool {
    tracing::unseen(|| Some(!can_copy(READ, rank) && errno::get() == libc::EPERM)) == Some(true)
}

/// Whether a system call that is about to be made will deny it.
pub fn follows_from(number: c_long, [first, second, third]: [c_ulong; 3]) -> bool {
    let installs_filter = match number {
        libc::SYS_prctl if first as c_int == libc::PR_SET_DUMPABLE => {
            return second as c_int == 0 && !may_trace_anyone();
        }
        libc::SYS_prctl => {
            (first as c_int, second as c_uint) == (libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER)
        }
        _ => (number, first as c_uint) == (libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER),
    };
    let refuses = |memory: &_| {
        [READ, WRITE].iter().any(|&call| seccomp::refuses(memory, Address(third), call) == Some(true))
    };
    installs_filter && workspace::enter(refuses) == Some(true)
}

/// Zero without Yama.
pub fn yama_scope() -> u32 {
    circumstances::ptrace_scope().unwrap_or(0)
}

fn may_trace_anyone() -> bool {
    const CAP_SYS_PTRACE: u64 = 1 << 19;
    let status = read("/proc/self/status");
    field(&status, "CapEff:")
        .and_then(|set| u64::from_str_radix(set, 16).ok())
        .is_some_and(|set| set & CAP_SYS_PTRACE != 0)
}

fn is_refused(attempt: impl FnOnce() -> bool) -> bool {
    matches!(trial::run(|_| attempt()), Outcome::Answered(false) | Outcome::Killed(libc::SIGSYS))
}

/// For writing, `peer` must be this process.
fn can_copy(call: c_long, peer: u32) -> bool {
    static BYTES: [AtomicU8; 2] = [const { AtomicU8::new(0) }; 2];
    let [local, remote] = BYTES.each_ref().map(|byte| iovec { iov_base: byte.as_ptr().cast(), iov_len: 1 });
    // SAFETY: either call writes to one of those two bytes at most. A narrower number would leave half of its
    // variadic slot undefined.
    unsafe { libc::syscall(call, peer, &raw const local, 1_u64, &raw const remote, 1_u64, 0_u64) == 1 }
}

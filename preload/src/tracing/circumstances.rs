//! The state of the process and its machine at the moment that a call fails. Later it would be too late:
//! a caller frees what it holds on its way out.

use std::ffi::c_int;

use fabtrace_record::{Call, Notes};
use fabtrace_recorder::kernel_file;
use serde_json::Value;

use super::Note;
use crate::crash::output::with_a_descriptor;

const CAP_IPC_LOCK: u64 = 1 << 14;
const KIB: u64 = 1024;

/// Whether the error only says that something is not there.
pub fn is_probe(errno: c_int) -> bool {
    [libc::ENODATA, libc::ENOSYS, libc::EOPNOTSUPP, libc::ENOENT, libc::ENODEV].contains(&errno)
}

/// Notes the limits that the call's errno may stand for.
pub fn of_shortage(call: &mut Call) {
    let is_fabric = ["ibv_", "fi_"].iter().any(|start| call.call.starts_with(start));
    if call.gave(&["EMFILE"]) {
        call.details.note("open_files_limit", limit(libc::RLIMIT_NOFILE));
    } else if call.gave(&["EFBIG"]) {
        call.details.note("file_size_limit", limit(libc::RLIMIT_FSIZE));
    } else if is_fabric && call.gave(&["ENOMEM", "EPERM", "EAGAIN"]) {
        of_memory(&mut call.details);
    }
}

fn of_memory(notes: &mut Notes) {
    let status = read("/proc/self/status");
    // Verbs count against the first, and mlock against the second.
    let locked = ["VmPin:", "VmLck:"].iter().filter_map(|name| bytes(&status, name)).max();
    let capabilities = field(&status, "CapEff:").and_then(|mask| u64::from_str_radix(mask, 16).ok());
    // Inside a user namespace the capability is shown, but doesn't count.
    let is_exempt = capabilities.is_some_and(|mask| mask & CAP_IPC_LOCK != 0)
        && read("/proc/self/uid_map").contains("4294967295");
    let address_space = limit(libc::RLIMIT_AS);
    notes
        .note("locked_bytes", locked)
        .note("memlock_limit", limit(libc::RLIMIT_MEMLOCK))
        .note("exempt_by", is_exempt.then_some("CAP_IPC_LOCK"))
        .note("available_bytes", bytes(&read("/proc/meminfo"), "MemAvailable:"))
        .note("mapped_bytes", address_space.is_number().then(|| bytes(&status, "VmSize:")))
        .note("address_space_limit", address_space.is_number().then_some(address_space));
}

/// `None` without Yama.
pub fn ptrace_scope() -> Option<u32> {
    read("/proc/sys/kernel/yama/ptrace_scope").trim().parse().ok()
}

/// Empty if it can't be read.
pub fn read(path: &str) -> String {
    with_a_descriptor(|| kernel_file::read(path)).unwrap_or_default()
}

/// The first word after a line's name, in a file such as `/proc/self/status`.
pub fn field<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    text.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next())
}

fn bytes(text: &str, name: &str) -> Option<u64> {
    field(text, name)?.parse::<u64>().ok()?.checked_mul(KIB)
}

fn limit(resource: libc::__rlimit_resource_t) -> Value {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the call fills in `limit`.
    match unsafe { libc::getrlimit(resource, &raw mut limit) } {
        0 if limit.rlim_cur == libc::RLIM_INFINITY => "unlimited".into(),
        0 => limit.rlim_cur.into(),
        _ => Value::Null,
    }
}

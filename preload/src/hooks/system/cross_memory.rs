//! Cross-memory attach: one rank copies straight from or to another's memory.

use std::ffi::{c_long, c_ulong, c_void};

use fabtrace_record::{Address, Memory, Notes, file_name, telling};
use libc::{iovec, pid_t};

use crate::arch::export_with_prelude;
use crate::link::{self, Arrival};
use crate::next::Next;
use crate::tracing::circumstances::{self, field, read};
use crate::tracing::{self, Keep, Note, Outcome};
use crate::{crash, errno, recorder, rescue, workspace};

pub static SYSCALL: Next = Next::new(c"syscall");

const PROBE_BYTES: u64 = 16;

#[derive(Clone, Copy)]
struct Copying {
    peer: pid_t,
    local: (*const iovec, c_ulong),
    remote: (*const iovec, c_ulong),
}

macro_rules! copy_hooks {
    ($($name:ident: $next:ident = $symbol:literal;)*) => {$(
        pub static $next: Next = Next::new($symbol);

        const _: () = {
            type Real = unsafe extern "C" fn(pid_t, *const iovec, c_ulong, *const iovec, c_ulong, c_ulong) -> c_long;

            unsafe extern "C" fn hook(peer: pid_t, local: *const iovec, locals: c_ulong, remote: *const iovec, remotes: c_ulong, options: c_ulong) -> c_long {
                // SAFETY: this is a link's hook, that is the function's type, and the arguments are passed on.
                unsafe {
                    let caller = Arrival::take().caller;
                    let copying = Copying { peer, local: (local, locals), remote: (remote, remotes) };
                    copying.run(stringify!($name), caller, || $next.function::<Real>()(peer, local, locals, remote, remotes, options))
                }
            }
            link::export!($name => hook);
        };
    )*};
}

copy_hooks! {
    process_vm_readv: READ = c"process_vm_readv";
    process_vm_writev: WRITE = c"process_vm_writev";
}

export_with_prelude!(syscall => choose_syscall);

/// libfabric and Intel MPI make these calls by number.
extern "C" fn choose_syscall(number: c_long, first: c_ulong, second: c_ulong, third: c_ulong) -> *mut c_void {
    if [libc::SYS_prctl, libc::SYS_seccomp].contains(&number) {
        rescue::cma::before_system_call(number, [first, second, third]);
    }
    let is_copy = [libc::SYS_process_vm_readv, libc::SYS_process_vm_writev].contains(&number);
    if is_copy { link::in_front_of(SYSCALL.address(), by_number as *const c_void) } else { SYSCALL.address() }
}

unsafe extern "C" fn by_number(
    number: c_long,
    peer: pid_t,
    local: *const iovec,
    locals: c_ulong,
    remote: *const iovec,
    remotes: c_ulong,
    options: c_ulong,
) -> c_long {
    let name = if number == libc::SYS_process_vm_readv { "process_vm_readv" } else { "process_vm_writev" };
    let copying = Copying { peer, local: (local, locals), remote: (remote, remotes) };
    // SAFETY: this is a link's hook, that is the function's type, and the caller's arguments are passed on.
    unsafe {
        let (caller, real) =
            (Arrival::take().caller, SYSCALL.function::<unsafe extern "C" fn(c_long, ...) -> c_long>());
        copying.run(name, caller, || real(number, peer, local, locals, remote, remotes, options))
    }
}

impl Copying {
    fn run(self, name: &'static str, caller: *const c_void, copy: impl FnOnce() -> c_long) -> c_long {
        let is_probe = self.local == self.remote;
        if is_probe && rescue::cma::skips_probe_by(caller) {
            // UCX takes any error but EPERM for a yes.
            errno::set(libc::EFAULT);
            return -1;
        }
        // Unwinders read their own process this way, in signal handlers too, and expect to fail.
        let call = tracing::begin(name, caller, Keep::Failures, |notes| _ = notes.note("pid", self.peer));
        let result = copy();
        let outcome = Outcome::of_system_call(result);
        if is_probe && outcome.errno == Some(libc::EPERM) {
            rescue::cma::note_refused_probe();
        }
        if !outcome.failed || self.peer.cast_unsigned() == std::process::id() || recorder::current().is_none()
        {
            return result;
        }
        let is_fault = outcome.errno == Some(libc::EFAULT);
        match is_fault.then(|| self.regions()).flatten() {
            // UCX asks whether a peer can be reached by reading one of its own addresses there.
            Some([local, remote]) if local == remote && local.1 <= PROBE_BYTES => {}
            Some(regions) => call.end_and_inquire(outcome, |_| {}, |notes| self.note_memory(notes, regions)),
            None => call.end_and_inquire(outcome, |_| {}, note_protections),
        }
        result
    }

    /// The start and length of the first region on each side. The lists may be what the kernel couldn't read.
    fn regions(self) -> Option<[(u64, u64); 2]> {
        workspace::enter(|memory| {
            let first = |(parts, count): (*const iovec, c_ulong)| {
                let start = Address(parts as u64);
                memory.u64(start).zip(memory.u64(start.plus(8))).filter(|_| count > 0)
            };
            Some([first(self.local)?, first(self.remote)?])
        })?
    }

    fn note_memory(self, notes: &mut Notes, [local, remote]: [(u64, u64); 2]) {
        for (side, process, (start, length)) in
            [("local", "self".to_owned(), local), ("remote", self.peer.to_string(), remote)]
        {
            let maps = read(&format!("/proc/{process}/maps"));
            let mapping = crash::mapping_at(&maps, Address(start));
            let kind = mapping.as_ref().map(|found| {
                format!("{} {}", found.permissions, found.path.as_deref().unwrap_or("anonymous"))
            });
            notes
                .note("length", length)
                .note(&format!("{side}_address"), Address(start).to_string())
                .note(&format!("{side}_mapping"), kind.or((!maps.is_empty()).then(|| "unmapped".to_owned())))
                .note(&format!("{side}_mapping_bytes"), mapping.map(|found| found.end.0 - found.start.0));
            let names = maps.lines().filter_map(|line| Some(file_name(&line[line.find('/')?..])));
            notes.note("gpu_runtime", telling::gpu_runtime_in(names));
        }
    }
}

fn note_protections(notes: &mut Notes) {
    let has_filter = field(&read("/proc/self/status"), "Seccomp:").is_some_and(|mode| mode != "0");
    let scope = circumstances::ptrace_scope();
    notes.note("seccomp", has_filter.then_some("filter")).note("ptrace_scope", scope);
}

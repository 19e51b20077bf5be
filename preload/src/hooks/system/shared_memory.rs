//! Making and sizing shared-memory segments.

use std::ffi::{c_char, c_int, c_void};
use std::fs;
use std::mem::MaybeUninit;

use fabtrace_record::Notes;
use libc::{key_t, mode_t, off_t};

use crate::errno;
use crate::link::{self, Arrival};
use crate::next::Next;
use crate::tracing::{self, Keep, Note, Outcome, text};

/// A signal handler may call it.
pub static FTRUNCATE: Next = Next::new(c"ftruncate");
static SHM_OPEN: Next = Next::new(c"shm_open");
static SHMGET: Next = Next::new(c"shmget");
static FALLOCATE: Next = Next::new(c"posix_fallocate");

link::export!(shm_open => open);
link::export!(shmget => get);
link::export!(ftruncate => truncate);
link::export!(ftruncate64 => truncate);
link::export!(posix_fallocate => allocate);
link::export!(posix_fallocate64 => allocate);

unsafe extern "C-unwind" fn open(name: *const c_char, options: c_int, mode: mode_t) -> c_int {
    type Open = unsafe extern "C-unwind" fn(*const c_char, c_int, mode_t) -> c_int;
    // SAFETY: this is a link's hook, that is the function's type, and the caller's arguments are passed on.
    unsafe {
        let caller = Arrival::take().caller;
        // Before glibc 2.34 it is in librt, which may have been loaded privately.
        let found = Some(SHM_OPEN.address()).filter(|found| !found.is_null());
        let Some(real) = found.or_else(|| Some(crate::next::for_caller(c"shm_open", caller)?.as_ptr()))
        else {
            errno::set(libc::ENOSYS);
            return -1;
        };
        let call =
            tracing::begin("shm_open", caller, Keep::Failures, |notes| _ = notes.note("name", text(name)));
        let result = std::mem::transmute::<*mut c_void, Open>(real)(name, options, mode);
        // Ranks race to make a segment, and look for each other's before they exist.
        if options & libc::O_CREAT != 0 && errno::get() != libc::EEXIST {
            call.end(Outcome::of_system_call(result), |notes| note_space(notes, "/dev/shm"));
        }
        result
    }
}

unsafe extern "C" fn get(key: key_t, size: usize, options: c_int) -> c_int {
    // SAFETY: as in `open`.
    unsafe {
        let call = tracing::begin("shmget", Arrival::take().caller, Keep::Failures, |notes| {
            _ = notes.note("length", size)
        });
        let result =
            SHMGET.function::<unsafe extern "C" fn(key_t, usize, c_int) -> c_int>()(key, size, options);
        // UCX tries huge pages first.
        if options & libc::SHM_HUGETLB == 0 && ![libc::EEXIST, libc::ENOENT].contains(&errno::get()) {
            call.end(Outcome::of_system_call(result), |_| {});
        }
        result
    }
}

unsafe extern "C" fn truncate(descriptor: c_int, length: off_t) -> c_int {
    // SAFETY: as in `open`.
    unsafe {
        let call = tracing::begin("ftruncate", Arrival::take().caller, Keep::Failures, |notes| {
            _ = notes.note("length", length)
        });
        let result = FTRUNCATE.function::<unsafe extern "C" fn(c_int, off_t) -> c_int>()(descriptor, length);
        if is_shortage(errno::get()) {
            call.end(Outcome::of_system_call(result), |notes| note_file(notes, descriptor));
        }
        result
    }
}

unsafe extern "C-unwind" fn allocate(descriptor: c_int, offset: off_t, length: off_t) -> c_int {
    type Allocate = unsafe extern "C-unwind" fn(c_int, off_t, off_t) -> c_int;
    // SAFETY: as in `open`.
    unsafe {
        let call = tracing::begin("posix_fallocate", Arrival::take().caller, Keep::Failures, |notes| {
            _ = notes.note("length", length)
        });
        let result = FALLOCATE.function::<Allocate>()(descriptor, offset, length);
        call.end(Outcome::new(result, is_shortage(result).then_some(result)), |notes| {
            note_file(notes, descriptor)
        });
        result
    }
}

fn is_shortage(errno: c_int) -> bool {
    [libc::ENOSPC, libc::EFBIG, libc::EDQUOT, libc::ENOMEM].contains(&errno)
}

fn note_file(notes: &mut Notes, descriptor: c_int) {
    let link = format!("/proc/self/fd/{descriptor}");
    notes.note("path", fs::read_link(&link).ok().map(|path| path.to_string_lossy().into_owned()));
    note_space(notes, &link);
}

fn note_space(notes: &mut Notes, path: &str) {
    let (path, mut space) = (format!("{path}\0"), MaybeUninit::uninit());
    // SAFETY: the path ends with a NUL, and the call fills in `space` when it succeeds.
    let space =
        unsafe { (libc::statfs(path.as_ptr().cast(), space.as_mut_ptr()) == 0).then(|| space.assume_init()) };
    if let Some(space) = space {
        let bytes = |blocks: u64| blocks.saturating_mul(space.f_bsize as u64);
        notes.note("free_bytes", bytes(space.f_bavail)).note("total_bytes", bytes(space.f_blocks));
    }
}

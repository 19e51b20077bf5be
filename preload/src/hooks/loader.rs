//! The dynamic loader's functions.
//!
//! They search on behalf of whoever calls them, so no frame of ours may stand between them and the program.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use fabtrace_record::owner::Owner;

use super::{fabric, verbs};
use crate::arch::export_with_prelude;
use crate::link::{self, Arrival, Link};
use crate::next::{self, Next};
use crate::tracing::{self, Keep, Note, Outcome};
use crate::{recorder, rescue, signals, thread};

static DLOPEN: Next = Next::new(c"dlopen");

export_with_prelude!(dlvsym => choose_dlvsym);

/// Each use of the loader clears its last error.
fn forget_missing_symbol() {
    thread::current().missing_symbol.set(None);
}

/// Fails in a way that leaves `dlerror` something to say.
extern "C" fn refuse_to_open() -> *mut c_void {
    type Open = unsafe extern "C" fn(*const c_char, c_int) -> *mut c_void;
    // SAFETY: that is its type, and no such file can exist.
    unsafe { DLOPEN.function::<Open>()(c"/dev/null/left out by FABTRACE_RESCUE".as_ptr(), libc::RTLD_LAZY) }
}

/// Intel MPI opens libfabric itself, and asks it for each function by version.
extern "C" fn choose_dlvsym(handle: *mut c_void, name: *const c_char, version: *const c_char) -> *mut c_void {
    forget_missing_symbol();
    let is_ours = ![libc::RTLD_DEFAULT, libc::RTLD_NEXT].contains(&handle) && export(name, version).is_some();
    if is_ours { hooked_dlvsym as *mut c_void } else { next::DLVSYM.address() }
}

extern "C" fn hooked_dlvsym(handle: *mut c_void, name: *const c_char, version: *const c_char) -> *mut c_void {
    // SAFETY: the caller's arguments are passed on.
    let real = unsafe { next::real_dlvsym(handle, name, version) };
    export(name, version).map_or(real, |link| link.in_front_of(real))
}

fn export(name: *const c_char, version: *const c_char) -> Option<&'static Link> {
    // SAFETY: `dlvsym` takes C strings.
    let text = |text: *const c_char| (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) });
    let wanted = (text(name)?, text(version)?);
    let mut exports = fabric::EXPORTS.iter().chain(verbs::EXPORTS).copied();
    exports.find(|link| link.symbol().is_some_and(|symbol| (symbol.name, symbol.version) == wanted))
}

export_with_prelude!(dlopen => choose_dlopen);

/// The caller's RUNPATH and `$ORIGIN` play no part in opening a plain path, so that is all that we stand in
/// front of. It is how MPIs, UCX and libfabric open their plug-ins.
extern "C" fn choose_dlopen(file: *const c_char, mode: c_int) -> *mut c_void {
    forget_missing_symbol();
    // SAFETY: `dlopen` takes null or a C string.
    let path = if file.is_null() { &[] } else { unsafe { CStr::from_ptr(file) }.to_bytes() };
    // SAFETY: as above.
    if !file.is_null() && rescue::providers::is_refused(unsafe { CStr::from_ptr(file) }) {
        return refuse_to_open as *mut c_void;
    }
    if mode & libc::RTLD_NOLOAD == 0 {
        rescue::progress::note_opening(path);
    }
    let is_plain = path.contains(&b'/') && !path.contains(&b'$') && mode & libc::RTLD_NOLOAD == 0;
    if is_plain { link::in_front_of(DLOPEN.address(), open_path as *const c_void) } else { DLOPEN.address() }
}

unsafe extern "C-unwind" fn open_path(file: *const c_char, mode: c_int) -> *mut c_void {
    // SAFETY: this is a link's hook, that is the function's type, and the caller's arguments are passed on.
    unsafe {
        let caller = Arrival::take().caller;
        let open = || {
            DLOPEN.function::<unsafe extern "C-unwind" fn(*const c_char, c_int) -> *mut c_void>()(file, mode)
        };
        let handle = open();
        if !handle.is_null() {
            // Its constructors may have installed handlers behind our `sigaction`.
            signals::watch_faults();
            super::absent::clear_weak_references();
            return handle;
        }
        // Loaders try folder after folder, so a file that isn't there is no news.
        let path = tracing::unseen(|| {
            let path = recorder::current().and_then(|_| tracing::text(file))?;
            (is_plug_in(&path) && libc::access(file, libc::F_OK) == 0).then_some(path)
        });
        let Some(path) = path else { return handle };
        record_failed_load(&path, &tracing::text(next::real_dlerror()).unwrap_or_default(), caller);
        // Reading the message has cleared it. Failing again brings it back for the program.
        open()
    }
}

link::export!(dlerror => read_error);

/// The only way to learn of a library that was sought by its bare name.
unsafe extern "C" fn read_error() -> *mut c_char {
    // SAFETY: this is a link's hook, and the message is null or a C string.
    unsafe {
        let (caller, message) = (Arrival::take().caller, lasting(next::real_dlerror()));
        if let Some(complaint) = thread::current().missing_symbol.take().filter(|_| message.is_null()) {
            return complaint.as_ptr().cast_mut();
        }
        let complaint = tracing::unseen(|| {
            (!message.is_null() && recorder::current().is_some()).then(|| tracing::text(message))?
        });
        if let Some(complaint) =
            complaint.filter(|text| digest(text) != thread::current().loader_error.take())
            && let Some((file, _)) = complaint.split_once(": cannot open shared object file")
            && !file.contains('/')
            && is_plug_in(file)
        {
            record_failed_load(file, &complaint, caller);
            thread::current().loader_error.set(0);
        }
        message
    }
}

/// The loader frees its message at its next use, and that may be a look-up of ours.
///
/// # Safety
/// `message` must be null or a C string.
unsafe fn lasting(message: *mut c_char) -> *mut c_char {
    let copy = &thread::current().loader_message;
    // SAFETY: the caller's promise, and the copy is made only if it fits.
    unsafe {
        if message.is_null() || libc::strlen(message) >= size_of_val(copy) {
            return message;
        }
        libc::strcpy(copy.as_ptr().cast(), message)
    }
}

fn is_plug_in(file: &str) -> bool {
    Owner::of_module(file) == Owner::Communication
}

fn digest(text: &str) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(text)
}

fn record_failed_load(file: &str, complaint: &str, caller: *const c_void) {
    thread::current().loader_error.set(digest(complaint));
    let call = tracing::begin("dlopen", caller, Keep::Failures, |notes| _ = notes.note("file", file));
    call.end(Outcome { result: -1, failed: true, errno: None }, |notes| _ = notes.note("error", complaint));
}

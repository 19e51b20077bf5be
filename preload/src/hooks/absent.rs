//! Keeps a hook out of sight where the function that it stands in front of does not exist.
//!
//! A serial program may test for MPI by a weak reference or by `dlsym`. If it found our hook, it would go on to
//! call MPI's other functions, through null pointers.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use fabtrace_record::Phase;

use crate::imports::{self, Import};
use crate::{modules, next, process, thread, tracing};

/// The hooks of all other names stand in front of the C library.
const OPTIONAL: [&[u8]; 6] = [b"MPI_", b"PMPI_", b"PMI", b"fi_", b"ibv_", b"_ibv_"];

/// Exports `$name`, which `dlsym` finds only if some library defines it too. `$hook` gets the caller in `$register`.
macro_rules! export_if_defined {
    ($name:ident => $hook:path, $register:literal) => {
        $crate::arch::export_with_lookup!($name => $hook, $register, $crate::hooks::absent::look_up);
    };
}
pub(super) use export_if_defined;

/// What `dlsym` gives for the hook at `entry`. `complaint` is the loader's for a missing symbol, and ends in `name`.
pub extern "C" fn look_up(entry: *mut c_void, name: *const c_char, complaint: *const c_char) -> *mut c_void {
    // SAFETY: `export_with_lookup!` passes two constant C strings.
    let (name, complaint) = unsafe { (CStr::from_ptr(name), CStr::from_ptr(complaint)) };
    // A program that was linked with us asks while it is still being loaded. And our own search leads here.
    let is_missing = process::has_started()
        && tracing::unseen(|| Some(next::for_caller(name, null()).is_none())).unwrap_or_default();
    if is_missing {
        thread::current().missing_symbol.set(Some(complaint));
    }
    if is_missing { null_mut() } else { entry }
}

/// Gives the weak references of newly loaded modules the null that they would have without us.
pub fn clear_weak_references() {
    static LOADS_SEEN: AtomicU64 = AtomicU64::new(0);
    let is_mpi = |module: &_| modules::file_name(module).starts_with(b"libmpi").then_some(());
    if process::phase() != Phase::BeforeInit || process::starts_ranks() || modules::find(is_mpi).is_some() {
        return;
    }
    let (mut count, mut loads) = (0_u64, 0);
    modules::each(|module| (count, loads) = (count + 1, module.dlpi_adds));
    // New modules come last.
    let mut old = count.saturating_sub(loads.saturating_sub(LOADS_SEEN.swap(loads, Relaxed)));
    let mut suspects = Vec::new();
    let is_suspect = |import: &Import| {
        import.is_weak && OPTIONAL.iter().any(|family| import.name().to_bytes().starts_with(family))
    };
    modules::each(|module| match old.checked_sub(1) {
        Some(fewer) => old = fewer,
        None => suspects.extend(imports::addresses(module).filter(is_suspect)),
    });
    for import in suspects.iter().filter(|import| next::is_ours(import.target() as *const c_void)) {
        if tracing::unseen(|| Some(next::for_caller(import.name(), import.place()).is_none())) == Some(true) {
            // SAFETY: a weak reference may be null, and the search has waited for the loader.
            unsafe { import.set(0) };
        }
    }
}

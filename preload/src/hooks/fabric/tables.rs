//! Puts hooks into a provider's ops tables, which is where libfabric's inline functions lead.

use std::ffi::c_void;
use std::sync::Mutex;
use std::sync::atomic::{AtomicPtr, Ordering::Release};

use crate::link;

const WORD: usize = size_of::<usize>();
/// In words. No table is nearly so long.
const TABLE_LIMIT: usize = 64;
const COPY_LIMIT: usize = 64;

/// Hooks the entries at these offsets of the table that `ops` points to.
///
/// The table is changed where it lies, since providers tell their objects apart by its address.
///
/// # Safety
/// `ops` must be the field of a new object. It must be null or point to a table that starts with its size,
/// and each hook must have the type of its entry.
pub unsafe fn hook<T>(ops: *mut *const T, hooks: &[(usize, *const c_void)]) {
    // SAFETY: the caller's promise. Only entries within the table's size are touched, each in one store.
    unsafe {
        let mut table = (*ops).cast::<usize>().cast_mut();
        let Some(words) =
            table.as_ref().map(|size| size / WORD).filter(|words| (1..=TABLE_LIMIT).contains(words))
        else {
            return;
        };
        if !is_writable(table) || !is_writable(table.add(words - 1)) {
            let Some(copy) = copy_of(std::slice::from_raw_parts(table, words)) else { return };
            table = copy;
            *ops = copy.cast();
        }
        for &(offset, hook) in hooks.iter().filter(|(offset, _)| offset / WORD < words) {
            let entry = table.byte_add(offset).cast::<*mut c_void>();
            AtomicPtr::from_ptr(entry).store(link::in_front_of(*entry, hook), Release);
        }
    }
}

/// One lasting copy of each table that is constant.
fn copy_of(table: &[usize]) -> Option<*mut usize> {
    static COPIES: Mutex<Vec<(Vec<usize>, usize)>> = Mutex::new(Vec::new());
    let mut copies = COPIES.try_lock().ok()?;
    if let Some((_, copy)) = copies.iter().find(|(original, _)| original == table) {
        return Some(*copy as *mut usize);
    }
    let copy = (copies.len() < COPY_LIMIT).then(|| table.to_vec().leak().as_mut_ptr())?;
    copies.push((table.to_vec(), copy as usize));
    Some(copy)
}

/// Has the kernel add zero to the word, atomically, which fails where a store would fault.
fn is_writable(word: *mut usize) -> bool {
    let (mut unused, add_zero) = (0_u32, libc::FUTEX_OP(libc::FUTEX_OP_ADD, 0, libc::FUTEX_OP_CMP_EQ, 0));
    let operation = libc::FUTEX_WAKE_OP | libc::FUTEX_PRIVATE_FLAG;
    // SAFETY: the word keeps its value, and nobody waits on either address.
    unsafe { libc::syscall(libc::SYS_futex, &raw mut unused, operation, 0, 0, word, add_zero) >= 0 }
}

/// The list that [`hook`] takes, from a table's type and its entries' names.
macro_rules! entries {
    ($table:ty { $($entry:ident => $hook:ident),* }) => {
        &[$((std::mem::offset_of!($table, $entry), $hook as *const std::ffi::c_void)),*]
    };
}
pub(super) use entries;

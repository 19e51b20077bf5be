//! The library's allocator: its own memory in the workspace, and `malloc` everywhere else.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ops::Range;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::thread;

/// Enough for an ordinary crash, and there even when nothing more can be mapped.
const STATIC_SIZE: usize = 4 << 20;
/// Mapped on need, for a process with very many mappings or symbols.
const EXTRA_SIZE: usize = 512 << 20;
const PAGE: usize = 4096;

static mut STATIC: [u8; STATIC_SIZE] = [0; STATIC_SIZE];
static EXTRA: AtomicUsize = AtomicUsize::new(0);
static mut ARENA: Arena = Arena { unused: None, freed: [null_mut(); usize::BITS as usize] };

/// Hands out blocks whose sizes are powers of two, and keeps a list of the freed ones of each size.
struct Arena {
    unused: Option<Range<usize>>,
    freed: [*mut u8; usize::BITS as usize],
}

fn static_part() -> Range<usize> {
    let start = &raw mut STATIC as usize;
    start..start + STATIC_SIZE
}

fn is_in_arena(block: *mut u8) -> bool {
    let extra = EXTRA.load(Relaxed);
    static_part().contains(&(block as usize))
        || extra != 0 && (extra..extra + EXTRA_SIZE).contains(&(block as usize))
}

fn size_class(layout: Layout) -> usize {
    layout.size().max(layout.align()).max(16).next_power_of_two().ilog2() as usize
}

fn map_extra() -> Option<Range<usize>> {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    // SAFETY: a new anonymous mapping disturbs nothing. The system call avoids UCX's hooks on `mmap`.
    let start = unsafe {
        libc::syscall(libc::SYS_mmap, 0_u64, EXTRA_SIZE, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0_u64)
    };
    let start = usize::try_from(start).ok()?;
    EXTRA.store(start, Relaxed);
    Some(start..start + EXTRA_SIZE)
}

impl Arena {
    fn take(&mut self, class: usize) -> Option<*mut u8> {
        let freed = self.freed[class];
        if !freed.is_null() {
            // SAFETY: `give_back` left the address of the next freed block here.
            self.freed[class] = unsafe { *freed.cast() };
            return Some(freed);
        }
        let size = 1 << class;
        let unused = self.unused.get_or_insert_with(static_part);
        if unused.len() < size + PAGE && EXTRA.load(Relaxed) == 0 {
            *unused = map_extra()?;
        }
        let start = unused.start.next_multiple_of(size.min(PAGE));
        unused.start = start.checked_add(size).filter(|&end| end <= unused.end)?;
        Some(start as *mut u8)
    }

    /// # Safety
    /// `block` must have come from `take(class)`, and be no longer in use.
    unsafe fn give_back(&mut self, block: *mut u8, class: usize) {
        // SAFETY: every block is large and aligned enough for a pointer.
        unsafe { *block.cast() = self.freed[class] };
        self.freed[class] = block;
    }
}

struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

// SAFETY: only the thread in the workspace touches `ARENA`, and no handler that interrupts it allocates. A
// block goes back to where it came from or, if it has crossed the workspace's edge, nowhere.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let arena = &raw mut ARENA;
        match thread::current().in_workspace.get() {
            // SAFETY: the caller's layout is passed on.
            false => unsafe { System.alloc(layout) },
            true if layout.align() <= PAGE => {
                // SAFETY: this thread holds the workspace.
                unsafe { (*arena).take(size_class(layout)) }.unwrap_or(null_mut())
            }
            true => null_mut(),
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        let arena = &raw mut ARENA;
        match (thread::current().in_workspace.get(), is_in_arena(block)) {
            // SAFETY: the block is not ours, so it is the system's.
            (false, false) => unsafe { System.dealloc(block, layout) },
            // SAFETY: this thread holds the workspace, and the same layout gives the same class.
            (true, true) => unsafe { (*arena).give_back(block, size_class(layout)) },
            _ => {}
        }
    }
}

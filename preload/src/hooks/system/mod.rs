//! The system calls beneath shared-memory transports. Only failures are recorded, and only in a process that
//! has a recorder.

mod cross_memory;
mod shared_memory;

use crate::next::Next;

/// Signal handlers may call these.
pub const EARLY: [&Next; 4] =
    [&cross_memory::SYSCALL, &cross_memory::READ, &cross_memory::WRITE, &shared_memory::FTRUNCATE];

//! The system calls beneath shared-memory transports. Only failures are recorded, and only in a process that
//! has a recorder.

mod cross_memory;
mod shared_memory;

pub use self::cross_memory::SYSCALL;
pub use self::shared_memory::FTRUNCATE;

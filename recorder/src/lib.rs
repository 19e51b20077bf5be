//! The flight recorder: a process's calls, in a file in `/dev/shm` that it keeps mapped.
//!
//! A process that ends by itself removes the file. One that is killed leaves it, and another process turns it
//! into a record. Nothing here calls `malloc` other than through Rust's allocator, so that the library can
//! use it in a signal handler.
//!
//! The Rust API is internal, and may change in any release.

mod cgroup;
mod collect;
mod folder;
pub mod kernel_file;
mod recorder;
mod ring;
mod store;

pub use collect::{Abandoned, abandoned};
pub use recorder::Recorder;
pub use ring::Ring;
pub use store::{EXTENSION, FILE_LIMIT, append, line_of, store};

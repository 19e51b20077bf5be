//! The record format, and the analysis of a fault that the library and `triage` share.
//!
//! Nothing here does I/O: the caller hands in bytes and a [`Memory`]. So a dying process and a core dump
//! get the same analysis. This API is internal; the promised surface is the format in `docs/records.md`.
#![forbid(unsafe_code)]

mod address;
mod format;
pub mod image;
pub mod launch;
mod memory;
pub mod owner;
pub mod progress;
mod scene;
mod signal;
pub mod summary;
pub mod telling;
pub mod unwind;
pub mod user_data;
pub mod x86_64;

pub use address::{Address, Offset};
pub use format::*;
pub use memory::Memory;
pub use scene::Scene;
pub use signal::Signal;

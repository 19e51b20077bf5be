//! `libfabtrace.so`: watches a process from inside, and says why it died.
//!
//! `hooks` are the exported functions, `handler` stands between the kernel and the program's signal handlers,
//! and `crash` writes down what happened. `docs/architecture.md` has the layers, and the rules that they keep.
//!
//! Rust's `thread_local!` and `std::env` must not be used here: the first can call `malloc`, and the
//! second doesn't work before the C library has started.
//!
//! The Rust API is internal, and may change in any release.

mod crash;
mod environment;
mod errno;
mod exports;
mod fabric_info;
mod forwarding;
mod handler;
mod hooks;
mod imports;
mod incident;
mod link;
mod modules;
mod mpi_library;
mod next;
mod process;
mod recorder;
mod rescue;
mod settings;
mod shim;
mod signals;
mod start;
mod thread;
mod tracing;
mod trial;
mod unwinder;
mod workspace;
mod x86_64;

use x86_64 as arch;

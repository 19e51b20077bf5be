//! The harness of the end-to-end tests: real programs, real MPIs, and the built `fabtrace`.
//!
//! Nothing here skips. A missing prerequisite fails the test, and `make test` and `make test-lab` each
//! install their own.
//!
//! The Rust API is internal, and may change in any release.

mod job;
mod lab;
mod needs;
mod stack;

use std::env;
use std::path::{Path, PathBuf};

pub use job::{Job, Outcome};
pub use lab::Lab;
pub use needs::needs_lab;
pub use stack::{Stack, lab_prefix};

/// For a job that starts with floating-point traps on. Debian 13's libxml2 trips them as hwloc loads it.
pub const WITHOUT_LIBXML2: [(&str, &str); 1] = [("HWLOC_PLUGINS_BLACKLIST", "hwloc_xml_libxml")];

/// A path in the repository.
pub fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().join(path)
}

/// A product of `cargo build`: from `$FABTRACE_TEST_BUILD`, or else of the test's own profile.
pub fn built(name: &str) -> PathBuf {
    let beside_the_test = || env::current_exe().unwrap().ancestors().nth(2).unwrap().to_owned();
    let path = env::var_os("FABTRACE_TEST_BUILD").map_or_else(beside_the_test, PathBuf::from).join(name);
    assert!(path.exists(), "{} is missing: run `cargo build` first, or `make test`", path.display());
    path
}

pub fn library() -> PathBuf {
    built("libfabtrace.so")
}

/// The words that run a program on an emulated CPU, such as `SandyBridge`, with the library in the guest.
pub fn on_cpu(model: &str) -> Vec<String> {
    let preload = format!("LD_PRELOAD={}", library().display());
    ["qemu-x86_64", "-cpu", model, "-E", &preload].map(str::to_owned).into()
}

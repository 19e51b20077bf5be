//! The transport as the libfabric provider `fabtrace`.
//!
//! There are two ways in: [`plugin`] for libfabric to load, and [`standalone`] in libfabric's place.
//! This crate exports no symbol and runs no constructor.
//!
//! Every `extern "C"` function here trusts its caller to keep libfabric's rules: handles are open and
//! of the right class, and pointers are valid for as long as the manual pages say. The `SAFETY`
//! comments call that "the contract". What needs no pointer is in `state`, which forbids `unsafe`.
//!
//! The Rust API is internal, and may change in any release.

#[macro_use]
mod object;
mod allocation;
mod atomic;
mod counter;
mod domain;
mod endpoint;
mod fabric;
mod offer;
mod queue;
mod region;
mod remote;
pub mod standalone;
mod state;
mod transfer;
mod vector;

use std::ffi::{CStr, c_char, c_int};

use fabtrace_libfabric::{Abi, fi_context, fi_info, fi_provider, version};

pub use self::queue::take_news;

pub const NAME: &CStr = c"fabtrace";
const VERSION: u32 = version(1, 0);

/// What `fi_prov_ini` returns.
pub fn plugin() -> *mut fi_provider {
    static mut PROVIDER: fi_provider = fi_provider {
        version: VERSION,
        // libfabric skips a provider below the caller's version, and minor versions only add.
        fi_version: version(2, 255),
        context: fi_context::ZERO,
        name: NAME.as_ptr(),
        getinfo: Some(getinfo),
        fabric: Some(fabric::open),
        cleanup: None,
    };
    &raw mut PROVIDER
}

unsafe extern "C" fn getinfo(
    api: u32,
    node: *const c_char,
    service: *const c_char,
    _flags: u64,
    hints: *const fi_info,
    out: *mut *mut fi_info,
) -> c_int {
    // SAFETY: the contract. Every libfabric since 1.5 passes at least this ABI, which has all that is read.
    unsafe { offer::answer(Abi(1), api, !node.is_null() || !service.is_null(), hints, out) }
}

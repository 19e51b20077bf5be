//! libfabric's ABI as of 2.6, under its C names.
//!
//! Structs only ever grew at their end, so older ones are prefixes of these. [`Abi`] says how much
//! of a caller's `fi_info` exists, and an ops table says so in its `size`.
//!
//! The Rust API is internal, and may change in any release.
#![no_std]
#![allow(non_camel_case_types)]

#[macro_use]
mod declare;
mod abi;
mod atomics;
mod constants;
mod info;
mod objects;
mod queues;
mod transfers;

use core::ffi::{c_char, c_int};

pub use abi::Abi;
pub use atomics::*;
pub use constants::*;
pub use declare::{Field, Layout};
pub use info::*;
pub use objects::*;
pub use queues::*;
pub use transfers::*;

/// The layout of every struct here, for comparison with the C headers.
#[allow(unused_qualifications, reason = "every module has its own STRUCTS")]
pub const LAYOUTS: [&[Layout]; 5] =
    [atomics::STRUCTS, info::STRUCTS, objects::STRUCTS, queues::STRUCTS, transfers::STRUCTS];

/// `fi_getinfo`. A provider's code may unwind.
pub type GetInfo = unsafe extern "C-unwind" fn(
    u32,
    *const c_char,
    *const c_char,
    u64,
    *const fi_info,
    *mut *mut fi_info,
) -> c_int;
/// `fi_fabric`.
pub type OpenFabric = unsafe extern "C" fn(*mut fi_fabric_attr, *mut *mut fid_fabric, Opaque) -> c_int;

/// `FI_VERSION(major, minor)`.
pub const fn version(major: u32, minor: u32) -> u32 {
    major << 16 | minor
}

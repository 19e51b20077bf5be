//! Safe handles on what the transport needs from Linux. No protocol lives here.
//!
//! The Rust API is internal, and may change in any release.

mod buffer;
mod interfaces;
mod mapping;
mod pieces;
mod poller;
mod process;
mod socket;

pub use buffer::{Source, Span, Target};
pub use interfaces::{Interface, interfaces};
pub use mapping::Mapping;
pub use pieces::MAX_PIECES;
pub use poller::{Interest, Poller};
pub use process::{Process, Region};
pub use socket::Socket;

/// Milliseconds on a monotonic clock that moves only at timer ticks, and so is nearly free to read.
#[inline(always)]
pub fn coarse_millis() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is a valid place for the result.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC_COARSE, &mut time) };
    time.tv_sec as u64 * 1000 + time.tv_nsec as u64 / 1_000_000
}

/// Bytes from the kernel's random generator, which never cuts a request of up to 256 short.
pub fn random<const N: usize>() -> std::io::Result<[u8; N]> {
    const { assert!(N <= 256) };
    let mut bytes = [0; N];
    rustix::io::retry_on_intr(|| rustix::rand::getrandom(&mut bytes, rustix::rand::GetRandomFlags::empty()))?;
    Ok(bytes)
}

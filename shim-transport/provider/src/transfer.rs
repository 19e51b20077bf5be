//! The eighteen ways to send and receive, each reduced to one of two calls.

use std::ffi::c_void;

use fabtrace_libfabric::*;
use fabtrace_transport_core::Label;
use fabtrace_transport_system::{MAX_PIECES, Source, Target};
use libc::iovec;

use crate::endpoint::Handle;
use crate::object::{Outcome, status};
use crate::state::{Flags, Wanted};

/// Defines an ops table with a function for each entry. The bodies run in an `unsafe` block.
macro_rules! table {
    ($table:ident: $type:ident { $($entry:ident($($argument:tt: $kind:ty),*) => $body:expr;)* } $(and { $($other:ident: $value:expr),* })?) => {
        pub static $table: $type = $type {
            size: size_of::<$type>(),
            $($entry: {
                unsafe extern "C" fn $entry($($argument: $kind),*) -> isize {
                    // SAFETY: the contract.
                    let call = || unsafe { $body };
                    status(call()) as isize
                }
                Some($entry)
            },)*
            $($($other: $value,)*)?
        };
    };
}

pub(crate) use table;

pub type Ep = *mut fid_ep;
pub type Bytes = *const c_void;
pub type Descriptors = *mut Opaque;

table!(UNTAGGED: fi_ops_msg {
    recv(ep: Ep, at: Opaque, len: usize, _: Opaque, from: u64, context: Opaque) =>
        receive(ep, &one(at, len), Wanted { from, tag: None }, Flags::Default(context));
    recvv(ep: Ep, iov: *const iovec, _: Descriptors, count: usize, from: u64, context: Opaque) =>
        receive(ep, many(iov, count)?, Wanted { from, tag: None }, Flags::Default(context));
    recvmsg(ep: Ep, message: *const fi_msg, flags: u64) => {
        let fi_msg { msg_iov, iov_count, addr, context, .. } = *message;
        receive(ep, many(msg_iov, iov_count)?, Wanted { from: addr, tag: None }, Flags::Given(context, flags))
    };
    send(ep: Ep, at: Bytes, len: usize, _: Opaque, to: u64, context: Opaque) =>
        post(ep, &one(at, len), to, label(None, None), Some(Flags::Default(context)));
    sendv(ep: Ep, iov: *const iovec, _: Descriptors, count: usize, to: u64, context: Opaque) =>
        post(ep, many(iov, count)?, to, label(None, None), Some(Flags::Default(context)));
    sendmsg(ep: Ep, message: *const fi_msg, flags: u64) => {
        let fi_msg { msg_iov, iov_count, addr, context, data, .. } = *message;
        post(ep, many(msg_iov, iov_count)?, addr, label(None, flagged(data, flags)), Some(Flags::Given(context, flags)))
    };
    inject(ep: Ep, at: Bytes, len: usize, to: u64) => post(ep, &one(at, len), to, label(None, None), None);
    senddata(ep: Ep, at: Bytes, len: usize, _: Opaque, data: u64, to: u64, context: Opaque) =>
        post(ep, &one(at, len), to, label(None, Some(data)), Some(Flags::Default(context)));
    injectdata(ep: Ep, at: Bytes, len: usize, data: u64, to: u64) => post(ep, &one(at, len), to, label(None, Some(data)), None);
});

table!(TAGGED: fi_ops_tagged {
    recv(ep: Ep, at: Opaque, len: usize, _: Opaque, from: u64, tag: u64, ignore: u64, context: Opaque) =>
        receive(ep, &one(at, len), Wanted { from, tag: Some((tag, ignore)) }, Flags::Default(context));
    recvv(ep: Ep, iov: *const iovec, _: Descriptors, count: usize, from: u64, tag: u64, ignore: u64, context: Opaque) =>
        receive(ep, many(iov, count)?, Wanted { from, tag: Some((tag, ignore)) }, Flags::Default(context));
    recvmsg(ep: Ep, message: *const fi_msg_tagged, flags: u64) => {
        let fi_msg_tagged { msg_iov, iov_count, addr, tag, ignore, context, .. } = *message;
        let pieces = if flags & (FI_PEEK | FI_DISCARD) == 0 { many(msg_iov, iov_count)? } else { &[] };
        receive(ep, pieces, Wanted { from: addr, tag: Some((tag, ignore)) }, Flags::Given(context, flags))
    };
    send(ep: Ep, at: Bytes, len: usize, _: Opaque, to: u64, tag: u64, context: Opaque) =>
        post(ep, &one(at, len), to, label(Some(tag), None), Some(Flags::Default(context)));
    sendv(ep: Ep, iov: *const iovec, _: Descriptors, count: usize, to: u64, tag: u64, context: Opaque) =>
        post(ep, many(iov, count)?, to, label(Some(tag), None), Some(Flags::Default(context)));
    sendmsg(ep: Ep, message: *const fi_msg_tagged, flags: u64) => {
        let fi_msg_tagged { msg_iov, iov_count, addr, tag, context, data, .. } = *message;
        post(ep, many(msg_iov, iov_count)?, addr, label(Some(tag), flagged(data, flags)), Some(Flags::Given(context, flags)))
    };
    inject(ep: Ep, at: Bytes, len: usize, to: u64, tag: u64) => post(ep, &one(at, len), to, label(Some(tag), None), None);
    senddata(ep: Ep, at: Bytes, len: usize, _: Opaque, data: u64, to: u64, tag: u64, context: Opaque) =>
        post(ep, &one(at, len), to, label(Some(tag), Some(data)), Some(Flags::Default(context)));
    injectdata(ep: Ep, at: Bytes, len: usize, data: u64, to: u64, tag: u64) =>
        post(ep, &one(at, len), to, label(Some(tag), Some(data)), None);
});

fn label(tag: Option<u64>, data: Option<u64>) -> Label {
    Label { tag, data }
}

pub fn flagged(data: u64, flags: u64) -> Option<u64> {
    (flags & FI_REMOTE_CQ_DATA != 0).then_some(data)
}

pub fn one(at: Bytes, iov_len: usize) -> [iovec; 1] {
    [iovec { iov_base: at.cast_mut(), iov_len }]
}

/// # Safety
/// `pieces` must be null, or readable for `count` entries.
#[inline(always)]
pub unsafe fn many<'a>(pieces: *const iovec, count: usize) -> Outcome<&'a [iovec]> {
    match count {
        0 => Ok(&[]),
        // `FI_ATOMIC_READ` needs no operands.
        _ if pieces.is_null() => Ok(&[]),
        // SAFETY: as the caller promises.
        1..=MAX_PIECES => Ok(unsafe { std::slice::from_raw_parts(pieces, count) }),
        _ => Err(FI_EINVAL),
    }
}

/// # Safety
/// `ep` must be open, and the pieces writable until the completion. The core drops a target before that.
#[inline(always)]
unsafe fn receive(ep: Ep, pieces: &[iovec], wanted: Wanted, flags: Flags) -> Outcome {
    // SAFETY: as the caller promises.
    let ((domain, index), target) = unsafe { (Handle::of(ep), || Target::new(pieces)) };
    if domain.with(
        #[inline(always)]
        |state| state.receive_later(index, target, wanted, flags),
    ) {
        domain.pacer.posted_receive();
        return Ok(());
    }
    let target = target();
    domain.with_detour(move |state| state.receive(index, target, wanted, flags))
}

/// Without flags, this is an inject.
///
/// # Safety
/// `ep` must be open, and the pieces readable until the completion, or for an inject during the call.
/// The core drops a source before that.
#[inline(always)]
unsafe fn post(ep: Ep, pieces: &[iovec], to: fi_addr_t, label: Label, flags: Option<Flags>) -> Outcome {
    // SAFETY: as the caller promises.
    let ((domain, index), source) = unsafe { (Handle::of(ep), || Source::new(pieces)) };
    if !domain.with(
        #[inline(always)]
        |state| state.send_now(index, &source(), to, label, flags),
    ) {
        let source = source();
        domain.with_detour(move |state| match flags {
            Some(flags) => state.send(index, source, to, label, flags),
            None => state.inject(index, &source, to, label),
        })?;
    }
    domain.pacer.sent();
    Ok(())
}

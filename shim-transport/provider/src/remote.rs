//! The nine ways to read and write a peer's memory.

use std::ffi::c_void;

use fabtrace_libfabric::*;
use fabtrace_transport_system::{Source, Target};
use libc::iovec;

use crate::endpoint::Handle;
use crate::object::{Outcome, status};
use crate::state::{Flags, Place};
use crate::transfer::{Bytes, Descriptors, Ep, flagged, many, one, table};

table!(OPS: fi_ops_rma {
    read(ep: Ep, at: Opaque, len: usize, _: Opaque, peer: u64, address: u64, key: u64, context: Opaque) =>
        get(ep, &one(at, len), Place { peer, address, key }, Flags::Default(context));
    readv(ep: Ep, iov: *const iovec, _: Descriptors, count: usize, peer: u64, address: u64, key: u64, context: Opaque) =>
        get(ep, many(iov, count)?, Place { peer, address, key }, Flags::Default(context));
    readmsg(ep: Ep, message: *const c_void, flags: u64) => {
        let (message, pieces, place) = unpack(message.cast())?;
        get(ep, pieces, place, Flags::Given(message.context, flags))
    };
    write(ep: Ep, at: Bytes, len: usize, _: Opaque, peer: u64, address: u64, key: u64, context: Opaque) =>
        put(ep, &one(at, len), Place { peer, address, key }, None, Some(Flags::Default(context)));
    writev(ep: Ep, iov: *const iovec, _: Descriptors, count: usize, peer: u64, address: u64, key: u64, context: Opaque) =>
        put(ep, many(iov, count)?, Place { peer, address, key }, None, Some(Flags::Default(context)));
    writemsg(ep: Ep, message: *const c_void, flags: u64) => {
        let (message, pieces, place) = unpack(message.cast())?;
        put(ep, pieces, place, flagged(message.data, flags), Some(Flags::Given(message.context, flags)))
    };
    inject(ep: Ep, at: Bytes, len: usize, peer: u64, address: u64, key: u64) =>
        put(ep, &one(at, len), Place { peer, address, key }, None, None);
    writedata(ep: Ep, at: Bytes, len: usize, _: Opaque, data: u64, peer: u64, address: u64, key: u64, context: Opaque) =>
        put(ep, &one(at, len), Place { peer, address, key }, Some(data), Some(Flags::Default(context)));
    injectdata(ep: Ep, at: Bytes, len: usize, data: u64, peer: u64, address: u64, key: u64) =>
        put(ep, &one(at, len), Place { peer, address, key }, Some(data), None);
});

/// # Safety
/// `message` and its arrays must be valid.
unsafe fn unpack<'a>(message: *const fi_msg_rma) -> Outcome<(fi_msg_rma, &'a [iovec], Place)> {
    // SAFETY: as the caller promises.
    unsafe {
        let message = *message;
        let pieces = many(message.msg_iov, message.iov_count)?;
        let remote = (message.rma_iov_count == 1).then(|| *message.rma_iov);
        let len: usize = pieces.iter().map(|piece| piece.iov_len).sum();
        let remote = remote.filter(|remote| remote.len == len).ok_or(FI_EINVAL)?;
        Ok((message, pieces, Place { peer: message.addr, address: remote.addr, key: remote.key }))
    }
}

/// # Safety
/// `ep` must be open, and the pieces writable until the completion.
unsafe fn get(ep: Ep, pieces: &[iovec], place: Place, flags: Flags) -> Outcome {
    // SAFETY: as the caller promises.
    let ((domain, index), target) = unsafe { (Handle::of(ep), Target::new(pieces)) };
    domain.with(|state| state.read(index, target, place, flags))
}

/// Without flags, this is an inject.
///
/// # Safety
/// `ep` must be open, and the pieces readable until the completion, or for an inject during the call.
unsafe fn put(ep: Ep, pieces: &[iovec], place: Place, data: Option<u64>, flags: Option<Flags>) -> Outcome {
    // SAFETY: as the caller promises.
    let ((domain, index), source) = unsafe { (Handle::of(ep), Source::new(pieces)) };
    domain.with(|state| state.write(index, source, place, data, flags))
}

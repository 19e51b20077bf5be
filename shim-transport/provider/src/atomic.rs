//! The ten ways to update a peer's numbers atomically, and the calls that ask which updates there are.

use std::ffi::c_int;

use fabtrace_libfabric::*;
use fabtrace_transport_core::{Action, INJECT_LIMIT, Number, Operator, Update};
use fabtrace_transport_system::{MAX_PIECES, Source, Target};
use libc::iovec;

use crate::endpoint::Handle;
use crate::object::{Outcome, status};
use crate::state::{Flags, Place};
use crate::transfer::{Bytes, Descriptors, Ep, flagged, table};

type List = *const fi_ioc;
type Results = *mut fi_ioc;

table!(OPS: fi_ops_atomic {
    write(ep: Ep, at: Bytes, count: usize, _: Opaque, peer: u64, address: u64, key: u64, datatype: u32, op: u32, context: Opaque) =>
        Call::new(Place { peer, address, key }, datatype, op, context).post(ep, Lists::Plain(&one(at, count)));
    writev(ep: Ep, list: List, _: Descriptors, len: usize, peer: u64, address: u64, key: u64, datatype: u32, op: u32, context: Opaque) =>
        Call::new(Place { peer, address, key }, datatype, op, context).post(ep, Lists::Plain(many(list, len)?));
    writemsg(ep: Ep, message: *const fi_msg_atomic, flags: u64) => {
        let (call, operands) = Call::unpack(&*message, flags)?;
        call.post(ep, Lists::Plain(operands))
    };
    inject(ep: Ep, at: Bytes, count: usize, peer: u64, address: u64, key: u64, datatype: u32, op: u32) =>
        Call { place: Place { peer, address, key }, datatype, op, data: None, flags: None }.post(ep, Lists::Plain(&one(at, count)));

    readwrite(
        ep: Ep, at: Bytes, count: usize, _: Opaque, result: Opaque, _: Opaque,
        peer: u64, address: u64, key: u64, datatype: u32, op: u32, context: Opaque
    ) => Call::new(Place { peer, address, key }, datatype, op, context).post(ep, Lists::Fetch(&one(at, count), &one(result, count)));
    readwritev(
        ep: Ep, list: List, _: Descriptors, len: usize, results: Results, _: Descriptors, results_len: usize,
        peer: u64, address: u64, key: u64, datatype: u32, op: u32, context: Opaque
    ) => Call::new(Place { peer, address, key }, datatype, op, context).post(ep, Lists::Fetch(many(list, len)?, many(results, results_len)?));
    readwritemsg(ep: Ep, message: *const fi_msg_atomic, results: Results, _: Descriptors, results_len: usize, flags: u64) => {
        let (call, operands) = Call::unpack(&*message, flags)?;
        call.post(ep, Lists::Fetch(operands, many(results, results_len)?))
    };

    compwrite(
        ep: Ep, at: Bytes, count: usize, _: Opaque, comparand: Bytes, _: Opaque, result: Opaque, _: Opaque,
        peer: u64, address: u64, key: u64, datatype: u32, op: u32, context: Opaque
    ) => Call::new(Place { peer, address, key }, datatype, op, context)
        .post(ep, Lists::Compare(&one(at, count), &one(comparand, count), &one(result, count)));
    compwritev(
        ep: Ep, list: List, _: Descriptors, len: usize, comparands: List, _: Descriptors, comparands_len: usize,
        results: Results, _: Descriptors, results_len: usize, peer: u64, address: u64, key: u64, datatype: u32, op: u32, context: Opaque
    ) => Call::new(Place { peer, address, key }, datatype, op, context)
        .post(ep, Lists::Compare(many(list, len)?, many(comparands, comparands_len)?, many(results, results_len)?));
    compwritemsg(
        ep: Ep, message: *const fi_msg_atomic, comparands: List, _: Descriptors, comparands_len: usize,
        results: Results, _: Descriptors, results_len: usize, flags: u64
    ) => {
        let (call, operands) = Call::unpack(&*message, flags)?;
        call.post(ep, Lists::Compare(operands, many(comparands, comparands_len)?, many(results, results_len)?))
    };
} and {
    writevalid: Some(largest_count::<0>),
    readwritevalid: Some(largest_count::<FI_FETCH_ATOMIC>),
    compwritevalid: Some(largest_count::<FI_COMPARE_ATOMIC>)
});

/// `class` is zero, `FI_FETCH_ATOMIC` or `FI_COMPARE_ATOMIC`. The core numbers types and operators as libfabric does.
fn update(class: u64, datatype: u32, op: u32) -> Outcome<Update> {
    let known = Number::ALL.get(datatype as usize).zip(Operator::ALL.get(op as usize));
    known
        .map(|(&number, &operator)| Update { number, operator, fetches: class != 0 })
        .filter(|update| update.is_defined() && update.operator.compares() == (class == FI_COMPARE_ATOMIC))
        .ok_or(FI_EOPNOTSUPP)
}

fn attributes(class: u64, datatype: u32, op: u32) -> Outcome<fi_atomic_attr> {
    let size = update(class, datatype, op)?.number.width();
    Ok(fi_atomic_attr { count: INJECT_LIMIT / size, size })
}

unsafe extern "C" fn largest_count<const CLASS: u64>(
    _: Ep,
    datatype: u32,
    op: u32,
    out: *mut usize,
) -> c_int {
    // SAFETY: the contract.
    status(attributes(CLASS, datatype, op).map(|found| unsafe { out.write(found.count) }))
}

pub unsafe extern "C" fn query(
    _: *mut fid_domain,
    datatype: u32,
    op: u32,
    out: *mut fi_atomic_attr,
    flags: u64,
) -> c_int {
    status(match flags {
        0 | FI_FETCH_ATOMIC | FI_COMPARE_ATOMIC => {
            // SAFETY: the contract.
            attributes(flags, datatype, op).map(|found| unsafe { out.write(found) })
        }
        _ => Err(FI_EOPNOTSUPP),
    })
}

fn one(at: Bytes, count: usize) -> [fi_ioc; 1] {
    [fi_ioc { addr: at.cast_mut(), count }]
}

/// # Safety
/// `list` must be readable for `len` entries.
unsafe fn many<'a>(list: List, len: usize) -> Outcome<&'a [fi_ioc]> {
    match len {
        0 => Ok(&[]),
        // SAFETY: as the caller promises.
        1..=MAX_PIECES => Ok(unsafe { std::slice::from_raw_parts(list, len) }),
        _ => Err(FI_EINVAL),
    }
}

fn count_of(list: &[fi_ioc]) -> usize {
    list.iter().fold(0, |sum, piece| sum.saturating_add(piece.count))
}

/// The operands, then any comparands, then any room for results.
enum Lists<'a> {
    Plain(&'a [fi_ioc]),
    Fetch(&'a [fi_ioc], &'a [fi_ioc]),
    Compare(&'a [fi_ioc], &'a [fi_ioc], &'a [fi_ioc]),
}

struct Call {
    place: Place,
    datatype: u32,
    op: u32,
    data: Option<u64>,
    /// An inject has none.
    flags: Option<Flags>,
}

impl Call {
    fn new(place: Place, datatype: u32, op: u32, context: Opaque) -> Self {
        Self { place, datatype, op, data: None, flags: Some(Flags::Default(context)) }
    }

    /// Gives the operands too.
    ///
    /// # Safety
    /// The message's arrays must be valid.
    unsafe fn unpack<'a>(message: &fi_msg_atomic, flags: u64) -> Outcome<(Self, &'a [fi_ioc])> {
        let fi_msg_atomic { addr: peer, datatype, op, context, data, .. } = *message;
        // SAFETY: as the caller promises.
        let (operands, remote) = unsafe {
            (
                many(message.msg_iov, message.iov_count)?,
                (message.rma_iov_count == 1).then(|| *message.rma_iov),
            )
        };
        let remote = remote.filter(|remote| op == FI_ATOMIC_READ || remote.count == count_of(operands));
        let place =
            remote.map(|remote| Place { peer, address: remote.addr, key: remote.key }).ok_or(FI_EINVAL)?;
        let (data, flags) = (flagged(data, flags), Some(Flags::Given(context, flags)));
        Ok((Self { place, datatype, op, data, flags }, operands))
    }

    /// # Safety
    /// `ep` must be open, the results writable until the completion, and the rest readable during the call.
    unsafe fn post(self, ep: Ep, lists: Lists) -> Outcome {
        let (class, operands, comparands, results) = match lists {
            Lists::Plain(operands) => (0, operands, None, None),
            Lists::Fetch(operands, results) => (FI_FETCH_ATOMIC, operands, None, Some(results)),
            Lists::Compare(operands, comparands, results) => {
                (FI_COMPARE_ATOMIC, operands, Some(comparands), Some(results))
            }
        };
        let update = update(class, self.datatype, self.op)?;
        // A read ignores its operands, which may be null.
        let operands = Some(operands).filter(|_| update.operator != Operator::Read);
        let (width, count) = (update.number.width(), operands.or(results).map_or(0, count_of));
        if count > INJECT_LIMIT / width {
            return Err(FI_EMSGSIZE);
        } else if [comparands, results].into_iter().flatten().any(|list| count_of(list) != count) {
            return Err(FI_EINVAL);
        }
        let pieces = |list: &[fi_ioc]| -> Vec<_> {
            list.iter().map(|piece| iovec { iov_base: piece.addr, iov_len: piece.count * width }).collect()
        };
        // SAFETY: as the caller promises.
        unsafe {
            let copy = |list| Source::new(&pieces(list)).to_vec();
            let operands = operands.map_or_else(|| vec![0; count * width], copy);
            let request = update.request(&operands, &comparands.map(copy).unwrap_or_default());
            let results = results.map(|list| Target::new(&pieces(list)));
            let (domain, index) = Handle::of(ep);
            let action = Action::Update { request, results, data: self.data };
            domain.with(|state| state.update(index, action, self.place, self.flags))
        }
    }
}

//! Address vectors. Maps and tables alike number their entries from 0.

use std::ffi::{c_char, c_int, c_void};
use std::mem::offset_of;

use fabtrace_libfabric::*;
use fabtrace_transport_core::Address;

use crate::domain::Member;
use crate::object::{closable, copy_out, copy_text, status};
use crate::state::{AddressVector, State};

type Handle = Member<fid_av>;

static HANDLE: fi_ops = closable(close);
static OPS: fi_ops_av = fi_ops_av {
    size: offset_of!(fi_ops_av, insert_auth_key),
    insert: Some(insert),
    insertsvc: unsupported!(A B C D E F),
    insertsym: unsupported!(A B C D E F G H),
    remove: Some(remove),
    lookup: Some(lookup),
    straddr: Some(describe),
    av_set: unsupported!(A B C D),
    ..fi_ops_av::ZERO
};

pub unsafe extern "C" fn open(
    domain: *mut fid_domain,
    attr: *mut fi_av_attr,
    out: *mut *mut fid_av,
    context: Opaque,
) -> c_int {
    // SAFETY: the contract.
    unsafe {
        // Neither vectors shared by name, nor insertion by event.
        if !(*attr).name.is_null() || (*attr).flags & FI_COMPLETION != 0 {
            return -FI_ENOSYS;
        }
        if (*attr).r#type == FI_AV_UNSPEC {
            (*attr).r#type = FI_AV_TABLE;
        }
        let head = fid_av { fid: fid { fclass: FI_CLASS_AV, context, ops: &HANDLE }, ops: &OPS };
        Handle::open(domain, head, out, |state| state.vectors.add(AddressVector::default()))
    }
}

unsafe extern "C" fn close(handle: *mut fid) -> c_int {
    // SAFETY: the contract.
    unsafe { Handle::close(handle, State::close_vector) }
}

unsafe extern "C" fn insert(
    handle: *mut fid_av,
    addresses: *const c_void,
    count: usize,
    numbers: *mut fi_addr_t,
    flags: u64,
    errors: Opaque,
) -> c_int {
    let mut inserted = 0;
    for position in 0..count {
        // SAFETY: the contract: each array that is in use has `count` entries.
        unsafe {
            let (domain, index) = Handle::of(handle);
            let address = Address::parse(addresses.cast::<[u8; Address::SIZE]>().add(position).read());
            let number = address.map(|address| domain.with(|state| state.vectors[index].insert(address)));
            if !numbers.is_null() {
                numbers.add(position).write(number.unwrap_or(FI_ADDR_NOTAVAIL));
            }
            if flags & FI_SYNC_ERR != 0 {
                errors.cast::<c_int>().add(position).write(if number.is_some() { 0 } else { FI_EINVAL });
            }
            inserted += c_int::from(number.is_some());
        }
    }
    inserted
}

unsafe extern "C" fn remove(
    handle: *mut fid_av,
    numbers: *mut fi_addr_t,
    count: usize,
    _flags: u64,
) -> c_int {
    // SAFETY: the contract.
    unsafe {
        let (domain, index) = Handle::of(handle);
        status(
            domain.with(|state| {
                (0..count).try_for_each(|at| state.remove_address(index, numbers.add(at).read()))
            }),
        )
    }
}

unsafe extern "C" fn lookup(handle: *mut fid_av, number: fi_addr_t, out: Opaque, len: *mut usize) -> c_int {
    // SAFETY: the contract.
    unsafe {
        let (domain, index) = Handle::of(handle);
        let Some(address) = domain.with(|state| state.vectors[index].get(number).copied()) else {
            return -FI_EINVAL;
        };
        // Here a short buffer is no error.
        let _ = copy_out(address.bytes(), out.cast(), len);
    }
    0
}

unsafe extern "C" fn describe(
    _: *mut fid_av,
    address: *const c_void,
    out: *mut c_char,
    len: *mut usize,
) -> *const c_char {
    // SAFETY: the contract.
    unsafe {
        let text = Address::parse(address.cast::<[u8; Address::SIZE]>().read())
            .map_or("invalid".into(), |it| it.to_string());
        *len = copy_text(text.as_bytes(), out, *len);
    }
    out
}

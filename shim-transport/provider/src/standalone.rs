//! libfabric's own entry points, for a process in which this is the only provider.
//!
//! Calling these in place of libfabric's keeps its initialisation, and every provider's, from running.
//! Infos can be freed by libfabric's `fi_freeinfo` at any version, which initialises nothing.

use std::ffi::{CStr, c_char, c_int};

use fabtrace_libfabric::*;

use crate::allocation::{Info, duplicate_text};
use crate::{NAME, VERSION, fabric, offer};

/// `fi_getinfo` at the symbol version `FABRIC_1.ABI`.
///
/// # Safety
/// As for `fi_getinfo`.
pub unsafe extern "C" fn getinfo<const ABI: u8>(
    api: u32,
    node: *const c_char,
    service: *const c_char,
    flags: u64,
    hints: *const fi_info,
    out: *mut *mut fi_info,
) -> c_int {
    // SAFETY: the contract, and a success leaves a whole info in `out`.
    unsafe {
        out.write(std::ptr::null_mut());
        // That asks which providers there are, whatever they can do.
        let (hints, names_a_host) = match flags {
            FI_PROV_ATTR_ONLY => (std::ptr::null(), false),
            _ => (hints, !node.is_null() || !service.is_null()),
        };
        let wanted = Info::read(Abi(ABI), hints).fabric.prov_name;
        if !wanted.is_null() && !is_selected(&CStr::from_ptr(wanted).to_string_lossy()) {
            return -FI_ENODATA;
        }
        let status = offer::answer(Abi(ABI), api, names_a_host, hints, out);
        if status == 0 {
            let fabric = &mut *(**out).fabric_attr;
            (fabric.prov_name, fabric.prov_version, fabric.api_version) =
                (duplicate_text(NAME.as_ptr()), VERSION, api);
        }
        status
    }
}

/// Whether a hint such as `tcp;^ofi_rxd` admits this provider.
fn is_selected(hint: &str) -> bool {
    hint.split(';').filter(|name| !name.is_empty()).all(|name| {
        let is_ours = name.trim_start_matches('^').as_bytes().eq_ignore_ascii_case(NAME.to_bytes());
        is_ours != name.starts_with('^')
    })
}

/// `fi_fabric` at the symbol version `FABRIC_1.ABI`.
///
/// # Safety
/// As for `fi_fabric`.
pub unsafe extern "C" fn fabric<const ABI: u8>(
    attr: *mut fi_fabric_attr,
    out: *mut *mut fid_fabric,
    context: Opaque,
) -> c_int {
    if attr.is_null() {
        return -FI_EINVAL;
    }
    // SAFETY: the contract. The first ABI has no `api_version`.
    unsafe { fabric::open_for(if ABI == 0 { version(1, 0) } else { (*attr).api_version }, out, context) }
}

/// `fi_fabric2`.
///
/// # Safety
/// As for `fi_fabric2`.
pub unsafe extern "C" fn fabric2(
    info: *mut fi_info,
    out: *mut *mut fid_fabric,
    flags: u64,
    context: Opaque,
) -> c_int {
    if flags != 0 || info.is_null() {
        return -FI_EINVAL;
    }
    // SAFETY: the contract.
    unsafe { fabric::<1>((*info).fabric_attr, out, context) }
}

/// `fi_getparams`, which lists the variables of libfabric's own providers, and so would start them.
///
/// # Safety
/// As for `fi_getparams`.
pub unsafe extern "C" fn getparams(list: *mut Opaque, count: *mut c_int) -> c_int {
    // SAFETY: the contract. `fi_freeparams` frees the list, which ends with an entry of four null words.
    unsafe {
        count.write(0);
        list.write(libc::calloc(4, size_of::<Opaque>()));
        if (*list).is_null() { -FI_ENOMEM } else { 0 }
    }
}

/// `fi_open`. Open MPI would hook its allocator up to libfabric's registration cache, which hasn't started.
pub extern "C" fn open(_: u32, _: *const c_char, _: Opaque, _: usize, _: u64, _: Opaque, _: Opaque) -> c_int {
    -FI_ENOSYS
}

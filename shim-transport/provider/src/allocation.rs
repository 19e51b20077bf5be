//! `fi_info` on the C heap, where libfabric's `fi_freeinfo` and the application expect its parts.

use std::ffi::c_char;
use std::ptr::null_mut;

use fabtrace_libfabric::*;

/// Each struct gets this much, so that a newer libfabric finds zeroes in the fields that it has added.
const ROOM: usize = 512;

/// An `fi_info` and its attributes by value, in the newest layout. Its other pointers are borrowed.
#[derive(Clone, Copy)]
pub struct Info {
    pub info: fi_info,
    pub tx: fi_tx_attr,
    pub rx: fi_rx_attr,
    pub ep: fi_ep_attr,
    pub domain: fi_domain_attr,
    pub fabric: fi_fabric_attr,
}

/// # Safety
/// `from` must be null, or readable for `size` bytes that make a valid start of a `T`.
unsafe fn widen<T>(from: *const T, size: usize, mut zero: T) -> T {
    if !from.is_null() {
        // SAFETY: as the caller promises.
        unsafe { (&raw mut zero).cast::<u8>().copy_from(from.cast(), size.min(size_of::<T>())) };
    }
    zero
}

/// # Safety
/// `from` must be null, or readable for `size` bytes.
unsafe fn duplicate<T>(from: *const T, size: usize, room: usize) -> *mut T {
    if from.is_null() {
        return null_mut();
    }
    // SAFETY: the new block is at least `size` long, and the caller vouches for `from`.
    unsafe {
        let to = libc::calloc(1, size.max(room));
        if to.is_null() {
            std::alloc::handle_alloc_error(std::alloc::Layout::new::<T>());
        }
        to.copy_from(from.cast(), size);
        to.cast()
    }
}

fn boxed<T>(value: T) -> *mut T {
    // SAFETY: `value` is readable.
    unsafe { duplicate(&raw const value, size_of::<T>(), ROOM) }
}

/// # Safety
/// `text` must be null, or a C string.
pub unsafe fn duplicate_text(text: *const c_char) -> *mut c_char {
    // SAFETY: as the caller promises.
    unsafe { if text.is_null() { null_mut() } else { duplicate(text, libc::strlen(text) + 1, 0) } }
}

impl Info {
    /// What is null, or newer than `abi`, reads as zero.
    ///
    /// # Safety
    /// `info` must be null, or valid for `abi`.
    pub unsafe fn read(abi: Abi, info: *const fi_info) -> Self {
        // SAFETY: only the bytes that `abi` has are read.
        unsafe {
            let info = widen(info, abi.info_size(), fi_info::ZERO);
            Self {
                info,
                tx: widen(info.tx_attr, abi.tx_attr_size(), fi_tx_attr::ZERO),
                rx: widen(info.rx_attr, size_of::<fi_rx_attr>(), fi_rx_attr::ZERO),
                ep: widen(info.ep_attr, abi.ep_attr_size(), fi_ep_attr::ZERO),
                domain: widen(info.domain_attr, abi.domain_attr_size(), fi_domain_attr::ZERO),
                fabric: widen(info.fabric_attr, abi.fabric_attr_size(), fi_fabric_attr::ZERO),
            }
        }
    }

    /// A deep copy, with every attribute present. This provider's infos have no NIC.
    ///
    /// # Safety
    /// The names, addresses and keys that it points to must be valid.
    pub unsafe fn allocate(&self) -> *mut fi_info {
        let Self { info, tx, rx, ep, domain, fabric } = *self;
        // SAFETY: as the caller promises.
        unsafe {
            boxed(fi_info {
                next: null_mut(),
                nic: null_mut(),
                src_addr: duplicate(info.src_addr, info.src_addrlen, 1),
                dest_addr: duplicate(info.dest_addr, info.dest_addrlen, 1),
                tx_attr: boxed(tx),
                rx_attr: boxed(rx),
                ep_attr: boxed(fi_ep_attr { auth_key: duplicate(ep.auth_key, ep.auth_key_size, 1), ..ep }),
                domain_attr: boxed(fi_domain_attr {
                    name: duplicate_text(domain.name),
                    auth_key: duplicate(domain.auth_key, domain.auth_key_size, 1),
                    ..domain
                }),
                fabric_attr: boxed(fi_fabric_attr {
                    name: duplicate_text(fabric.name),
                    prov_name: duplicate_text(fabric.prov_name),
                    ..fabric
                }),
                ..info
            })
        }
    }
}

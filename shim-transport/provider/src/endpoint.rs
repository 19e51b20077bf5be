//! Endpoints and their control calls.

use std::ffi::{c_int, c_void};
use std::mem::offset_of;

use fabtrace_libfabric::*;
use fabtrace_transport_core::{Endpoint, Settings, warn};

use crate::allocation::Info;
use crate::domain::{Domain, Member};
use crate::object::{closable, copy_out, status};
use crate::state::{Binding, Port};
use crate::{atomic, remote, transfer};

pub type Handle = Member<fid_ep>;

static HANDLE: fi_ops = fi_ops { bind: Some(bind), control: Some(control), ..closable(close) };
static OPS: fi_ops_ep = fi_ops_ep {
    size: size_of::<fi_ops_ep>(),
    cancel: Some(cancel),
    getopt: Some(get_option),
    setopt: Some(set_option),
    tx_ctx: unsupported!(A B C D E),
    rx_ctx: unsupported!(A B C D E),
    rx_size_left: unsupported!(A -> isize),
    tx_size_left: unsupported!(A -> isize),
};
static CONNECTIONS: fi_ops_cm = fi_ops_cm {
    size: offset_of!(fi_ops_cm, join),
    setname: unsupported!(A B C),
    getname: Some(name),
    getpeer: unsupported!(A B C),
    connect: unsupported!(A B C D),
    listen: unsupported!(A),
    accept: unsupported!(A B C),
    reject: unsupported!(A B C D),
    shutdown: unsupported!(A B),
    join: None,
};

pub unsafe extern "C" fn open(
    domain: *mut fid_domain,
    info: *mut fi_info,
    out: *mut *mut fid_ep,
    context: Opaque,
) -> c_int {
    // SAFETY: the contract.
    let windows = unsafe { &*domain.cast::<Domain>() }.with(|state| state.regions.windows.clone());
    let settings = Settings::from_environment().map_err(std::io::Error::other);
    let opened = settings.and_then(|settings| Endpoint::open(settings, windows));
    let endpoint = match opened {
        Ok(endpoint) => endpoint,
        Err(error) => {
            warn(format_args!("can't open an endpoint: {error}"));
            return -error.raw_os_error().unwrap_or(FI_EINVAL);
        }
    };
    let head = fid_ep {
        fid: fid { fclass: FI_CLASS_EP, context, ops: &HANDLE },
        ops: &OPS,
        cm: &CONNECTIONS,
        msg: &transfer::UNTAGGED,
        rma: &remote::OPS,
        tagged: &transfer::TAGGED,
        atomic: &atomic::OPS,
        ..fid_ep::ZERO
    };
    // SAFETY: the contract. The first ABI has all that is read.
    unsafe {
        let Info { info, tx, rx, .. } = Info::read(Abi(0), info);
        let port =
            Port::new(endpoint, (info.caps | rx.caps) & FI_DIRECTED_RECV != 0, [tx.op_flags, rx.op_flags]);
        Handle::open(domain, head, out, |state| state.ports.add(port))
    }
}

unsafe extern "C" fn close(handle: *mut fid) -> c_int {
    // SAFETY: the contract.
    unsafe { Handle::close(handle, |state, index| state.ports.remove(index)) }
}

unsafe extern "C" fn bind(handle: *mut fid, other: *mut fid, flags: u64) -> c_int {
    // SAFETY: the contract, and `other` is read as the class that it says it is.
    let ((domain, index), (owner, member), binding): (_, _, fn(usize) -> Binding) = unsafe {
        let own = Handle::of(handle);
        match (*other).fclass {
            FI_CLASS_AV => (own, Member::<fid_av>::of(other), Binding::Vector),
            FI_CLASS_CQ => (own, Member::<fid_cq>::of(other), Binding::Queue),
            FI_CLASS_CNTR => (own, Member::<fid_cntr>::of(other), Binding::Counter),
            FI_CLASS_EQ => return 0,
            _ => return -FI_EINVAL,
        }
    };
    if !std::ptr::eq(domain, owner) {
        return -FI_EDOMAIN;
    }
    status(domain.with(|state| state.ports[index].bind(binding(member), flags)))
}

unsafe extern "C" fn control(handle: *mut fid, command: c_int, argument: Opaque) -> c_int {
    // SAFETY: the contract: the commands for flags pass a pointer to them.
    unsafe {
        let (domain, index) = Handle::of(handle);
        let flags = argument.cast::<u64>();
        status(domain.with(|state| {
            match command {
                FI_ENABLE => state.ports[index].enable(),
                FI_GETOPSFLAG => state.ports[index].default_flags(*flags).map(|defaults| *flags = *defaults),
                FI_SETOPSFLAG => state.ports[index]
                    .default_flags(*flags)
                    .map(|defaults| *defaults = *flags & !(FI_SEND | FI_RECV)),
                _ => Err(FI_ENOSYS),
            }
        }))
    }
}

unsafe extern "C" fn cancel(handle: *mut fid, context: Opaque) -> isize {
    // SAFETY: the contract.
    let (domain, index) = unsafe { Handle::of(handle) };
    domain.with(|state| state.cancel(index, context as usize));
    0
}

unsafe extern "C" fn name(handle: *mut fid, out: Opaque, len: *mut usize) -> c_int {
    // SAFETY: the contract.
    unsafe {
        let (domain, index) = Handle::of(handle);
        status(domain.with(|state| copy_out(state.ports[index].endpoint.address().bytes(), out.cast(), len)))
    }
}

unsafe extern "C" fn get_option(
    handle: *mut fid,
    level: c_int,
    option: c_int,
    out: Opaque,
    len: *mut usize,
) -> c_int {
    if (level, option) != (FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV) {
        return -FI_ENOPROTOOPT;
    }
    // SAFETY: the contract.
    unsafe {
        let (domain, index) = Handle::of(handle);
        status(copy_out(&domain.with(|state| state.ports[index].least_room).to_ne_bytes(), out.cast(), len))
    }
}

unsafe extern "C" fn set_option(
    handle: *mut fid,
    level: c_int,
    option: c_int,
    value: *const c_void,
    len: usize,
) -> c_int {
    if (level, option, len) != (FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, size_of::<usize>()) {
        return -FI_ENOPROTOOPT;
    }
    // SAFETY: the contract, and the value's size is checked.
    unsafe {
        let (domain, index) = Handle::of(handle);
        domain.with(|state| state.ports[index].least_room = value.cast::<usize>().read_unaligned());
    }
    0
}

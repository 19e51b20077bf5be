//! libfabric's exported functions.

mod need;
mod objects;
mod tables;

use std::ffi::{CString, c_char, c_int, c_void};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use fabtrace_libfabric::{
    FI_ENODATA, FI_ENOSYS, FI_SOURCE, GETINFO_FLAGS, GetInfo, Opaque, fi_fabric_attr, fi_info, fid_fabric,
};
use fabtrace_record::{Phase, telling};

use self::need::Need;
use crate::fabric_info::hints;
use crate::fabric_info::unmet::{self, Question};
use crate::link::{Arrival, versioned_exports};
use crate::rescue::providers::Libfabric;
use crate::tracing::{self, Keep, Note, Outcome, text};
use crate::{environment, modules, next, process, rescue, shim, signals, thread};

versioned_exports! {
    fi_getinfo => getinfo at v0 = "FABRIC_1.0", v1 = "FABRIC_1.1", v2 = "FABRIC_1.2", v3 = "FABRIC_1.3",
        v7 = "FABRIC_1.7", v8 = "FABRIC_1.8", v9 = "FABRIC_1.9", v10 = "FABRIC_1.10";
    fi_dupinfo => dupinfo at v0 = "FABRIC_1.0", v1 = "FABRIC_1.1", v2 = "FABRIC_1.2", v3 = "FABRIC_1.3",
        v7 = "FABRIC_1.7", v8 = "FABRIC_1.8", v9 = "FABRIC_1.9", v10 = "FABRIC_1.10";
    fi_freeinfo => freeinfo at v0 = "FABRIC_1.0", v1 = "FABRIC_1.1", v2 = "FABRIC_1.2", v3 = "FABRIC_1.3",
        v7 = "FABRIC_1.7", v8 = "FABRIC_1.8", v9 = "FABRIC_1.9", v10 = "FABRIC_1.10";
    fi_fabric => fabric at v0 = "FABRIC_1.0", v1 = "FABRIC_1.1";
    fi_fabric2 => fabric2 at v8 = "FABRIC_1.8";
    fi_open => open at v5 = "FABRIC_1.5";
    fi_getparams => getparams at v0 = "FABRIC_1.0";
}

/// The function that answers a call to one of libfabric's exports. This is the one place that chooses it.
///
/// # Safety
/// `F` must be the pointer type of the function that the hook stands for.
unsafe fn answerer<F: Copy>(arrival: Arrival) -> Option<F> {
    let ours = arrival.link().symbol().filter(|_| shim::is_engaged()).and_then(shim::stand_in);
    let address = ours.or_else(|| arrival.real())?;
    // SAFETY: the caller's promise.
    Some(unsafe { std::mem::transmute_copy(&address) })
}

unsafe extern "C-unwind" fn getinfo(
    version: u32,
    node: *const c_char,
    service: *const c_char,
    flags: u64,
    hints: *const fi_info,
    offers: *mut *mut fi_info,
) -> c_int {
    // SAFETY: this is a link's hook.
    let arrival = unsafe { Arrival::take() };
    // SAFETY: that is the real `fi_getinfo`.
    rescue::providers::vet(|| Some(unsafe { Libfabric::new(arrival.real()?, version) }));
    // SAFETY: that is the function's type.
    let Some(real) = (unsafe { answerer::<GetInfo>(arrival) }) else { return -FI_ENOSYS };
    // libfabric calls itself: from an older version, and from a provider that builds on another.
    if thread::current().active_calls().last() == Some("fi_getinfo") {
        // SAFETY: the caller's arguments are passed on.
        return unsafe { real(version, node, service, flags, hints, offers) };
    }
    // SAFETY: the real function reads these too.
    let call = tracing::begin("fi_getinfo", arrival.caller, Keep::All, |notes| unsafe {
        hints::note(notes, hints, |_| true);
        notes.note("version", release(version)).note("node", text(node)).note("service", text(service));
        notes.note("flags", tracing::flags(flags, &[GETINFO_FLAGS, &[("FI_SOURCE", FI_SOURCE)]].concat()));
        notes.note("symbol_version", arrival.link().symbol().map(|symbol| symbol.version.to_string_lossy()));
    });
    signals::watch_faults();
    // SAFETY: the caller's arguments are passed on.
    let result = unsafe {
        match real(version, node, service, flags, hints, offers) {
            0 => rescue::providers::amend(offers),
            error => error,
        }
    };
    // The first call loads the providers, and some install handlers.
    signals::watch_faults();
    // SAFETY: the hints are still the caller's, and zero says that the offers have been filled in.
    let (hints, offered) = tracing::unseen(|| unsafe {
        Some((hints::read(hints), (result == 0).then(|| hints::providers(*offers))))
    })
    .unwrap_or_default();
    static HAS_FOUND_ONE: AtomicBool = AtomicBool::new(false);
    // An MPI finds providers that it then has no use for.
    let has_another = HAS_FOUND_ONE.fetch_or(result == 0, Relaxed) && process::phase() == Phase::BeforeInit;
    let need = Need::of(arrival.caller, &hints);
    let refusal = offered.as_ref().and_then(|offered| need.refusal(offered));
    call.end(Outcome { failed: result < 0 || refusal.is_some(), ..negated(result) }, |notes| {
        notes.note("providers", offered).note("unmet", refusal);
        notes.note(telling::HAS_ANOTHER, (result < 0 && has_another).then_some("yes"));
        if result == 0 {
            if need != Need::Probe {
                forget_failure();
            }
            return;
        }
        notes.note("FI_PROVIDER", environment::get("FI_PROVIDER").map(String::from_utf8_lossy));
        notes.note(telling::OPTIONAL, (need == Need::Probe).then_some("yes"));
        let Some(library) =
            modules::place_of(real as *const c_void).and_then(|(path, _)| CString::new(path).ok())
        else {
            return;
        };
        if let Some(fi_version) = next::lookup_in(&library, c"fi_version", None) {
            // SAFETY: that is its type.
            let fi_version =
                unsafe { std::mem::transmute::<*mut c_void, extern "C" fn() -> u32>(fi_version.as_ptr()) };
            notes.note("library_version", release(fi_version()));
        }
        let may_be_fatal = result == -FI_ENODATA && need != Need::Probe && process::phase() < Phase::Running;
        if let Some(symbol) = arrival.link().symbol().filter(|_| may_be_fatal) {
            unmet::remember(Some(Question { library, symbol, version, hints }));
            super::exits::report_before_destructors();
        }
    });
    result
}

/// What was not found has been done without.
pub fn forget_failure() {
    unmet::remember(None);
}

fn release(version: u32) -> String {
    format!("{}.{}", version >> 16, version & 0xffff)
}

/// libfabric's functions return their errno negated.
fn negated(result: c_int) -> Outcome {
    Outcome::new(result, (result < 0).then(|| result.wrapping_neg()))
}

/// Defines hooks that record nothing. They are there for the transport to answer, or to keep a caller's version.
macro_rules! passed_on {
    ($(fn $hook:ident($($argument:ident: $type:ty),*) -> $returns:ty, or $absent:expr;)*) => {$(
        unsafe extern "C-unwind" fn $hook($($argument: $type),*) -> $returns {
            type Real = unsafe extern "C-unwind" fn($($type),*) -> $returns;
            // SAFETY: this is a link's hook, that is the function's type, and the caller's arguments are passed on.
            unsafe { answerer::<Real>(Arrival::take()).map_or($absent, |real| real($($argument),*)) }
        }
    )*};
}

passed_on! {
    fn dupinfo(info: *const fi_info) -> *mut fi_info, or null_mut();
    fn freeinfo(info: *mut fi_info) -> (), or ();
    fn getparams(list: Opaque, count: Opaque) -> c_int, or -FI_ENOSYS;
    fn open(version: u32, name: Opaque, wanted: Opaque, size: usize, flags: u64, new: Opaque, context: Opaque) -> c_int,
    or -FI_ENOSYS;
}

unsafe extern "C-unwind" fn fabric(
    wanted: *mut fi_fabric_attr,
    new: *mut *mut fid_fabric,
    context: Opaque,
) -> c_int {
    type Fabric = unsafe extern "C-unwind" fn(*mut fi_fabric_attr, *mut *mut fid_fabric, Opaque) -> c_int;
    // SAFETY: this is a link's hook, that is the function's type, and the caller's arguments are passed on.
    unsafe {
        let arrival = Arrival::take();
        let Some(real) = answerer::<Fabric>(arrival) else { return -FI_ENOSYS };
        open_fabric("fi_fabric", arrival.caller, wanted, new, || real(wanted, new, context))
    }
}

unsafe extern "C-unwind" fn fabric2(
    info: *mut fi_info,
    new: *mut *mut fid_fabric,
    flags: u64,
    context: Opaque,
) -> c_int {
    type Fabric2 = unsafe extern "C-unwind" fn(*mut fi_info, *mut *mut fid_fabric, u64, Opaque) -> c_int;
    // SAFETY: as in `fabric`.
    unsafe {
        let arrival = Arrival::take();
        let Some(real) = answerer::<Fabric2>(arrival) else { return -FI_ENOSYS };
        let wanted = if info.is_null() { null_mut() } else { (*info).fabric_attr };
        open_fabric("fi_fabric2", arrival.caller, wanted, new, || real(info, new, flags, context))
    }
}

/// # Safety
/// `wanted` must be null or valid, and `open` must put a fabric into `new` when it returns zero.
unsafe fn open_fabric(
    name: &'static str,
    caller: *const c_void,
    wanted: *const fi_fabric_attr,
    new: *mut *mut fid_fabric,
    open: impl FnOnce() -> c_int,
) -> c_int {
    // SAFETY: the caller's promise.
    unsafe {
        let call = tracing::begin(name, caller, Keep::All, |notes| {
            if !wanted.is_null() {
                notes.note("provider", text((*wanted).prov_name)).note("fabric", text((*wanted).name));
            }
        });
        let result = open();
        call.end(negated(result), |_| {
            if result == 0 {
                objects::watch_fabric(*new);
            }
        });
        result
    }
}

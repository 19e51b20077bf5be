//! What a copy of the rank does with libfabric, to see whether the rank would survive it.

use std::collections::BTreeSet;
use std::ffi::{c_int, c_void};
use std::ptr::{NonNull, null, null_mut};

use fabtrace_libfabric::*;

use super::offers::Offer;
use crate::{modules, next, thread};

/// Libfabric's own, which use nothing but sockets and shared memory. Opening them all would only cost time.
const PLAIN: [&str; 8] = ["tcp", "net", "udp", "sockets", "shm", "sm2", "lnx", "ofi_mrail"];

/// The libfabric that the MPI is about to ask.
#[derive(Clone, Copy)]
pub struct Libfabric {
    getinfo: NonNull<c_void>,
    version: u32,
}

impl Libfabric {
    /// # Safety
    /// `getinfo` must be the real `fi_getinfo`.
    pub unsafe fn new(getinfo: NonNull<c_void>, version: u32) -> Self {
        Self { getinfo, version }
    }

    /// Starts the providers, and gives what they offer an MPI. The list is never freed.
    pub fn offers(self) -> Vec<Offer> {
        let (_inside, mut first) = (thread::current().enter("fi_getinfo"), null_mut());
        // SAFETY: that is its type, by `new`, and it takes null for all but its result.
        let all = unsafe {
            let getinfo = std::mem::transmute::<*mut c_void, GetInfo>(self.getinfo.as_ptr());
            Offer::all(if getinfo(self.version, null(), null(), 0, null(), &raw mut first) == 0 {
                first
            } else {
                null_mut()
            })
        };
        all.into_iter().filter(|offer| offer.can_carry_mpi()).collect()
    }

    /// Opens and closes an endpoint of each provider that the MPI may pick, and `note`s which it is at. An error
    /// is the MPI's to find. The note is empty while closing, which the job would do only after its work.
    pub fn open_each(self, offers: &[Offer], needs_one: bool, note: &dyn Fn(&str)) -> Option<()> {
        // SAFETY: the loader keeps the name of a loaded module, and that is the function's type.
        let open_fabric = unsafe {
            let library = modules::name_at(self.getinfo.as_ptr())?;
            next::function_in::<OpenFabric>(library, c"fi_fabric")?
        };
        let mut tried = BTreeSet::new();
        for (index, &offer) in offers.iter().enumerate() {
            let name = offer.core_provider();
            if (index == 0 && needs_one || !PLAIN.contains(&name.as_str())) && tried.insert(name.clone()) {
                let mut opened = Vec::new();
                note(&name);
                // SAFETY: each object is used as libfabric's manual says, and closed before those that it needs.
                unsafe {
                    open_endpoint(open_fabric, offer, &mut opened);
                    note("");
                    opened
                        .into_iter()
                        .rev()
                        .for_each(|object| _ = (*(*object).ops).close.map(|close| close(object)));
                }
            }
        }
        Some(())
    }
}

/// # Safety
/// `open_fabric` must be from the libfabric that made the offer.
unsafe fn open_endpoint(open_fabric: OpenFabric, offer: Offer, opened: &mut Vec<*mut fid>) -> Option<()> {
    let mut table = fi_av_attr { r#type: FI_AV_UNSPEC, ..fi_av_attr::ZERO };
    let mut queue = fi_cq_attr { format: FI_CQ_FORMAT_TAGGED, ..fi_cq_attr::ZERO };
    // SAFETY: these are libfabric's inline functions, written out. Every object starts with its `fid`.
    unsafe {
        let fabric =
            open("fi_fabric", opened, |new| Some(open_fabric(offer.info().fabric_attr, new, null_mut())))?;
        let domain = open("fi_domain", opened, |new| {
            Some((*(*fabric).ops).domain?(fabric, offer.0, new, null_mut()))
        })?;
        let ops = (*domain).ops;
        let table =
            open("fi_av_open", opened, |new| Some((*ops).av_open?(domain, &raw mut table, new, null_mut())))?;
        let queue =
            open("fi_cq_open", opened, |new| Some((*ops).cq_open?(domain, &raw mut queue, new, null_mut())))?;
        let endpoint =
            open("fi_endpoint", opened, |new| Some((*ops).endpoint?(domain, offer.0, new, null_mut())))?;
        let (endpoint, ops) = (endpoint.cast::<fid>(), (*endpoint).fid.ops);
        let _inside = thread::current().enter("fi_enable");
        let is_bound = (*ops).bind?(endpoint, table.cast(), 0) == 0
            && (*ops).bind?(endpoint, queue.cast(), FI_SEND | FI_RECV) == 0;
        (is_bound && (*ops).control?(endpoint, FI_ENABLE, null_mut()) == 0).then_some(())
    }
}

fn open<T>(
    call: &'static str,
    opened: &mut Vec<*mut fid>,
    make: impl FnOnce(*mut *mut T) -> Option<c_int>,
) -> Option<*mut T> {
    let (_inside, mut object) = (thread::current().enter(call), null_mut());
    (make(&raw mut object)? == 0 && !object.is_null()).then(|| {
        opened.push(object.cast());
        object
    })
}

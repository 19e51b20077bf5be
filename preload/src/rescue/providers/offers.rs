//! The list that `fi_getinfo` gives, and the providers' names in it.

use std::ffi::CStr;

use fabtrace_libfabric::{FI_EP_RDM, FI_LOCAL_COMM, FI_REMOTE_COMM, FI_TAGGED, fi_info};

/// One entry of a list that libfabric has given, and that nobody has freed.
#[derive(Clone, Copy)]
pub struct Offer(pub *mut fi_info);

impl Offer {
    /// # Safety
    /// `first` must be null or what a successful `fi_getinfo` gave, and outlive the offers.
    pub unsafe fn all(first: *mut fi_info) -> Vec<Self> {
        let offer = |info: *mut fi_info| (!info.is_null()).then_some(Self(info));
        std::iter::successors(offer(first), |last| offer(last.info().next)).collect()
    }

    /// Makes these the whole list, and gives its start. The others are not freed: they are few.
    pub fn link(offers: &[Self]) -> *mut fi_info {
        offers.iter().rfold(std::ptr::null_mut(), |next, offer| {
            // SAFETY: the entry is valid, by `all`.
            unsafe { (*offer.0).next = next };
            offer.0
        })
    }

    pub fn info(&self) -> &fi_info {
        // SAFETY: the entry is valid, by `all`.
        unsafe { &*self.0 }
    }

    /// Such as `verbs;ofi_rxm`, for a provider that is built on another.
    pub fn provider(self) -> String {
        // SAFETY: libfabric gives each entry its attributes, and those a name.
        unsafe { CStr::from_ptr((*self.info().fabric_attr).prov_name) }.to_string_lossy().into_owned()
    }

    /// The provider that touches the hardware.
    pub fn core_provider(self) -> String {
        self.provider().split(';').next().unwrap_or_default().to_owned()
    }

    pub fn rename(self, name: &CStr) {
        // SAFETY: as in `provider`. `fi_freeinfo` frees the name, and our allocator is `malloc` here.
        unsafe {
            let old =
                std::mem::replace(&mut (*self.info().fabric_attr).prov_name, name.to_owned().into_raw());
            libc::free(old.cast());
        }
    }

    /// Some old providers claim neither reach.
    pub fn stays_on_the_node(self) -> bool {
        self.info().caps & (FI_LOCAL_COMM | FI_REMOTE_COMM) == FI_LOCAL_COMM
    }

    /// Every MPI needs tagged messages on reliable datagram endpoints.
    pub fn can_carry_mpi(self) -> bool {
        // SAFETY: as in `provider`.
        let endpoint = unsafe { self.info().ep_attr.as_ref() };
        self.info().caps & FI_TAGGED != 0 && endpoint.is_some_and(|endpoint| endpoint.r#type == FI_EP_RDM)
    }
}

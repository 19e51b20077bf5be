use core::mem::offset_of;

use crate::{fi_domain_attr, fi_ep_attr, fi_fabric_attr, fi_info, fi_tx_attr};

/// The `N` of the symbol version `FABRIC_1.N` that a caller bound. It fixes the size of its structs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Abi(pub u8);

impl Abi {
    /// libfabric 2.6.
    pub const LATEST: Self = Self(9);

    pub const fn info_size(self) -> usize {
        if self.0 < 2 { offset_of!(fi_info, nic) } else { size_of::<fi_info>() }
    }

    pub const fn tx_attr_size(self) -> usize {
        if self.0 < 3 { offset_of!(fi_tx_attr, tclass) } else { size_of::<fi_tx_attr>() }
    }

    pub const fn ep_attr_size(self) -> usize {
        if self.0 < 1 { offset_of!(fi_ep_attr, auth_key_size) } else { size_of::<fi_ep_attr>() }
    }

    pub const fn fabric_attr_size(self) -> usize {
        if self.0 < 1 { offset_of!(fi_fabric_attr, api_version) } else { size_of::<fi_fabric_attr>() }
    }

    pub const fn domain_attr_size(self) -> usize {
        match self.0 {
            0 => offset_of!(fi_domain_attr, cntr_cnt),
            1..3 => offset_of!(fi_domain_attr, tclass),
            3..7 => offset_of!(fi_domain_attr, max_ep_auth_key),
            7 => offset_of!(fi_domain_attr, max_group_id),
            8 => offset_of!(fi_domain_attr, max_cntr_value),
            _ => size_of::<fi_domain_attr>(),
        }
    }
}

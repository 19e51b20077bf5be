use fabtrace_libfabric::FI_ENOKEY;
use fabtrace_transport_core::{Window, Windows};

use super::Table;
use crate::object::Outcome;

#[derive(Default)]
pub struct Regions {
    pub windows: Windows,
    /// `FI_MR_BASIC`: we choose the keys, and peers name bytes by address rather than offset.
    pub basic: bool,
    /// Each region's key, if peers may reach it.
    pub(super) keys: Table<Option<u64>>,
    last_key: u64,
}

impl Regions {
    /// Gives the region's index and key.
    pub fn open(&mut self, mut window: Window, address: u64, mut key: u64) -> Outcome<(usize, u64)> {
        if self.basic {
            self.last_key += 1;
            (key, window.base) = (self.last_key, address);
        }
        let is_remote = window.readable.is_some() || window.writable.is_some();
        if is_remote && !self.windows.open(key, window) {
            return Err(FI_ENOKEY);
        }
        Ok((self.keys.add(is_remote.then_some(key)), key))
    }

    pub fn close(&mut self, index: usize) -> Outcome {
        if let Some(key) = self.keys[index] {
            self.windows.close(key);
        }
        self.keys.remove(index)
    }
}

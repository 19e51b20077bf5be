//! Memory that peers may read or write.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use fabtrace_transport_system::{Source, Span, Target};

use crate::update::{Operator, Request};

/// The same bytes, once for each thing that peers may do to them.
pub struct Window {
    /// What peers call the first byte.
    pub base: u64,
    pub readable: Option<Source<'static>>,
    pub writable: Option<Target>,
}

/// Windows by key, shared by endpoints. Each piece of a transfer looks its window up anew, so a
/// window's memory is never touched once it is closed.
#[derive(Clone, Default)]
pub struct Windows(Arc<Mutex<BTreeMap<u64, Window>>>);

fn offset(base: u64, size: usize, address: u64, len: usize) -> Option<usize> {
    let offset = address.checked_sub(base)? as usize;
    (offset.checked_add(len)? <= size).then_some(offset)
}

impl Windows {
    fn all(&self) -> MutexGuard<'_, BTreeMap<u64, Window>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// False if the key is taken.
    pub fn open(&self, key: u64, window: Window) -> bool {
        let mut all = self.all();
        let Entry::Vacant(place) = all.entry(key) else { return false };
        place.insert(window);
        true
    }

    pub fn close(&self, key: u64) {
        self.all().remove(&key);
    }

    pub(crate) fn read(&self, key: u64, address: u64, len: usize) -> Option<Vec<u8>> {
        let all = self.all();
        let Window { base, readable: Some(source), .. } = all.get(&key)? else { return None };
        let (offset, mut bytes) = (offset(*base, source.size(), address, len)?, vec![0; len]);
        source.read(offset, &mut bytes);
        Some(bytes)
    }

    pub(crate) fn write(&self, key: u64, address: u64, bytes: Span) -> Option<()> {
        let mut all = self.all();
        let Window { base, writable: Some(target), .. } = all.get_mut(&key)? else { return None };
        target.write(offset(*base, target.size(), address, bytes.size())?, bytes);
        Some(())
    }

    /// Gives the numbers as they were.
    pub(crate) fn update(&self, key: u64, address: u64, request: &Request) -> Option<Vec<u8>> {
        let Request { update, operands, comparands } = *request;
        if update.operator == Operator::Read {
            return self.read(key, address, operands.len());
        }
        let mut all = self.all();
        let window = all.get_mut(&key).filter(|window| window.readable.is_some() || !update.fetches)?;
        let (target, width) = (window.writable.as_mut()?, update.number.width());
        let start = offset(window.base, target.size(), address, operands.len())?;
        let change = |at: usize| {
            let [operand, comparand] = [operands, comparands].map(|list| {
                list.iter().skip(at).take(width).rfold(0, |word, &byte| word << 8 | u64::from(byte))
            });
            let old = target.change_number(start + at, width, |old| update.apply(old, operand, comparand));
            old.to_le_bytes().into_iter().take(width)
        };
        Some((0..operands.len()).step_by(width).flat_map(change).collect())
    }
}

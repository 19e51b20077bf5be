use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::list::List;
use super::{Envelope, KEPT, Key, Pattern, SEARCHED, Shape};

/// Bounds the work that each arrival costs, however many shapes are asked for.
const MAX_INDEXES: usize = 8;

/// Messages that wait for receives.
pub struct Unexpected<T> {
    /// Older than everything in `rest`.
    oldest: List<(Envelope, T)>,
    /// By age.
    rest: BTreeMap<u64, (Envelope, T)>,
    /// `rest` as seen through each shape that was asked for lately.
    indexes: VecDeque<(Shape, BTreeSet<(Key, u64)>)>,
    count: u64,
}

enum Place {
    Listed(usize),
    Mapped(u64),
}

impl<T> Default for Unexpected<T> {
    fn default() -> Self {
        Self { oldest: List::default(), rest: BTreeMap::new(), indexes: VecDeque::new(), count: 0 }
    }
}

impl<T> Unexpected<T> {
    pub fn push(&mut self, envelope: Envelope, message: T) {
        if self.rest.is_empty() {
            self.oldest.push((envelope, message))
        } else {
            self.push_mapped(envelope, message)
        }
    }

    fn push_mapped(&mut self, envelope: Envelope, message: T) {
        self.count += 1;
        self.rest.insert(self.count, (envelope, message));
        for (shape, index) in &mut self.indexes {
            index.insert((shape.key(envelope), self.count));
        }
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.oldest.is_empty() && self.rest.is_empty()
    }

    /// The oldest message that `pattern` accepts.
    pub fn peek(&mut self, pattern: Pattern) -> Option<&T> {
        match self.find(pattern)? {
            Place::Listed(index) => self.oldest.get(index),
            Place::Mapped(age) => self.rest.get(&age),
        }
        .map(|(_, message)| message)
    }

    pub fn take(&mut self, pattern: Pattern) -> Option<T> {
        match self.find(pattern)? {
            Place::Listed(index) => Some(self.oldest.remove(index)?.1),
            Place::Mapped(age) => {
                let (envelope, message) = self.rest.remove(&age)?;
                for (shape, index) in &mut self.indexes {
                    index.remove(&(shape.key(envelope), age));
                }
                if self.rest.is_empty() {
                    self.indexes.clear();
                }
                Some(message)
            }
        }
    }

    fn find(&mut self, pattern: Pattern) -> Option<Place> {
        if let Some(index) =
            self.oldest.iter().take(SEARCHED).position(|(envelope, _)| pattern.accepts(*envelope))
        {
            return Some(Place::Listed(index));
        }
        if self.oldest.len() > SEARCHED {
            self.oldest.split_off(KEPT).for_each(|(envelope, message)| self.push_mapped(envelope, message));
        }
        // Messages that are received in the order of their arrival never need an index.
        let (&age, (envelope, _)) = self.rest.first_key_value()?;
        if pattern.accepts(*envelope) {
            return Some(Place::Mapped(age));
        }
        let &(key, age) = self.index(pattern.shape()).range((pattern.key(), 0)..).next()?;
        (key == pattern.key()).then_some(Place::Mapped(age))
    }

    fn index(&mut self, shape: Shape) -> &BTreeSet<(Key, u64)> {
        let position = self.indexes.iter().position(|(indexed, _)| *indexed == shape).unwrap_or_else(|| {
            self.indexes.truncate(MAX_INDEXES - 1);
            let index = self.rest.iter().map(|(&age, (envelope, _))| (shape.key(*envelope), age)).collect();
            self.indexes.push_front((shape, index));
            0
        });
        &self.indexes[position].1
    }
}

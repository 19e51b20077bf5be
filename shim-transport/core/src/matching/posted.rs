use std::collections::{BTreeMap, VecDeque};

use super::{Envelope, Key, Pattern, PeerId, SHORT_LIST, Shape, remove};

/// Receives that wait for messages.
pub struct Posted<T> {
    /// Older than everything in `rest`.
    oldest: VecDeque<(Pattern, T)>,
    /// By key, then by age. No map is empty.
    rest: Vec<(Shape, BTreeMap<(Key, u64), T>)>,
    count: u64,
}

impl<T> Default for Posted<T> {
    fn default() -> Self {
        Self { oldest: VecDeque::new(), rest: Vec::new(), count: 0 }
    }
}

impl<T> Posted<T> {
    #[inline]
    pub fn push(&mut self, pattern: Pattern, receive: T) {
        if self.rest.is_empty() && self.oldest.len() < SHORT_LIST {
            self.oldest.push_back((pattern, receive));
        } else {
            self.push_indexed(pattern, receive);
        }
    }

    fn push_indexed(&mut self, pattern: Pattern, receive: T) {
        self.count += 1;
        let key = (pattern.key(), self.count);
        match self.rest.iter_mut().find(|(shape, _)| *shape == pattern.shape()) {
            Some((_, map)) => drop(map.insert(key, receive)),
            None => self.rest.push((pattern.shape(), BTreeMap::from([(key, receive)]))),
        }
    }

    /// Takes the oldest receive that accepts `envelope`. If `carve` gives a part of it instead,
    /// the receive keeps its place.
    #[inline]
    pub fn take(&mut self, envelope: Envelope, carve: impl FnOnce(&mut T) -> Option<T>) -> Option<T> {
        match self.oldest.iter().position(|(pattern, _)| pattern.accepts(envelope)) {
            Some(index) => {
                carve(&mut self.oldest[index].1).or_else(|| Some(remove(&mut self.oldest, index)?.1))
            }
            None => self.take_indexed(envelope, carve),
        }
    }

    fn take_indexed(&mut self, envelope: Envelope, carve: impl FnOnce(&mut T) -> Option<T>) -> Option<T> {
        let first_of_each = self.rest.iter_mut().enumerate().filter_map(|(index, (shape, map))| {
            let wanted = shape.key(envelope);
            let (&key, receive) = map.range_mut((wanted, 0)..).next()?;
            (key.0 == wanted).then_some((index, key, receive))
        });
        let (index, key, receive) = first_of_each.min_by_key(|(_, (_, age), _)| *age)?;
        carve(receive).or_else(|| self.remove_indexed(index, key))
    }

    fn remove_indexed(&mut self, index: usize, key: (Key, u64)) -> Option<T> {
        let receive = self.rest[index].1.remove(&key);
        if self.rest[index].1.is_empty() {
            self.rest.swap_remove(index);
        }
        receive
    }

    /// Takes one receive that `wanted` picks, given the source that it is directed at.
    pub fn withdraw(&mut self, wanted: impl Fn(Option<PeerId>, &T) -> bool) -> Option<T> {
        if let Some(index) = self.oldest.iter().position(|(pattern, receive)| wanted(pattern.source, receive))
        {
            return Some(remove(&mut self.oldest, index)?.1);
        }
        let (index, key) = self.rest.iter().enumerate().find_map(|(index, (_, map))| {
            map.iter()
                .find(|(((_, source), _), receive)| wanted(*source, receive))
                .map(|(key, _)| (index, *key))
        })?;
        self.remove_indexed(index, key)
    }
}

use std::collections::BTreeMap;

use super::list::List;
use super::{Envelope, KEPT, Key, Pattern, PeerId, SEARCHED, Shape};

type ByKeyAndAge<T> = BTreeMap<(Key, u64), T>;

/// Receives that wait for messages.
pub struct Posted<T> {
    /// Older than everything in `rest`.
    oldest: List<(Pattern, T)>,
    /// No map is empty.
    rest: Vec<(Shape, ByKeyAndAge<T>)>,
    count: u64,
}

impl<T> Default for Posted<T> {
    fn default() -> Self {
        Self { oldest: List::default(), rest: Vec::new(), count: 0 }
    }
}

impl<T> Posted<T> {
    #[inline(always)]
    pub fn push(&mut self, pattern: Pattern, receive: T) {
        if self.rest.is_empty() {
            self.oldest.push((pattern, receive));
        } else {
            self.push_indexed(pattern, receive);
        }
    }

    /// As `push`, unless that would need the maps or more memory.
    #[inline(always)]
    pub fn push_listed(&mut self, pattern: Pattern, receive: impl FnOnce() -> T) -> bool {
        self.rest.is_empty()
            && self.oldest.push_in_place(
                #[inline(always)]
                || (pattern, receive()),
            )
    }

    #[inline(never)]
    fn push_indexed(&mut self, pattern: Pattern, receive: T) {
        self.count += 1;
        let key = (pattern.key(), self.count);
        match self.rest.iter_mut().find(|(shape, _)| *shape == pattern.shape()) {
            Some((_, map)) => drop(map.insert(key, receive)),
            None => self.rest.push((pattern.shape(), BTreeMap::from([(key, receive)]))),
        }
    }

    /// Takes the oldest receive of all, if it accepts `envelope` and is `wanted`.
    #[inline(always)]
    pub fn take_first(&mut self, envelope: Envelope, wanted: impl FnOnce(&T) -> bool) -> Option<T> {
        Some(self.oldest.pop_front_if(|(pattern, receive)| pattern.accepts(envelope) && wanted(receive))?.1)
    }

    /// Takes the oldest receive that accepts `envelope`. If `carve` gives a part of it instead,
    /// the receive keeps its place.
    #[inline(always)]
    pub fn take(&mut self, envelope: Envelope, carve: impl FnOnce(&mut T) -> Option<T>) -> Option<T> {
        let found = self.oldest.iter().take(SEARCHED).position(|(pattern, _)| pattern.accepts(envelope));
        match found {
            Some(index) => {
                carve(&mut self.oldest.get_mut(index)?.1).or_else(|| Some(self.oldest.remove(index)?.1))
            }
            None => self.take_indexed(envelope, carve),
        }
    }

    #[inline(never)]
    fn take_indexed(&mut self, envelope: Envelope, carve: impl FnOnce(&mut T) -> Option<T>) -> Option<T> {
        if self.oldest.len() > SEARCHED {
            self.oldest.split_off(KEPT).for_each(|(pattern, receive)| self.push_indexed(pattern, receive));
        }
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
        let listed = self.oldest.iter().position(|(pattern, receive)| wanted(pattern.source, receive));
        if let Some(index) = listed {
            return Some(self.oldest.remove(index)?.1);
        }
        let (index, key) = self.rest.iter().enumerate().find_map(|(index, (_, map))| {
            map.iter()
                .find(|(((_, source), _), receive)| wanted(*source, receive))
                .map(|(key, _)| (index, *key))
        })?;
        self.remove_indexed(index, key)
    }
}

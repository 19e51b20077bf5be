//! A list that is taken from at or near its front. Unlike a `VecDeque`, it builds an entry in place and never wraps.

/// Room for this many entries is made at a time, so that most are pushed in place.
const LEAST_ROOM: usize = 64;

pub struct List<T> {
    /// Those in `front..back` are filled, and no others.
    slots: Vec<Option<T>>,
    front: usize,
    back: usize,
}

impl<T> Default for List<T> {
    fn default() -> Self {
        Self { slots: Vec::new(), front: 0, back: 0 }
    }
}

impl<T> List<T> {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.front == self.back
    }

    pub fn len(&self) -> usize {
        self.back - self.front
    }

    pub fn push(&mut self, entry: T) {
        if self.back == self.slots.len() {
            self.slots.rotate_left(self.front);
            (self.front, self.back) = (0, self.len());
            self.slots.resize_with(self.slots.len().max(2 * self.back + LEAST_ROOM), || None);
        }
        self.push_in_place(|| entry);
    }

    /// As `push`, unless room would have to be made.
    #[inline(always)]
    pub fn push_in_place(&mut self, entry: impl FnOnce() -> T) -> bool {
        let Some(slot @ None) = self.slots.get_mut(self.back) else { return false };
        *slot = Some(entry());
        self.back += 1;
        true
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.slots[self.front..self.back].iter().flatten()
    }

    pub fn get(&self, index: usize) -> Option<&T> {
        self.slots.get(self.front + index)?.as_ref()
    }

    pub fn get_mut(&mut self, index: usize) -> Option<&mut T> {
        self.slots.get_mut(self.front + index)?.as_mut()
    }

    #[inline(always)]
    pub fn pop_front_if(&mut self, wanted: impl FnOnce(&mut T) -> bool) -> Option<T> {
        let entry = self.slots.get_mut(self.front)?.take_if(wanted)?;
        self.front += 1;
        if self.is_empty() {
            (self.front, self.back) = (0, 0);
        }
        Some(entry)
    }

    /// Costs as much as there are entries before it.
    pub fn remove(&mut self, index: usize) -> Option<T> {
        self.slots[self.front..self.back].get_mut(..=index)?.rotate_right(1);
        self.pop_front_if(|_| true)
    }

    /// Takes all but the first `kept`, which must be at least one.
    pub fn split_off(&mut self, kept: usize) -> impl Iterator<Item = T> + use<T> {
        self.back = self.back.min(self.front + kept);
        self.slots.split_off(self.back).into_iter().flatten()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn taken_entries_leave_no_memory_behind() {
        let mut list = List::default();
        list.push(0);
        for number in 1..100_000 {
            list.push(number);
            assert_eq!(list.remove(1), Some(number));
        }
        assert_eq!(list.iter().collect::<Vec<_>>(), [&0]);
        assert!(list.slots.len() <= 2 * LEAST_ROOM);
    }
}

use std::ops::{Index, IndexMut};

use fabtrace_libfabric::FI_EINVAL;

use crate::object::Outcome;

/// Objects by index. Every open handle and binding holds the index of one that exists.
pub struct Table<T>(Vec<Option<T>>);

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Table<T> {
    pub fn add(&mut self, object: T) -> usize {
        let index = self.0.iter().position(Option::is_none).unwrap_or_else(|| {
            self.0.push(None);
            self.0.len() - 1
        });
        self.0[index] = Some(object);
        index
    }

    pub fn remove(&mut self, index: usize) -> Outcome {
        self.0[index].take().map(drop).ok_or(FI_EINVAL)
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().all(Option::is_none)
    }

    #[inline(always)]
    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.0.iter_mut().flatten()
    }
}

impl<T> Index<usize> for Table<T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, index: usize) -> &T {
        self.0[index].as_ref().expect("a closed libfabric object was used")
    }
}

impl<T> IndexMut<usize> for Table<T> {
    #[inline(always)]
    fn index_mut(&mut self, index: usize) -> &mut T {
        self.0[index].as_mut().expect("a closed libfabric object was used")
    }
}

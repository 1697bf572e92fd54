//! Keeps one copy of equal values. The pods of a workload mostly have the same findings.

use std::collections::HashSet;
use std::hash::Hash;
use std::sync::Arc;

pub(super) struct Interned<T: ?Sized>(HashSet<Arc<T>>);

impl<T: ?Sized> Default for Interned<T> {
    fn default() -> Self {
        Self(HashSet::new())
    }
}

impl<T: ?Sized + Eq + Hash> Interned<T> {
    pub fn get(&mut self, value: &T) -> Arc<T>
    where
        for<'a> &'a T: Into<Arc<T>>,
    {
        if let Some(known) = self.0.get(value) {
            return Arc::clone(known);
        }
        let new = value.into();
        self.0.insert(Arc::clone(&new));
        new
    }
}

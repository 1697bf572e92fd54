//! Counts the effort and the memory of one evaluation, in any language.

use std::cell::Cell;

use super::{Account, Exhausted};

/// One unit of effort pays for a pass over this many bytes.
const BYTES_PER_UNIT: usize = 8;

/// Adds an evaluation's effort to the request's account, and holds its allocations to the allowance.
pub struct Meter<'w> {
    account: &'w Account<'w>,
    /// An upper bound on the bytes of the values under evaluation.
    held: Cell<usize>,
    /// The bytes of variables and caches, which no release affects.
    kept: Cell<usize>,
}

/// The bytes that were held before a part of the evaluation began.
#[derive(Clone, Copy)]
pub struct Mark(usize);

impl<'w> Meter<'w> {
    /// Creates a meter that holds nothing yet.
    #[inline]
    pub fn new(account: &'w Account<'w>) -> Self {
        Self { account, held: Cell::new(0), kept: Cell::new(0) }
    }

    /// Adds effort, and fails if the work has to stop.
    #[inline]
    pub fn add_effort(&self, units: usize) -> Result<(), Exhausted> {
        self.account.add_effort(units)
    }

    /// Adds the effort of one pass over this many bytes.
    #[inline]
    pub fn add_pass(&self, bytes: usize) -> Result<(), Exhausted> {
        self.add_effort(bytes / BYTES_PER_UNIT)
    }

    /// The bytes that still fit in the allowance.
    #[inline]
    pub fn room_left(&self) -> usize {
        self.account.allowance.memory() - self.held.get() - self.kept.get()
    }

    /// Fails unless this many more bytes fit in the allowance. Call it before allocating.
    #[inline]
    pub fn ensure_room(&self, bytes: usize) -> Result<(), Exhausted> {
        self.account.ensure_room((self.held.get() + self.kept.get()).saturating_add(bytes))
    }

    /// Makes room for `more` bytes in a text under construction, which is not counted as held.
    #[inline]
    pub fn reserve(&self, text: &mut String, more: usize) -> Result<(), Exhausted> {
        let capacity = self.capacity_for::<u8>(text.len().saturating_add(more), text.capacity())?;
        text.reserve_exact(capacity - text.len());
        Ok(())
    }

    /// Adds an item to a list under construction, which is not counted as held.
    #[inline]
    pub fn push<T>(&self, list: &mut Vec<T>, item: T) -> Result<(), Exhausted> {
        let capacity = self.capacity_for::<T>(list.len() + 1, list.capacity())?;
        list.reserve_exact(capacity - list.len());
        list.push(item);
        Ok(())
    }

    /// The capacity for a buffer that must hold `length` items. One copy of the items must fit beside
    /// it, because a buffer is copied when it grows, and again when it becomes a value.
    #[inline]
    fn capacity_for<T>(&self, length: usize, mut capacity: usize) -> Result<usize, Exhausted> {
        let size = size_of::<T>().max(1);
        if length > capacity {
            capacity = (2 * capacity).max(8).min(self.room_left() / size / 2).max(length);
        }
        self.ensure_room(capacity.saturating_add(length).saturating_mul(size))?;
        Ok(capacity)
    }

    /// Counts bytes as held, until a release shows that their value has been dropped.
    #[inline]
    pub fn hold(&self, bytes: usize) -> Result<(), Exhausted> {
        self.ensure_room(bytes)?;
        self.held.update(|held| held + bytes);
        Ok(())
    }

    /// Counts bytes for as long as the meter lives.
    #[inline]
    pub fn keep(&self, bytes: usize) -> Result<(), Exhausted> {
        self.ensure_room(bytes)?;
        self.kept.update(|kept| kept + bytes);
        Ok(())
    }

    /// Stops counting bytes that were kept, once their value has been dropped.
    #[inline]
    pub fn give_back(&self, bytes: usize) {
        self.kept.update(|kept| kept - bytes);
    }

    /// Notes how much is held now.
    #[inline]
    pub fn mark(&self) -> Mark {
        Mark(self.held.get())
    }

    /// The bytes that are held beyond those at `mark`.
    #[inline]
    pub fn held_since(&self, mark: Mark) -> usize {
        self.held.get().saturating_sub(mark.0)
    }

    /// Records that every value created since `mark` has been dropped.
    #[inline]
    pub fn release(&self, mark: Mark) {
        self.held.set(mark.0);
    }

    /// Records that at most `bytes` are left of the values created since `mark`.
    #[inline]
    pub fn release_all_but(&self, mark: Mark, bytes: usize) {
        self.held.update(|held| held.min(mark.0 + bytes));
    }

    /// Records that the bytes held since `mark` belong to a variable, so they are never released.
    #[inline]
    pub fn keep_since(&self, mark: Mark) {
        let bytes = self.held.replace(mark.0) - mark.0;
        self.kept.update(|kept| kept + bytes);
    }
}

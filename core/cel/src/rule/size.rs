//! The sizes that the estimate gives to lists, maps and strings.

use super::Bound;

/// Where a size comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    /// A place in the schema.
    Schema(Bound),
    /// A value whose size the API server cannot tell, so that it assumes the largest number.
    Unknown {
        /// Where the value's token begins in the expression.
        start: usize,
        /// Where that token ends.
        end: usize,
    },
}

/// A range of sizes. Sums and products stop at the largest number.
#[derive(Clone, Copy)]
pub(super) struct Size {
    pub least: u64,
    pub most: u64,
    /// The source of the largest size that this one was computed from.
    pub source: Option<Source>,
}

impl Size {
    pub(super) const fn exactly(count: u64) -> Self {
        Self { least: count, most: count, source: None }
    }

    pub(super) const fn up_to(most: u64) -> Self {
        Self { least: 0, most, source: None }
    }

    pub(super) fn plus(self, other: Self) -> Self {
        let least = self.least.saturating_add(other.least);
        Self { least, most: self.most.saturating_add(other.most), ..self.larger(other) }
    }

    pub(super) fn times(self, other: Self) -> Self {
        let least = self.least.saturating_mul(other.least);
        Self { least, most: self.most.saturating_mul(other.most), ..self.larger(other) }
    }

    /// The size of a value that may have either size.
    pub(super) fn or(self, other: Self) -> Self {
        Self { least: self.least.min(other.least), ..self.larger(other) }
    }

    fn larger(self, other: Self) -> Self {
        let (larger, smaller) = if other.most > self.most { (other, self) } else { (self, other) };
        Self { source: larger.source.or(smaller.source), ..larger }
    }
}

/// The sizes within a list or a map that the expression itself makes.
#[derive(Clone, Copy)]
pub(super) struct Contents {
    pub is_list: bool,
    pub key: Size,
    pub value: Size,
}

impl Contents {
    pub(super) const fn of_list(item: Size) -> Self {
        Self { is_list: true, key: Size::exactly(1), value: item }
    }

    /// The contents of a value that may be either. They are known only if both are.
    pub(super) fn either(first: Option<Self>, second: Option<Self>) -> Option<Self> {
        let (first, second) = first.zip(second)?;
        Some(Self { key: first.key.or(second.key), value: first.value.or(second.value), ..first })
    }
}

/// Multiplies in floating point and rounds up, as the API server does.
pub(super) fn scaled(count: u64, factor: f64) -> u64 {
    (count as f64 * factor).ceil() as u64
}

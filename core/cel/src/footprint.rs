//! How much memory a value takes.

use std::sync::Arc;

use super::Value;
use super::value::{List, Map, Text};

/// The bytes that the allocator and a reference count add to each allocation.
pub(super) const ALLOCATION: usize = 40;

/// The bytes of one item in a list.
pub(super) const ITEM: usize = size_of::<Value<'_>>();

/// The bytes of one entry in a map, including its hash and its slot in the table.
pub(super) const ENTRY: usize = 2 * ITEM + 32;

impl Value<'_> {
    /// The size in bytes of a value without children, such as a string, which a function may have
    /// to scan. It is 0 for containers and fixed-size values.
    #[inline]
    pub(super) fn flat_bytes(&self) -> usize {
        match self {
            Self::String(text) => text.len(),
            Self::Bytes(bytes) => bytes.len(),
            Self::Quantity(amount) => amount.bytes(),
            Self::Url(url) => url.bytes(),
            Self::Semver(version) => {
                size_of_val(&**version) + version.pre.len() + version.build.len()
            }
            _ => 0,
        }
    }

    /// An upper bound on the heap bytes that the value keeps allocated. `None` for a value with
    /// children, which it may share with other values.
    #[inline]
    pub(super) fn heap_bytes(&self) -> Option<usize> {
        match self {
            Self::List(List::Made(_) | List::Unordered(_))
            | Self::Map(Map::Made(_))
            | Self::Optional(Some(_)) => None,
            Self::String(Text::Shared(_))
            | Self::Bytes(_)
            | Self::Quantity(_)
            | Self::Url(_)
            | Self::Semver(_) => Some(ALLOCATION + self.flat_bytes()),
            _ => Some(0),
        }
    }

    /// An upper bound on the heap bytes that the value keeps allocated, children included, or
    /// `None` if that is over `limit`. Each child takes bytes, so the limit also bounds the time
    /// spent here.
    pub(super) fn heap_bytes_within(&self, limit: usize) -> Option<usize> {
        let sum = |own: usize, parts: &mut dyn Iterator<Item = &Self>| {
            let mut left = limit.checked_sub(own)?;
            for part in parts {
                left -= part.heap_bytes_within(left)?;
            }
            Some(limit - left)
        };
        match self {
            Self::Optional(Some(inner)) => sum(ALLOCATION + ITEM, &mut [&**inner].into_iter()),
            Self::List(List::Made(items) | List::Unordered(items)) => {
                sum(2 * ALLOCATION + items.capacity() * ITEM, &mut items.iter())
            }
            Self::Map(Map::Made(entries)) => {
                let own =
                    3 * ALLOCATION + size_of_val(&**entries) + entries.members.capacity() * ENTRY;
                sum(own, &mut entries.members.iter().flat_map(|(key, value)| [&key.0, value]))
            }
            _ => self.heap_bytes().filter(|&bytes| bytes <= limit),
        }
    }

    /// The bytes that only this value refers to. For a function's result, these are the bytes that
    /// the function allocated.
    pub(super) fn unshared_bytes(&self) -> usize {
        fn is_unique<T: ?Sized>(part: &Arc<T>) -> bool {
            Arc::strong_count(part) == 1
        }
        let inside = match self {
            Self::String(Text::Shared(text)) if is_unique(text) => text.len(),
            Self::Bytes(bytes) if is_unique(bytes) => bytes.len(),
            Self::Quantity(_) | Self::Url(_) | Self::Semver(_) => self.flat_bytes(),
            Self::Optional(Some(inner)) if is_unique(inner) => ITEM + inner.unshared_bytes(),
            Self::List(List::Made(items) | List::Unordered(items)) if is_unique(items) => {
                let parts: usize = items.iter().map(Self::unshared_bytes).sum();
                ALLOCATION + items.capacity() * ITEM + parts
            }
            Self::Map(Map::Made(entries)) if is_unique(entries) => {
                let members = entries.members.iter();
                let parts =
                    members.map(|(key, value)| key.0.unshared_bytes() + value.unshared_bytes());
                size_of_val(&**entries) + entries.members.capacity() * ENTRY + parts.sum::<usize>()
            }
            _ => return 0,
        };
        ALLOCATION + inside
    }
}

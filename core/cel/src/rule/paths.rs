//! The paths by which the estimate finds the size of a value in the schema.
//!
//! The API server's paths have two oddities that decide verdicts, so they are kept:
//!
//! - The first step always stands for `self`, whatever it is. So the items of a computed list, and
//!   even the name of a type, get the size of `self`.
//! - Paths that grow from the same path share its spare capacity, and overwrite each other's steps.
//!   So `x.ports.all(p, p != x.name)` can be charged for as many rounds as `x.name` has bytes.

use super::Declared;
use super::size::{Size, Source};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Step<'a> {
    Name(&'a str),
    /// To the items of a list, or the values of a map.
    Element,
    Key,
    Index,
}

/// The first steps of a buffer. The default is the empty path.
#[derive(Clone, Copy, Default)]
pub(super) struct Path {
    buffer: usize,
    length: usize,
}

/// The buffers of all paths in one expression. The length of each is a power of two.
#[derive(Default)]
pub(super) struct Paths<'a>(Vec<Vec<Step<'a>>>);

impl<'a> Paths<'a> {
    /// Appends as Go does: in place if the buffer has room, and otherwise to a copy of twice the size.
    pub(super) fn extend(&mut self, path: Path, step: Step<'a>) -> Path {
        let length = path.length + 1;
        let buffer = self.0.get_mut(path.buffer).filter(|_| path.length > 0);
        if let Some(spare) = buffer.and_then(|buffer| buffer.get_mut(path.length)) {
            *spare = step;
            return Path { length, ..path };
        }
        let mut copy = self.steps(path).to_vec();
        copy.resize(length.next_power_of_two(), step);
        self.0.push(copy);
        Path { buffer: self.0.len() - 1, length }
    }

    fn steps(&self, path: Path) -> &[Step<'a>] {
        self.0.get(path.buffer).and_then(|buffer| buffer.get(..path.length)).unwrap_or_default()
    }

    pub(super) fn size(&self, path: Path, subject: &Declared) -> Option<Size> {
        follow(self.steps(path).get(1..)?, subject)
    }

    pub(super) fn size_of_items(&self, path: Path, subject: &Declared) -> Option<Size> {
        follow(&[self.steps(path).get(1..)?, &[Step::Element]].concat(), subject)
    }
}

fn follow(steps: &[Step<'_>], mut place: &Declared) -> Option<Size> {
    for (index, step) in steps.iter().enumerate() {
        place = match step {
            Step::Name(selector) => place.escaped(selector)?,
            Step::Element => place.element()?,
            // The keys of a map count as empty strings.
            Step::Key if place.is_map() && index + 1 == steps.len() => return Some(Size::up_to(0)),
            Step::Key | Step::Index => return None,
        };
    }
    Some(Size { source: place.bound.map(Source::Schema), ..Size::up_to(place.most) })
}

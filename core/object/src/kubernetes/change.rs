//! Rules that compare an object with its stored version.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::fmt::Display;

use super::{Gate, Quantity};
use crate::field::{FaultKind, Field};
use crate::json::{Json, JsonKind, MAX_TREE_DEPTH, Step};
use crate::schema::KubernetesVersion;

/// A field of an object that is being written, and its stored value if it has one.
#[derive(Clone, Copy)]
pub(crate) struct Change<'a> {
    pub new: Field<'a>,
    pub old: Option<Json<'a>>,
    pub version: KubernetesVersion,
}

impl<'a> Change<'a> {
    pub(super) fn get(self, name: &'static str) -> Self {
        Self { new: self.new.get(name), old: self.old.and_then(|old| old.get(name)), ..self }
    }

    /// Whether the release that takes the write has this gate on.
    pub(super) fn has(self, gate: Gate) -> bool {
        gate.is_on(self.version)
    }

    pub(super) fn old_text(self) -> Cow<'a, str> {
        self.old.and_then(Json::as_str).unwrap_or_default()
    }

    /// The strings in the stored list.
    pub(super) fn old_texts(self) -> HashSet<Cow<'a, str>> {
        self.old.into_iter().flat_map(Json::items).filter_map(Json::as_str).collect()
    }

    /// The items of both lists, by index, as far as the new list goes.
    pub(super) fn items(self) -> impl Iterator<Item = Self> {
        let mut old = self.old.into_iter().flat_map(Json::items);
        self.new.items().map(move |new| Self { new, old: old.next(), ..self })
    }

    pub(super) fn has_same_length(self) -> bool {
        self.new.items().count() == self.old.map_or(0, |old| old.items().count())
    }

    pub(super) fn is_changed(self) -> bool {
        let mut is_changed = false;
        self.differences(&[], 0, &mut |_| is_changed = true);
        is_changed
    }

    /// Reports each part of the field that differs from the stored value.
    pub(super) fn keep(self) {
        self.keep_all_but(&[]);
    }

    /// Like `keep`, but these members may change.
    pub(super) fn keep_all_but(self, free: &[&str]) {
        self.forbid_changes(free, "cannot be changed once the object exists");
    }

    pub(super) fn forbid_changes(self, free: &[&str], why: impl Display) {
        self.differences(free, 0, &mut |field| field.fault(FaultKind::Forbidden, &why));
    }

    /// Finds the innermost fields that differ, so that a finding can point at the edited line.
    fn differences(self, free: &[&str], depth: usize, found: &mut dyn FnMut(Field<'a>)) {
        let given = |value: Option<Json<'a>>| value.filter(|json| !json.is_null());
        let (new, old) = match (given(self.new.json()), given(self.old)) {
            (None, None) => return,
            (Some(new), Some(old)) if new.raw() == old.raw() => return,
            (Some(new), Some(old)) if new.kind() == old.kind() && depth < MAX_TREE_DEPTH => {
                (new, old)
            }
            _ => return found(self.new),
        };
        match new.kind() {
            JsonKind::Object => {
                // A map may be large, so its members are not looked up one by one.
                let mut stored = HashMap::<_, _>::from_iter(old.members());
                let mut compare = |name: &str, new: Option<Json<'a>>, old| {
                    if !free.contains(&name) {
                        let new = self.new.child(new, Step::named(name.to_owned()));
                        Self { new, old, ..self }.differences(&[], depth + 1, found);
                    }
                };
                for (name, value) in new.members() {
                    compare(&name, Some(value), stored.remove(&name));
                }
                for (name, value) in old.members().filter(|(name, _)| stored.contains_key(name)) {
                    compare(&name, None, Some(value));
                }
            }
            JsonKind::List if self.has_same_length() => {
                for item in self.items() {
                    item.differences(&[], depth + 1, found);
                }
            }
            _ if new.same_as(old) || is_same_quantity(new, old) => {}
            _ => found(self.new),
        }
    }
}

/// `1Ki` and `1024` stay in their own notations, but they are equal.
fn is_same_quantity(left: Json<'_>, right: Json<'_>) -> bool {
    let amount = |json: Json<'_>| Quantity::parse(&json.as_str()?).filter(Quantity::is_positive);
    amount(left).zip(amount(right)).is_some_and(|(left, right)| left.nanos == right.nanos)
}

//! Finds the defaults in a schema, and reports what `custom` says of them.

use doorward_object::field::{Fault, FaultKind};
use doorward_object::json::FieldPath;

use super::Judge;
use super::keywords::IDENTITY;
use super::node::{EMBEDDED, Node};
use crate::apiserver::custom::{Defaults, Position};

/// Each value of a default may be compared with each part of its schema. This bounds the number of
/// such pairs in one CRD, to about a second.
const MAX_PAIRS: usize = 200_000_000;

/// A schema with a default.
struct Found<'n, 'a> {
    node: &'n Node<'a>,
    position: Position<'a>,
    /// The way from the nearest resource, if it leads into that resource's identity. `None` is a step
    /// to the items of a list.
    within_identity: &'n [Option<&'n str>],
}

/// The pairs that are left of [`MAX_PAIRS`].
struct Room(usize);

impl Room {
    fn take(&mut self, found: &Found<'_, '_>) -> bool {
        let values = found.position.default.inner_tokens().len();
        // The schema includes the default itself.
        let parts = found.position.schema.inner_tokens().len().saturating_sub(values);
        let way: usize = found.within_identity.iter().flatten().map(|name| name.len()).sum();
        let left = self.0.checked_sub(parts.saturating_mul(values + 1).saturating_add(way));
        self.0 = left.unwrap_or(self.0);
        left.is_some()
    }
}

/// Checks the defaults in all schemas of one CRD.
pub(super) struct DefaultsCheck<'j, 'a> {
    judge: &'j Judge<'a>,
    /// Is made when the first default is found.
    defaults: Option<Defaults>,
    room: Room,
}

impl<'j, 'a> DefaultsCheck<'j, 'a> {
    pub(super) fn new(judge: &'j Judge<'a>) -> Self {
        Self { judge, defaults: None, room: Room(MAX_PAIRS) }
    }

    /// The defaults are held against the rules only if `rules_are_valid`.
    pub(super) fn check(&mut self, root: &Node<'_>, rules_are_valid: bool) {
        visit(root, true, &[], &mut |found| {
            if self.judge.has_enough_faults() {
                return;
            }
            if self.room.take(&found) {
                self.check_one(&found, rules_are_valid);
            } else {
                self.judge.skip(found.node.at("default"), "the defaults of this CRD are too large");
            }
        });
    }

    fn check_one(&mut self, found: &Found<'_, '_>, rules_are_valid: bool) {
        let judge = self.judge;
        let defaults =
            self.defaults.get_or_insert_with(|| Defaults::of(judge.definition, judge.release));
        let field = found.node.at("default");
        let position = found.position;
        let mut faults = defaults.invalid_values(position);
        if !found.within_identity.is_empty() {
            for fault in Defaults::invalid_identity(position.default, found.within_identity) {
                field.invalid(format_args!("makes its resource invalid: {fault}"));
            }
        } else if !judge.waivers.unknown_fields_in_defaults {
            faults.extend(position.unknown_fields());
        }
        if faults.is_empty() && rules_are_valid {
            let mut notes = Vec::new();
            faults = defaults.broken_rules(position, &mut notes);
            if let Some(note) = notes.first() {
                judge.skip(field, note);
            }
        }
        for fault in faults {
            if fault.kind() == FaultKind::Failed {
                judge.skip(field, fault);
            } else {
                let path = FieldPath([&field.path().0[..], &fault.field().0].concat());
                judge.add(Fault::new(fault.kind(), path, fault.message()));
            }
        }
    }
}

/// Whether a default in this schema has a field that its own schema does not describe.
pub(super) fn has_unknown_fields(root: &Node<'_>) -> bool {
    let mut room = Room(MAX_PAIRS);
    let mut has_any = false;
    visit(root, true, &[], &mut |found| {
        // What is too large to look at may have one.
        has_any = has_any
            || !room.take(&found)
            || found.within_identity.is_empty() && !found.position.unknown_fields().is_empty();
    });
    has_any
}

/// The API server does not look at the defaults below `additionalProperties`.
fn visit<'a>(
    node: &Node<'a>,
    is_root: bool,
    within_identity: &[Option<&str>],
    on_default: &mut dyn FnMut(Found<'_, 'a>),
) {
    if let Some((default, schema)) = node.says("default").zip(node.field.json()) {
        on_default(Found {
            node,
            position: Position { schema, default, is_root },
            within_identity,
        });
    }
    let is_resource = is_root || node.has(EMBEDDED);
    let properties = node.properties.iter().map(|(name, property)| (Some(&**name), property));
    for (step, inner) in properties.chain(node.items.as_deref().map(|items| (None, items))) {
        let enters_identity = is_resource && step.is_some_and(|name| IDENTITY.contains(&name));
        if enters_identity || !within_identity.is_empty() {
            visit(inner, false, &[within_identity, &[step]].concat(), on_default);
        } else {
            visit(inner, false, &[], on_default);
        }
    }
}

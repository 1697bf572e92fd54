//! Keeps what others have added to a stored object, as the merge of `kubectl apply` does.

use doorward_object::schema::{ListType, Schema, Shape};
use serde_json::Value;

/// What the user has said of a value. Either is null where it has no such value.
#[derive(Clone, Copy)]
pub(super) struct Sources<'a> {
    /// The value in the manifest, before defaulting.
    pub written: &'a Value,
    /// The value in the manifest that was applied before, if kubectl has recorded that.
    pub applied: &'a Value,
}

/// Gives `new` all that only the stored value has, and the stored value wherever `new` has only a
/// default. What the earlier manifest had and this one lacks is not kept, since the user removed it.
pub(super) fn keep_additions(new: &mut Value, old: &Value, from: Sources<'_>, schema: Schema<'_>) {
    match (new, old, schema.shape()) {
        (Value::Object(new), Value::Object(old), _) => {
            for (name, old) in old {
                let from = Sources { written: &from.written[name], applied: &from.applied[name] };
                let schema = schema.member(name).unwrap_or_default();
                let is_container = old.is_object() || old.is_array();
                match new.get_mut(name) {
                    Some(new) if is_container => keep_additions(new, old, from, schema),
                    // Decoding drops an empty list, so the manifest may have written this one.
                    _ if from.applied.is_null() && (from.written.is_null() || is_container) => {
                        new.insert(name.clone(), old.clone());
                    }
                    _ => {}
                }
            }
        }
        (Value::Array(new), Value::Array(old), Shape::List(item)) => match schema.list_type() {
            ListType::Keyed(keys) => {
                // A manifest may leave a key, such as a port's protocol, to its default.
                let is_same = |given: &Value, old: &Value| {
                    keys.iter()
                        .all(|key| given.get(&**key).is_none_or(|value| *value == old[&**key]))
                };
                let mut given = Vec::from_iter(std::mem::take(new).into_iter().enumerate());
                for old in old {
                    let mut applied = from.applied.as_array().into_iter().flatten();
                    let applied = applied.find(|entry| is_same(entry, old)).unwrap_or_default();
                    match given.iter().position(|(_, entry)| is_same(entry, old)) {
                        Some(place) => {
                            let (place, mut merged) = given.remove(place);
                            let from = Sources { written: &from.written[place], applied };
                            keep_additions(&mut merged, old, from, item);
                            new.push(merged);
                        }
                        None if applied.is_null() => new.push(old.clone()),
                        None => {}
                    }
                }
                new.extend(given.into_iter().map(|(_, entry)| entry));
            }
            // Tolerations and the terms of selectors get further items at their end.
            _ => {
                for (place, (new, old)) in new.iter_mut().zip(old).enumerate() {
                    let [written, applied] = [from.written, from.applied].map(|list| &list[place]);
                    if new.is_object() && is_within(new, old) {
                        keep_additions(new, old, Sources { written, applied }, item);
                    }
                }
                let is_shortened = !from.applied[new.len()].is_null();
                if old.starts_with(new) && !is_shortened && matches!(item.shape(), Shape::Structure)
                {
                    new.clone_from(old);
                }
            }
        },
        _ => {}
    }
}

/// Whether the members of `new` that are scalars have the same values in `old`. If not, the two are
/// different items that only stand in the same place of a list.
fn is_within(new: &Value, old: &Value) -> bool {
    let mut members = new.as_object().into_iter().flatten();
    members.all(|(name, value)| value.is_object() || value.is_array() || old[name] == *value)
}

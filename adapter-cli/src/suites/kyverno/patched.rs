//! Compares a changed object with a test's `patchedResources`.

use doorward_object::text::printable;
use serde_json::Value;

use super::Check;
use super::read::Expectation;
use super::world::identity;

impl Check<'_, '_> {
    pub(super) fn compare(&mut self, patched: &[Value], outcome: &Value, expected: &Expectation) {
        let [_, kind, _, name] = identity(outcome);
        let subject = printable(&format!("{kind} {name}")).into_owned();
        let Some(wanted) =
            patched.iter().find(|candidate| identity(candidate) == identity(outcome))
        else {
            let list =
                if expected.needs_every_patched { &mut self.misses } else { &mut self.warnings };
            return list.push(format!("patchedResources has no {subject}"));
        };
        self.misses.extend(difference(&tidy(wanted), &tidy(outcome), "").map(|path| {
            format!(
                "the changed {subject} differs from patchedResources at {}",
                printable(path.trim_start_matches('.'))
            )
        }));
    }
}

/// The value without its nulls, empty maps and empty lists. If nothing is left, that is null.
fn tidy(value: &Value) -> Value {
    let tidied = match value {
        Value::Array(items) => {
            Value::Array(items.iter().map(tidy).filter(|item| !item.is_null()).collect())
        }
        Value::Object(members) => {
            let members = members.iter().map(|(name, member)| (name.clone(), tidy(member)));
            Value::Object(members.filter(|(_, member)| !member.is_null()).collect())
        }
        scalar => return scalar.clone(),
    };
    let is_empty = tidied.as_array().is_some_and(Vec::is_empty)
        || tidied.as_object().is_some_and(|members| members.is_empty());
    if is_empty { Value::Null } else { tidied }
}

/// The path of the first difference. The values are not shown, since the object may be a Secret.
fn difference(wanted: &Value, found: &Value, at: &str) -> Option<String> {
    match (wanted, found) {
        (Value::Object(left), Value::Object(right)) => left
            .keys()
            .chain(right.keys().filter(|key| !left.contains_key(*key)))
            .find_map(|name| difference(&wanted[name], &found[name], &format!("{at}.{name}"))),
        (Value::Array(left), Value::Array(right)) => (0..left.len().max(right.len()))
            .find_map(|index| difference(&wanted[index], &found[index], &format!("{at}[{index}]"))),
        _ if wanted == found => None,
        (Value::Null, _) => Some(format!("{at}, which is not expected")),
        (_, Value::Null) => Some(format!("{at}, which is absent")),
        _ => Some(at.to_owned()),
    }
}

//! `$(./../key)`, which copies another string of the same pattern.

use doorward_object::field::Field;
use doorward_object::json::{FieldPath, Json, JsonKind, Step};
use doorward_object::text::quoted;

use crate::cel_policy::read::Outline;
use crate::classic::pattern::Anchor;

/// The text of `field` with its references to `whole` replaced. Without a `whole` they stay as they are.
pub(super) fn resolved(field: Field<'_>, whole: Option<Json<'_>>, outline: &Outline) -> String {
    let text = field.text();
    let mut rest = &*text;
    let mut result = String::new();
    while let Some((before, after)) = rest.split_once("$(") {
        let word = after.split(' ').next().unwrap_or_default();
        let plain = before.strip_suffix('\\');
        result.push_str(plain.unwrap_or(before));
        let is_affordable = || {
            outline
                .budget
                .add_effort(word.len() + whole.map_or(0, |whole| whole.raw().len() / 8))
                .is_ok()
        };
        let end = word.find(')').filter(|&end| end > 0 && plain.is_none());
        let Some((whole, end)) = whole.zip(end).filter(|_| is_affordable()) else {
            result.push_str("$(");
            rest = after;
            continue;
        };
        let path = word[..end].trim_start_matches(['<', '>', '=', '!']);
        result.push_str(&word[..end - path.len()]);
        match field.json().and_then(|own| target(whole, own, path)) {
            Some(target) if outline.budget.keep(target.raw().len()).is_ok() => {
                result.push_str(&target.as_str().unwrap_or(target.raw().into()));
            }
            Some(_) => {}
            None => field.invalid(format_args!(
                "{} names no other value here; write \\$( to keep it as text",
                quoted(&format!("$({})", &word[..end]))
            )),
        }
        rest = &after[end + 1..];
    }
    result + rest
}

fn target<'a>(whole: Json<'a>, own: Json<'a>, path: &str) -> Option<Json<'a>> {
    let start =
        if path.starts_with('/') { FieldPath::root() } else { FieldPath::between(whole, own) };
    let mut names = Vec::from_iter(start.0.iter().map(|step| match step {
        Step::Member(name) | Step::Key(name) => Anchor::split(name).1.to_owned(),
        Step::Index(index) => index.to_string(),
    }));
    for name in path.split('/') {
        match name {
            "" | "." => {}
            ".." => drop(names.pop()),
            _ => names.push(Anchor::split(name).1.to_owned()),
        }
    }
    let found = names.iter().try_fold(whole, |outer, name| match outer.kind() {
        JsonKind::List => outer.items().nth(name.parse().ok()?),
        _ => outer.members().find(|(key, _)| Anchor::split(key).1 == name).map(|(_, value)| value),
    });
    found.filter(|found| matches!(found.kind(), JsonKind::String | JsonKind::Number))
}

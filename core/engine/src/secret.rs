//! Keeps the values of Secrets out of all output, because reports end up in CI logs.

mod quotations;

use std::borrow::Cow;
use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use doorward_object::json::{Document, FieldPath, Json, JsonKind, Step};
use doorward_object::review::Request;
use doorward_object::source::SourceDocument;

pub use quotations::Spellings;

use crate::state::StoredObject;

/// The top-level fields of a Secret that hold none of its values. Any other field may hold some,
/// for example a misspelt `data`.
const PUBLIC: [&str; 5] = ["apiVersion", "kind", "metadata", "type", "immutable"];

/// The shortest value that is searched for inside other text. A shorter one, such as `1` or `true`,
/// would match too many texts by chance.
const MIN_PART_BYTES: usize = 6;

/// Only this many leading bytes of a long value are compared. They are enough to recognize it.
const MAX_PART_BYTES: usize = 256;

/// Finds the Secrets in `root`: `root` itself, the items of a list, or Secrets that another object
/// embeds.
pub fn secrets_in(root: Json<'_>) -> Vec<Json<'_>> {
    let mut secrets = Vec::new();
    for value in root.descendants() {
        // A reference to a Secret also has `kind: Secret`, but it has none of these fields.
        let has_content =
            || ["metadata", "data", "stringData"].iter().any(|field| value.get(field).is_some());
        match value.find_str(&["kind"]).as_deref() {
            Some(kind) if is_meant_as_secret(kind) && has_content() => secrets.push(value),
            Some("SecretList") => {
                secrets.extend(value.get("items").into_iter().flat_map(Json::items))
            }
            _ => {}
        }
    }
    secrets
}

/// A misspelt kind gets a finding, whose excerpt must not show the values either.
fn is_meant_as_secret(kind: &str) -> bool {
    kind.len() <= 8 && strsim::damerau_levenshtein(&kind.to_lowercase(), "secret") <= 2
}

/// The scalars of a Secret that must not be shown.
fn private_scalars(secret: Json<'_>) -> Vec<Json<'_>> {
    let mut scalars = Vec::new();
    for (_, member) in secret.members().filter(|(name, _)| !PUBLIC.contains(&&**name)) {
        for value in member.descendants() {
            match value.kind() {
                // In YAML, a stray comma or a missing space turns a value into a key whose value is
                // null. Such keys are therefore hidden too.
                JsonKind::Object => scalars.extend(
                    value
                        .named_members()
                        .filter(|(_, value)| value.is_null())
                        .map(|(name, _)| name),
                ),
                JsonKind::List | JsonKind::Null => {}
                _ => scalars.push(value),
            }
        }
    }
    // kubectl and other tools keep a copy of the whole object in an annotation.
    let annotations = secret.find(&["metadata", "annotations"]).into_iter().flat_map(Json::members);
    for (name, value) in annotations {
        if value.as_str().is_some_and(|text| name.contains("last-applied") || text.starts_with('{'))
        {
            scalars.push(value);
        }
    }
    scalars
}

/// A string's content, or any other scalar as it is written.
fn spelling_of(scalar: Json<'_>) -> Cow<'_, str> {
    scalar.as_str().unwrap_or(scalar.raw().into())
}

/// A value as it is written, in base64, and decoded from base64.
fn forms_of(scalar: Json<'_>) -> [String; 3] {
    let written = spelling_of(scalar);
    let encoded = BASE64_STANDARD.encode(&*written);
    let decoded = BASE64_STANDARD.decode(written.replace(['\r', '\n'], "")).ok();
    let decoded = decoded.and_then(|bytes| String::from_utf8(bytes).ok());
    [&*written, &encoded, &decoded.unwrap_or_default()].map(|form| form.trim().to_owned())
}

/// Returns the byte ranges of the Secrets in a document's source, and of the YAML anchors that
/// their values come from.
pub fn secret_spans(document: &SourceDocument) -> Vec<Range<usize>> {
    let secrets = secrets_in(document.root()).into_iter();
    let values = secrets.flat_map(|secret| private_scalars(secret).into_iter().chain([secret]));
    values.map(|value| document.span_of(value)).collect()
}

/// The values of some Secrets, in plain text and in base64. They are used to recognize copies of
/// those values elsewhere.
pub struct SecretValues {
    /// The values shorter than `MIN_PART_BYTES`. A text matches one only if it is equal to it.
    short: HashSet<String>,
    /// The prefixes of the longer values, sorted. No prefix begins with another, so one binary
    /// search tells whether a text begins with any of them. A search automaton would take many
    /// times as much memory as the Secret.
    parts: Vec<Box<[u8]>>,
}

impl SecretValues {
    /// Collects the values of these Secrets.
    pub fn of<'a>(secrets: impl IntoIterator<Item = Json<'a>>) -> Self {
        let mut short = HashSet::new();
        let mut parts = Vec::<Box<[u8]>>::new();
        for value in secrets.into_iter().flat_map(private_scalars).flat_map(forms_of) {
            match value.len() {
                0 => {}
                1..MIN_PART_BYTES => short.extend([value]),
                length => parts.push(value.as_bytes()[..length.min(MAX_PART_BYTES)].into()),
            }
        }
        parts.sort_unstable();
        parts.dedup_by(|later, earlier| later.starts_with(earlier));
        Self { short, parts }
    }

    /// Whether the text contains one of the values.
    pub fn are_in(&self, text: &str) -> bool {
        let begins_with_part = |rest: &[u8]| {
            let next = self.parts.partition_point(|part| **part <= *rest);
            self.parts[..next].last().is_some_and(|part| rest.starts_with(part))
        };
        self.short.contains(text.trim())
            || (0..text.len()).any(|start| begins_with_part(&text.as_bytes()[start..]))
    }
}

/// Masks secret values in the paths that a mutation of a Secret changed. A path contains such a
/// value if the mutation used the value as a key.
pub(crate) fn hide_in_paths(paths: &mut [FieldPath], request: &Request<'_>) {
    if (request.resource(), request.api_group()) != ("secrets", "") {
        return;
    }
    hide_values_of([request.object, request.old_object].into_iter().flatten(), paths);
}

/// Masks each step of `paths` that contains a value of one of these Secrets.
pub fn hide_values_of<'a, 'p>(
    secrets: impl Iterator<Item = Json<'a>>,
    paths: impl IntoIterator<Item = &'p mut FieldPath>,
) {
    let values = SecretValues::of(secrets);
    hide_steps(paths, |name| values.are_in(name));
}

/// Masks each step of `paths` whose name `is_secret`.
pub fn hide_steps<'p>(
    paths: impl IntoIterator<Item = &'p mut FieldPath>,
    is_secret: impl Fn(&str) -> bool,
) {
    for step in paths.into_iter().flat_map(|path| &mut path.0) {
        if let Step::Member(name) | Step::Key(name) = step
            && is_secret(name)
        {
            *name = "***".into();
        }
    }
}

/// Masks all that a message quotes. A quoted value may be shortened or escaped, so a search for the
/// values of a Secret could miss it.
pub fn hide_quotations(message: &mut String) {
    if let Some((first, last)) = message.find('"').zip(message.rfind('"')) {
        message.replace_range(first..=last, "\"***\"");
    }
}

/// Cuts a path in a Secret off before a key that no valid Secret can have. Such a key may contain a
/// value: YAML reads `{pin:1234}` as the single key `pin:1234`.
pub fn before_invalid_key(path: &FieldPath) -> FieldPath {
    let is_valid =
        |key: &str| key.bytes().all(|b| b.is_ascii_alphanumeric() || b"-._".contains(&b));
    match path.0.as_slice() {
        [Step::Member(member), Step::Member(key) | Step::Key(key), ..]
            if !PUBLIC.contains(&&**member) && !is_valid(key) =>
        {
            FieldPath(path.0[..1].to_vec())
        }
        _ => path.clone(),
    }
}

/// Returns the two sides of a diff with the values of Secrets replaced by stars, as `kubectl diff`
/// shows them. Returns `None` if no Secret is involved.
///
/// `kind` is the kind of both sides. The caller passes it because an item of a `SecretList` states
/// no kind. `read` holds further Secrets that a mutation could have copied from, and `built_in` the
/// values that a build has put into the old side.
pub fn without_secrets(
    sides: [Json<'_>; 2],
    kind: &str,
    read: &[StoredObject],
    built_in: &[Arc<Spellings>],
) -> Option<[Document<'static>; 2]> {
    let secrets = sides.map(|side| if kind == "Secret" { vec![side] } else { secrets_in(side) });
    if read.is_empty() && built_in.is_empty() && secrets.iter().all(Vec::is_empty) {
        return None;
    }
    let all = secrets.iter().flatten().copied().chain(read.iter().map(StoredObject::json));
    let values = SecretValues::of(all);
    let old = Hidden::within(sides[0], &secrets[0], sides[1], &values, built_in);
    let new = Hidden::within(sides[1], &secrets[1], sides[0], &values, built_in);
    Some([old.replaced(&new, "\"*** (before)\""), new.replaced(&old, "\"*** (after)\"")])
}

/// What to hide on one side of a diff.
struct Hidden<'a> {
    root: Json<'a>,
    /// The keys and values to hide, in the order of the text. Each comes with the name of the
    /// member that holds it, which is empty for keys and list items.
    scalars: Vec<(&'a str, Json<'a>)>,
}

impl<'a> Hidden<'a> {
    fn within(
        root: Json<'a>,
        secrets: &[Json<'a>],
        other: Json<'_>,
        values: &SecretValues,
        built_in: &[Arc<Spellings>],
    ) -> Self {
        let private = secrets.iter().flat_map(|&secret| private_scalars(secret));
        let copies = root.inner_tokens().filter(|&token| {
            // A diff stays useful with a star too many, so a short value counts wherever it is a word.
            matches!(token.kind(), JsonKind::String | JsonKind::Number)
                && built_in.iter().any(|own| own.masked(&spelling_of(token), true).is_some())
        });
        let private: HashSet<_> = private.chain(copies).map(Json::ordinal).collect();
        let other_keys: HashSet<_> =
            other.descendants().flat_map(Json::members).map(|(key, _)| key).collect();
        let is_hidden = |value: Json<'_>| {
            private.contains(&value.ordinal())
                || value.as_str().is_some_and(|text| values.are_in(&text))
        };
        let mut scalars = Vec::new();
        for container in root.descendants() {
            scalars
                .extend(container.items().filter(|&item| is_hidden(item)).map(|item| ("", item)));
            for (key, value) in container.named_members() {
                // A key that both sides have was not copied from a secret value by the mutation.
                let is_shared = key.as_str().is_some_and(|key| other_keys.contains(&key));
                if private.contains(&key.ordinal()) || !is_shared && is_hidden(key) {
                    scalars.push(("", key));
                }
                if is_hidden(value) {
                    scalars.push((key.raw(), value));
                }
            }
        }
        scalars.sort_by_key(|(_, scalar)| scalar.ordinal());
        Self { root, scalars }
    }

    /// Returns this side with its scalars masked. A scalar that the other side does not have
    /// becomes `changed`, so that the diff still shows a difference.
    fn replaced(&self, other: &Hidden<'_>, changed: &str) -> Document<'static> {
        let others: HashSet<_> =
            other.scalars.iter().map(|&(name, value)| (name, spelling_of(value))).collect();
        let changes = self.scalars.iter().map(|&(name, scalar)| {
            (
                scalar,
                if others.contains(&(name, spelling_of(scalar))) { "\"***\"" } else { changed },
            )
        });
        Document::parse(self.root.with_replaced(changes)).expect("only strings replace scalars")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_value_is_found_anywhere_and_a_short_one_only_whole() {
        let secret = r#"{"stringData": {"a": "secret", "b": "secret-b", "c": "yes", "d": "zzzzzzzz"},
            "data": {"e": "aHVudGVyMgo="}}"#;
        let secret = Document::parse(secret).unwrap();
        let values = SecretValues::of([secret.root()]);
        for text in ["a secret-c", "yes", "eWVz", "user:hunter2@db", "é aHVudGVyMgo=", "zzzzzzzz"]
        {
            assert!(values.are_in(text), "{text}");
        }
        for text in ["", "secre", "eyes", "zzzzzzz", "a"] {
            assert!(!values.are_in(text), "{text}");
        }
    }
}

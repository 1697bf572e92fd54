//! Finds the line that has given a value to a chart or a kustomization from outside.

use std::path::PathBuf;

use doorward_object::json::{FieldPath, Json, JsonKind, Step};

/// The files in which a build's values and inline patches are written.
pub(crate) struct Setters {
    /// The strongest comes first.
    pub files: Vec<PathBuf>,
    /// The names of the objects that lead to the build. Other declarations in those files set nothing.
    pub owners: Vec<String>,
}

/// A rendered value whose source is wanted.
pub(super) struct Wanted<'a> {
    pub value: Json<'a>,
    /// The names under which it may be written: its own, and those that its template's line mentions.
    pub names: Vec<String>,
}

/// A field, and the bytes of it if it is a text with YAML in it.
type Found = (FieldPath, Option<std::ops::Range<usize>>);

impl<'a> Wanted<'a> {
    /// Returns `None` if the object does not have the field.
    pub fn at(object: Json<'a>, field: &FieldPath, template_line: &str) -> Option<Self> {
        let value = field.follow_in(object);
        let own = field.0.iter().rev().find_map(|step| match step {
            Step::Member(name) | Step::Key(name) => Some(name.to_string()),
            Step::Index(_) => None,
        });
        let mentioned = template_line.split('.').skip(1).map(name_at_start);
        let names = own.into_iter().chain(mentioned).collect();
        (FieldPath::between(object, value).0.len() == field.0.len())
            .then_some(Self { value, names })
    }

    /// The same value, under the names of the `${VARIABLES}` in the lines that may give it.
    pub fn as_variable<'l>(&self, lines: impl Iterator<Item = &'l str>) -> Self {
        let may_give = |before: &str| {
            before.contains("value:") || self.names.iter().any(|name| before.contains(&**name))
        };
        let mentions = lines.flat_map(|line| {
            let first = line.split_once("${").filter(|(before, _)| may_give(before));
            first.into_iter().flat_map(|(_, rest)| rest.split("${"))
        });
        Self { value: self.value, names: mentions.map(name_at_start).collect() }
    }

    /// Searches one document of a file of values, or of objects.
    pub fn find_in(&self, root: Json<'_>, owners: &[String]) -> Option<Found> {
        let name = root
            .find_str(&["metadata", "name"])
            .filter(|_| root.get("kind").is_some_and(|kind| !kind.is_string("ConfigMap")));
        if name.is_some_and(|name| owners.iter().all(|owner| !owner.contains(&*name))) {
            return None;
        }
        root.descendants().filter(|parent| parent.kind() == JsonKind::Object).find_map(|parent| {
            // A parameter has its name beside its value.
            let parameter = parent.find_str(&["name"]).unwrap_or_default();
            parent.members().find_map(|(key, written)| {
                let key = if key == "value" {
                    parameter.rsplit('.').next().filter(|last| self.is_named(last)).unwrap_or(&key)
                } else {
                    &key
                };
                let token = match self.is_named(key) && self.is(written) {
                    true => None,
                    false if ["values", "patch"].contains(&key) || key.ends_with(".yaml") => {
                        Some(self.find_in_text(&written.as_str()?)?)
                    }
                    false => return None,
                };
                Some((FieldPath::between(root, written), token))
            })
        })
    }

    fn is_named(&self, key: &str) -> bool {
        self.names.iter().any(|name| name == key)
    }

    /// A template may put quotes around a value, or take them away.
    fn is(&self, written: Json<'_>) -> bool {
        written.same_as(self.value) || text_of(written) == text_of(self.value)
    }

    fn find_in_text(&self, text: &str) -> Option<std::ops::Range<usize>> {
        let document = doorward_object::source::documents(text).next()?.ok()?;
        let members = document.root().descendants().flat_map(Json::named_members);
        let mut found = members.filter(|&(key, written)| {
            key.as_str().is_some_and(|key| key == "value" || self.is_named(&key))
                && self.is(written)
        });
        found.next().map(|(key, _)| document.span_of(key))
    }
}

fn text_of(value: Json<'_>) -> std::borrow::Cow<'_, str> {
    value.as_str().unwrap_or(value.raw().into())
}

fn name_at_start(text: &str) -> String {
    text.chars().take_while(|next| next.is_alphanumeric() || *next == '_').collect()
}

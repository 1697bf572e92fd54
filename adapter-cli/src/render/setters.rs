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
    /// The paths below `.Values` that the line mentions. If there are any, it is written below one of them.
    paths: Vec<String>,
    /// Whether those paths begin below the name of a subchart, and not at the top of the values.
    pub is_of_subchart: bool,
}

/// A field, and the bytes of it if it is a text with YAML in it.
type Found = (FieldPath, Option<std::ops::Range<usize>>);

/// Says whether a value under one of the wanted names is the one.
type Test<'t> = &'t mut dyn FnMut(Json<'_>) -> bool;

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
        let paths = template_line.split(".Values.").skip(1).map(|rest| {
            let is_in_path = |next: &char| is_in_name(next) || *next == '.';
            format!(".{}.", String::from_iter(rest.chars().take_while(is_in_path)))
        });
        let wanted = Self { value, names, paths: paths.collect(), is_of_subchart: false };
        (FieldPath::between(object, value).0.len() == field.0.len()).then_some(wanted)
    }

    /// The same value, under the names of the `${VARIABLES}` that these texts have.
    pub fn as_variable<'t>(&self, texts: impl Iterator<Item = &'t str>) -> Self {
        let names = texts.flat_map(|text| text.split("${").skip(1)).map(name_at_start);
        Self { names: names.collect(), paths: Vec::new(), ..*self }
    }

    /// Searches one document of a file of values, or of objects.
    pub fn find_in(&self, root: Json<'_>, owners: &[String]) -> Option<Found> {
        self.search(root, owners, &mut |written| self.is(written))
    }

    /// Adds each text with a variable that the document has in the value's place.
    pub fn add_variables_in(&self, root: Json<'_>, owners: &[String], texts: &mut Vec<String>) {
        self.search(root, owners, &mut |written| {
            texts.extend(written.as_str().filter(|text| text.contains("${")).map(String::from));
            false
        });
    }

    fn search(&self, root: Json<'_>, owners: &[String], takes: Test<'_>) -> Option<Found> {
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
                let token = match self.is_named(key)
                    && self.is_in_place(root, written, &parameter)
                    && takes(written)
                {
                    true => None,
                    false if ["values", "patch"].contains(&key) || key.ends_with(".yaml") => {
                        Some(self.find_in_text(&written.as_str()?, key == "patch", takes)?)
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

    fn is_in_place(&self, root: Json<'_>, written: Json<'_>, parameter: &str) -> bool {
        if self.paths.is_empty() {
            return true;
        }
        let field = format!(".{}.", FieldPath::between(root, written)).replace('[', ".");
        let parameter = format!(".{parameter}.").replace('[', ".");
        let is_top = |above: &str| {
            self.is_of_subchart
                || above.is_empty()
                || above.ends_with(".values")
                || above.ends_with(".valuesObject")
        };
        let has =
            |name: &str, path: &str| name.match_indices(path).any(|(at, _)| is_top(&name[..at]));
        self.paths.iter().any(|path| has(&field, path) || has(&parameter, path))
    }

    /// A template may put quotes around a value, or take them away.
    fn is(&self, written: Json<'_>) -> bool {
        written.same_as(self.value) || text_of(written) == text_of(self.value)
    }

    /// A patch overrides the template, whichever values that reads.
    fn find_in_text(
        &self,
        text: &str,
        is_patch: bool,
        takes: Test<'_>,
    ) -> Option<std::ops::Range<usize>> {
        let document = doorward_object::source::documents(text).next()?.ok()?;
        let members = document.root().descendants().flat_map(Json::named_members);
        let mut found = members.filter(|&(key, written)| {
            key.as_str().is_some_and(|key| key == "value" || self.is_named(&key))
                && (is_patch || self.is_in_place(document.root(), written, ""))
                && takes(written)
        });
        found.next().map(|(key, _)| document.span_of(key))
    }
}

fn text_of(value: Json<'_>) -> std::borrow::Cow<'_, str> {
    value.as_str().unwrap_or(value.raw().into())
}

fn name_at_start(text: &str) -> String {
    text.chars().take_while(is_in_name).collect()
}

fn is_in_name(character: &char) -> bool {
    character.is_alphanumeric() || *character == '_'
}

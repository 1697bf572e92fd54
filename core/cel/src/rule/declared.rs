//! The types that a CRD's schema declares to its rules, with the sizes that their values can have.

use std::collections::{HashMap, HashSet};

use doorward_object::json::{Json, JsonKind};
use doorward_object::schema::{KubernetesVersion, Schema};
use indexmap::IndexMap;

use crate::check::Type;

/// A value without a bound is taken to fill a whole request.
const REQUEST_BYTES: u64 = 3 << 20;

/// What is left of a request within a pair of quotes or brackets.
const CONTENT_BYTES: u64 = REQUEST_BYTES - 2;

/// `maxLength` counts characters, and the estimate counts bytes.
const BYTES_PER_CHARACTER: u64 = 4;

/// A field with one of these names is selected as in `self.__namespace__`.
const RESERVED: [&str; 21] = [
    "as",
    "break",
    "const",
    "continue",
    "else",
    "false",
    "for",
    "function",
    "if",
    "import",
    "in",
    "let",
    "loop",
    "namespace",
    "null",
    "package",
    "return",
    "true",
    "var",
    "void",
    "while",
];

/// The type of one place in a schema.
pub struct Declared {
    form: Form,
    /// The most items, entries or bytes. It is 0 for a number, a boolean and an object.
    pub(super) most: u64,
    /// The length of the shortest JSON text of a value.
    fewest_bytes: u64,
    pub(super) bound: Option<Bound>,
}

/// The keyword that limits the size of a list, a map or a string.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Bound {
    /// `maxItems`, `maxProperties` or `maxLength`.
    pub keyword: &'static str,
    /// Whether the schema has the keyword.
    pub is_given: bool,
    /// The [ordinal](Json::ordinal) of the value's schema. The strings that every resource has, such
    /// as `metadata.name`, have none.
    pub schema: Option<usize>,
}

enum Form {
    Plain(Type<'static>),
    List(Box<Declared>),
    Map(Box<Declared>),
    Object(Box<Members>),
}

#[derive(Default)]
struct Members {
    /// A member whose schema gives it no type is `None`.
    by_name: IndexMap<String, Option<Declared>>,
    /// The index of each member by its escaped name, if it can have one.
    by_selector: HashMap<String, usize>,
}

impl PartialEq for Declared {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Declared {
    /// Returns `None` if the schema gives no type. `is_root` says whether it is that of the whole
    /// custom resource. This recurses as deep as the schema goes.
    pub fn of(schema: Json<'_>, is_root: bool, release: KubernetesVersion) -> Option<Self> {
        let keywords = Schema::Custom(schema);
        let inner = |keyword| schema.get(keyword).filter(|inner| inner.kind() == JsonKind::Object);
        if keywords.affirms("x-kubernetes-int-or-string") {
            let declared = Self::plain(Type::Dyn, 1, CONTENT_BYTES);
            // Before 1.34, the estimate ignores the `maxLength` of such a value.
            return Some(match release >= KubernetesVersion(34) {
                true => declared.bounded_by(schema, "maxLength", BYTES_PER_CHARACTER),
                false => declared,
            });
        }
        Some(match &*keywords.text("type") {
            "boolean" => Self::plain(Type::Bool, 4, 0),
            "integer" => Self::plain(Type::Int, 1, 0),
            "number" => Self::plain(Type::Double, 1, 0),
            "string" => Self::string(schema),
            "array" => {
                let item = Self::of(inner("items")?, false, release)?;
                let most = CONTENT_BYTES / (item.fewest_bytes + 1);
                Self::container(Form::List(item.into()), most).bounded_by(schema, "maxItems", 1)
            }
            "object" if let Some(entries) = inner("additionalProperties") => {
                let entry = Self::of(entries, false, release)?;
                let most = CONTENT_BYTES / (entry.fewest_bytes + 6);
                Self::container(Form::Map(entry.into()), most).bounded_by(
                    schema,
                    "maxProperties",
                    1,
                )
            }
            "object" => {
                let is_resource = is_root || keywords.affirms("x-kubernetes-embedded-resource");
                Self::object(schema, is_resource && !describes_identity(schema), release)
            }
            _ => return None,
        })
    }

    fn plain(of: Type<'static>, fewest_bytes: u64, most: u64) -> Self {
        Self { form: Form::Plain(of), most, fewest_bytes, bound: None }
    }

    fn container(form: Form, most: u64) -> Self {
        Self { form, most, fewest_bytes: 2, bound: None }
    }

    fn bounded_by(self, schema: Json<'_>, keyword: &'static str, factor: u64) -> Self {
        let given = schema.get(keyword).and_then(Json::as_whole);
        // The product wraps around in the API server too.
        let most = given.map(|count| u64::try_from(count).unwrap_or(0).wrapping_mul(factor));
        let bound = Bound { keyword, is_given: given.is_some(), schema: Some(schema.ordinal()) };
        Self { most: most.unwrap_or(self.most), bound: Some(bound), ..self }
    }

    fn string(schema: Json<'_>) -> Self {
        match &*Schema::Custom(schema).text("format") {
            "byte" => Self::plain(Type::Bytes, 2, CONTENT_BYTES).bounded_by(schema, "maxLength", 1),
            "duration" => Self::plain(Type::Duration, 3, 32),
            "date" => Self::plain(Type::Timestamp, 12, 12),
            "date-time" => Self::plain(Type::Timestamp, 21, 32),
            _ => {
                let choices = schema.get("enum").into_iter().flat_map(Json::items);
                let longest = choices.map(|choice| choice.as_str().unwrap_or_default().len()).max();
                let has_length = schema.get("maxLength").is_some_and(|length| !length.is_null());
                match longest {
                    Some(bytes) if !has_length => Self::plain(Type::String, 2, bytes as u64),
                    _ => Self::plain(Type::String, 2, CONTENT_BYTES).bounded_by(
                        schema,
                        "maxLength",
                        BYTES_PER_CHARACTER,
                    ),
                }
            }
        }
    }

    /// With `adds_identity`, the API server's own `apiVersion`, `kind` and `metadata` take the place
    /// of those in the schema.
    fn object(schema: Json<'_>, adds_identity: bool, release: KubernetesVersion) -> Self {
        let mut members = Members::default();
        let mut defaulted = HashSet::new();
        for (name, member) in schema.get("properties").into_iter().flat_map(Json::members) {
            if adds_identity && matches!(&*name, "apiVersion" | "kind" | "metadata") {
                continue;
            }
            members.add(&name, Self::of(member, false, release));
            if member.get("default").is_some_and(|default| !default.is_null()) {
                defaulted.insert(name);
            }
        }
        if adds_identity {
            members.add_identity();
        }
        let required = schema.get("required").into_iter().flat_map(Json::items);
        let required = HashSet::<_>::from_iter(required.filter_map(Json::as_str));
        let needed = required.difference(&defaulted).filter_map(|name| {
            let member = members.by_name.get(&**name)?.as_ref()?;
            // A member also takes two quotes, a colon and a comma.
            Some(name.len() as u64 + member.fewest_bytes + 4)
        });
        let fewest_bytes = 2 + needed.sum::<u64>();
        Self { form: Form::Object(members.into()), most: 0, fewest_bytes, bound: None }
    }

    /// How many values of this type fit into one request.
    pub fn most_in_request(&self) -> u64 {
        REQUEST_BYTES / (self.fewest_bytes + 1)
    }

    /// The type of a list's items, or of a map's values.
    pub fn element(&self) -> Option<&Self> {
        match &self.form {
            Form::List(element) | Form::Map(element) => Some(element),
            Form::Plain(_) | Form::Object(_) => None,
        }
    }

    /// The type of an object's member, by its name in the schema.
    pub fn member(&self, name: &str) -> Option<&Self> {
        self.members()?.by_name.get(name)?.as_ref()
    }

    fn members(&self) -> Option<&Members> {
        match &self.form {
            Form::Object(members) => Some(members),
            _ => None,
        }
    }

    pub(super) fn is_map(&self) -> bool {
        matches!(self.form, Form::Map(_))
    }

    /// The type of a member, by its escaped name.
    pub(super) fn escaped(&self, selector: &str) -> Option<&Self> {
        let members = self.members()?;
        members.by_name.get_index(*members.by_selector.get(selector)?)?.1.as_ref()
    }

    /// The type of the member that a rule selects. A reserved word need not be escaped.
    pub(crate) fn selected(&self, selector: &str) -> Option<&Self> {
        if RESERVED.contains(&selector) { self.member(selector) } else { self.escaped(selector) }
    }

    pub(crate) fn has_untyped(&self, name: &str) -> bool {
        self.members().and_then(|members| members.by_name.get(name)).is_some_and(Option::is_none)
    }

    /// The names that a rule can select, in the order of the alphabet.
    pub(crate) fn selectors(&self) -> Vec<&str> {
        let all = self.members().into_iter().flat_map(|members| members.by_selector.keys());
        let mut all = Vec::from_iter(all.map(String::as_str));
        all.sort_unstable();
        all
    }

    pub(crate) fn cel_type(&self) -> Type<'_> {
        match &self.form {
            Form::Plain(of) => of.clone(),
            Form::List(item) => Type::list(item.cel_type()),
            Form::Map(entry) => Type::map(Type::String, entry.cel_type()),
            Form::Object(_) => Type::Declared(self),
        }
    }
}

impl Members {
    fn add(&mut self, name: &str, declared: Option<Declared>) {
        let selector = escape(name).filter(|_| declared.is_some());
        let (index, _) = self.by_name.insert_full(name.to_owned(), declared);
        self.by_selector.extend(selector.map(|selector| (selector, index)));
    }

    fn add_identity(&mut self) {
        let bound = Some(Bound { keyword: "maxLength", is_given: false, schema: None });
        let string = || Some(Declared { bound, ..Declared::plain(Type::String, 2, CONTENT_BYTES) });
        let mut metadata = Self::default();
        metadata.add("name", string());
        metadata.add("generateName", string());
        self.add("apiVersion", string());
        self.add("kind", string());
        self.add("metadata", Some(Declared::container(Form::Object(metadata.into()), 0)));
    }
}

/// Whether the schema of a resource itself describes all that rules may read of its identity.
fn describes_identity(schema: Json<'_>) -> bool {
    let member = |schema: Json<'_>, name: &str, expected: &str| {
        schema.find_str(&["properties", name, "type"]).as_deref() == Some(expected)
    };
    let has_names =
        |metadata| member(metadata, "name", "string") && member(metadata, "generateName", "string");
    member(schema, "apiVersion", "string")
        && member(schema, "kind", "string")
        && member(schema, "metadata", "object")
        && schema.find(&["properties", "metadata"]).is_some_and(has_names)
}

/// The name by which a rule selects a field. Some fields cannot be selected at all.
fn escape(name: &str) -> Option<String> {
    if RESERVED.contains(&name) {
        return Some(format!("__{name}__"));
    }
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_.-/".contains(&byte);
    if name.bytes().next()?.is_ascii_digit() || !name.bytes().all(is_allowed) {
        return None;
    }
    let name = name.replace("__", "__underscores__");
    Some(name.replace('.', "__dot__").replace('-', "__dash__").replace('/', "__slash__"))
}

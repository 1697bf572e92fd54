//! A CRD's schema as the API server decodes it: a tree with only the keywords that count as set.

use std::borrow::Cow;

use doorward_object::field::Field;
use doorward_object::json::{Json, JsonKind};
use indexmap::IndexMap;

pub(super) const EMBEDDED: &str = "x-kubernetes-embedded-resource";
pub(super) const INT_OR_STRING: &str = "x-kubernetes-int-or-string";
pub(super) const LIST_KEYS: &str = "x-kubernetes-list-map-keys";
pub(super) const LIST_TYPE: &str = "x-kubernetes-list-type";
pub(super) const MAP_TYPE: &str = "x-kubernetes-map-type";
pub(super) const PRESERVE_UNKNOWN: &str = "x-kubernetes-preserve-unknown-fields";
pub(super) const VALIDATIONS: &str = "x-kubernetes-validations";

/// The type of a keyword's value.
#[derive(Clone, Copy)]
enum Takes {
    Anything,
    Kind(JsonKind),
    Integer,
    Strings,
    Rules,
    SchemaOrBool,
}

/// Whether `""`, `false`, `[]` and `{}` count as a value of a keyword.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Empty {
    Counts,
    IsAbsent,
}

fn describe(keyword: &str) -> Option<(Takes, Empty)> {
    use Empty::{Counts, IsAbsent};
    use JsonKind::{Bool, List, Number, Object, String};
    use Takes::{Anything, Integer, Kind, Rules, SchemaOrBool, Strings};
    Some(match keyword {
        "$schema" | "description" | "format" | "id" | "pattern" | "title" | "type" => {
            (Kind(String), IsAbsent)
        }
        "$ref" | LIST_TYPE | MAP_TYPE => (Kind(String), Counts),
        "exclusiveMaximum" | "exclusiveMinimum" | "nullable" | "uniqueItems" | EMBEDDED
        | INT_OR_STRING => (Kind(Bool), IsAbsent),
        PRESERVE_UNKNOWN => (Kind(Bool), Counts),
        "maximum" | "minimum" | "multipleOf" => (Kind(Number), Counts),
        "maxItems" | "maxLength" | "maxProperties" | "minItems" | "minLength" | "minProperties" => {
            (Integer, Counts)
        }
        "allOf" | "anyOf" | "enum" | "oneOf" => (Kind(List), IsAbsent),
        "definitions" | "dependencies" | "patternProperties" | "properties" => {
            (Kind(Object), IsAbsent)
        }
        "externalDocs" | "not" => (Kind(Object), Counts),
        "additionalItems" | "additionalProperties" => (SchemaOrBool, Counts),
        "default" | "example" | "items" => (Anything, Counts),
        "required" | LIST_KEYS => (Strings, IsAbsent),
        VALIDATIONS => (Rules, IsAbsent),
        _ => return None,
    })
}

/// One schema, with the schemas within it.
pub(super) struct Node<'a> {
    pub field: Field<'a>,
    keywords: Vec<(Cow<'a, str>, Json<'a>)>,
    pub properties: IndexMap<Cow<'a, str>, Node<'a>>,
    pub items: Option<Box<Node<'a>>>,
    /// The schema in `additionalProperties`, unless that is a boolean.
    pub entries: Option<Box<Node<'a>>>,
    pub branches: Vec<(Junctor, Node<'a>)>,
}

/// The keyword that holds a branch.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Junctor {
    AllOf,
    AnyOf,
    OneOf,
    Not,
}

impl<'a> Node<'a> {
    /// Also reports values of the wrong type, which strict decoding does not look for below `items`
    /// and `additionalProperties`. An unknown keyword is dropped there without a word.
    pub(super) fn read(field: Field<'a>) -> Self {
        let mut node = Self {
            field,
            keywords: Vec::new(),
            properties: IndexMap::new(),
            items: None,
            entries: None,
            branches: Vec::new(),
        };
        for (name, value) in field.of_kind(JsonKind::Object).into_iter().flat_map(Json::members) {
            let Some((takes, empty)) = describe(&name).filter(|_| !value.is_null()) else {
                continue;
            };
            if has_type(value, takes, || field.member(name.to_string(), value))
                && (empty == Empty::Counts || !value.is_empty())
            {
                node.read_inner(&name, value);
                node.keywords.push((name, value));
            }
        }
        node
    }

    fn read_inner(&mut self, keyword: &str, value: Json<'a>) {
        let field = self.field;
        let inner = || field.member(keyword.to_owned(), value);
        let is_schema = value.kind() == JsonKind::Object;
        let each = |junctor| inner().items().map(move |branch| (junctor, Self::read(branch)));
        match keyword {
            "properties" => {
                let all = inner().members().map(|(name, schema)| (name, Self::read(schema)));
                self.properties = all.collect();
            }
            "items" if is_schema => self.items = Some(Self::read(inner()).into()),
            "additionalProperties" if is_schema => self.entries = Some(Self::read(inner()).into()),
            "allOf" => self.branches.extend(each(Junctor::AllOf)),
            "anyOf" => self.branches.extend(each(Junctor::AnyOf)),
            "oneOf" => self.branches.extend(each(Junctor::OneOf)),
            "not" => self.branches.push((Junctor::Not, Self::read(inner()))),
            _ => {}
        }
    }

    /// The names of the keywords that are set.
    pub(super) fn keywords(&self) -> impl Iterator<Item = &str> {
        self.keywords.iter().map(|(name, _)| &**name)
    }

    pub(super) fn says(&self, keyword: &str) -> Option<Json<'a>> {
        self.keywords.iter().find(|(name, _)| name == keyword).map(|(_, value)| *value)
    }

    pub(super) fn has(&self, keyword: &str) -> bool {
        self.says(keyword).is_some()
    }

    /// Whether a keyword is there, but is too empty to count as set. A few checks mind even that.
    pub(super) fn has_empty(&self, keyword: &str) -> bool {
        let value = self.field.json().and_then(|schema| schema.get(keyword));
        value.is_some_and(|value| !value.is_null() && value.is_empty()) && !self.has(keyword)
    }

    pub(super) fn text(&self, keyword: &str) -> Option<Cow<'a, str>> {
        self.says(keyword)?.as_str()
    }

    /// The `type`, or `""`.
    pub(super) fn type_name(&self) -> Cow<'a, str> {
        self.text("type").unwrap_or_default()
    }

    /// The place of a keyword, for a fault.
    pub(super) fn at(&self, keyword: &str) -> Field<'a> {
        // Unlike a map's key, a keyword with a dash is shown after a dot.
        match [
            EMBEDDED,
            INT_OR_STRING,
            LIST_KEYS,
            LIST_TYPE,
            MAP_TYPE,
            PRESERVE_UNKNOWN,
            VALIDATIONS,
        ]
        .into_iter()
        .find(|extension| *extension == keyword)
        {
            Some(extension) => self.field.get(extension),
            None => self.field.named(keyword),
        }
    }

    pub(super) fn branches_of(&self, junctor: Junctor) -> impl Iterator<Item = &Self> {
        self.branches.iter().filter(move |(own, _)| *own == junctor).map(|(_, branch)| branch)
    }

    /// The schemas of the values within this one's value.
    pub(super) fn parts(&self) -> impl Iterator<Item = &Self> {
        self.properties.values().chain(self.items.as_deref()).chain(self.entries.as_deref())
    }

    /// Calls `visit` on this schema and on each within it, branches included.
    pub(super) fn for_each(&self, visit: &mut impl FnMut(&Self)) {
        visit(self);
        for inner in self.parts().chain(self.branches.iter().map(|(_, branch)| branch)) {
            inner.for_each(visit);
        }
    }

    pub(super) fn has_anywhere(&self, keywords: &[&str]) -> bool {
        let mut is_found = false;
        self.for_each(&mut |node| is_found |= keywords.iter().any(|keyword| node.has(keyword)));
        is_found
    }

    /// Whether the API server decodes both schemas to the same.
    pub(super) fn same_as(&self, other: &Node<'_>) -> bool {
        let same_inner = |own: &Option<Box<Self>>, other: &Option<Box<Node<'_>>>| {
            own.as_ref().zip(other.as_ref()).map(|(own, other)| own.same_as(other))
        };
        let same_branches = |junctor| {
            let mut pairs = self.branches_of(junctor).zip(other.branches_of(junctor));
            self.branches_of(junctor).count() == other.branches_of(junctor).count()
                && pairs.all(|(own, other)| own.same_as(other))
        };
        let same_keyword = |(name, own): &(Cow<'_, str>, Json<'_>)| {
            let Some(theirs) = other.says(name) else { return false };
            match &**name {
                "properties" => self.same_properties(other),
                "items" if let Some(is_same) = same_inner(&self.items, &other.items) => is_same,
                "additionalProperties"
                    if let Some(is_same) = same_inner(&self.entries, &other.entries) =>
                {
                    is_same
                }
                "allOf" => same_branches(Junctor::AllOf),
                "anyOf" => same_branches(Junctor::AnyOf),
                "oneOf" => same_branches(Junctor::OneOf),
                "not" => same_branches(Junctor::Not),
                _ => own.same_as(theirs),
            }
        };
        self.keywords.len() == other.keywords.len() && self.keywords.iter().all(same_keyword)
    }

    fn same_properties(&self, other: &Node<'_>) -> bool {
        let has_twin = |(name, own): (&Cow<'_, str>, &Self)| {
            other.properties.get(&**name).is_some_and(|twin| own.same_as(twin))
        };
        self.properties.len() == other.properties.len() && self.properties.iter().all(has_twin)
    }
}

/// Reports a value that does not have the type. Most have it, and then need no `Field`.
fn has_type<'a>(value: Json<'a>, takes: Takes, field: impl Fn() -> Field<'a>) -> bool {
    match takes {
        Takes::Anything => true,
        Takes::Kind(kind) => value.kind() == kind || field().of_kind(kind).is_some(),
        Takes::Integer => field().read("an integer", Json::as_whole).is_some(),
        Takes::SchemaOrBool => {
            let fits = |value: Json<'_>| matches!(value.kind(), JsonKind::Object | JsonKind::Bool);
            field().read("a schema or a boolean", |value| fits(value).then_some(())).is_some()
        }
        Takes::Strings => {
            for item in field().items() {
                item.of_kind(JsonKind::String);
            }
            value.kind() == JsonKind::List
        }
        Takes::Rules => {
            for rule in field().items() {
                for member in ["fieldPath", "message", "messageExpression", "reason", "rule"] {
                    rule.get(member).of_kind(JsonKind::String);
                }
                rule.get("optionalOldSelf").of_kind(JsonKind::Bool);
            }
            value.kind() == JsonKind::List
        }
    }
}

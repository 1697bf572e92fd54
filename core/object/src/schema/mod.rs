//! Kinds and their types: built-in ones from tables, and custom ones from their CRD.

mod built_in;
mod kind;
mod openapi;
mod reports;
mod resource;
mod types;
mod version;

use std::borrow::Cow;

pub use built_in::BuiltIn;
pub use kind::{Kind, TypeName};
pub use reports::{ReportApi, ReportKind};
pub use resource::{Resource, Watched};
pub use types::{Member, Scalar, Structure, Typed, Types};
pub use version::{KubernetesVersion, Lifetime};

use crate::json::{Json, JsonKind};

/// The type of one value, whichever way its kind is described. The default allows anything.
#[derive(Clone, Copy, Default)]
pub enum Schema<'a> {
    /// Nothing is known of the value.
    #[default]
    Any,
    /// A built-in type, and the field that has it.
    BuiltIn(Typed<'a>, Option<&'a Member>),
    /// A part of a CRD's `openAPIV3Schema`.
    Custom(Json<'a>),
}

/// The JSON that a schema describes.
#[allow(missing_docs, reason = "the names say it all")]
pub enum Shape<'a> {
    Any,
    Scalar(JsonKind),
    Quantity,
    List(Schema<'a>),
    Map(Schema<'a>),
    Structure,
}

/// How two lists are merged.
pub enum ListType<'a> {
    /// The list is replaced as a whole.
    Atomic,
    /// The items are merged by their values.
    Set,
    /// Items with the same values of these members are the same item.
    Keyed(Vec<Cow<'a, str>>),
}

impl<'a> From<Structure<'a>> for Schema<'a> {
    fn from(structure: Structure<'a>) -> Self {
        Self::BuiltIn(Typed::Structure(structure), None)
    }
}

impl<'a> Schema<'a> {
    /// The schema of a built-in kind. A version that the table lacks gets the schema of `v1`.
    pub fn built_in(of: TypeName<'_>) -> Option<Self> {
        Types::built_in().named(BuiltIn::structure_for(of)?).map(Self::from)
    }

    /// The schema that a CustomResourceDefinition gives to one of its versions.
    pub fn defined_by(definition: Json<'a>, version: &str) -> Option<Self> {
        let mut versions = definition.find(&["spec", "versions"])?.items();
        let version =
            versions.find(|entry| entry.find_str(&["name"]).as_deref() == Some(version))?;
        version.find(&["schema", "openAPIV3Schema"]).map(Self::Custom)
    }

    /// The `metadata` of any object.
    pub fn metadata() -> Self {
        Structure::metadata().into()
    }

    /// The value of a keyword in a CRD's schema.
    pub fn says(self, keyword: &str) -> Option<Json<'a>> {
        match self {
            Self::Custom(schema) => schema.get(keyword),
            _ => None,
        }
    }

    /// Whether a CRD's schema sets this keyword to `true`.
    pub fn affirms(self, keyword: &str) -> bool {
        self.says(keyword).and_then(Json::as_bool) == Some(true)
    }

    /// The text of a keyword in a CRD's schema, or `""`.
    pub fn text(self, keyword: &str) -> Cow<'a, str> {
        self.says(keyword).and_then(Json::as_str).unwrap_or_default()
    }

    /// What sort of value this describes.
    pub fn shape(self) -> Shape<'a> {
        let Self::BuiltIn(typed, _) = self else { return self.custom_shape() };
        match typed {
            Typed::Any | Typed::Scalar(Scalar::IntOrString) => Shape::Any,
            Typed::Scalar(Scalar::Quantity) => Shape::Quantity,
            Typed::Scalar(Scalar::Boolean) => Shape::Scalar(JsonKind::Bool),
            Typed::Scalar(Scalar::Int32 | Scalar::Int64 | Scalar::Number) => {
                Shape::Scalar(JsonKind::Number)
            }
            Typed::Scalar(_) => Shape::Scalar(JsonKind::String),
            Typed::List(item) => Shape::List(Self::BuiltIn(item.get(), None)),
            Typed::Map(entry) => Shape::Map(Self::BuiltIn(entry.get(), None)),
            Typed::Structure(_) => Shape::Structure,
        }
    }

    fn custom_shape(self) -> Shape<'a> {
        let inner = |keyword| self.says(keyword).map(Self::Custom);
        match &*self.text("type") {
            "string" => Shape::Scalar(JsonKind::String),
            "integer" | "number" => Shape::Scalar(JsonKind::Number),
            "boolean" => Shape::Scalar(JsonKind::Bool),
            _ if self.says("properties").is_some() => Shape::Structure,
            _ => (inner("items").map(Shape::List))
                .or_else(|| inner("additionalProperties").map(Shape::Map))
                .unwrap_or(Shape::Any),
        }
    }

    /// The type of a structure's field or a map's entry. None if there can be no such member.
    pub fn member(self, name: &str) -> Option<Self> {
        if let Self::BuiltIn(Typed::Structure(structure), _) = self {
            return structure
                .member(name)
                .map(|member| Self::BuiltIn(structure.type_of(member), Some(member)));
        }
        match self.shape() {
            Shape::Map(entry) => Some(entry),
            Shape::Structure => {
                (self.says("properties")?.get(name).map(Self::Custom)).or_else(|| {
                    self.affirms("x-kubernetes-preserve-unknown-fields").then(Self::default)
                })
            }
            _ => Some(Self::Any),
        }
    }

    /// The names of a structure's fields.
    pub fn fields(self) -> impl Iterator<Item = &'a str> {
        let built_in = match self {
            Self::BuiltIn(Typed::Structure(structure), _) => structure.members(),
            _ => &[],
        };
        let custom = self.says("properties").into_iter().flat_map(Json::named_members);
        let custom = custom.filter_map(|(name, _)| name.as_plain_str());
        built_in.iter().map(|member| &*member.name).chain(custom)
    }

    /// The JSON of the value that this field has when it is absent.
    pub fn default_value(self) -> Option<&'a str> {
        match self {
            Self::BuiltIn(typed, Some(member)) => member.default.or(match typed {
                _ if member.is_optional || !member.is_always_written => None,
                Typed::Scalar(Scalar::String) => Some("\"\""),
                Typed::Scalar(Scalar::Int32 | Scalar::Int64) => Some("0"),
                _ => None,
            }),
            _ => self.says("default").map(Json::raw),
        }
    }

    /// How a list with this schema is merged.
    pub fn list_type(self) -> ListType<'a> {
        if let Self::BuiltIn(_, Some(Member { keys: Some(keys), .. })) = self {
            let keys = Vec::from_iter(keys.iter().copied().map(Cow::Borrowed));
            return if keys.is_empty() { ListType::Set } else { ListType::Keyed(keys) };
        }
        match (&*self.text("x-kubernetes-list-type"), self.says("x-kubernetes-list-map-keys")) {
            ("map", Some(keys)) => ListType::Keyed(keys.items().filter_map(Json::as_str).collect()),
            ("set", _) => ListType::Set,
            _ => ListType::Atomic,
        }
    }

    /// Whether a map or a structure can only be replaced as a whole.
    pub fn is_atomic(self) -> bool {
        match self {
            Self::BuiltIn(_, Some(Member { is_atomic: true, .. })) => true,
            Self::BuiltIn(Typed::Structure(structure), _) => structure.is_atomic(),
            _ => self.text("x-kubernetes-map-type") == "atomic",
        }
    }
}

//! The values of CEL. Values that come from JSON are read in place instead of being copied.

use std::hash::{Hash, Hasher};
use std::net::IpAddr;
use std::ops::Deref;
use std::sync::Arc;

use doorward_object::json::Json;
use indexmap::IndexMap;

use super::library::{Amount, Cidr, Format, Pattern, Time, Url};
use super::{Error, Result};

/// The value of an expression.
#[derive(Clone, Debug, Default)]
#[allow(missing_docs, reason = "the names say it all")]
pub enum Value<'a> {
    #[default]
    Null,
    Bool(bool),
    Int(i64),
    Uint(u64),
    Double(f64),
    String(Text<'a>),
    Bytes(Arc<[u8]>),
    List(List<'a>),
    Map(Map<'a>),
    Optional(Option<Arc<Value<'a>>>),
    Type(&'static str),
    /// In nanoseconds.
    Duration(i64),
    Timestamp(Time),
    Quantity(Arc<Amount>),
    Url(Arc<Url>),
    Ip(IpAddr),
    Cidr(Cidr),
    Semver(Arc<semver::Version>),
    Format(&'static Format),
    /// A literal regex, compiled together with its expression. It appears only as the argument of a
    /// regex function, so expressions never see it as a value.
    Pattern(Arc<Pattern>),
}

#[derive(Clone, Debug)]
pub enum Text<'a> {
    Borrowed(&'a str),
    Shared(Arc<str>),
}

#[derive(Clone, Debug)]
pub enum List<'a> {
    Read(Json<'a>),
    Made(Arc<Vec<Value<'a>>>),
    /// A list that a CRD declares to be a set or a map. Its order does not count in `==`.
    Unordered(Arc<Vec<Value<'a>>>),
}

#[derive(Clone, Debug)]
pub enum Map<'a> {
    Read(Json<'a>),
    Made(Arc<Entries<'a>>),
}

#[derive(Clone, Debug, Default)]
pub struct Entries<'a> {
    /// The type name, if the map was written as `Object.spec{...}` or `JSONPatch{...}`.
    pub type_name: Option<&'a str>,
    pub members: IndexMap<Key<'a>, Value<'a>>,
}

/// A map key: a boolean, a string or a whole number. `1` and `1u` are the same key.
#[derive(Clone, Debug)]
pub struct Key<'a>(pub Value<'a>);

/// The names under which expressions know the types.
pub(super) const TYPE_NAMES: [&str; 15] = [
    "null_type",
    "bool",
    "int",
    "uint",
    "double",
    "string",
    "bytes",
    "list",
    "map",
    "optional_type",
    "type",
    "google.protobuf.Duration",
    "google.protobuf.Timestamp",
    "net.IP",
    "net.CIDR",
];

impl<'a> Value<'a> {
    pub(crate) fn type_name(&self) -> &'static str {
        match self {
            Self::Null => "null_type",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int",
            Self::Uint(_) => "uint",
            Self::Double(_) => "double",
            Self::String(_) | Self::Pattern(_) => "string",
            Self::Bytes(_) => "bytes",
            Self::List(_) => "list",
            Self::Map(_) => "map",
            Self::Optional(_) => "optional_type",
            Self::Type(_) => "type",
            Self::Duration(_) => "google.protobuf.Duration",
            Self::Timestamp(_) => "google.protobuf.Timestamp",
            Self::Quantity(_) => "kubernetes.Quantity",
            Self::Url(_) => "kubernetes.URL",
            Self::Ip(_) => "net.IP",
            Self::Cidr(_) => "net.CIDR",
            Self::Semver(_) => "kubernetes.Semver",
            Self::Format(_) => "kubernetes.NamedFormat",
        }
    }

    /// An optional that holds `value`, if there is one.
    pub fn optional(value: Option<Self>) -> Self {
        Self::Optional(value.map(Arc::new))
    }

    /// Returns the JSON of a list or a map that comes from an input.
    pub(super) fn json(&self) -> Option<Json<'a>> {
        match self {
            Self::List(List::Read(json)) | Self::Map(Map::Read(json)) => Some(*json),
            _ => None,
        }
    }

    /// Returns the number if the value is an int, a uint, or a double without a fraction.
    pub(super) fn whole_number(&self) -> Option<i128> {
        match *self {
            Self::Int(number) => Some(number.into()),
            Self::Uint(number) => Some(number.into()),
            Self::Double(number) => (number.fract() == 0.0).then_some(number as i128),
            _ => None,
        }
    }

    /// The error for a value that is not of the `expected` type.
    pub fn is_not(&self, expected: &str) -> Error {
        Error::new(format_args!("expected {expected}, found {}", self.type_name()))
    }

    /// The value as a `bool`. Any other type is an error.
    pub fn truth(&self) -> Result<bool> {
        match *self {
            Self::Bool(truth) => Ok(truth),
            _ => Err(self.is_not("bool")),
        }
    }
}

impl From<bool> for Value<'_> {
    fn from(truth: bool) -> Self {
        Self::Bool(truth)
    }
}

impl From<usize> for Value<'_> {
    fn from(count: usize) -> Self {
        Self::Int(count as i64)
    }
}

impl From<String> for Value<'_> {
    fn from(text: String) -> Self {
        Self::String(Text::Shared(text.into()))
    }
}

impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Self {
        Self::String(Text::Borrowed(text))
    }
}

impl<'a> From<Vec<Self>> for Value<'a> {
    fn from(items: Vec<Self>) -> Self {
        Self::List(List::Made(Arc::new(items)))
    }
}

impl<'a> From<Entries<'a>> for Value<'a> {
    fn from(entries: Entries<'a>) -> Self {
        Self::Map(Map::Made(Arc::new(entries)))
    }
}

impl<'a> Text<'a> {
    /// Turns `part`, a slice of this text, into a value. It is not copied if the text is borrowed.
    pub(super) fn part(&self, part: &str) -> Value<'a> {
        match self {
            Self::Borrowed(whole) => {
                let start = part.as_ptr().addr().wrapping_sub(whole.as_ptr().addr());
                let inside = whole.get(start..).and_then(|rest| rest.get(..part.len()));
                inside.map_or_else(|| part.to_owned().into(), Value::from)
            }
            Self::Shared(_) => Value::String(Self::Shared(part.into())),
        }
    }
}

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        match self {
            Self::Borrowed(text) => text,
            Self::Shared(text) => text,
        }
    }
}

impl List<'_> {
    /// Whether this is a `Made` list that holds only numbers, booleans and strings.
    pub(super) fn has_only_scalars(&self) -> bool {
        use Value::{Bool, Double, Int, String, Uint};
        let is_scalar =
            |item: &Value<'_>| matches!(item, Bool(_) | Int(_) | Uint(_) | Double(_) | String(_));
        matches!(self, Self::Made(items) if items.iter().all(is_scalar))
    }

    /// Whether this is a `Made` list that holds only strings, and at least one.
    pub(super) fn has_only_strings(&self) -> bool {
        let is_string = |item: &Value<'_>| matches!(item, Value::String(_));
        matches!(self, Self::Made(items) if !items.is_empty() && items.iter().all(is_string))
    }
}

impl<'a> Map<'a> {
    pub(crate) fn type_name(&self) -> Option<&'a str> {
        match self {
            Self::Read(_) => None,
            Self::Made(entries) => entries.type_name,
        }
    }
}

impl<'a> Key<'a> {
    pub(super) fn new(value: Value<'a>) -> Result<Self> {
        match value {
            Value::Bool(_) | Value::Int(_) | Value::Uint(_) | Value::String(_) => Ok(Self(value)),
            _ => Err(value.is_not("a key: bool, int, uint or string")),
        }
    }

    fn identity(&self) -> (Option<bool>, Option<i128>, Option<&str>) {
        match &self.0 {
            Value::Bool(truth) => (Some(*truth), None, None),
            Value::String(text) => (None, None, Some(text)),
            other => (None, other.whole_number(), None),
        }
    }
}

impl PartialEq for Key<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Key<'_> {}

impl Hash for Key<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

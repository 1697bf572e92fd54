//! The Go types behind the built-in kinds, for Kubernetes 1.33 to 1.37.
//!
//! `scripts/generate_types.py` writes `types.txt`. A structure is a line with its name, and then an
//! indented line for each field, in name order: its name, its type and its flags. In a type, `[]`
//! is a list and `{}` is a map. [`Member`] explains the flags.

use std::borrow::Cow;
use std::sync::{Arc, LazyLock, OnceLock};

use super::Lifetime;
use crate::json::is_same_name;

static BUILT_IN: LazyLock<Arc<Types>> =
    LazyLock::new(|| Arc::new(Types::read(include_str!("types.txt"))));

/// Structures that refer to each other, in name order.
#[derive(Debug)]
pub struct Types(pub(super) Vec<Definition>);

#[derive(Debug)]
pub(super) struct Definition {
    pub name: Box<str>,
    pub is_atomic: bool,
    /// The lines of the fields. A run uses few structures, so each is read on first use.
    pub lines: &'static str,
    pub members: OnceLock<Vec<Member>>,
    /// The places of the members in a hash table, in which a name takes the first free slot from its own.
    pub slots: OnceLock<Vec<Option<u32>>>,
}

/// A field of a structure.
#[derive(Clone, Debug, Default)]
pub struct Member {
    /// The field's name in JSON.
    pub name: Cow<'static, str>,
    pub(super) of: Type,
    /// `optional`: the Go field is a pointer, so a zero value differs from an absent one.
    pub is_optional: bool,
    /// `always`: the API server writes the field even when it is empty.
    pub is_always_written: bool,
    /// `atomic`: a merge cannot change a part of the field.
    pub is_atomic: bool,
    /// `set` gives an empty list here, and `keys=` the fields that identify an item.
    pub keys: Option<Vec<&'static str>>,
    /// `default=`, as JSON.
    pub default: Option<&'static str>,
    /// The releases that have the field.
    pub lifetime: Lifetime,
}

impl Member {
    /// Whether every described release has the field.
    pub fn is_lasting(&self) -> bool {
        self.lifetime.since.or(self.lifetime.removed).is_none()
    }
}

/// A scalar or a structure, within up to two lists or maps. The outer container comes first.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Type {
    pub containers: [Option<Container>; 2],
    pub base: Base,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Container {
    List,
    Map,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) enum Base {
    #[default]
    Any,
    Scalar(Scalar),
    /// An index into [`Types`].
    Structure(usize),
}

/// The type of a value that has no parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it all")]
pub enum Scalar {
    String,
    Boolean,
    Int32,
    Int64,
    Number,
    /// Base64 in a string.
    Bytes,
    Quantity,
    IntOrString,
    Time,
}

impl Type {
    /// This type as the items of a container. A deeper nesting than two is not described.
    pub(super) fn within(self, outer: Container) -> Self {
        match self.containers {
            [inner, None] => Self { containers: [Some(outer), inner], ..self },
            _ => Self::default(),
        }
    }
}

impl From<Base> for Type {
    fn from(base: Base) -> Self {
        Self { containers: [None; 2], base }
    }
}

impl Types {
    /// The types of Kubernetes' own kinds.
    pub fn built_in() -> &'static Arc<Self> {
        &BUILT_IN
    }

    fn read(mut table: &'static str) -> Self {
        let mut all = Vec::new();
        while let Some((head, rest)) = table.split_once('\n') {
            let fields = rest.split_inclusive('\n').take_while(|line| line.starts_with(' '));
            let lines;
            (lines, table) = rest.split_at(fields.map(str::len).sum());
            let name = head.trim_end_matches(" atomic");
            let is_atomic = name != head;
            let (members, slots) = Default::default();
            all.push(Definition { name: name.into(), is_atomic, lines, members, slots });
        }
        Self(all)
    }

    pub(super) fn position(&self, name: &str) -> Option<usize> {
        self.0.binary_search_by(|member| (*member.name).cmp(name)).ok()
    }

    /// The structure of this name, such as `core.v1.Pod`.
    pub fn named(&self, name: &str) -> Option<Structure<'_>> {
        Some(Structure { types: self, definition: &self.0[self.position(name)?] })
    }

    fn read_member(&self, line: &'static str) -> Member {
        let mut words = line.split_whitespace();
        let name = words.next().unwrap_or_default();
        let of = words.next().unwrap_or_default();
        let has = |flag| words.clone().any(|word| word == flag);
        let value = |flag| words.clone().find_map(|word| word.strip_prefix(flag));
        let keys = value("keys=").map(|keys: &str| keys.split(',').collect());
        Member {
            name: name.into(),
            of: self.read_type(of),
            is_optional: has("optional"),
            is_always_written: has("always"),
            is_atomic: has("atomic"),
            keys: keys.or(has("set").then(Vec::new)),
            default: value("default="),
            lifetime: Lifetime::read(words.clone()),
        }
    }

    fn read_type(&self, written: &str) -> Type {
        let scalar = match written.split_at_checked(2) {
            Some(("[]", item)) => return self.read_type(item).within(Container::List),
            Some(("{}", entry)) => return self.read_type(entry).within(Container::Map),
            _ => match written {
                "string" => Scalar::String,
                "boolean" => Scalar::Boolean,
                "int32" => Scalar::Int32,
                "int64" => Scalar::Int64,
                "number" => Scalar::Number,
                "bytes" => Scalar::Bytes,
                "quantity" => Scalar::Quantity,
                "int-or-string" => Scalar::IntOrString,
                "time" => Scalar::Time,
                name => return self.position(name).map_or(Base::Any, Base::Structure).into(),
            },
        };
        Base::Scalar(scalar).into()
    }

    fn view(&self, of: Type) -> Typed<'_> {
        let inner = Items { types: self, of: Type { containers: [of.containers[1], None], ..of } };
        match (of.containers[0], of.base) {
            (Some(Container::List), _) => Typed::List(inner),
            (Some(Container::Map), _) => Typed::Map(inner),
            (None, Base::Any) => Typed::Any,
            (None, Base::Scalar(scalar)) => Typed::Scalar(scalar),
            (None, Base::Structure(place)) => {
                Typed::Structure(Structure { types: self, definition: &self.0[place] })
            }
        }
    }
}

/// The type of one value of a built-in kind.
#[derive(Clone, Copy)]
#[allow(missing_docs, reason = "the names say it all")]
pub enum Typed<'a> {
    Any,
    Scalar(Scalar),
    List(Items<'a>),
    Map(Items<'a>),
    Structure(Structure<'a>),
}

/// The type of a container's items.
#[derive(Clone, Copy)]
pub struct Items<'a> {
    types: &'a Types,
    of: Type,
}

impl<'a> Items<'a> {
    pub fn get(self) -> Typed<'a> {
        self.types.view(self.of)
    }
}

/// A type with named fields.
#[derive(Clone, Copy)]
pub struct Structure<'a> {
    types: &'a Types,
    definition: &'a Definition,
}

impl<'a> Structure<'a> {
    /// The `metadata` of any object.
    pub fn metadata() -> Self {
        BUILT_IN.named("meta.v1.ObjectMeta").expect("the table of types has ObjectMeta")
    }

    /// Such as `core.v1.Container`.
    pub fn name(self) -> &'a str {
        &self.definition.name
    }

    pub(crate) fn is_atomic(self) -> bool {
        self.definition.is_atomic
    }

    /// The fields that any of the described releases has.
    pub fn members(self) -> &'a [Member] {
        let read = |line| self.types.read_member(line);
        self.definition.members.get_or_init(|| self.definition.lines.lines().map(read).collect())
    }

    /// The field of this name.
    pub fn member(self, name: &str) -> Option<&'a Member> {
        let members = self.members();
        let slots = self.definition.slots.get_or_init(|| {
            let mut slots = vec![None; (2 * members.len() + 1).next_power_of_two()];
            for (place, member) in (0..).zip(members) {
                if let Some(free) =
                    probes(&member.name, slots.len()).find(|&slot| slots[slot].is_none())
                {
                    slots[free] = Some(place);
                }
            }
            slots
        });
        let mut alike =
            probes(name, slots.len()).map_while(|slot| Some(&members[slots[slot]? as usize]));
        alike.find(|member| is_same_name(member.name.as_bytes(), name.as_bytes()))
    }

    /// The type of one of the structure's fields.
    pub fn type_of(self, member: &Member) -> Typed<'a> {
        self.types.view(member.of)
    }
}

/// The slots in which a name may stand, in a table whose size is a power of two. A name's length and ends
/// are enough of a hash, because only an API server's own fields are in the table.
fn probes(name: &str, size: usize) -> impl Iterator<Item = usize> {
    let [first, last] = [name.bytes().next(), name.bytes().next_back()]
        .map(|byte| usize::from(byte.unwrap_or_default()));
    (name.len() * 13 + first * 5 + last..).map(move |slot| slot & (size - 1))
}

impl Typed<'_> {
    /// Whether both types have the same fields throughout, so that they differ only in name.
    pub fn is_like(self, other: Self) -> bool {
        match (self, other) {
            (Self::Any, Self::Any) => true,
            (Self::Scalar(own), Self::Scalar(other)) => own == other,
            (Self::List(own), Self::List(other)) | (Self::Map(own), Self::Map(other)) => {
                own.get().is_like(other.get())
            }
            (Self::Structure(own), Self::Structure(other)) => {
                let is_alike = |(left, right): (&Member, &Member)| {
                    left.name == right.name && own.type_of(left).is_like(other.type_of(right))
                };
                own.name() == other.name()
                    || own.members().len() == other.members().len()
                        && own.members().iter().zip(other.members()).all(is_alike)
            }
            _ => false,
        }
    }
}

//! `resource.Get` and `resource.List`, through which an expression reads other objects.

use std::collections::BTreeMap;

use doorward_object::json::Json;
use indexmap::IndexMap;

use super::footprint::{ALLOCATION, ENTRY, ITEM};
use super::node::Node;
use super::value::{Entries, Key, Map};
use super::{Error, Evaluator, Meter, Result, Stop, Value};

/// The price of one call. It bounds the calls of one expression to a thousand.
const COST: usize = 1000;

/// The type name of what `resource.ToGVR` gives.
pub(super) const RESOURCE_TYPE: &str = "Resource";

/// The cluster's objects, as far as expressions can ask for them.
pub trait ObjectSource {
    /// Returns the request's Namespace, `Some(None)` if the request has none, or `None` if the
    /// lookup fails.
    fn namespace(&self) -> Option<Option<Json<'_>>>;

    /// A lookup that fails gives [`Stop::NoInput`].
    fn find(&self, wanted: &Wanted<'_>) -> Result<Found<'_>>;
}

/// The arguments of one call.
pub struct Wanted<'a> {
    /// The `apiVersion` of the objects.
    pub api_version: &'a str,
    /// The resource's plural name, or else its kind.
    pub resource: &'a str,
    /// `None` stands for the policy's own namespace.
    pub namespace: Option<&'a str>,
    /// The name of the one object that is wanted, or `None` for a list.
    pub name: Option<&'a str>,
    /// The labels that the objects of a list must have.
    pub labels: BTreeMap<String, String>,
}

/// The answer to a lookup.
#[derive(Default)]
pub struct Found<'a> {
    /// The kind of the objects.
    pub kind: &'a str,
    /// The objects that were found.
    pub objects: Vec<Json<'a>>,
}

/// The resource that a lookup names with constants.
#[derive(Debug)]
pub struct NamedResource {
    /// The group and the version, as in a manifest.
    pub api_version: String,
    /// The resource's plural name, or else its kind.
    pub name: String,
}

/// What is known of a call before any request.
#[derive(Debug)]
pub struct Reading {
    /// The `apiVersion` and the resource, unless one of them is computed.
    pub resource: Option<NamedResource>,
    /// `None` stands for the policy's own namespace, and `""` for any.
    pub namespace: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verb {
    Get,
    List,
}

impl Verb {
    pub(super) fn of(function: &str) -> Option<Self> {
        match function {
            "resource.Get" | "resource.get" => Some(Self::Get),
            "resource.List" | "resource.list" => Some(Self::List),
            _ => None,
        }
    }
}

#[derive(Debug)]
pub(super) struct Lookup {
    pub verb: Verb,
    /// False in a policy that can read only its own namespace.
    pub takes_namespace: bool,
    pub arguments: Vec<Node>,
}

impl Lookup {
    /// Fails with the right form of the call if it has too few or too many arguments.
    pub(super) fn reading(&self) -> std::result::Result<Reading, String> {
        let constants = Vec::from_iter(self.arguments.iter().map(|argument| match argument {
            Node::Constant(value) | Node::Computed(value, _) => value.clone(),
            _ => Value::Null,
        }));
        let known = resource_in(&constants);
        let widths = match constants.first() {
            Some(Value::String(_)) => 2..=2,
            _ => known.map_or(1..=2, |(_, width)| width..=width),
        };
        let most = widths.end() + usize::from(self.takes_namespace) + 1;
        let least = widths.start()
            + usize::from(self.takes_namespace)
            + usize::from(self.verb == Verb::Get);
        if !(least..=most).contains(&constants.len()) {
            return Err(self.form());
        }
        let namespace =
            known.and_then(|(_, width)| text(constants.get(width)?)).unwrap_or_default();
        Ok(Reading {
            resource: known.map(|([api_version, name], _)| NamedResource {
                api_version: api_version.to_owned(),
                name: name.to_owned(),
            }),
            namespace: self.takes_namespace.then(|| namespace.to_owned()),
        })
    }

    fn form(&self) -> String {
        let namespace = if self.takes_namespace { ", namespace" } else { "" };
        match self.verb {
            Verb::Get => {
                format!("resource.Get takes the strings (apiVersion, resource{namespace}, name)")
            }
            Verb::List => format!(
                "resource.List takes the strings (apiVersion, resource{namespace}), and optionally a map of labels"
            ),
        }
    }

    fn wanted<'v>(&self, values: &'v [Value<'_>], meter: &Meter) -> Result<Wanted<'v>> {
        let wrong = || Error::new(self.form());
        let ([api_version, resource], width) = resource_in(values).ok_or_else(wrong)?;
        let mut rest = values[width..].iter();
        let mut next_text = || rest.next().and_then(text).ok_or_else(wrong);
        let namespace = self.takes_namespace.then(&mut next_text).transpose()?;
        let name = (self.verb == Verb::Get).then(next_text).transpose()?;
        let mut labels = BTreeMap::new();
        match rest.as_slice() {
            [] => {}
            [Value::Map(map)] if self.verb == Verb::List => {
                for entry in map.entries(meter) {
                    let [key, value] = entry?;
                    let (key, value) = text(&key).zip(text(&value)).ok_or_else(wrong)?;
                    // The labels are copied again for the selector and for its URL.
                    meter.add_effort(20 + key.len() + value.len())?;
                    meter.hold(4 * (ENTRY + key.len() + value.len()))?;
                    labels.insert(key.to_owned(), value.to_owned());
                }
            }
            _ => return Err(wrong()),
        }
        Ok(Wanted { api_version, resource, namespace, name, labels })
    }
}

fn text<'v>(value: &'v Value<'_>) -> Option<&'v str> {
    match value {
        Value::String(text) => Some(text),
        _ => None,
    }
}

/// The `apiVersion` and the resource that the arguments begin with, and how many arguments they are.
fn resource_in<'v>(arguments: &'v [Value<'_>]) -> Option<([&'v str; 2], usize)> {
    match arguments {
        [Value::String(api_version), Value::String(plural), ..] => Some(([api_version, plural], 2)),
        [Value::Map(Map::Made(resource)), ..] if resource.type_name == Some(RESOURCE_TYPE) => {
            let mut names = resource.members.values().filter_map(text);
            Some(([names.next()?, names.next()?], 1))
        }
        _ => None,
    }
}

impl<'a> Evaluator<'a> {
    pub(super) fn look_up(&mut self, lookup: &'a Lookup) -> Result<Value<'a>> {
        let meter = self.meter;
        let mark = self.meter.mark();
        let values = lookup
            .arguments
            .iter()
            .map(|argument| self.value(argument))
            .collect::<Result<Vec<_>>>()?;
        meter.charge(COST)?;
        meter.add_effort(100 + values.iter().map(Value::flat_bytes).sum::<usize>())?;
        let wanted = lookup.wanted(&values, meter)?;
        let source = self.inputs.cluster.ok_or(Error::Stopped(Stop::NoInput))?;
        let Found { kind, objects } = source.find(&wanted)?;
        // The source keeps a reference to each object until the evaluator is dropped.
        meter.keep(ALLOCATION + objects.len() * ITEM)?;
        meter.release(mark);
        let api_version = Value::from(wanted.api_version.to_owned());
        let items = objects.into_iter().map(|object| with_type(object, &api_version, kind, meter));
        let mut items = items.collect::<Result<Vec<_>>>()?;
        if wanted.name.is_none() {
            let kind = Value::from(format!("{kind}List"));
            return Ok(record(
                None,
                [("apiVersion", api_version), ("kind", kind), ("items", items.into())],
            ));
        }
        Ok(items.pop().unwrap_or(Value::Null))
    }
}

/// An API server leaves `apiVersion` and `kind` out of the items of a list of a built-in kind.
fn with_type<'a>(
    object: Json<'a>,
    api_version: &Value<'a>,
    kind: &'a str,
    meter: &Meter,
) -> Result<Value<'a>> {
    meter.add_effort(2)?;
    meter.hold(2 * ITEM)?;
    if meter.member(object, "kind")?.is_some() {
        return Ok(Value::Map(Map::Read(object)));
    }
    let stated = [("apiVersion", api_version.clone()), ("kind", kind.into())];
    let mut members = IndexMap::from_iter(stated.map(|(name, value)| (Key(name.into()), value)));
    meter.hold(3 * ALLOCATION + size_of::<Entries<'_>>() + 4 * ENTRY)?;
    for entry in Map::Read(object).entries(meter) {
        let [key, value] = entry?;
        meter.add_effort(4)?;
        meter.hold(2 * ENTRY)?;
        members.insert(Key(key), value);
    }
    Ok(Entries { type_name: None, members }.into())
}

/// A map with these fields, which stands for a value of the type `type_name`.
pub(super) fn record<'a, const N: usize>(
    type_name: Option<&'a str>,
    fields: [(&'a str, Value<'a>); N],
) -> Value<'a> {
    let members = fields.map(|(name, value)| (Key(name.into()), value)).into();
    Entries { type_name, members }.into()
}

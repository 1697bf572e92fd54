//! Builds `data.inventory` from the objects that a reference can reach.

use std::collections::BTreeMap;

use doorward_object::json::Json;

use super::Machine;
use super::nest::{Clash, Row, nest};
use crate::code::{INVENTORY, Operand};
use crate::{Error, Result, Value};

/// The objects of `data.inventory.cluster[apiVersion][kind][name]` and
/// `data.inventory.namespace[namespace][apiVersion][kind][name]`.
pub trait Inventory<'a> {
    /// Lists the objects that are wanted, in any order. Further ones do no harm. Each is placed by its
    /// own `apiVersion`, `kind`, namespace and name. An evaluation asks each question only once.
    fn objects(&self, wanted: &Wanted<'_>) -> Result<Vec<Json<'a>>, Error>;
}

/// The parts of an object's place that are bound where a reference is followed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Wanted<'w> {
    /// Whether the reference goes to `namespace` and not to `cluster`.
    pub is_namespaced: Option<bool>,
    /// The object's namespace.
    pub namespace: Option<&'w str>,
    /// The group and the version, such as `apps/v1`.
    pub api_version: Option<&'w str>,
    /// The kind, such as `Deployment`.
    pub kind: Option<&'w str>,
    /// The object's name.
    pub name: Option<&'w str>,
}

/// The inventory for each list of bound keys that has been seen.
pub(super) type Listings<'a> = BTreeMap<[Option<Box<str>>; 5], Value<'a>>;

impl<'w> Wanted<'w> {
    /// Returns `None` if the keys can lead to nothing.
    fn at(keys: [Option<&'w str>; 5]) -> Option<Self> {
        match keys {
            [None, ..] => Some(Self::default()),
            [Some("cluster"), api_version, kind, name, _] => {
                Some(Self { is_namespaced: Some(false), namespace: None, api_version, kind, name })
            }
            [Some("namespace"), namespace, api_version, kind, name] => {
                Some(Self { is_namespaced: Some(true), namespace, api_version, kind, name })
            }
            _ => None,
        }
    }
}

impl<'a> Machine<'_, 'a> {
    pub(super) fn listing(&mut self, keys: &[Option<Operand>]) -> Result<Value<'a>> {
        if let Some(data) = &self.data
            && let Some(replaced) = data.get(&Value::Str(INVENTORY), self.meter)?
        {
            return Ok(replaced);
        }
        // A key that is no string finds nothing, and neither does an empty one.
        let texts: [_; 5] = std::array::from_fn(|index| {
            Some(self.value((*keys.get(index)?)?).as_str().unwrap_or_default())
        });
        let bytes = texts.iter().flatten().map(|text| 32 + text.len()).sum();
        self.meter.add_effort(10 + bytes / 8)?;
        self.meter.ensure_room(bytes)?;
        let question = texts.map(|text| text.map(Box::from));
        if let Some(known) = self.listings.get(&question) {
            return Ok(known.clone());
        }
        let mark = self.meter.mark();
        let mut rows = Vec::new();
        if let (Some(inventory), Some(wanted)) = (self.inventory, Wanted::at(texts)) {
            let objects = inventory.objects(&wanted)?;
            self.meter.hold(objects.len() * (size_of::<Json<'_>>() + Row::bytes(5)))?;
            rows.reserve_exact(objects.len());
            for object in objects {
                rows.extend(self.row_of(object)?);
            }
        }
        let listing = nest(&rows, Clash::LaterWins, self.meter)?;
        self.release_all_but(mark, Some(&listing));
        self.meter.keep_since(mark);
        self.meter.keep(256 + bytes)?;
        self.listings.insert(question, listing.clone());
        Ok(listing)
    }

    fn row_of(&self, object: Json<'a>) -> Result<Option<Row<'a>>> {
        let member = |of: Json<'a>, name: &str| Value::Str(name).find_in(of, self.meter);
        let Some(metadata) = member(object, "metadata")? else { return Ok(None) };
        let namespace = member(metadata, "namespace")?.filter(|namespace| !namespace.is_empty());
        let mut keys = Vec::with_capacity(5);
        keys.push(Value::Str(if namespace.is_some() { "namespace" } else { "cluster" }));
        let others =
            [member(object, "apiVersion")?, member(object, "kind")?, member(metadata, "name")?];
        for key in namespace.map(Some).into_iter().chain(others) {
            let Some(key) = key else { return Ok(None) };
            keys.push(Value::read(key, self.meter)?);
        }
        Ok(Some(Row { keys, value: Value::Json(object), is_member: false }))
    }
}

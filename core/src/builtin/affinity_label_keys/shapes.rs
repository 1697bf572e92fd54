//! The entries of an annotation, in the form in which they are written into the pod.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::hash::Hash;

use doorward_object::json::{Json, JsonKind};
use serde::Serialize;

use super::Labels;
use super::reader::{Read, Reader, int32, of_kind, string};

type Text<'a> = Cow<'a, str>;

/// The `topologyKey` and `whenUnsatisfiable` of a spread constraint. A pod may have only one
/// constraint with each such pair.
pub(super) type Slot<'a> = (Text<'a>, Text<'a>);

pub(super) trait Entry<'a>: Serialize + Eq + Hash + Sized {
    fn read(reader: &mut Reader<'a>, json: Option<Json<'a>>) -> Read<'a, Self>;

    fn selection(&mut self) -> (&mut Option<Selector<'a>>, &mut LabelKeys<'a>);

    fn slot(&self) -> Option<Slot<'a>> {
        None
    }
}

#[derive(Default, PartialEq, Eq, Hash)]
pub(super) struct LabelKeys<'a> {
    matching: Vec<Text<'a>>,
    mismatching: Vec<Text<'a>>,
}

#[derive(PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Term<'a> {
    label_selector: Option<Selector<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    namespaces: Vec<Text<'a>>,
    topology_key: Text<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace_selector: Option<Selector<'a>>,
    #[serde(skip)]
    keys: LabelKeys<'a>,
}

impl<'a> Entry<'a> for Term<'a> {
    fn read(reader: &mut Reader<'a>, json: Option<Json<'a>>) -> Read<'a, Self> {
        let names = [
            "labelSelector",
            "namespaces",
            "topologyKey",
            "namespaceSelector",
            "matchLabelKeys",
            "mismatchLabelKeys",
        ];
        let [labels, namespaces, topology, namespace_labels, matching, mismatching] =
            reader.members(json, names)?;
        Ok(Self {
            label_selector: Selector::read(reader, labels)?,
            namespaces: reader.strings(namespaces)?,
            topology_key: string(topology)?,
            namespace_selector: Selector::read(reader, namespace_labels)?,
            keys: LabelKeys {
                matching: reader.strings(matching)?,
                mismatching: reader.strings(mismatching)?,
            },
        })
    }

    fn selection(&mut self) -> (&mut Option<Selector<'a>>, &mut LabelKeys<'a>) {
        (&mut self.label_selector, &mut self.keys)
    }
}

#[derive(PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Weighted<'a> {
    weight: i32,
    pod_affinity_term: Term<'a>,
}

impl<'a> Entry<'a> for Weighted<'a> {
    fn read(reader: &mut Reader<'a>, json: Option<Json<'a>>) -> Read<'a, Self> {
        let [weight, term] = reader.members(json, ["weight", "podAffinityTerm"])?;
        Ok(Self { weight: int32(weight)?, pod_affinity_term: Term::read(reader, term)? })
    }

    fn selection(&mut self) -> (&mut Option<Selector<'a>>, &mut LabelKeys<'a>) {
        self.pod_affinity_term.selection()
    }
}

#[derive(PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Spread<'a> {
    max_skew: i32,
    topology_key: Text<'a>,
    when_unsatisfiable: Text<'a>,
    label_selector: Option<Selector<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    min_domains: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    node_affinity_policy: Option<Text<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    node_taints_policy: Option<Text<'a>>,
    #[serde(skip)]
    keys: LabelKeys<'a>,
}

impl<'a> Entry<'a> for Spread<'a> {
    fn read(reader: &mut Reader<'a>, json: Option<Json<'a>>) -> Read<'a, Self> {
        let names = [
            "maxSkew",
            "topologyKey",
            "whenUnsatisfiable",
            "labelSelector",
            "minDomains",
            "nodeAffinityPolicy",
            "nodeTaintsPolicy",
            "matchLabelKeys",
        ];
        let [skew, topology, when, labels, domains, affinity, taints, matching] =
            reader.members(json, names)?;
        Ok(Self {
            max_skew: int32(skew)?,
            topology_key: string(topology)?,
            when_unsatisfiable: string(when)?,
            label_selector: Selector::read(reader, labels)?,
            min_domains: domains.map(|_| int32(domains)).transpose()?,
            node_affinity_policy: affinity.map(|_| string(affinity)).transpose()?,
            node_taints_policy: taints.map(|_| string(taints)).transpose()?,
            keys: LabelKeys { matching: reader.strings(matching)?, mismatching: Vec::new() },
        })
    }

    fn selection(&mut self) -> (&mut Option<Selector<'a>>, &mut LabelKeys<'a>) {
        (&mut self.label_selector, &mut self.keys)
    }

    fn slot(&self) -> Option<Slot<'a>> {
        Some((self.topology_key.clone(), self.when_unsatisfiable.clone()))
    }
}

/// A label selector whose content is left for the API server to judge.
#[derive(Default, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Selector<'a> {
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    match_labels: BTreeMap<Text<'a>, Text<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    match_expressions: Vec<Requirement<'a>>,
}

#[derive(PartialEq, Eq, Hash, Serialize)]
struct Requirement<'a> {
    key: Text<'a>,
    operator: Text<'a>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    values: Vec<Text<'a>>,
}

impl<'a> Selector<'a> {
    fn read(reader: &mut Reader<'a>, json: Option<Json<'a>>) -> Read<'a, Option<Self>> {
        let [labels, expressions] = reader.members(json, ["matchLabels", "matchExpressions"])?;
        let labels = of_kind(labels, JsonKind::Object)?.into_iter().flat_map(Json::members);
        let selector = Self {
            match_labels: labels
                .map(|(key, value)| Ok((key, string(Some(value))?)))
                .collect::<Read<_>>()?,
            match_expressions: reader.list(expressions, |reader, json| {
                let [key, operator, values] =
                    reader.members(json, ["key", "operator", "values"])?;
                Ok(Requirement {
                    key: string(key)?,
                    operator: string(operator)?,
                    values: reader.strings(values)?,
                })
            })?,
        };
        Ok(json.map(|_| selector))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.match_labels.is_empty() && self.match_expressions.is_empty()
    }

    /// Adds a requirement for each key that the pod has as a label. Returns false if the labels'
    /// values together exceed `max_bytes`.
    pub(super) fn require(
        &mut self,
        keys: LabelKeys<'a>,
        labels: &'a Labels<'_>,
        max_bytes: usize,
    ) -> bool {
        let mut bytes = 0;
        for (operator, keys) in [("In", keys.matching), ("NotIn", keys.mismatching)] {
            for key in keys {
                let Some(value) = labels.get(key.as_ref()) else { continue };
                bytes += value.len();
                let values = vec![Cow::Borrowed(value.as_ref())];
                self.match_expressions.push(Requirement { key, operator: operator.into(), values });
            }
        }
        bytes <= max_bytes
    }
}

//! Label selectors: what makes one valid, and what it selects.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};

use super::Check::{self, All, Each, Is, Object, With};
use super::Form::OneOf;
use super::metadata::LABELS;
use super::names::{LABEL_VALUE, QUALIFIED_NAME};
use crate::field::{FaultKind, Field};
use crate::json::Document;

/// A label selector.
pub const SELECTOR: Check =
    Object(&[("matchLabels", LABELS), ("matchExpressions", Each(&REQUIREMENT))]);

pub(super) const OPERATOR: Check = Is(OneOf(&["In", "NotIn", "Exists", "DoesNotExist"]));

const REQUIREMENT: Check = All(&[
    Object(&[
        ("key", Is(QUALIFIED_NAME)),
        ("operator", OPERATOR),
        ("values", With(|values| values.items().for_each(|value| Is(LABEL_VALUE).apply(value)))),
    ]),
    With(values_suit_operator),
]);

pub(super) fn values_suit_operator(requirement: Field<'_>) {
    let name = requirement.get("operator").text();
    let values = requirement.get("values");
    match (Operator::named(&name), values.items().next()) {
        (Some(Operator::In | Operator::NotIn), None) => {
            values.fault(
                FaultKind::Required,
                format_args!("needs an entry, since the operator is {name}"),
            );
        }
        (Some(Operator::Exists | Operator::DoesNotExist), Some(_)) => {
            values.invalid(format_args!("must be empty, since the operator is {name}"));
        }
        _ => {}
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[allow(missing_docs, reason = "the names say it all")]
pub enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

impl Operator {
    /// The operator that a manifest calls `name`.
    pub fn named(name: &str) -> Option<Self> {
        match name {
            "In" => Some(Self::In),
            "NotIn" => Some(Self::NotIn),
            "Exists" => Some(Self::Exists),
            "DoesNotExist" => Some(Self::DoesNotExist),
            _ => None,
        }
    }
}

/// A selector of a registration or a policy document. The default selects everything.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct LabelSelector {
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    match_labels: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    match_expressions: Vec<Requirement>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct Requirement {
    key: String,
    operator: Operator,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    values: Vec<String>,
}

impl LabelSelector {
    /// Reads a selector, and reports its faults. An absent selector selects everything.
    pub fn read(field: Field<'_>) -> Self {
        SELECTOR.apply(field.allow_only(&["matchLabels", "matchExpressions"]));
        let requirements = field.get("matchExpressions").items().map(|item| Requirement {
            key: item.allow_only(&["key", "operator", "values"]).get("key").text().into_owned(),
            operator: Operator::named(&item.get("operator").text()).unwrap_or(Operator::Exists),
            values: item.get("values").items().map(|value| value.text().into_owned()).collect(),
        });
        let labels = field.get("matchLabels").entries();
        Self {
            match_labels: labels.map(|(key, value)| (key.into(), value.text().into())).collect(),
            match_expressions: requirements.collect(),
        }
    }

    /// A selector with only `matchLabels`.
    pub fn of_labels(match_labels: BTreeMap<String, String>) -> Self {
        Self { match_labels, ..Self::default() }
    }

    /// The first reason for which an API server would refuse this selector, if any.
    pub fn problem(&self) -> Option<String> {
        let document = Document::parse(serde_json::to_string(self).ok()?).ok()?;
        Field::faults_of(document.root(), |selector| SELECTOR.apply(selector))
            .1
            .first()
            .map(ToString::to_string)
    }

    /// Whether it has no requirement, and so selects everything.
    pub fn is_empty(&self) -> bool {
        self.match_labels.is_empty() && self.match_expressions.is_empty()
    }

    /// Whether the selector matches an object. `label` looks up the object's label for a key.
    pub fn matches<'a>(&self, label: impl Fn(&str) -> Option<Cow<'a, str>>) -> bool {
        self.match_labels.iter().all(|(key, value)| label(key).as_deref() == Some(value))
            && self.match_expressions.iter().all(|Requirement { key, operator, values }| {
                let is_listed =
                    || label(key).is_some_and(|actual| values.iter().any(|v| *v == actual));
                match operator {
                    Operator::In => is_listed(),
                    Operator::NotIn => !is_listed(),
                    Operator::Exists => label(key).is_some(),
                    Operator::DoesNotExist => label(key).is_none(),
                }
            })
    }

    /// Each label that an object must have, with the values that it may have, if they are limited.
    pub fn required_labels(&self) -> impl Iterator<Item = (&str, Option<&[String]>)> {
        let labels = self.match_labels.iter();
        let required =
            self.match_expressions.iter().filter_map(|requirement| match requirement.operator {
                Operator::In => Some((&*requirement.key, Some(&*requirement.values))),
                Operator::Exists => Some((&*requirement.key, None)),
                Operator::NotIn | Operator::DoesNotExist => None,
            });
        labels.map(|(key, value)| (&**key, Some(std::slice::from_ref(value)))).chain(required)
    }

    /// The key, the operator and the values of each requirement, `matchLabels` included.
    pub fn requirements(&self) -> impl Iterator<Item = (&str, Operator, &[String])> {
        let labels = self.match_labels.iter();
        let labels = labels.map(|(key, value)| (&**key, Operator::In, std::slice::from_ref(value)));
        let expressions = self.match_expressions.iter();
        labels.chain(expressions.map(|each| (&*each.key, each.operator, &*each.values)))
    }

    /// Whether the selector looks at no label other than `key`.
    pub fn reads_only(&self, key: &str) -> bool {
        let keys = self.match_expressions.iter().map(|requirement| &requirement.key);
        keys.chain(self.match_labels.keys()).all(|read| read == key)
    }

    /// Returns the selector with one more requirement.
    pub fn and(mut self, key: &str, operator: Operator, values: &[&str]) -> Self {
        let values = values.iter().map(|&value| value.to_owned()).collect();
        self.match_expressions.push(Requirement { key: key.to_owned(), operator, values });
        self
    }
}

/// Formats the selector as in a request's `labelSelector` parameter, or in `kubectl --selector`.
impl fmt::Display for LabelSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let labels = self.match_labels.iter().map(|(key, value)| format!("{key}={value}"));
        let requirements = self.match_expressions.iter().map(ToString::to_string);
        f.write_str(&Vec::from_iter(labels.chain(requirements)).join(","))
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Sort and deduplicate the values, because the API server's parser mishandles repeated
        // empty values.
        let values = BTreeSet::from_iter(self.values.iter().map(String::as_str));
        let key = &self.key;
        let values = Vec::from_iter(values).join(",");
        match self.operator {
            Operator::In => write!(f, "{key} in ({values})"),
            Operator::NotIn => write!(f, "{key} notin ({values})"),
            Operator::Exists => write!(f, "{key}"),
            Operator::DoesNotExist => write!(f, "!{key}"),
        }
    }
}

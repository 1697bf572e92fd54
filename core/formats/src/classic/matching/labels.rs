//! Selectors of labels and annotations, whose keys and values may have wildcards.

use doorward_jmespath::wildcard_matches;
use doorward_object::field::Field;
use doorward_object::json::Json;
use doorward_object::kubernetes::{LabelSelector, Operator};
use doorward_object::text;
use doorward_object::work::{Exhausted, Meter};

use crate::cel_policy::read::parts::strings;

#[derive(Default)]
pub(in crate::classic) struct Selector {
    entries: Vec<(String, String)>,
    expressions: LabelSelector,
}

impl Selector {
    pub(in crate::classic) fn read(field: Field<'_>) -> Option<Self> {
        field.if_set()?.allow_only(&["matchLabels", "matchExpressions"]);
        let mut selector = Self::of_entries(field.get("matchLabels"));
        for requirement in field.get("matchExpressions").set_items() {
            let name = requirement.allow_only(&["key", "operator", "values"]).get("operator");
            let Some(operator) = Operator::named(&name.text()) else {
                name.invalid(text::unknown(
                    "operator",
                    &name.text(),
                    ["In", "NotIn", "Exists", "DoesNotExist"],
                ));
                continue;
            };
            let values = strings(requirement.get("values"));
            let values = Vec::from_iter(values.iter().map(String::as_str));
            selector.expressions =
                selector.expressions.and(&requirement.get("key").text(), operator, &values);
        }
        selector
            .expressions
            .problem()
            .into_iter()
            .for_each(|problem| field.get("matchExpressions").invalid(problem));
        Some(selector)
    }

    pub(super) fn of_entries(map: Field<'_>) -> Self {
        let entries =
            map.entries().map(|(key, value)| (key.into_owned(), value.text().into_owned()));
        Self { entries: entries.collect(), ..Self::default() }
    }

    /// `map` is `labels` or `annotations`.
    pub(in crate::classic) fn matches(
        &self,
        object: Option<Json<'_>>,
        map: &str,
        meter: &Meter<'_>,
    ) -> Result<bool, Exhausted> {
        let given = object.and_then(|object| object.find(&["metadata", map]));
        'entries: for (key, value) in &self.entries {
            for (own_key, own_value) in given.into_iter().flat_map(Json::members) {
                meter.add_effort(1)?;
                if wildcard_matches(key, &own_key, meter)?
                    && wildcard_matches(value, &own_value.as_str().unwrap_or_default(), meter)?
                {
                    continue 'entries;
                }
            }
            return Ok(false);
        }
        meter.add_effort(
            self.expressions.requirements().count()
                * (1 + given.map_or(0, |given| given.inner_tokens().len() / 8)),
        )?;
        Ok(self.expressions.matches(|key| given?.find_str(&[key])))
    }
}

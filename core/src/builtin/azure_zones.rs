//! Azure calls the same zone both `1` and `westeurope-1`. This policy rewrites Gardener's zone list
//! to the short form, so that Gardener does not count one zone as two.

use std::collections::BTreeSet;

use doorward_engine::policy::{Context, Declaration, Phase, Policy, Rule};
use doorward_object::field::{Edits, Fault};
use doorward_object::kubernetes::{LabelSelector, Operator};
use doorward_object::review::Operation::{Create, Update};
use serde::{Deserialize, Serialize};

const TOLERANCE: &str = "high-availability-config.resources.gardener.cloud/failure-tolerance-type";
const ZONES: &str = "high-availability-config.resources.gardener.cloud/zones";
const CONSIDER: &str = "high-availability-config.resources.gardener.cloud/consider";

#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub(crate) struct AzureZones {
    region: String,
    provider: String,
}

impl Default for AzureZones {
    fn default() -> Self {
        Self { region: String::new(), provider: "azure".to_owned() }
    }
}

impl Policy for AzureZones {
    fn declare(&self) -> Declaration {
        let shoots = LabelSelector::default()
            .and("gardener.cloud/role", Operator::In, &["shoot"])
            .and(CONSIDER, Operator::Exists, &[]);
        Declaration::new(
            "azure-zones",
            "Rewrites Gardener's zone list on a Namespace to Azure's short form",
        )
        .mutates(Rule::new("", &["v1"], "namespaces", &[Create, Update]))
        .upstream_path("/high-availability/namespace", Phase::Mutate)
        .selecting_namespaces(shoots)
    }

    fn mutate(&self, context: &Context<'_>, edits: &mut Edits<'_>) -> Result<(), Fault> {
        let namespace = context.object()?;
        if self.region.is_empty() || !self.provider.eq_ignore_ascii_case("azure") {
            return Ok(());
        }
        let metadata = namespace.get("metadata");
        let annotations = metadata.get("annotations");
        if metadata.get("deletionTimestamp").is_set() || annotations.key(TOLERANCE).text() != "zone"
        {
            return Ok(());
        }
        let zones = annotations.key(ZONES);
        let Some(given) = zones.as_str() else { return Ok(()) };
        let short = short_zones(&given, &self.region);
        if short == given { Ok(()) } else { edits.set(zones, short) }
    }
}

fn short_zones(zones: &str, region: &str) -> String {
    let mut short = BTreeSet::new();
    for mut zone in zones.split(',').map(str::trim) {
        while let Some(rest) = zone.strip_prefix(region).and_then(|rest| rest.strip_prefix('-')) {
            zone = rest.trim_start();
        }
        short.insert(zone);
    }
    short.remove("");
    Vec::from_iter(short).join(",")
}

#[cfg(test)]
mod tests {
    use super::short_zones;

    #[test]
    fn zones_are_short_sorted_and_unique() {
        for (given, short) in [
            ("3,eastus-1,1", "1,3"),
            (" eastus- eastus-2, 10,", "10,2"),
            ("eastus2-1,EASTUS-3,eastus-2", "2,EASTUS-3,eastus2-1"),
            ("eastus-, ,", ""),
        ] {
            assert_eq!(short_zones(given, "eastus"), short, "{given}");
        }
    }
}

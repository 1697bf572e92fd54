//! An entry of `kinds`, such as `apps/v1/Deployment` or `Pod/exec`, and the rules that a webhook needs for it.

use doorward_engine::policy::Rule;
use doorward_jmespath::wildcard_matches;
use doorward_object::review::Operation;
use doorward_object::schema::TypeName;
use doorward_object::work::{Exhausted, Meter};

use crate::Cluster;
use crate::gatekeeper::Places;

/// Each part may have wildcards.
#[derive(Clone)]
pub(in crate::classic) struct KindSelector {
    pub group: String,
    pub version: String,
    pub kind: String,
    pub subresource: String,
}

impl KindSelector {
    pub(in crate::classic) fn parse(written: &str) -> Option<Self> {
        let mut parts = Vec::from_iter(written.split('/'));
        let last = parts.pop()?;
        parts.extend(last.split('.'));
        let (group, version, kind, subresource) = match parts[..] {
            [kind] => ("*", "*", kind, ""),
            ["*", below] if below == below.to_lowercase() => ("*", "*", "*", below),
            [version, kind] if is_version(version) => ("*", version, kind, ""),
            [kind, below] => ("*", "*", kind, below),
            [version, kind, below] if is_version(version) => ("*", version, kind, below),
            [group, version, kind] => (group, version, kind, ""),
            [group, version, kind, below] => (group, version, kind, below),
            _ => return None,
        };
        let [group, version, kind, subresource] =
            [group, version, kind, subresource].map(String::from);
        (!kind.is_empty() && !version.is_empty()).then_some(Self {
            group,
            version,
            kind,
            subresource,
        })
    }

    /// `of` is the kind that the subresource belongs to.
    pub(in crate::classic) fn matches(
        &self,
        of: TypeName<'_>,
        subresource: &str,
        meter: &Meter<'_>,
    ) -> Result<bool, Exhausted> {
        for (pattern, given) in
            [(&self.kind, of.kind), (&self.group, of.group), (&self.version, of.version)]
        {
            if pattern != "*" && !wildcard_matches(pattern, given, meter)? {
                return Ok(false);
            }
        }
        Ok((of.group, of.kind, subresource) == ("", "Pod", "ephemeralcontainers")
            || wildcard_matches(&self.subresource, subresource, meter)?)
    }

    /// A webhook has no wildcards within a name, so it may get more than the selector matches.
    pub(super) fn rules(&self, operations: &[Operation], cluster: Cluster<'_>) -> Vec<Rule> {
        let [group, version, kind, subresource] =
            [&self.group, &self.version, &self.kind, &self.subresource]
                .map(|part| if part.contains(['*', '?']) { "*" } else { part });
        let rule = |groups: Vec<String>, resources: Vec<String>| Rule {
            api_groups: groups,
            resources,
            ..Rule::new("", &[version], "", operations)
        };
        let below = |plurals: &[String], subresource: &str| {
            Vec::from_iter(plurals.iter().map(|plural| format!("{plural}/{subresource}")))
        };
        let Places { certain, open_groups, guessed } = Places::of(kind, &[group.into()], cluster);
        let mut rules = Vec::new();
        if !subresource.is_empty() {
            rules.push(rule(vec![group.to_owned()], below(&certain, subresource)));
            rules.push(Rule {
                guessed_kind: Some(kind.to_owned()),
                ..rule(open_groups.clone(), below(&guessed, subresource))
            });
        }
        if matches!(subresource, "" | "*") {
            rules.push(rule(vec![group.to_owned()], certain));
            rules.push(Rule { guessed_kind: Some(kind.to_owned()), ..rule(open_groups, guessed) });
        }
        if matches!((group, kind), ("" | "*", "Pod" | "*"))
            && subresource.is_empty()
            && operations.contains(&Operation::Update)
        {
            rules.push(Rule::new("", &["v1"], "pods/ephemeralcontainers", &[Operation::Update]));
        }
        rules.retain(|rule| {
            !rule.api_groups.is_empty() && !rule.resources.is_empty() && !rule.operations.is_empty()
        });
        rules
    }
}

fn is_version(text: &str) -> bool {
    let is_number =
        |digits: &str| !digits.is_empty() && digits.bytes().all(|digit| digit.is_ascii_digit());
    let Some(rest) = text.strip_prefix('v') else { return text == "*" };
    rest.split_once("alpha")
        .or(rest.split_once("beta"))
        .map_or(is_number(rest), |(major, minor)| is_number(major) && is_number(minor))
}

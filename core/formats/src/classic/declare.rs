//! What a policy declares: the requests that it matches, and the state that it reads.

use std::collections::BTreeSet;
use std::sync::Arc;

use doorward_engine::policy::{BindingId, Declaration, Phase, Reach, Rule};
use doorward_object::field::Mode;
use doorward_object::kubernetes::metadata::NAME_LABEL;
use doorward_object::kubernetes::{LabelSelector, Operator};
use doorward_object::review::Operation::{Connect, Create, Delete, Update};
use doorward_object::schema::Resource;

use super::exception::Exception;
use super::matching::Block;
use super::read::Code;
use super::roles::Roles;
use crate::Cluster;
use crate::cel_policy::run::Exclusions;

impl Code {
    /// The mode of a failure.
    pub(super) fn mode(&self, is_enforced: bool) -> Mode {
        match (is_enforced, self.warns) {
            (true, _) => Mode::Enforce,
            (false, true) => Mode::Warn,
            (false, false) => Mode::Audit,
        }
    }

    /// The `match` and the `exclude` of each rule of these phases.
    fn blocks(&self, phases: &[Phase]) -> impl Iterator<Item = [&Block; 2]> + use<'_> {
        let [mutates, validates] = Phase::ALL.map(|phase| phases.contains(&phase));
        let mutations = self
            .mutations
            .iter()
            .filter(move |_| mutates)
            .map(|rule| [&rule.matching, &rule.excluded]);
        mutations.chain(
            self.validations
                .iter()
                .filter(move |_| validates)
                .map(|rule| [&rule.matching, &rule.excluded]),
        )
    }

    fn only_namespaces(&self, phases: &[Phase]) -> Option<BTreeSet<&str>> {
        match &self.namespace {
            Some(own) => Some(BTreeSet::from([&**own])),
            None => self.blocks(phases).try_fold(BTreeSet::new(), |all, [matching, _]| {
                Some(&all | &matching.only_namespaces()?)
            }),
        }
    }

    /// Also returns which of Kyverno's default exclusions hold. One that would turn the whole policy off does
    /// not, since such a policy has an effect only where its users have lifted that exclusion.
    pub(super) fn declaration(
        &self,
        name: &str,
        exceptions: &[Arc<Exception>],
        cluster: Cluster<'_>,
    ) -> (Declaration, Exclusions) {
        let mut declaration = Declaration::new(name, &self.summary);
        let mut mutating = Vec::from_iter(
            self.mutations
                .iter()
                .flat_map(|rule| rule.matching.rules(&[Create, Update, Connect], cluster)),
        );
        let mut validating = Vec::from_iter(self.validations.iter().flat_map(|rule| {
            let operations: &[_] = if rule.body.judges_deletions() {
                &[Create, Update, Delete, Connect]
            } else {
                &[Create, Update, Connect]
            };
            rule.matching.rules(operations, cluster)
        }));
        let is_excluded = |name: &String| {
            let (resource, subresource) = name.split_once('/').unwrap_or((name, ""));
            Exclusions::has_resource(resource, subresource)
        };
        let only = self.only_namespaces(&Phase::ALL);
        let exclusions = Exclusions {
            kubelets: true,
            namespaces: only
                .as_ref()
                .is_none_or(|only| !only.iter().all(|name| Exclusions::has_namespace(name))),
            resources: !mutating
                .iter()
                .chain(&validating)
                .flat_map(|rule| &rule.resources)
                .all(is_excluded),
        };
        if !self.is_admitting {
            return (declaration, exclusions);
        }
        for rules in [&mut mutating, &mut validating] {
            let mut seen = BTreeSet::new();
            rules.retain_mut(|rule: &mut Rule| {
                rule.resources.retain(|name| !exclusions.resources || !is_excluded(name));
                !rule.resources.is_empty()
                    && seen.insert((rule.to_string(), rule.guessed_kind.clone()))
            });
        }
        declaration = validating.into_iter().fold(
            mutating.into_iter().fold(declaration, Declaration::mutates),
            Declaration::validates,
        );

        let has_roles = self.reads_roles
            || self.blocks(&Phase::ALL).flatten().any(Block::has_roles)
            || exceptions
                .iter()
                .any(|exception| exception.reads_roles || exception.matching.has_roles());
        let roles = has_roles.then(Roles::resources).into_iter().flatten();
        for resource in self.reads.iter().cloned().chain([Resource::namespaces()]).chain(roles) {
            if !declaration.resources_read().contains(&resource) {
                declaration = declaration.reads(resource);
            }
        }
        let modes = Vec::from_iter(
            self.validations
                .iter()
                .flat_map(|rule| rule.body.action.possible(&self.action))
                .map(|is_enforced| self.mode(is_enforced)),
        );
        let traits = &mut declaration.traits;
        traits.reads_anything = self.reads_anything;
        traits.judges_controllers = self.has_twins;
        traits.strictest = modes.iter().copied().min().unwrap_or_default();
        traits.mildest = modes.iter().copied().max().unwrap_or_default();
        traits.can_deny = traits.strictest == Mode::Enforce;
        traits.needs_version = self.validations.iter().any(|rule| rule.body.is_pod_security());
        traits.must_run_once = !self.mutations.iter().all(|rule| rule.body.is_idempotent());
        let denies = traits.can_deny;
        let phases = Phase::ALL.into_iter().filter(|&phase| self.blocks(&[phase]).next().is_some());
        let reach = |phase: Phase| Reach {
            id: BindingId::new(name, phase.as_str()),
            phase,
            denies: denies || phase == Phase::Mutate,
            rules: Vec::new(),
            namespaces: self.namespace_selectors(phase, exclusions),
            objects: Vec::new(),
        };
        traits.reaches = phases.map(reach).collect();
        (declaration, exclusions)
    }

    /// What all rules have in common, so that an outage blocks no write that none of them could judge.
    fn namespace_selectors(&self, phase: Phase, exclusions: Exclusions) -> Vec<LabelSelector> {
        let mut left_out = self
            .blocks(&[phase])
            .map(|[_, excluded]| excluded.whole_namespaces())
            .reduce(|all, own| &all & &own)
            .unwrap_or_default();
        left_out.extend(Exclusions::NAMESPACES.into_iter().filter(|_| exclusions.namespaces));
        let both = [
            (Operator::In, self.only_namespaces(&[phase]).unwrap_or_default()),
            (Operator::NotIn, left_out),
        ];
        let given = both.into_iter().filter(|(_, names)| !names.is_empty());
        given
            .map(|(operator, names)| {
                LabelSelector::default().and(NAME_LABEL, operator, &Vec::from_iter(names))
            })
            .collect()
    }
}

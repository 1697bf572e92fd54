//! Joins the documents of a set into policies that can run.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::mem::take;
use std::sync::Arc;

use doorward_cel::Bill;
use doorward_object::field::Fault;
use doorward_object::json::Document;
use doorward_object::text;
use doorward_object::work::Usage;

use super::{
    AddedBinding, AddedConstraint, AddedPolicy, Code, LoadError, Loaded, PolicySet, checked,
};
use crate::cache::{Bound, Fingerprint, Summary};
use crate::cel_policy::{Depth, Remarks};
use crate::gatekeeper::{self, Joined};

/// Only this many bindings without a policy are told the nearest name, since each search goes through
/// all policies.
const MAX_SUGGESTIONS: usize = 100;

/// What a policy takes for each lookup of one of its exceptions, which it has to declare.
const BYTES_PER_READING: usize = 512;

type Bindings = Vec<Box<AddedBinding>>;

impl PolicySet<'_> {
    /// Joins each policy with its bindings and its exceptions, and each constraint with its template.
    /// An error begins with the origin of the document at fault.
    pub fn finish(mut self) -> Result<Loaded, LoadError> {
        let mut warnings = self.idle_objects();
        warnings.extend(self.drop_waiting_constraints());
        let mut bindings = self.bindings_by_policy(&mut warnings);
        let exceptions = self.exceptions_by_policy();
        let mut joined = BTreeMap::new();
        for (name, constraint) in take(&mut self.constraints) {
            let bound = self.join_constraint(&name, &constraint)?;
            joined.insert(name, (bound, constraint.origin));
        }
        for (name, mut policy) in take(&mut self.policies) {
            let exceptions =
                policy.reference.as_ref().and_then(|reference| exceptions.get(reference));
            let bindings = bindings.remove(&name).unwrap_or_default();
            let origin = take(&mut policy.origin);
            let subject = format!("{origin}: the policy {name}");
            let bound = self.join_policy(
                policy,
                bindings,
                exceptions.map_or(&[], Vec::as_slice),
                &subject,
            )?;
            joined.insert(name, (bound, origin));
        }
        let mut policies = Vec::with_capacity(joined.len());
        for (name, (bound, origin)) in joined {
            let unbound = bound.policy.bindings.is_empty().then_some("has no binding");
            if let Some(why) = bound.policy.idle.or(unbound) {
                warnings.push(format!("{origin}: the policy {name} {why}, so it does nothing"));
            }
            policies.push(bound);
        }
        if self.ledger.depth() == Depth::Errors {
            warnings.push(
                "the policies are too many to list all of their warnings; doorward lint does that"
                    .to_owned(),
            );
        }
        Ok(Loaded { policies, warnings })
    }

    /// Warns of the bindings that have no policy.
    fn bindings_by_policy(&mut self, warnings: &mut Vec<String>) -> HashMap<String, Bindings> {
        let mut by_policy: HashMap<String, Bindings> = HashMap::new();
        let mut suggestions = 0..MAX_SUGGESTIONS;
        for ((name, phase), binding) in take(&mut self.bindings) {
            let AddedBinding { policy, origin, .. } = &*binding;
            let named = self.policies.get(policy);
            if named.is_some_and(|named| named.phase == phase && named.reference.is_none()) {
                by_policy.entry(policy.clone()).or_default().push(binding);
                continue;
            }
            let candidates = suggestions.next().map(|_| &self.policies).into_iter().flatten();
            let bindable = candidates.filter(|(_, policy)| policy.reference.is_none());
            let unknown = text::unknown("policy", policy, bindable.map(|(name, _)| name.as_str()));
            warnings.push(format!("{origin}: the binding {name} does nothing: {unknown}"));
        }
        by_policy
    }

    /// The names of the exceptions, by the kind and the name of each policy that they are for.
    fn exceptions_by_policy(&self) -> HashMap<[String; 2], Vec<String>> {
        let mut by_policy: HashMap<_, Vec<_>> = HashMap::new();
        for (name, added) in &self.exceptions {
            for policy in HashSet::<_>::from_iter(&added.exception.policies) {
                by_policy.entry(policy.clone()).or_default().push(name.clone());
            }
        }
        by_policy
    }

    fn join_policy(
        &mut self,
        added: AddedPolicy,
        bindings: Bindings,
        exceptions: &[String],
        subject: &str,
    ) -> Result<Bound, LoadError> {
        let exceptions = Vec::from_iter(exceptions.iter().map(|name| &self.exceptions[name]));
        let conditions = exceptions.iter().flat_map(|added| &added.exception.conditions);
        let readings: usize =
            conditions.clone().map(|(_, condition)| condition.readings.len()).sum();
        let effort = (conditions.count() + readings * readings) as u64;
        let memory = readings * BYTES_PER_READING + bindings.len() * added.bytes_per_binding;
        let own = Usage { effort, memory };
        let counted = self.ledger.add(&Bill { own, ..Bill::default() });
        counted.map_err(|overrun| LoadError::whole(format!("{subject}: {overrun}")))?;

        let of_bindings = bindings.iter().map(|added| added.fingerprint);
        let attached =
            Fingerprint::of(of_bindings.chain(exceptions.iter().map(|added| added.fingerprint)));
        if let Some(unchanged) = self.shared.policy(added.fingerprint, attached) {
            return Ok(unchanged);
        }
        let mut policy = match added.code {
            Code::Compiled(policy) => *policy,
            Code::Known(essence, read) => {
                let document = Document::parse(essence)
                    .map_err(|error| LoadError::whole(format!("{subject}: {error}")))?;
                checked(document.root(), subject, |root, outline| read(root, added.phase, outline))?
                    .0
            }
        };
        policy.bindings.reserve_exact(bindings.len());
        policy.bindings.extend(bindings.into_iter().map(|added| added.binding));
        policy
            .set_exceptions(exceptions.iter().map(|added| Arc::clone(&added.exception)).collect());
        Ok(self.shared.insert_policy(added.fingerprint, attached, policy, added.summary))
    }

    /// Takes out the constraints whose template is yet to come, and returns a warning for each.
    fn drop_waiting_constraints(&mut self) -> Vec<String> {
        let waiting = self.constraints.extract_if(.., |_, added| {
            added.awaits_template && !self.templates.contains_key(&added.kind.to_lowercase())
        });
        let warnings = waiting.map(|(_, AddedConstraint { kind, origin, .. })| {
            format!("{origin}: no ConstraintTemplate defines {kind} yet. Until one does, this version of the ConfigMap is not in force")
        });
        warnings.collect()
    }

    fn join_constraint(&mut self, name: &str, added: &AddedConstraint) -> Result<Bound, LoadError> {
        let AddedConstraint { object, kind, origin, .. } = added;
        let subject = format!("{origin}: {kind} {}", text::quoted(&object.name()));
        let faulty = |faults: Vec<Fault>| {
            LoadError::of_faults(&subject, &faults)
                .unwrap_or_else(|| LoadError::whole(subject.clone()))
        };
        let overrun = |overrun| LoadError::whole(format!("{subject}: {overrun}"));
        // A template is named after its kind.
        let template = self.templates.get(&kind.to_lowercase());
        let Some(template) =
            template.filter(|added| gatekeeper::kind_of(added.object.json()) == *kind)
        else {
            let all = self.templates.values().map(|added| added.object.json());
            return Err(faulty(vec![gatekeeper::no_template(kind, all)]));
        };
        let Some(compiled) = &template.compiled else {
            return Err(faulty(vec![gatekeeper::no_cel()]));
        };
        let joined = Joined::new(object.json(), template.object.json(), self.cluster, self.point);
        let fingerprint = Fingerprint::of([name, &joined.essence()]);
        if let Some(unchanged) = self.shared.policy(fingerprint, template.fingerprint) {
            let summary = self.shared.summary(fingerprint).unwrap_or_default();
            self.ledger.add(&summary.bill).map_err(overrun)?;
            return Ok(unchanged);
        }
        let (policy, own) = joined.into_policy(name, compiled, self.cluster).map_err(faulty)?;
        let summary =
            Summary { remarks: Remarks::default(), bill: Bill { own, ..Bill::default() } };
        self.ledger.add(&summary.bill).map_err(overrun)?;
        Ok(self.shared.insert_policy(fingerprint, template.fingerprint, policy, Arc::new(summary)))
    }

    /// Warns of each template and each exception that has no effect.
    fn idle_objects(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        let kinds =
            HashSet::<_>::from_iter(self.constraints.values().map(|added| added.kind.as_str()));
        for (name, template) in &self.templates {
            let origin = &template.origin;
            if template.compiled.is_none() {
                warnings.push(format!("{origin}: the template {name} {}", gatekeeper::ONLY_REGO));
            } else if !kinds.contains(&*gatekeeper::kind_of(template.object.json())) {
                warnings.push(format!(
                    "{origin}: the template {name} has no constraint, so it does nothing"
                ));
            }
        }
        let loaded =
            HashSet::<_>::from_iter(self.policies.values().flat_map(|added| &added.reference));
        for (name, added) in &self.exceptions {
            let unknown = added.exception.policies.iter().filter(|meant| !loaded.contains(meant));
            warnings.extend(unknown.map(|[kind, policy]| {
                format!(
                    "{}: the exception {name} names the {kind} {policy}, which is not loaded",
                    added.origin
                )
            }));
        }
        warnings
    }
}

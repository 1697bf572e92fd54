//! Joins a mutating and a validating policy of one name into one policy with two phases.
//!
//! The loader gives a policy for each document, so each is checked, cached and given its exceptions
//! by itself. An engine knows a policy by its name, so the two are joined before they are installed.

use std::sync::Arc;

use doorward_engine::policy::{Context, Declaration, Phase, Policy};
use doorward_object::field::{Edits, Fault};

use crate::LoadedPolicy;

/// Makes one policy of each two that have the same name. `policies` must be sorted by name.
pub fn join_namesakes(policies: Vec<LoadedPolicy>) -> Vec<LoadedPolicy> {
    let mut joined = Vec::<LoadedPolicy>::with_capacity(policies.len());
    for policy in policies {
        match joined.pop_if(|last| last.declaration.name() == policy.declaration.name()) {
            Some(earlier) if has_rules(&earlier, Phase::Mutate) => {
                joined.push(join(earlier, policy))
            }
            Some(earlier) if has_rules(&policy, Phase::Mutate) => {
                joined.push(join(policy, earlier))
            }
            // The mutating policy does nothing, so only the other one is needed.
            Some(earlier) if has_rules(&earlier, Phase::Validate) => joined.push(earlier),
            _ => joined.push(policy),
        }
    }
    joined
}

fn has_rules(policy: &LoadedPolicy, phase: Phase) -> bool {
    !policy.declaration.rules(phase).is_empty()
}

fn join(mutating: LoadedPolicy, validating: LoadedPolicy) -> LoadedPolicy {
    if !has_rules(&validating, Phase::Validate) {
        return mutating;
    }
    let declaration = Arc::new(declare_both(&mutating.declaration, &validating.declaration));
    let policy = Arc::new(Both {
        mutating: mutating.policy,
        validating: validating.policy,
        declaration: Arc::clone(&declaration),
    });
    LoadedPolicy { policy, declaration, ..validating }
}

fn declare_both(mutating: &Declaration, validating: &Declaration) -> Declaration {
    let summary = match mutating.summary() == validating.summary() {
        true => validating.summary().to_owned(),
        false => format!("{}; {}", mutating.summary(), validating.summary()),
    };
    let mut both = Declaration::new(validating.name(), summary);
    both = mutating.rules(Phase::Mutate).iter().cloned().fold(both, Declaration::mutates);
    both = validating.rules(Phase::Validate).iter().cloned().fold(both, Declaration::validates);
    for resource in mutating.resources_read().iter().chain(validating.resources_read()) {
        if !both.resources_read().contains(resource) {
            both = both.reads(resource.clone());
        }
    }
    // `can_deny` and `judges_controllers` stay as they are, since only validations ask for them.
    both.traits = validating.traits.clone();
    let traits = &mut both.traits;
    let added = &mutating.traits;
    traits.is_reinvoked = added.is_reinvoked;
    traits.must_run_once = added.must_run_once;
    traits.reads_anything |= added.reads_anything;
    traits.knows_updates |= added.knows_updates;
    traits.needs_version |= added.needs_version;
    traits.strictest = traits.strictest.min(added.strictest);
    traits.mildest = traits.mildest.max(added.mildest);
    traits.exact_phases.extend(&added.exact_phases);
    traits.reaches = [&added.reaches[..], &traits.reaches].concat();
    both
}

struct Both {
    mutating: Arc<dyn Policy>,
    validating: Arc<dyn Policy>,
    declaration: Arc<Declaration>,
}

impl Policy for Both {
    fn declare(&self) -> Declaration {
        Declaration::clone(&self.declaration)
    }

    fn mutate(&self, context: &Context<'_>, edits: &mut Edits<'_>) -> Result<(), Fault> {
        self.mutating.mutate(context, edits)
    }

    fn validate(&self, context: &Context<'_>) -> Result<(), Fault> {
        self.validating.validate(context)
    }
}

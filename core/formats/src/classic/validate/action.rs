//! What a failure of a rule does, which may depend on the namespace.

use doorward_jmespath::Error;
use doorward_object::field::Field;

use crate::cel_policy::read::parts::{strings, word};
use crate::classic::matching::{Selector, is_among};
use crate::classic::run::Run;

/// The action of a rule or of a whole policy. True stands for `Enforce`, and false for `Audit`.
#[derive(Default)]
pub(in crate::classic) struct Action {
    pub general: Option<bool>,
    overrides: Vec<Override>,
}

struct Override {
    enforces: bool,
    namespaces: Vec<String>,
    selector: Option<Selector>,
}

fn enforces(field: Field<'_>) -> bool {
    word(field, &["Audit", "Enforce", "audit", "enforce"], None).eq_ignore_ascii_case("enforce")
}

impl Action {
    pub(in crate::classic) fn read(general: Field<'_>, overrides: Field<'_>) -> Self {
        let overrides = overrides.set_items().map(|field| Override {
            enforces: enforces(
                field.allow_only(&["action", "namespaces", "namespaceSelector"]).get("action"),
            ),
            namespaces: strings(field.get("namespaces")),
            selector: Selector::read(field.get("namespaceSelector")),
        });
        Self { general: general.if_set().map(enforces), overrides: overrides.collect() }
    }

    /// Whether a rule with this action is enforced for the request, in a policy with the other.
    pub(in crate::classic) fn enforces(
        &self,
        of_policy: &Self,
        run: &Run<'_>,
    ) -> Result<bool, Error> {
        if let Some(own) = self.override_for(run)? {
            return Ok(own);
        }
        // Kyverno decides twice, and denies only if both say so: when it chooses the rules to enforce,
        // and when it reads their results.
        let other = of_policy.override_for(run)?;
        let when_chosen = other.filter(|_| self.overrides.is_empty()).or(self.general);
        let when_read = self.general.or(other);
        Ok([when_chosen, when_read].iter().all(|action| action.or(of_policy.general) == Some(true)))
    }

    /// All that [`Self::enforces`] may give.
    pub(in crate::classic) fn possible<'s>(
        &'s self,
        of_policy: &'s Self,
    ) -> impl Iterator<Item = bool> {
        let own = self.overrides.iter().map(|own| own.enforces);
        let others =
            of_policy.overrides.iter().map(|other| other.enforces && self.general != Some(false));
        own.chain(others).chain([self.general.or(of_policy.general).unwrap_or_default()])
    }

    fn override_for(&self, run: &Run<'_>) -> Result<Option<bool>, Error> {
        for Override { enforces, namespaces, selector } in &self.overrides {
            if !namespaces.is_empty()
                && !is_among(namespaces, &run.context.request().namespace(), run.meter)?
            {
                continue;
            }
            let is_selected = match selector {
                Some(selector) => selector.matches(run.namespace()?, "labels", run.meter)?,
                None => true,
            };
            if is_selected {
                return Ok(Some(*enforces));
            }
        }
        Ok(None)
    }
}

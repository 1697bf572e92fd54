//! The `validate` of a rule.

mod action;
mod check;

use doorward_jmespath::{Error, Value};
use doorward_object::field::{Fault, FaultKind, Field};

pub(super) use action::Action;

use super::cel::Cel;
use super::pod_security::{Exclusion, PodSecurity};
use super::read::Reader;
use super::run::Outcome;
use super::scope::Scope;
use super::template::Template;
use check::{CHECKS, Check, Subject};

pub(super) struct Validation {
    pub action: Action,
    /// Whether an update may go on breaking the rule.
    pub allows_existing: bool,
    message: Template,
    body: Body,
}

enum Body {
    Check(Check),
    PodSecurity(PodSecurity),
    Cel(Cel),
}

impl Validation {
    /// Returns `None` if the rule has nothing that Doorward runs, which is then reported.
    pub(super) fn read(rule: Field<'_>, reader: &mut Reader<'_>) -> Option<Self> {
        const OTHERS: [&str; 4] = ["podSecurity", "cel", "manifests", "assert"];
        const OPTIONS: [&str; 4] =
            ["message", "failureAction", "failureActionOverrides", "allowExistingViolations"];
        let field = rule.get("validate").allow_only(&[CHECKS, OTHERS, OPTIONS].concat());
        reader
            .refuse(field.get("manifests"), "verifies no signatures; leave this policy to Kyverno");
        reader
            .refuse(field.get("assert"), "has no assertion trees; write a pattern, a deny or cel");
        if CHECKS.iter().chain(&OTHERS).filter(|name| field.get(name).is_set()).count() != 1 {
            field.fault(
                FaultKind::Required,
                "needs exactly one of pattern, anyPattern, deny, foreach, podSecurity and cel",
            );
        }
        let body = if field.get("cel").is_set() {
            Body::Cel(Cel::read(
                field.get("cel"),
                rule.get("celPreconditions"),
                &field.get("message").text(),
                reader,
            ))
        } else if let Some(standard) = field.get("podSecurity").if_set() {
            Body::PodSecurity(PodSecurity::read(standard))
        } else {
            Body::Check(Check::read(field, reader)?)
        };
        Some(Self {
            action: Action::read(field.get("failureAction"), field.get("failureActionOverrides")),
            allows_existing: field.get("allowExistingViolations").as_bool() != Some(false)
                && !matches!(body, Body::Cel(_)),
            message: Template::message(field.get("message"), reader.outline),
            body,
        })
    }

    /// Whether it can have a result on DELETE.
    pub(super) fn judges_deletions(&self) -> bool {
        matches!(self.body, Body::Cel(_) | Body::Check(Check::Deny(_) | Check::ForEach(_)))
    }

    pub(super) fn is_pod_security(&self) -> bool {
        matches!(self.body, Body::PodSecurity(_))
    }

    /// `lifted` are the controls of Pod Security that exceptions lift. Returns `None` if nothing is judged.
    pub(super) fn run<'a>(
        &'a self,
        scope: Scope<'_, 'a>,
        lifted: &[&Exclusion],
    ) -> Result<Option<Outcome>, Error> {
        let run = scope.run();
        let object = scope.view().object;
        let (standard, object) = match (&self.body, object) {
            (Body::Cel(cel), _) => return cel.run(run, scope.rule()).map(Some),
            (Body::Check(check), _) => {
                return check.run(
                    scope,
                    Subject { value: object.map(Value::from).as_ref(), message: &self.message },
                );
            }
            (Body::PodSecurity(_), None) => return Ok(None),
            (Body::PodSecurity(standard), Some(object)) => (standard, object),
        };
        let mut faults: Vec<Fault> = standard.faults(run, object, &[])?;
        if faults.is_empty() {
            return Ok(Some(Outcome::Pass));
        }
        if !lifted.is_empty() {
            faults = standard.faults(run, object, lifted)?;
        }
        Ok(Some(if faults.is_empty() {
            Outcome::Skip("a PolicyException lifts the controls that it breaks".to_owned())
        } else {
            Outcome::Fail(faults)
        }))
    }
}

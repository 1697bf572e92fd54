//! The parts of a rule or a policy that are in CEL. Each runs as a policy of its own, with a report of its own.

use doorward_cel::Environment;
use doorward_cel::check::Role;
use doorward_engine::policy::{Bindings, Context, Host, Phase, Policy};
use doorward_jmespath::Error;
use doorward_object::field::{Field, Mode, Report, Trace};
use doorward_object::kubernetes::Check;
use doorward_object::review::Operation::{Connect, Create, Delete, Update};

use super::matching::Block;
use super::read::Reader;
use super::run::{Outcome, Run};
use crate::cel_policy::lint::check_types;
use crate::cel_policy::read::{Outline, parts, selection};
use crate::cel_policy::run::{Matching, NamedRule};
use crate::cel_policy::semantics::{KUBERNETES, Semantics};
use crate::cel_policy::{Binding, CelPolicy};
use crate::diagnostic::Diagnostics;
use crate::ledger::Depth;
use crate::load::Load;

const SEMANTICS: Semantics = Semantics {
    is_native: false,
    errors_always_deny: false,
    stops_at_first_failure: true,
    tests_assume_namespace: true,
    ..KUBERNETES
};

pub(super) struct Cel(Box<CelPolicy>);

impl Cel {
    /// `validate.cel`, or only the conditions if that is absent.
    pub(super) fn read(
        cel: Field<'_>,
        conditions: Field<'_>,
        message: &str,
        reader: &mut Reader<'_>,
    ) -> Self {
        let outline = &mut *reader.outline;
        cel.allow_only(&[
            "expressions",
            "variables",
            "auditAnnotations",
            "paramKind",
            "paramRef",
            "generate",
        ]);
        if cel.is_set() {
            Check::NotEmpty.apply(cel.get("expressions"));
        }
        let param_kind = cel.get("paramKind").if_set().map(selection::param_kind);
        let bare = Environment {
            has_params: param_kind.is_some(),
            forgives_or_value: true,
            ..Environment::default()
        };
        let variables = parts::variables(cel.get("variables"), Vec::new(), bare, outline);
        let environment = Environment { variables: Some(&variables), ..bare };
        let mut validations = parts::validations(cel.get("expressions"), environment, outline);
        for (validation, written) in validations.iter_mut().zip(cel.get("expressions").set_items())
        {
            if written.get("message").text().is_empty() && !message.is_empty() {
                message.clone_into(&mut validation.message);
            }
        }
        let mut param_ref = cel.get("paramRef").if_set().map(selection::param_ref);
        if let Some((reference, own)) = param_ref.as_mut().zip(reader.namespace) {
            if reference.namespace.as_ref().is_some_and(|named| named != own) {
                cel.get("paramRef")
                    .get("namespace")
                    .invalid("a Policy may read only its own namespace");
            }
            reference.namespace = Some(own.to_owned());
        }
        let policy = CelPolicy {
            param_kind,
            conditions: parts::named(conditions, Role::Condition, bare, outline),
            validations: validations.into(),
            annotations: parts::named(
                cel.get("auditAnnotations"),
                Role::Annotation,
                environment,
                outline,
            ),
            variables,
            bindings: vec![Binding { param_ref, ..Binding::implicit(Mode::Enforce) }],
            ..CelPolicy::new(String::new(), &SEMANTICS, Phase::Validate, Matching::default())
        };
        reader.reads.extend_from_slice(policy.declare().resources_read());
        Self(Box::new(policy))
    }

    /// Warns of the wrong types in the `validate.cel` of a rule that has loaded.
    pub(super) fn lint(rule: Field<'_>, load: &mut Load<'_>) {
        let Some(cel) = rule.get("validate").get("cel").if_set() else { return };
        let cluster = load.options.cluster;
        // The checker takes all expressions of an outline for one policy, so each rule is read again by itself.
        let mut outline = Outline::default();
        let mut reader = Reader::new(&mut outline, None);
        let Self(mut policy) = Self::read(cel, rule.get("celPreconditions"), "", &mut reader);
        let may_spare_deletions = ["exclude", "preconditions"]
            .into_iter()
            .any(|part| rule.get(part).json().is_some_and(|json| json.raw().contains("operation")));
        let operations: &[_] = if may_spare_deletions {
            &[Create, Update, Connect]
        } else {
            &[Create, Update, Delete, Connect]
        };
        let rules = Block::read(rule.get("match")).rules(operations, cluster);
        policy.matching.rules =
            rules.into_iter().map(|rule| NamedRule { rule, names: Vec::new() }).collect();
        let mut found = Diagnostics::default();
        let effort = check_types(&policy, &outline, cluster, Depth::Warnings, &mut found);
        load.count_advice(effort);
        found.0.into_iter().for_each(|(severity, fault)| load.note(severity, fault));
    }

    /// An expression that breaks is a failure, as in Kyverno.
    pub(super) fn run(&self, run: &Run<'_>, rule: &str) -> Result<Outcome, Error> {
        let outer = &run.context.host;
        let report = &Report::new(outer.report.explains);
        report.finds_further.set(outer.report.finds_further.get());
        let host = Host { report, bindings: Bindings::All, has_binding: None, ..*outer };
        let ended = self.0.validate(&Context::new(run.context.request(), host));
        let mut findings = report.findings.take();
        let mut own = outer.report.findings.borrow_mut();
        own.annotations.append(&mut findings.annotations);
        findings.caveats.retain(|caveat| !own.caveats.contains(caveat));
        own.caveats.append(&mut findings.caveats);
        own.trace.extend(findings.trace.into_iter().filter_map(|step| match step {
            Trace::Detail(line) => Some(Trace::Detail(line.after(&format!("rule {rule}: ")))),
            _ => None,
        }));
        match (findings.faults.into_iter().chain(ended.err()).next(), report.skip_reason.take()) {
            (Some(fault), _) if fault.detail.is_unjudged => Err(run.interrupt(fault)),
            (Some(fault), _) => Ok(Outcome::Fail(vec![fault])),
            (None, Some(reason)) => Ok(Outcome::Skip(reason)),
            (None, None) => Ok(Outcome::Pass),
        }
    }
}

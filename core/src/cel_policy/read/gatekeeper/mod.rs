//! Gatekeeper's ConstraintTemplates that have CEL, and their constraints.
//!
//! Each constraint becomes one policy. [`join`] writes the constraint and its template as one
//! document, which [`policy`] then reads.

mod constraint;
mod rules;
mod template;

use serde_json::{Value, json};

pub(in crate::cel_policy) use rules::doubts;
pub(in crate::cel_policy) use template::kind_of;

use super::{Outline, Read, Reader, parts, selection};
use crate::cel_policy::format::GATEKEEPER;
use crate::cel_policy::{Binding, CelPolicy, Cluster};
use crate::field::{Fault, FaultKind, Field};
use crate::json::Json;
use crate::policy::Phase;
use crate::state::StoredObject;
use crate::text;

/// Who enforces a constraint. One with `enforcementAction: scoped` has actions for each.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum EnforcementPoint {
    Admission,
    Gator,
}

impl EnforcementPoint {
    /// Gatekeeper's names for it. A write passes both Gatekeeper's webhook and the
    /// ValidatingAdmissionPolicy that Gatekeeper makes of the template's `code`, if it makes one.
    fn names(self, code: Json<'_>) -> &'static [&'static str] {
        let has_native_policy = code.get("generateVAP").and_then(Json::as_bool) != Some(false);
        match self {
            Self::Admission if has_native_policy => &["validation.gatekeeper.sh", "vap.k8s.io"],
            Self::Admission => &["validation.gatekeeper.sh"],
            Self::Gator => &["gator.gatekeeper.sh"],
        }
    }
}

const VERSIONS: &[&str] = &["v1", "v1beta1", "v1alpha1"];

pub(super) const TEMPLATE_READER: Reader = Reader {
    format: &GATEKEEPER,
    ..Reader::new(
        "templates.gatekeeper.sh",
        VERSIONS,
        "ConstraintTemplate",
        Read::Template(template::read),
    )
};

/// A constraint's name is unique only within its kind.
pub(super) const CONSTRAINT_READER: Reader = Reader {
    format: &GATEKEEPER,
    name: |object| format!("{}.{}", object.kind.to_lowercase(), parts::name(object.json)),
    ..Reader::new(
        "constraints.gatekeeper.sh",
        VERSIONS,
        super::ANY_KIND,
        Read::Constraint(constraint::check),
    )
};

pub(in crate::cel_policy) const ONLY_REGO: &str = "has only Rego, which Doorward does not run; give it a K8sNativeValidation engine, or leave it to Gatekeeper";

/// A constraint whose own faults were already reported.
pub(in crate::cel_policy) struct Constraint<'a> {
    pub name: &'a str,
    pub kind: &'a str,
    pub json: Json<'a>,
}

/// Finds the constraint's template among `templates`, and writes the document for [`policy`]. The
/// faults are at the constraint's fields.
pub(in crate::cel_policy) fn join(
    constraint: &Constraint<'_>,
    templates: &[StoredObject],
    cluster: Cluster<'_>,
    point: EnforcementPoint,
) -> Result<String, Vec<Fault>> {
    let at_kind = |kind, problem: String| vec![Fault::new(kind, ["kind"], problem)];
    let mut all = templates.iter().map(StoredObject::json);
    let template = all.find(|it| kind_of(*it) == constraint.kind).ok_or_else(|| {
        let known = Vec::from_iter(templates.iter().map(|it| kind_of(it.json())));
        let unknown = text::unknown(
            "kind",
            constraint.kind,
            text::alike(constraint.kind, known.iter().map(|it| &**it)),
        );
        at_kind(
            FaultKind::Invalid,
            format!("no ConstraintTemplate among the policies defines it: {unknown}"),
        )
    })?;
    let code = template::code_of(template)
        .ok_or_else(|| at_kind(FaultKind::Refused, format!("its template {ONLY_REGO}")))?;
    let parameters = template::parameters(template, constraint.json, cluster)?;
    let (action, _) = Field::faults_of(constraint.json, |root| {
        constraint::action(root.get("spec"), point.names(code))
    });
    let matched = constraint.json.find(&["spec", "match"]);
    let rules = match point {
        EnforcementPoint::Admission => rules::of(matched, &template::operations(template), cluster),
        // gator hands every object to the constraint, in a request that has no operation.
        EnforcementPoint::Gator => Vec::new(),
    };
    let title = template.find_str(&["metadata", "annotations", "metadata.gatekeeper.sh/title"]);
    let raw = |json: Option<Json<'_>>| json.map_or("null", Json::raw).to_owned();
    let given = json!({
        "name": constraint.name, "title": title, "action": action, "parameters": parameters,
        "matchConstraints": {"resourceRules": Value::from(rules)},
    });
    Ok(format!(r#"{{"constraint":{given},"match":{},"source":{}}}"#, raw(matched), code.raw()))
}

pub(in crate::cel_policy) fn policy(
    root: Field<'_>,
    phase: Phase,
    outline: &mut Outline,
) -> CelPolicy {
    let given = root.get("constraint");
    let mode = given.get("action").as_str().map(|it| constraint::mode(&it));
    let binding = Binding {
        objects: Some(constraint::matched(root.get("match"))),
        parameters: given.get("parameters").json().map(StoredObject::copy_of),
        ..Binding::implicit(mode.unwrap_or_default())
    };
    CelPolicy {
        name: given.get("name").text().into_owned(),
        summary: text::one_line(
            &given.get("title").as_str().unwrap_or("A constraint of Gatekeeper".into()),
        ),
        matching: selection::matching(given.get("matchConstraints"), phase),
        idle: mode.is_none().then_some("has no action for an enforcement point that judges writes"),
        bindings: vec![binding],
        ..template::compile(root.get("source"), outline)
    }
}

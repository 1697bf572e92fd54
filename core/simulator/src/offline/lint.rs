//! Finds the mistakes in a set of policies and bindings, for `doorward lint`.

use std::collections::HashSet;
use std::time::Instant;

use doorward_engine::settings::{Settings, Validation};
use doorward_engine::state::{Query, StoredObject};
use doorward_engine::{ALL_CEL, DEFAULT_TIMEOUT, Engine, Verdict, WORKLOADS};
use doorward_formats::{Depth, Foreign, Linted, is_policy, lint, policy_name};
use doorward_object::field::{Fault, FaultKind};
use doorward_object::json::{FieldPath, Json};
use doorward_object::schema::{BuiltIn, Kind, KubernetesVersion, Resource, TypeName};
use doorward_object::source::{Object, SourceDocument};
use doorward_object::text;

use super::{Scenario, Simulator};
use crate::apiserver::{Admission, FindingSource, ManifestError, cluster};

/// The `policy` of a warning about a policy.
const LINT: FindingSource = FindingSource::Lint;

/// Checks policies and bindings, once it has been shown all objects of the input.
pub struct Linter<'e> {
    /// It finds the errors, so that they are the same as those of `check`.
    simulator: Simulator<'e>,
    definitions: Vec<StoredObject>,
    /// The kind and the name of each policy.
    policies: HashSet<[String; 2]>,
    /// The policies among them that read `params` and never ask whether there are any.
    need_params: HashSet<[String; 2]>,
    /// The kind and the name of each policy that a binding names.
    bound: HashSet<[String; 2]>,
    /// The names that the objects checked so far have taken.
    taken: HashSet<[String; 2]>,
    foreign: Foreign,
    /// Whether the input has a document of Kyverno or of Gatekeeper.
    has_foreign: bool,
    /// How many of the documents checked so far Doorward would run, and how many it would not.
    runs: [usize; 2],
    note: Option<String>,
}

fn text_at(object: &Object<'_>, members: &[&str]) -> String {
    object.json.find_str(members).unwrap_or_default().into_owned()
}

fn identity(object: &Object<'_>) -> [String; 2] {
    [object.kind.to_string(), text_at(object, &["metadata", "name"])]
}

fn policy_of(binding: &Object<'_>) -> [String; 2] {
    [binding.kind.trim_end_matches("Binding").to_owned(), text_at(binding, &["spec", "policyName"])]
}

/// Any sign of a test for missing params counts, so that there is no false alarm.
fn needs_params(policy: &Object<'_>) -> bool {
    let spec =
        policy.json.get("spec").filter(|it| it.get("paramKind").is_some()).map_or("", Json::raw);
    spec.contains("params.")
        && !["null", "params.?", "has(params"].iter().any(|it| spec.contains(it))
}

impl<'e> Linter<'e> {
    /// The engine supplies the source of state, whose CRDs give the schemas of custom kinds.
    pub fn new(engine: &'e Engine, settings: &Settings) -> Self {
        let all = Resource::definitions();
        let found =
            engine.state().map(|it| it.find(&Query::all(&all), Instant::now() + DEFAULT_TIMEOUT));
        let (definitions, note) = match found.transpose() {
            Ok(found) => (found.unwrap_or_default(), None),
            Err(cause) => (
                Vec::new(),
                Some(format!(
                    "custom kinds are not checked, because {all} cannot be read: {cause}"
                )),
            ),
        };
        let scenario = Scenario { validation: Validation::Strict, ..Scenario::default() };
        let (simulator, (policies, need_params, bound, taken)) =
            (Simulator::new(engine, settings, scenario), Default::default());
        let (foreign, has_foreign, runs) = Default::default();
        Self {
            simulator,
            definitions,
            policies,
            need_params,
            bound,
            taken,
            foreign,
            has_foreign,
            runs,
            note,
        }
    }

    /// Whether a text may hold an object that matters to a linter.
    pub fn may_need(text: &str) -> bool {
        [
            "AdmissionPolic",
            "admissionregistration",
            "CustomResourceDefinition",
            "kyverno",
            "gatekeeper.sh",
        ]
        .iter()
        .any(|it| text.contains(it))
    }

    /// Takes note of a policy, a binding or a CRD. Other objects are ignored.
    pub fn foresee(&mut self, object: &Object<'_>) {
        let (of, definitions) = (object.type_name(), Resource::definitions());
        match is_policy(of) {
            Ok(true) => {
                self.policies.insert(identity(object));
                self.need_params.extend(needs_params(object).then(|| identity(object)));
            }
            Ok(false) => _ = self.bound.insert(policy_of(object)),
            Err(_) if object.is_definition_fragment() => {}
            Err(_) if (of.group, of.kind) == (definitions.group(), definitions.kind()) => {
                let definition = StoredObject::copy_of(object.json);
                self.definitions.retain(|it| it.name() != definition.name());
                self.definitions.push(definition);
            }
            Err(_) => self.foreign.foresee(object, cluster(KubernetesVersion::DEFAULT, &[])),
        }
    }

    /// How many of the checked documents Doorward would run, and how many it would not. That is
    /// `None` if all are of Kubernetes' own kinds.
    pub fn runs(&self) -> Option<[usize; 2]> {
        self.has_foreign.then_some(self.runs)
    }

    /// Checks an object. Returns `None` if it is not meant as a policy, or as a part of one.
    pub fn lint(
        &mut self,
        document: &SourceDocument,
        object: &Object<'_>,
    ) -> Result<Option<Admission>, ManifestError> {
        let release = self.simulator.release().version;
        let Some(linted) = self.foreign.lint(object, cluster(release, &self.definitions)) else {
            let admission = self.lint_native(document, object)?;
            admission.iter().for_each(|it| self.runs[usize::from(it.is_denied())] += 1);
            return Ok(admission);
        };
        let mut admission = Admission {
            api_version: object.api_version.to_string(),
            kind: object.kind.to_string(),
            namespace: text_at(object, &["metadata", "namespace"]),
            name: text_at(object, &["metadata", "name"]),
            ..Admission::default()
        };
        self.has_foreign = true;
        match linted {
            Ok(Linted { mut remarks, runs }) => {
                remarks.add_tagged(document, object.json);
                remarks.errors.extend(
                    policy_name(object).into_iter().flat_map(|it| self.take_name(None, it)),
                );
                remarks
                    .errors
                    .iter()
                    .for_each(|it| admission.remark(LINT, Verdict::Denied, it, None));
                remarks
                    .warnings
                    .iter()
                    .for_each(|it| admission.remark(LINT, Verdict::Warned, it, None));
                runs.into_iter()
                    .for_each(|runs| self.runs[usize::from(!runs || admission.is_denied())] += 1);
            }
            Err(error) => admission.notes.push(format!("a policy is not checked: {error}")),
        }
        Ok(Some(admission))
    }

    fn lint_native(
        &mut self,
        document: &SourceDocument,
        object: &Object<'_>,
    ) -> Result<Option<Admission>, ManifestError> {
        let of = object.type_name();
        if is_policy(of).is_err() && !is_misnamed(of) {
            return Ok(None);
        }
        let mut admission = self.simulator.judge(object)?.admission;
        let release = self.simulator.release().version;
        // A cluster that is too old for the kind leaves the policy to Doorward.
        let is_for_doorward = BuiltIn::find(of)
            .and_then(|it| it.lifetime.since)
            .is_some_and(|since| release < since && since <= KubernetesVersion::DEFAULT);
        admission.findings.retain(|it| it.source == FindingSource::ApiServer && !is_for_doorward);
        admission.notes.extend(self.note.take().map(|it| text::printable(&it).into_owned()));
        let cluster = cluster(release, &self.definitions);
        let mut warnings = Vec::new();
        match (lint(of, object.json, cluster, Depth::Warnings), is_policy(of)) {
            (Some(Ok(mut remarks)), Ok(is_policy)) => {
                remarks.add_tagged(document, object.json);
                let tagged = Vec::from_iter(document.tagged_in(object.json).map(|it| it.0));
                admission.findings.retain(|it| !tagged.contains(&it.field));
                admission.refuse_all_new(&remarks.errors, None, Validation::Strict);
                warnings = remarks.warnings;
                warnings.extend(self.beside_the_others(object, is_policy));
            }
            (Some(Err(error)), _) => {
                admission.notes.push(format!("a policy is not checked: {error}"))
            }
            (_, Err(_)) if admission.is_denied() => admission.notes.clear(),
            (_, Err(why)) => admission.object_to_kind(
                &Fault::new(FaultKind::NotSupported, ["kind"], why),
                Some(Validation::Strict),
            ),
            _ => {}
        }
        warnings.iter().for_each(|it| admission.remark(LINT, Verdict::Warned, it, None));
        Ok(Some(self.simulator.without_repeated_notes(admission)))
    }

    /// What is wrong with an object only in view of the others.
    fn beside_the_others(&mut self, object: &Object<'_>, is_policy: bool) -> Vec<Fault> {
        let at_name = |problem: &str| Fault::new(FaultKind::Invalid, ["metadata", "name"], problem);
        let ([kind, name], mut faults) = (identity(object), Vec::new());
        if is_policy && !self.bound.contains(&identity(object)) {
            faults.push(at_name("the policy has no binding, so it does nothing"));
        }
        let meant = policy_of(object);
        if !is_policy && !meant[1].is_empty() && !self.policies.contains(&meant) {
            let known = self.policies.iter().filter(|it| it[0] == meant[0]).map(|it| &*it[1]);
            let unknown = text::unknown("policy", &meant[1], text::alike(&meant[1], known));
            let field = FieldPath::from(["spec", "policyName"]);
            faults.push(Fault::new(
                FaultKind::Invalid,
                field,
                format_args!("the binding does nothing: {unknown}"),
            ));
        }
        if !is_policy
            && self.need_params.contains(&meant)
            && object.json.find(&["spec", "paramRef"]).is_none()
        {
            faults.push(at_name("the binding has no paramRef, so its policy gets null as params"));
        }
        faults.extend(self.take_name((!is_policy).then_some(kind), name));
        faults
    }

    /// Takes a name for a binding of this kind, or else for a policy. In Doorward, all policies share
    /// their names.
    fn take_name(&mut self, binding: Option<String>, name: String) -> Vec<Fault> {
        let (own, mut problems) =
            (self.simulator.engine.policies().iter().filter(|it| it.is_enabled), Vec::new());
        if binding.is_none()
            && own.map(|it| &*it.name).chain([ALL_CEL, WORKLOADS]).any(|it| it == name)
        {
            problems.push("Doorward cannot load this: the name is taken by Doorward itself");
        }
        if !name.is_empty() && !self.taken.insert([binding.unwrap_or_default(), name]) {
            problems.push("the name is already used, so Doorward cannot load both");
        }
        problems.iter().map(|it| Fault::new(FaultKind::Invalid, ["metadata", "name"], it)).collect()
    }
}

/// Whether a type that is no policy or binding looks like a misspelling of one.
fn is_misnamed(of: TypeName<'_>) -> bool {
    if ["policies.kyverno.io", "templates.gatekeeper.sh", "constraints.gatekeeper.sh"]
        .contains(&of.group)
    {
        return true;
    }
    let is_like_ours = of.group.starts_with("admissionregistration");
    match of.kind.contains("AdmissionPolic") {
        true => is_like_ours || !of.group.contains('.') || of.group.ends_with("k8s.io"),
        false => is_like_ours && Kind::built_in(of).is_none() && !of.kind.contains("Webhook"),
    }
}

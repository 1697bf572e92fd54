//! A set of policies and bindings, gathered one object at a time from any source.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::read::gatekeeper::{self, Constraint, EnforcementPoint};
use super::read::{self, Outline, Read, ReadPolicy};
use super::run::Exception;
use super::shared::{Bound, SharedPolicies, Source};
use super::{Binding, CelPolicy, Cluster, Depth, Remarks};
use crate::field::{Fault, FaultKind, Field};
use crate::json::{Document, FieldPath, Json};
use crate::policy::Phase;
use crate::source::Object;
use crate::state::StoredObject;
use crate::text;

/// The objects that were added so far, by name.
///
/// Adding and finishing compile expressions, so both must run within
/// [`with_room_to_parse`](crate::cel::with_room_to_parse).
pub(crate) struct PolicySet<'a> {
    shared: &'a mut SharedPolicies,
    reserved: &'a [&'a str],
    cluster: Cluster<'a>,
    policies: BTreeMap<String, AddedPolicy>,
    bindings: BTreeMap<(String, Phase), Box<AddedBinding>>,
    exceptions: BTreeMap<String, AddedException>,
    templates: BTreeMap<String, Kept>,
    /// A constraint can be compiled only once its template has come.
    constraints: BTreeMap<String, Kept>,
    point: EnforcementPoint,
}

/// Why one object cannot join a set.
#[derive(Debug, thiserror::Error)]
#[error("{problem}")]
pub(crate) struct LoadError {
    /// The field at fault, or the root if the error is about the whole object.
    pub field: FieldPath,
    /// Whether the object may be right, but needs what Doorward does not have.
    pub is_unsupported: bool,
    problem: String,
}

#[derive(Default)]
pub(crate) struct Loaded {
    /// The policies, sorted by name.
    pub policies: Vec<Bound>,
    pub warnings: Vec<String>,
}

struct AddedPolicy {
    source: Source,
    read: ReadPolicy,
    /// The compiled policy, or `None` if an earlier load compiled the same source.
    compiled: Option<Box<CelPolicy>>,
    remarks: Remarks,
    /// The kind and the name by which an exception names the policy, unless a binding names it.
    reference: Option<[String; 2]>,
    origin: String,
}

struct AddedBinding {
    binding: Binding,
    essence: String,
    policy: String,
    origin: String,
}

struct AddedException {
    exception: Arc<Exception>,
    essence: String,
    origin: String,
}

/// A template or a constraint, as it was written.
struct Kept {
    object: StoredObject,
    kind: String,
    /// Whether it is a template that has no CEL.
    is_rego: bool,
    origin: String,
}

pub(super) fn reference_to(policy: &Object<'_>) -> [String; 2] {
    [
        policy.kind.to_string(),
        policy.json.find_str(&["metadata", "name"]).unwrap_or_default().into_owned(),
    ]
}

/// Runs `read` on an object, and fails if it finds a fault. `subject` names the object.
fn checked<T>(
    object: Json<'_>,
    subject: &str,
    read: impl FnOnce(Field<'_>, &mut Outline) -> T,
) -> Result<(T, Outline), LoadError> {
    let mut outline =
        Outline::of(object).map_err(|excess| LoadError::of_fault(subject, &excess))?;
    let (result, mut faults) = Field::faults_of(object, |root| read(root, &mut outline));
    faults.splice(..0, outline.faults.drain(..));
    faults.extend(outline.excess().cloned());
    LoadError::of_faults(subject, &faults).map_or(Ok((result, outline)), Err)
}

impl<'a> PolicySet<'a> {
    /// `reserved` are the names that no policy may have.
    pub fn new(
        reserved: &'a [&'a str],
        cluster: Cluster<'a>,
        shared: &'a mut SharedPolicies,
    ) -> Self {
        shared.prune();
        let (policies, bindings, exceptions, templates, constraints) = Default::default();
        let point = EnforcementPoint::Admission;
        Self {
            shared,
            reserved,
            cluster,
            policies,
            bindings,
            exceptions,
            templates,
            constraints,
            point,
        }
    }

    pub fn enforced_at(self, point: EnforcementPoint) -> Self {
        Self { point, ..self }
    }

    /// Adds an object, and returns the mistakes in it that do not keep it from loading. `origin`
    /// says where it comes from, for warnings and for the errors of later objects. After an error
    /// the set is as it was, so a caller may go on.
    pub fn add(&mut self, object: &Object<'_>, origin: String) -> Result<Remarks, LoadError> {
        let reader = read::reader_of(object.type_name()).map_err(LoadError::whole)?;
        let ([kind, written], name, json) =
            (reference_to(object), (reader.name)(object), object.json);
        let (subject, phase) = (&format!("{kind} {}", text::quoted(&written)), reader.phase);
        let is_new = |earlier: Option<&String>| match earlier {
            Some(earlier) => {
                Err(LoadError::whole(format!("{subject}: the name is already used at {earlier}")))
            }
            None => Ok(()),
        };
        let (mut remarks, cluster) = (Remarks::default(), self.cluster);
        let mut remark = |policy: Option<&CelPolicy>, outline: &Outline| {
            remarks.add(reader, json, policy, outline, cluster, Depth::Warnings);
            outline.excess().map_or(Ok(()), |excess| Err(LoadError::of_fault(subject, excess)))
        };
        let keep = |is_rego, origin| Kept {
            object: StoredObject::copy_of(json),
            kind: kind.clone(),
            is_rego,
            origin,
        };
        match reader.read {
            Read::Policy(read) => {
                let (mut policy, outline) = checked(json, subject, |root, outline| {
                    let source = Source { phase, json: (reader.essence)(root).into() };
                    self.unless_known(source, read, origin, || read(root, phase, outline))
                })?;
                is_new(self.origin_of(&name))?;
                if self.reserved.contains(&&*name) {
                    return Err(LoadError::whole(format!(
                        "{subject}: the name is taken by Doorward itself"
                    )));
                }
                if let Some(compiled) = &policy.compiled {
                    remark(Some(compiled), &outline)?;
                    policy.remarks = remarks;
                }
                remarks = policy.remarks.clone();
                policy.reference = (!reader.format.is_native).then_some([kind, written]);
                self.policies.insert(name, policy);
            }
            Read::Binding(read) => {
                let ((essence, (binding, policy)), outline) =
                    checked(json, subject, |root, _| ((reader.essence)(root), read(root, phase)))?;
                let key = (name, phase);
                is_new(self.bindings.get(&key).map(|it| &it.origin))?;
                remark(None, &outline)?;
                self.bindings
                    .insert(key, Box::new(AddedBinding { binding, essence, policy, origin }));
            }
            Read::Exception(read) => {
                let ((essence, exception), outline) = checked(json, subject, |root, outline| {
                    ((reader.essence)(root), Arc::new(read(root, outline)))
                })?;
                is_new(self.exceptions.get(&name).map(|it| &it.origin))?;
                remark(None, &outline)?;
                self.exceptions.insert(name, AddedException { exception, essence, origin });
            }
            Read::Template(read) => {
                let (code, outline) = checked(json, subject, read)?;
                is_new(self.templates.get(&name).map(|it| &it.origin))?;
                remark(code.as_ref(), &outline)?;
                self.templates.insert(name, keep(code.is_none(), origin));
            }
            Read::Constraint(check) => {
                checked(json, subject, |root, _| check(root))?;
                is_new(self.origin_of(&name))?;
                remarks.warnings = gatekeeper::doubts(json, cluster);
                self.constraints.insert(name, keep(false, origin));
            }
            Read::Refused(advice) => {
                _ = checked(json, subject, |root, _| read::refuse_kind(root, advice))?
            }
            Read::Needless(check) => _ = checked(json, subject, |root, _| check(root))?,
        }
        Ok(remarks)
    }

    fn origin_of(&self, policy: &str) -> Option<&String> {
        let constraint = self.constraints.get(policy).map(|it| &it.origin);
        self.policies.get(policy).map(|it| &it.origin).or(constraint)
    }

    /// Calls `compile` only if no earlier load has compiled the same source.
    fn unless_known(
        &self,
        source: Source,
        read: ReadPolicy,
        origin: String,
        compile: impl FnOnce() -> CelPolicy,
    ) -> AddedPolicy {
        let (source, compiled, remarks) = match self.shared.known(&source) {
            Some((known, remarks)) => (known, None, remarks),
            None => (source, Some(Box::new(compile())), Remarks::default()),
        };
        AddedPolicy { source, read, compiled, remarks, reference: None, origin }
    }

    /// Joins each policy with its bindings and its exceptions, and each constraint with its template.
    pub fn finish(mut self) -> Result<Loaded, LoadError> {
        let mut warnings = self.idle_objects();
        let mut by_policy: HashMap<String, Vec<_>> = HashMap::new();
        for ((name, phase), added) in std::mem::take(&mut self.bindings) {
            let AddedBinding { policy, origin, .. } = &*added;
            let bindable = || self.policies.iter().filter(|(_, it)| it.reference.is_none());
            if self
                .policies
                .get(policy)
                .is_some_and(|it| it.source.phase == phase && it.reference.is_none())
            {
                by_policy.entry(policy.clone()).or_default().push(added);
            } else {
                let unknown =
                    text::unknown("policy", policy, bindable().map(|(name, _)| name.as_str()));
                warnings.push(format!("{origin}: the binding {name} does nothing: {unknown}"));
            }
        }
        self.join_constraints()?;
        let mut policies = Vec::with_capacity(self.policies.len());
        for (name, AddedPolicy { source, read, compiled, remarks, reference, origin }) in
            self.policies
        {
            let bindings = by_policy.remove(&name).unwrap_or_default();
            let is_for_it = |it: &&AddedException| {
                reference.iter().any(|own| it.exception.policies.contains(own))
            };
            let exceptions = Vec::from_iter(self.exceptions.values().filter(is_for_it));
            let essences = bindings.iter().map(|it| &*it.essence);
            let essences =
                String::from_iter(essences.chain(exceptions.iter().map(|it| &*it.essence)));
            let bound = match self.shared.get(&source, &essences) {
                Some(unchanged) => unchanged,
                None => {
                    let mut policy = match compiled {
                        Some(policy) => *policy,
                        None => compile(&source, read, &origin)?,
                    };
                    policy.bindings.extend(bindings.into_iter().map(|it| it.binding));
                    policy.set_exceptions(
                        exceptions.iter().map(|it| Arc::clone(&it.exception)).collect(),
                    );
                    self.shared.insert(source, &essences, policy, remarks)
                }
            };
            let unbound = bound.policy.bindings.is_empty().then_some("has no binding");
            if let Some(why) = bound.policy.idle.or(unbound) {
                warnings.push(format!("{origin}: the policy {name} {why}, so it does nothing"));
            }
            policies.push(bound);
        }
        Ok(Loaded { policies, warnings })
    }

    fn join_constraints(&mut self) -> Result<(), LoadError> {
        let templates = Vec::from_iter(self.templates.values().map(|it| it.object.clone()));
        for (name, Kept { object, kind, origin, .. }) in std::mem::take(&mut self.constraints) {
            let constraint = Constraint { name: &name, kind: &kind, json: object.json() };
            let json = gatekeeper::join(&constraint, &templates, self.cluster, self.point)
                .map_err(|faults| {
                    let subject = format!("{origin}: {kind} {}", text::quoted(&object.name()));
                    LoadError::of_faults(&subject, &faults)
                        .unwrap_or_else(|| LoadError::whole(subject))
                })?;
            let source = Source { phase: Phase::Validate, json: json.into() };
            let (read, remarks) = (gatekeeper::policy, Remarks::default());
            self.policies.insert(
                name,
                AddedPolicy { source, read, compiled: None, remarks, reference: None, origin },
            );
        }
        Ok(())
    }

    /// Warns of each template and each exception that has no effect.
    fn idle_objects(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        for (name, Kept { object, is_rego, origin, .. }) in &self.templates {
            let kind = gatekeeper::kind_of(object.json());
            if *is_rego {
                warnings.push(format!("{origin}: the template {name} {}", gatekeeper::ONLY_REGO));
            } else if self.constraints.values().all(|it| it.kind != kind) {
                warnings.push(format!(
                    "{origin}: the template {name} has no constraint, so it does nothing"
                ));
            }
        }
        for (name, AddedException { exception, origin, .. }) in &self.exceptions {
            let is_unknown = |meant: &&[String; 2]| {
                self.policies.values().all(|it| it.reference.as_ref() != Some(meant))
            };
            warnings.extend(exception.policies.iter().filter(is_unknown).map(|[kind, policy]| {
                format!(
                    "{origin}: the exception {name} names the {kind} {policy}, which is not loaded"
                )
            }));
        }
        warnings
    }
}

impl LoadError {
    fn whole(problem: String) -> Self {
        Self { field: FieldPath::root(), is_unsupported: false, problem }
    }

    fn of_fault(subject: &str, fault: &Fault) -> Self {
        Self { field: fault.field().clone(), ..Self::whole(format!("{subject}: {fault}")) }
    }

    /// Builds an error that shows one fault and counts the others. Returns `None` if there are no
    /// faults.
    fn of_faults(subject: &str, faults: &[Fault]) -> Option<Self> {
        // Mending the other faults would be in vain if Doorward cannot run the object anyway.
        let refusal = faults.iter().find(|it| it.kind() == FaultKind::Refused);
        let first = refusal.or(faults.first())?;
        let problem = match faults.len() - 1 {
            0 => format!("{subject}: {first}"),
            count => format!("{subject}: {first} (and {count} more)"),
        };
        Some(Self { field: first.field().clone(), is_unsupported: refusal.is_some(), problem })
    }
}

/// Compiles a source that is known to be valid: a constraint with its template, or a policy of an
/// earlier load whose bindings or exceptions have changed.
fn compile(source: &Source, read: ReadPolicy, origin: &str) -> Result<CelPolicy, LoadError> {
    let document = Document::parse(&*source.json)
        .map_err(|error| LoadError::whole(format!("{origin}: {error}")))?;
    Ok(checked(document.root(), origin, |root, outline| read(root, source.phase, outline))?.0)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::cel::with_room_to_parse;
    use crate::schema::KubernetesVersion;
    use crate::source::objects;

    fn add(set: &mut PolicySet<'_>, expression: &str, origin: &str) -> Result<(), LoadError> {
        let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["*"], "resources": ["pods"]});
        let policy = json!({
            "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingAdmissionPolicy",
            "metadata": {"name": "p"},
            "spec": {"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": expression}]},
        });
        let document = Document::parse(policy.to_string()).unwrap();
        set.add(&objects(document.root()).remove(0).unwrap(), origin.to_owned()).map(drop)
    }

    #[test]
    fn an_object_that_is_refused_leaves_the_set_as_it_was() {
        let gather = || {
            let mut shared = SharedPolicies::default();
            let cluster = crate::apiserver::cluster(KubernetesVersion::DEFAULT, &[]);
            let mut set = PolicySet::new(&[], cluster, &mut shared);
            let broken = add(&mut set, "1 +", "first").unwrap_err();
            assert_eq!(broken.field.to_string(), "spec.validations[0].expression");
            add(&mut set, "true", "second").unwrap();
            let repeated = add(&mut set, "false", "third").unwrap_err();
            assert!(repeated.to_string().ends_with("already used at second"), "{repeated}");
            set.finish().unwrap().warnings
        };
        let warnings = with_room_to_parse(gather).unwrap();
        assert_eq!(warnings, ["second: the policy p has no binding, so it does nothing"]);
    }
}

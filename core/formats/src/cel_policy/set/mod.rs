//! A set of policies and bindings, gathered one object at a time from any source.

mod error;
mod join;
mod ledger;

use std::collections::BTreeMap;
use std::sync::Arc;

use doorward_engine::policy::Phase;
use doorward_engine::state::StoredObject;
use doorward_object::field::Field;
use doorward_object::json::Json;
use doorward_object::source::Object;
use doorward_object::text;

pub use error::LoadError;

use super::read::{self, Outline, Read, ReadPolicy, Reader};
use super::run::Exception;
use super::{Binding, CelPolicy, Cluster, Remarks};
use crate::cache::{Bound, Fingerprint, SharedPolicies, Summary};
use crate::gatekeeper::{self, Doubt, EnforcementPoint, Template};
use ledger::Ledger;

/// The objects that were added so far, by name.
///
/// Adding and finishing compile expressions, so both must run within
/// [`with_room_to_parse`](doorward_cel::with_room_to_parse).
pub struct PolicySet<'a> {
    shared: &'a mut SharedPolicies,
    reserved: &'a [&'a str],
    cluster: Cluster<'a>,
    point: EnforcementPoint,
    /// Whether a constraint that is added now may lack its template, and then only gives a warning.
    pub awaits_templates: bool,
    ledger: Ledger,
    policies: BTreeMap<String, AddedPolicy>,
    bindings: BTreeMap<(String, Phase), Box<AddedBinding>>,
    exceptions: BTreeMap<String, AddedException>,
    templates: BTreeMap<String, AddedTemplate>,
    /// A constraint can become a policy only once its template has come.
    constraints: BTreeMap<String, AddedConstraint>,
}

/// The result of a load.
#[derive(Default)]
pub struct Loaded {
    /// The policies, sorted by name.
    pub policies: Vec<Bound>,
    /// The mistakes that keep nothing from loading.
    pub warnings: Vec<String>,
}

struct AddedPolicy {
    code: Code,
    phase: Phase,
    fingerprint: Fingerprint,
    summary: Arc<Summary>,
    bytes_per_binding: usize,
    /// The kind and the name by which an exception names the policy, unless a binding names it.
    reference: Option<[String; 2]>,
    origin: String,
}

enum Code {
    Compiled(Box<CelPolicy>),
    /// An earlier load has compiled this essence. It is read again only if its bindings or its
    /// exceptions have changed.
    Known(String, ReadPolicy),
}

struct AddedBinding {
    binding: Binding,
    fingerprint: Fingerprint,
    policy: String,
    origin: String,
}

struct AddedException {
    exception: Arc<Exception>,
    fingerprint: Fingerprint,
    origin: String,
}

struct AddedTemplate {
    object: StoredObject,
    /// `None` if it has no CEL.
    compiled: Option<Arc<Template>>,
    fingerprint: Fingerprint,
    origin: String,
}

struct AddedConstraint {
    object: StoredObject,
    kind: String,
    origin: String,
    awaits_template: bool,
}

/// The object that is being added.
struct Incoming<'a> {
    json: Json<'a>,
    reader: &'static Reader,
    /// Its kind and its name as they are written.
    reference: [String; 2],
    /// The same, for messages.
    subject: String,
    /// Its name in Doorward.
    name: String,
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

impl Incoming<'_> {
    fn read<T>(
        &self,
        read: impl FnOnce(Field<'_>, &mut Outline) -> T,
    ) -> Result<(T, Outline), LoadError> {
        checked(self.json, &self.subject, read)
    }

    fn error(&self, problem: impl std::fmt::Display) -> LoadError {
        LoadError::whole(format!("{}: {problem}", self.subject))
    }

    /// `earlier` is the origin of another object of this name.
    fn check_name(&self, earlier: Option<&String>) -> Result<(), LoadError> {
        earlier.map_or(Ok(()), |origin| {
            Err(self.error(format_args!("the name is already used at {origin}")))
        })
    }
}

impl<'a> PolicySet<'a> {
    /// `reserved` are the names that no policy may have.
    pub fn new(
        reserved: &'a [&'a str],
        cluster: Cluster<'a>,
        shared: &'a mut SharedPolicies,
    ) -> Self {
        shared.prune();
        Self {
            shared,
            reserved,
            cluster,
            point: EnforcementPoint::Admission,
            awaits_templates: false,
            ledger: Ledger::default(),
            policies: BTreeMap::new(),
            bindings: BTreeMap::new(),
            exceptions: BTreeMap::new(),
            templates: BTreeMap::new(),
            constraints: BTreeMap::new(),
        }
    }

    /// Sets whose actions count for a constraint.
    pub fn enforced_at(self, point: EnforcementPoint) -> Self {
        Self { point, ..self }
    }

    /// Adds an object, and returns the mistakes in it that do not keep it from loading. `origin`
    /// says where it comes from, for warnings and for the errors of later objects. After an error
    /// the set is as it was, so a caller may go on.
    pub fn add(&mut self, object: &Object<'_>, origin: String) -> Result<Remarks, LoadError> {
        let reader = read::reader_of(object.type_name()).map_err(LoadError::whole)?;
        let reference = reference_to(object);
        let new = Incoming {
            json: object.json,
            reader,
            subject: format!("{} {}", reference[0], text::quoted(&reference[1])),
            reference,
            name: (reader.name)(object),
            origin,
        };
        match reader.read {
            Read::Policy(read) => self.add_policy(new, read),
            Read::Binding(read) => self.add_binding(new, read),
            Read::Exception(read) => self.add_exception(new, read),
            Read::Template(read) => self.add_template(new, read),
            Read::Constraint(check) => self.add_constraint(new, check),
            Read::Refused(advice) => {
                new.read(|root, _| read::refuse_kind(root, advice)).map(|_| Remarks::default())
            }
            Read::Needless(check) => new.read(|root, _| check(root)).map(|_| Remarks::default()),
        }
    }

    fn add_policy(&mut self, new: Incoming<'_>, read: ReadPolicy) -> Result<Remarks, LoadError> {
        let phase = new.reader.phase;
        let ((code, fingerprint), outline) = new.read(|root, outline| {
            let essence = (new.reader.essence)(root);
            let fingerprint = Fingerprint::of([phase.as_str(), &essence]);
            let code = match self.shared.summary(fingerprint) {
                Some(_) => Code::Known(essence, read),
                None => Code::Compiled(Box::new(read(root, phase, outline))),
            };
            (code, fingerprint)
        })?;
        new.check_name(self.origin_of(&new.name))?;
        if self.reserved.contains(&&*new.name) {
            return Err(new.error("the name is taken by Doorward itself; rename the policy, or leave the built-in one out of enable"));
        }
        let summary = match &code {
            Code::Compiled(policy) => self.examine(&new, Some(policy), &outline)?,
            Code::Known(..) => {
                self.count_known(&new, self.shared.summary(fingerprint).unwrap_or_default())?
            }
        };
        let remarks = summary.remarks.clone();
        let reference = (!new.reader.format.is_native).then_some(new.reference);
        let added = AddedPolicy {
            code,
            phase,
            fingerprint,
            summary,
            bytes_per_binding: read::bytes_per_binding(new.json),
            reference,
            origin: new.origin,
        };
        self.policies.insert(new.name, added);
        Ok(remarks)
    }

    fn add_binding(
        &mut self,
        new: Incoming<'_>,
        read: fn(Field<'_>, Phase) -> (Binding, String),
    ) -> Result<Remarks, LoadError> {
        let phase = new.reader.phase;
        let ((essence, (binding, policy)), outline) =
            new.read(|root, _| ((new.reader.essence)(root), read(root, phase)))?;
        let key = (new.name.clone(), phase);
        new.check_name(self.bindings.get(&key).map(|earlier| &earlier.origin))?;
        let summary = self.examine(&new, None, &outline)?;
        let fingerprint = Fingerprint::of([essence]);
        self.bindings.insert(
            key,
            Box::new(AddedBinding { binding, fingerprint, policy, origin: new.origin }),
        );
        Ok(summary.remarks.clone())
    }

    fn add_exception(
        &mut self,
        new: Incoming<'_>,
        read: fn(Field<'_>, &mut Outline) -> Exception,
    ) -> Result<Remarks, LoadError> {
        let ((essence, exception), outline) =
            new.read(|root, outline| ((new.reader.essence)(root), read(root, outline)))?;
        new.check_name(self.exceptions.get(&new.name).map(|earlier| &earlier.origin))?;
        let summary = self.examine(&new, None, &outline)?;
        let fingerprint = Fingerprint::of([essence]);
        let exception = self.shared.exception(fingerprint, exception);
        self.exceptions
            .insert(new.name, AddedException { exception, fingerprint, origin: new.origin });
        Ok(summary.remarks.clone())
    }

    fn add_template(
        &mut self,
        new: Incoming<'_>,
        read: fn(Field<'_>, &mut Outline) -> Option<Template>,
    ) -> Result<Remarks, LoadError> {
        new.check_name(self.templates.get(&new.name).map(|earlier| &earlier.origin))?;
        let fingerprint = Fingerprint::of([new.json.raw()]);
        let (compiled, summary) = match self.shared.template(fingerprint) {
            Some((template, summary)) => (Some(template), self.count_known(&new, summary)?),
            None => {
                let (template, outline) = new.read(read)?;
                let template = template.map(Arc::new);
                let summary =
                    self.examine(&new, template.as_ref().map(|template| &template.code), &outline)?;
                if let Some(template) = &template {
                    self.shared.insert_template(fingerprint, template, Arc::clone(&summary));
                }
                (template, summary)
            }
        };
        let object = StoredObject::copy_of(new.json);
        self.templates
            .insert(new.name, AddedTemplate { object, compiled, fingerprint, origin: new.origin });
        Ok(summary.remarks.clone())
    }

    fn add_constraint(
        &mut self,
        new: Incoming<'_>,
        check: fn(Field<'_>),
    ) -> Result<Remarks, LoadError> {
        let ((), outline) = new.read(|root, _| check(root))?;
        new.check_name(self.origin_of(&new.name))?;
        self.ledger.add(&outline.budget.bill()).map_err(|overrun| new.error(overrun))?;
        let mut remarks = Remarks {
            errors: Vec::new(),
            warnings: gatekeeper::doubts(new.json, self.cluster, &[Doubt::Misspelt]),
        };
        self.ledger.add_warnings(&mut remarks, 0);
        let [kind, _] = new.reference;
        let object = StoredObject::copy_of(new.json);
        self.constraints.insert(
            new.name,
            AddedConstraint {
                object,
                kind,
                origin: new.origin,
                awaits_template: self.awaits_templates,
            },
        );
        Ok(remarks)
    }

    /// Lints a document that has just been read, and counts it.
    fn examine(
        &mut self,
        new: &Incoming<'_>,
        policy: Option<&CelPolicy>,
        outline: &Outline,
    ) -> Result<Arc<Summary>, LoadError> {
        let mut remarks = Remarks::default();
        let effort =
            remarks.add(new.reader, new.json, policy, outline, self.cluster, self.ledger.depth());
        if let Some(excess) = outline.excess() {
            return Err(LoadError::of_fault(&new.subject, excess));
        }
        let mut bill = outline.budget.bill();
        bill.own.memory += ledger::bytes_of(&remarks.errors);
        bill.own.memory += policy.map_or(0, |policy| 2 * policy.summary.len());
        self.ledger.add(&bill).map_err(|overrun| new.error(overrun))?;
        self.ledger.add_warnings(&mut remarks, effort);
        Ok(Arc::new(Summary { remarks, bill }))
    }

    /// Counts a document that an earlier load has examined.
    fn count_known(
        &mut self,
        new: &Incoming<'_>,
        mut summary: Arc<Summary>,
    ) -> Result<Arc<Summary>, LoadError> {
        self.ledger.add(&summary.bill).map_err(|overrun| new.error(overrun))?;
        if !summary.remarks.warnings.is_empty() {
            self.ledger.add_warnings(&mut Arc::make_mut(&mut summary).remarks, 0);
        }
        Ok(summary)
    }

    fn origin_of(&self, policy: &str) -> Option<&String> {
        let constraint = self.constraints.get(policy).map(|added| &added.origin);
        self.policies.get(policy).map(|added| &added.origin).or(constraint)
    }
}

#[cfg(test)]
mod tests {
    use doorward_cel::with_room_to_parse;
    use doorward_object::json::Document;
    use doorward_object::schema::KubernetesVersion;
    use doorward_object::source::objects;
    use serde_json::json;

    use super::*;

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
            let cluster = Cluster {
                release: KubernetesVersion::DEFAULT,
                definitions: &[],
                conform: |_, _| Vec::new(),
            };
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

//! Reads each policy format into the one model that Doorward runs.
//!
//! Each format has a module here, and a row in `READERS` for each of its kinds.

mod outline;
pub(crate) mod parts;
mod refused;
pub(crate) mod selection;
mod size;

use doorward_engine::policy::Phase::{self, Mutate, Validate};
use doorward_object::field::{FaultKind, Field};
use doorward_object::kubernetes::Check;
use doorward_object::schema::TypeName;
use doorward_object::source::Object;
use doorward_object::text;

pub(crate) use outline::{Outline, Written};
pub(crate) use size::bytes_per_binding;

use super::run::Exception;
use super::semantics::{GATEKEEPER, Semantics};
use super::{Binding, CelPolicy};
use crate::{gatekeeper, kubernetes, kyverno};

/// Stands for every kind of a group.
pub(crate) const ANY_KIND: &str = "";

/// How the objects of one kind are read.
pub(crate) struct Reader {
    pub group: &'static str,
    /// An empty list stands for any version.
    pub versions: &'static [&'static str],
    pub kind: &'static str,
    pub phase: Phase,
    pub format: &'static Semantics,
    /// The name that the object has in Doorward.
    pub name: fn(&Object<'_>) -> String,
    /// Checks the object's top-level fields and metadata, and returns as JSON the parts that `read`
    /// depends on. Two objects with the same result mean the same, so a reload need not compile the
    /// second.
    pub essence: fn(Field<'_>) -> String,
    pub read: Read,
    /// What the API server refuses beyond what `read` does.
    pub stricter: Check,
}

/// The function that reads an object. It reports the object's faults through the `Field` that it is
/// given, and those of expressions in the `Outline`. A fault of the kind [`FaultKind::Refused`] is
/// no mistake, but a feature that Doorward does not have.
pub(crate) enum Read {
    Policy(ReadPolicy),
    /// Returns the binding and the name of its policy.
    Binding(fn(Field<'_>, Phase) -> (Binding, String)),
    Exception(fn(Field<'_>, &mut Outline) -> Exception),
    /// Returns `None` if the template has no CEL.
    Template(fn(Field<'_>, &mut Outline) -> Option<gatekeeper::Template>),
    /// Checks what can be checked without the constraint's template.
    Constraint(fn(Field<'_>)),
    /// Doorward does not run the kind. The text says what to do instead.
    Refused(&'static str),
    /// Checks an object that another engine needs and Doorward does not.
    Needless(fn(Field<'_>)),
}

pub(crate) type ReadPolicy = fn(Field<'_>, Phase, &mut Outline) -> CelPolicy;

static READERS: [Reader; 11] = [
    kubernetes::policy_reader("ValidatingAdmissionPolicy", Validate),
    kubernetes::binding_reader("ValidatingAdmissionPolicyBinding", Validate),
    kubernetes::policy_reader("MutatingAdmissionPolicy", Mutate),
    kubernetes::binding_reader("MutatingAdmissionPolicyBinding", Mutate),
    kyverno::policy_reader::<false>("ValidatingPolicy", Validate),
    kyverno::policy_reader::<false>("MutatingPolicy", Mutate),
    kyverno::policy_reader::<true>("NamespacedValidatingPolicy", Validate),
    kyverno::policy_reader::<true>("NamespacedMutatingPolicy", Mutate),
    kyverno::EXCEPTION_READER,
    gatekeeper::TEMPLATE_READER,
    gatekeeper::CONSTRAINT_READER,
];

impl Reader {
    /// A reader for a kind that the API server does not check, and that has no essence.
    pub(crate) const fn new(
        group: &'static str,
        versions: &'static [&'static str],
        kind: &'static str,
        read: Read,
    ) -> Self {
        Self {
            group,
            versions,
            kind,
            phase: Validate,
            format: &GATEKEEPER,
            name: |object| parts::name(object.json),
            essence: |_| String::new(),
            read,
            stricter: Check::All(&[]),
        }
    }
}

pub(crate) fn refuse_kind(root: Field<'_>, advice: &str) {
    let kind = root.get("kind");
    kind.fault(
        FaultKind::Refused,
        format_args!("Doorward does not run the kind {}; {advice}", kind.text()),
    );
}

/// Finds the reader for this type of object, if there is one.
pub(crate) fn find_reader(of: TypeName<'_>) -> Option<&'static Reader> {
    READERS.iter().chain(&refused::READERS).find(|it| {
        it.group == of.group
            && [of.kind, ANY_KIND].contains(&it.kind)
            && (it.versions.is_empty() || it.versions.contains(&of.version))
    })
}

/// Like `find_reader`, with an error that suggests what the author may have meant.
pub(crate) fn reader_of(of: TypeName<'_>) -> Result<&'static Reader, String> {
    if let Some(reader) = find_reader(of) {
        return Ok(reader);
    }
    let of_group = || READERS.iter().filter(|reader| reader.group == of.group);
    let is_meant = |it: &&Reader| it.kind == of.kind || it.kind == ANY_KIND && it.group == of.group;
    if let Some(Reader { group, versions, .. }) = READERS.iter().find(is_meant) {
        return Err(format!(
            "the apiVersion of a {} is {group} in {}",
            text::printable(of.kind),
            text::one_of(*versions)
        ));
    }
    if of_group().next().is_some() {
        return Err(text::unknown("kind", of.kind, of_group().map(|reader| reader.kind)));
    }
    Err(format!(
        "{} is neither a policy nor a binding; params belong in the cluster, or in --state",
        text::quoted(of.kind)
    ))
}

/// Whether objects of this type are Kubernetes' own policies (`true`) or their bindings (`false`).
/// The error says why they are neither.
pub fn is_policy(of: TypeName<'_>) -> Result<bool, String> {
    let reader = reader_of(of)?;
    reader
        .format
        .is_native
        .then_some(matches!(reader.read, Read::Policy(_)))
        .ok_or_else(String::new)
}

/// The name of the policy that this object becomes, if it becomes one.
pub fn policy_name(object: &Object<'_>) -> Option<String> {
    let reader = find_reader(object.type_name())?;
    matches!(reader.read, Read::Policy(_) | Read::Constraint(_)).then(|| (reader.name)(object))
}

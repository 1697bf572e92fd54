//! The trait that each format of policies implements, and the list of the formats.

use doorward_engine::policy::Phase;
use doorward_object::json::Json;
use doorward_object::schema::TypeName;
use doorward_object::source::Object;
use doorward_object::text;

use crate::Severity;
use crate::classic::Classic;
use crate::document::Document;
use crate::gatekeeper::Gatekeeper;
use crate::kubernetes::Kubernetes;
use crate::kyverno::Kyverno;
use crate::load::Load;
use crate::mutators::Mutators;

/// The documents of one engine. A value lasts for one load, and holds the documents added so far.
///
/// Documents come one at a time, so that only one is parsed at any moment. A format reports every
/// mistake to the [`Load`] and goes on.
pub(crate) trait Format {
    /// The kinds that the format knows, with those that Doorward does not run.
    fn kinds(&self) -> &'static [KindPattern];

    /// The name that a document has in Doorward.
    fn full_name(&self, object: &Object<'_>, _pattern: &KindPattern) -> String {
        name_of(object.json)
    }

    /// Whether a type that no format has looks like a misspelling of one of this format's.
    fn resembles(&self, of: TypeName<'_>) -> bool {
        self.kinds().iter().any(|pattern| pattern.is_run() && pattern.group == of.group)
    }

    /// Checks and compiles a document, as far as that needs no other one.
    fn add(&mut self, document: &Document<'_>, load: &mut Load<'_>);

    /// Joins the documents that refer to each other, and gives the resulting policies to `load`.
    fn finish(self: Box<Self>, load: &mut Load<'_>);
}

/// Every format, with no document yet.
pub(crate) fn formats() -> Vec<Box<dyn Format>> {
    vec![
        Box::<Kubernetes>::default(),
        Box::<Classic>::default(),
        Box::<Kyverno>::default(),
        Box::<Gatekeeper>::default(),
        Box::<Mutators>::default(),
    ]
}

/// A kind of document, or all kinds of a group.
#[derive(Debug)]
pub struct KindPattern {
    pub(crate) group: &'static str,
    /// An empty list stands for any version.
    pub(crate) versions: &'static [&'static str],
    /// `None` stands for every kind of the group.
    pub(crate) kind: Option<&'static str>,
    /// What such a document is for.
    pub role: Role,
    /// Whether the API server itself checks and runs such documents.
    pub is_native: bool,
}

/// What a document is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It becomes a policy.
    Policy(Phase),
    /// It puts a policy into force.
    Binding(Phase),
    /// It lifts policies for some requests.
    Exception,
    /// It holds the code of constraints.
    Template,
    /// It becomes a policy, with the code of its template.
    Constraint,
    /// It becomes no policy, though it may hold the settings of another engine.
    Needless,
    /// Doorward does not run it. The text says what to do instead.
    Refused(&'static str),
}

impl Role {
    const fn is_run(self) -> bool {
        !matches!(self, Self::Needless | Self::Refused(_))
    }
}

/// The versions in which all three formats have their kinds.
const VERSIONS: &[&str] = &["v1", "v1beta1", "v1alpha1"];

impl KindPattern {
    pub(crate) const fn new(group: &'static str, kind: &'static str, role: Role) -> Self {
        Self { kind: Some(kind), ..Self::any_kind(group, role) }
    }

    pub(crate) const fn any_kind(group: &'static str, role: Role) -> Self {
        Self {
            group,
            versions: if role.is_run() { VERSIONS } else { &[] },
            kind: None,
            role,
            is_native: false,
        }
    }

    pub(crate) fn matches(&self, of: TypeName<'_>) -> bool {
        self.group == of.group
            && self.kind.is_none_or(|kind| kind == of.kind)
            && (self.versions.is_empty() || self.versions.contains(&of.version))
    }

    /// The phase of a policy or a binding. All other documents only have to do with validation.
    pub(crate) fn phase(&self) -> Phase {
        match self.role {
            Role::Policy(phase) | Role::Binding(phase) => phase,
            _ => Phase::Validate,
        }
    }

    /// The severity of passing a limit that only Doorward has.
    pub(crate) fn own_limit(&self) -> Severity {
        if self.is_native { Severity::Unsupported } else { Severity::Invalid }
    }

    pub(crate) fn becomes_policy(&self) -> bool {
        matches!(self.role, Role::Policy(_) | Role::Constraint)
    }

    /// Whether such a document has a part in what Doorward runs.
    pub(crate) fn is_run(&self) -> bool {
        self.role.is_run()
    }
}

pub(crate) fn name_of(object: Json<'_>) -> String {
    object.find_str(&["metadata", "name"]).unwrap_or_default().into_owned()
}

/// Finds the pattern that matches a type, with the index of its format.
pub(crate) fn find(
    formats: &[Box<dyn Format>],
    of: TypeName<'_>,
) -> Option<(usize, &'static KindPattern)> {
    formats.iter().enumerate().find_map(|(index, format)| {
        Some((index, format.kinds().iter().find(|pattern| pattern.matches(of))?))
    })
}

/// The pattern that matches this type, if any format has one.
pub(crate) fn pattern_of(of: TypeName<'_>) -> Option<&'static KindPattern> {
    find(&formats(), of).map(|(_, pattern)| pattern)
}

/// Whether an object of this type is meant for the loader, even if the type is misspelt.
pub fn is_for_loader(of: TypeName<'_>) -> bool {
    let formats = formats();
    find(&formats, of).is_some() || formats.iter().any(|format| format.resembles(of))
}

/// The name that an object of any type has in Doorward.
pub(crate) fn full_name(object: &Object<'_>) -> String {
    let formats = formats();
    match find(&formats, object.type_name()) {
        Some((index, pattern)) => formats[index].full_name(object, pattern),
        None => name_of(object.json),
    }
}

/// The name of the policy that this object becomes, if it becomes one.
pub fn policy_name(object: &Object<'_>) -> Option<String> {
    let formats = formats();
    let (index, pattern) = find(&formats, object.type_name())?;
    pattern.becomes_policy().then(|| formats[index].full_name(object, pattern))
}

/// Says that no format has this type, and what the author may have meant.
pub(crate) fn unknown_type(formats: &[Box<dyn Format>], of: TypeName<'_>) -> String {
    let patterns = formats.iter().flat_map(|format| format.kinds());
    let patterns = Vec::from_iter(patterns.filter(|pattern| pattern.is_run()));
    let is_ambiguous =
        |kind| patterns.iter().any(|other| other.kind == Some(kind) && other.group == of.group);
    let is_meant = |pattern: &&&KindPattern| match pattern.kind {
        Some(kind) => {
            kind == of.kind
                && (pattern.group == of.group
                    || !is_ambiguous(kind) && (kind != "Policy" || of.group.contains("kyverno")))
        }
        None => pattern.group == of.group,
    };
    if let Some(KindPattern { group, versions, .. }) = patterns.iter().find(is_meant) {
        let kind = text::printable(of.kind);
        return format!("the apiVersion of a {kind} is {group} in {}", text::one_of(*versions));
    }
    let of_group = patterns.iter().filter(|pattern| pattern.group == of.group);
    let kinds = Vec::from_iter(of_group.filter_map(|pattern| pattern.kind));
    if !kinds.is_empty() {
        return text::unknown("kind", of.kind, kinds);
    }
    format!(
        "{} is neither a policy nor a binding; params belong in the cluster, or in --state",
        text::quoted(of.kind)
    )
}

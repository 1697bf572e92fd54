//! What came of one manifest.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use crate::engine::{Decision, Outcome, Verdict};
use crate::json::{Document, JsonKind};
use crate::manifest::Object;
use crate::path::FieldPath;
use crate::policy::{Fault, FaultKind};
use crate::schema::Kind;

/// What came of one manifest.
#[derive(Debug, Default)]
pub struct Admission {
    /// The object's kind.
    pub kind: String,
    /// Its namespace, or `""`.
    pub namespace: String,
    /// Its name, or the prefix of one.
    pub name: String,
    /// Whether any policy judged it or its pods.
    pub is_matched: bool,
    /// Whether a mutation changed it.
    pub is_changed: bool,
    /// The manifest with those changes and no defaults, if the scenario asks for it.
    pub changed: Option<Document<'static>>,
    /// What the policies have to say.
    pub findings: Vec<Finding>,
    /// What had to be guessed or was not known. Each is told once in a simulation.
    pub notes: Vec<String>,
    /// Why each policy matched or did not, if the scenario asks.
    pub explanation: Vec<String>,
    /// Whether the object itself is denied, and not only its pods.
    pub(super) is_stopped: bool,
    pub(super) has_generated_name: bool,
}

/// One thing that a policy has to say.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Finding {
    /// What follows from it.
    pub level: Level,
    /// The policy's name.
    pub policy: Arc<str>,
    /// The field; the root if it has none of its own.
    pub field: FieldPath,
    /// Where a reader should look.
    pub place: FieldPath,
    /// What the policy says.
    pub message: String,
    /// Whether it is about the pods that the object's controller would create.
    pub is_about_pods: bool,
}

/// The message, behind the place if there is one.
impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.place.is_root() {
            write!(f, "{}: ", self.place)?;
        }
        f.write_str(&self.message)
    }
}

/// What follows from a finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Level {
    /// The request is denied.
    Denial,
    /// The user is warned.
    Warning,
    /// It is only recorded: the mode is `audit`, or an exception applies.
    Record,
    /// A field is changed.
    Change,
}

impl Admission {
    pub(super) fn of(manifest: &Object<'_>, kind: &Kind, namespace: &str) -> Result<Self, String> {
        let given = |member| match manifest.json.find(&["metadata", member]) {
            Some(value) if !matches!(value.kind(), JsonKind::String | JsonKind::Null) => {
                Err(format!("metadata.{member} must be a string, not {}", value.kind()))
            }
            value => Ok(value.and_then(|it| it.as_str()).filter(|text| !text.is_empty())),
        };
        let name = given("name")?;
        let has_generated_name = name.is_none();
        let name = name.or(given("generateName")?).ok_or("the object needs a metadata.name")?;
        let namespace = given("namespace")?.unwrap_or(namespace.into());
        Ok(Self {
            kind: manifest.kind.to_string(),
            namespace: if kind.is_namespaced { namespace.into_owned() } else { String::new() },
            name: name.into_owned(),
            has_generated_name,
            ..Self::default()
        })
    }

    /// Whether it, or its pods, would be denied.
    pub fn is_denied(&self) -> bool {
        self.findings.iter().any(|finding| finding.level == Level::Denial)
    }

    /// Takes in a decision about the object, or about a pod of the template at this path.
    pub(super) fn add(&mut self, decision: &Decision<'_>, template: Option<&FieldPath>) {
        let mut seen = HashSet::new();
        for outcome in &decision.outcomes {
            self.is_matched |= !outcome.findings.is_passed_over;
            self.is_changed |= template.is_none() && outcome.verdict == Verdict::Mutated;
            self.is_stopped |= template.is_none() && outcome.verdict == Verdict::Denied;
            let policy = &outcome.policy.name;
            let caveats = outcome.findings.caveats.iter();
            self.notes.extend(caveats.map(|caveat| format!("{policy}: {caveat}")));
            for (level, fault) in remarks(outcome) {
                let within = |path: &FieldPath| match template {
                    Some(template) => FieldPath([&*template.0, &path.0].concat()),
                    None => path.clone(),
                };
                let finding = Finding {
                    level,
                    policy: Arc::clone(policy),
                    field: within(fault.field()),
                    place: within(fault.lead.as_ref().unwrap_or(fault.field())),
                    message: fault.message().to_owned(),
                    is_about_pods: template.is_some(),
                };
                // Both phases of a policy may find the same.
                if seen.insert(finding.clone()) {
                    self.findings.push(finding);
                }
            }
        }
    }
}

fn remarks(outcome: &Outcome<'_>) -> Vec<(Level, Fault)> {
    let remark =
        |field: &FieldPath, text: &str| Fault::new(FaultKind::Invalid, field.clone(), text);
    let level = match outcome.verdict {
        Verdict::Denied => Level::Denial,
        Verdict::Warned | Verdict::Reported => Level::Warning,
        Verdict::Mutated => Level::Change,
        _ => Level::Record,
    };
    let mut faults = outcome.faults().to_vec();
    if let Some(reason) = outcome.exception_reason() {
        for fault in &mut faults {
            *fault = remark(fault.field(), &format!("{} (excepted: {reason})", fault.message()));
        }
    }
    if let count @ 1.. = outcome.unlisted_faults() {
        faults.push(remark(&FieldPath::root(), &format!("{count} more left out")));
    }
    faults.extend(outcome.changed.iter().map(|field| remark(field, "would be changed")));
    let warnings =
        outcome.findings.warnings.iter().map(|(text, about)| (Level::Warning, remark(about, text)));
    faults.into_iter().map(|fault| (level, fault)).chain(warnings).collect()
}

//! Why a deployed document has no effect.

use std::fmt;

use doorward_object::text;

use crate::{Blame, Diagnostic, Role, Severity};

/// A deployed document that has no effect, or not all of its effect.
#[derive(Debug)]
pub struct LeftOut {
    /// The document's name in Doorward, or its file if it cannot be read.
    pub name: String,
    /// Why it is left out.
    pub cause: Cause,
}

/// Why a document is left out. It says nothing of the single document, so that a report can list
/// all documents with one cause in one line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cause {
    /// Doorward does not run this kind.
    Kind(String),
    /// It needs a function or a feature that Doorward does not have.
    Unsupported,
    /// It has a mistake.
    Mistake,
    /// It does not fit within the limits on loading.
    TooLarge,
    /// It is a constraint whose template is absent or left out.
    LacksTemplate,
    /// It is a binding whose policy is absent or left out.
    LacksPolicy,
    /// It is a policy with no binding that can be used.
    LacksBinding,
    /// It is a policy that is turned off for admission.
    Idle,
    /// A later document has its name.
    Replaced,
    /// Doorward itself has its name.
    Reserved,
    /// A given document has its name, and says something else.
    DiffersFromGiven,
    /// It would bind, lift or configure a given policy.
    ChangesGiven,
    /// It is a ConfigMap that a server would refuse.
    BrokenConfigMap,
    /// It is a ConfigMap that a server would not read.
    UnselectedConfigMap,
}

impl Cause {
    /// The cause that an error of the loader stands for.
    pub(super) fn of(error: &Diagnostic) -> Self {
        if let Some(document) = &error.document
            && document.pattern.is_some_and(|pattern| matches!(pattern.role, Role::Refused(_)))
        {
            return Self::Kind(document.kind.clone());
        }
        let field = error.fault.field();
        match (error.blame, error.severity) {
            (Blame::AbsentDocument, _) => Self::LacksTemplate,
            (Blame::Combination, _) if field.0.is_empty() => Self::TooLarge,
            (_, Severity::Unsupported) => Self::Unsupported,
            _ => Self::Mistake,
        }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Kind(kind) => {
                let kind = text::printable(kind);
                return write!(f, "deployed but not run: Doorward does not run the kind {kind}");
            }
            Self::Unsupported => {
                "deployed but not run: it needs what Doorward does not have; doorward lint says what"
            }
            Self::Mistake => "deployed but not run: it has a mistake; doorward lint says where",
            Self::TooLarge => {
                "deployed but not run: with it, the cluster's policies pass the limits on loading"
            }
            Self::LacksTemplate => {
                "deployed but not run: its template is not deployed, or cannot be run"
            }
            Self::LacksPolicy => {
                "deployed but not run: the policy that it binds is not deployed, or cannot be run"
            }
            Self::LacksBinding => "deployed but judges nothing: it has no binding that can be used",
            Self::Idle => "deployed but judges nothing: it is not turned on for any write",
            Self::Replaced => "deployed twice under this name, so only the later one counts",
            Self::Reserved => "deployed but not run: the name is taken by Doorward itself",
            Self::DiffersFromGiven => {
                "deployed but not run: --policies has another version of it, which counts instead"
            }
            Self::ChangesGiven => {
                "deployed, but has no effect on the built-in policies or those of --policies"
            }
            Self::BrokenConfigMap => {
                "deployed but not run: a server would refuse the ConfigMap; doorward lint says why"
            }
            Self::UnselectedConfigMap => {
                "deployed but not run: policy_config_maps does not select the ConfigMap"
            }
        })
    }
}

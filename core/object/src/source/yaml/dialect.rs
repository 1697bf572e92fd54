//! The rules by which each kind of document is read.

/// Which rules turn YAML into JSON.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// For the configuration and annotations: the wide syntax, with the values of YAML 1.2.
    Standard,
    /// For manifests: exactly what kubectl does.
    Kubectl,
    /// For documents that Doorward reads without kubectl, such as policy files and test suites: the
    /// wide syntax, with kubectl's values.
    Own,
}

/// Which texts are YAML, and where their values start and end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Syntax {
    /// Only what kubectl takes, with its quirks in tags and in the spelling of numbers and keys.
    Kubectl,
    /// What YAML 1.2 or kubectl takes, which includes all JSON. Where they disagree, 1.2 decides.
    /// Stored documents rely on it, so it must never become narrower.
    Wide,
}

/// What scalars and repeated keys mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Values {
    /// `yes` is true, `0644` is 420, and the last of two keys wins.
    Kubectl,
    /// YAML 1.2's core schema. A key is always text, and a repeated key is an error.
    Core,
}

impl Dialect {
    pub(super) fn syntax(self) -> Syntax {
        match self {
            Self::Kubectl => Syntax::Kubectl,
            Self::Standard | Self::Own => Syntax::Wide,
        }
    }

    pub(super) fn values(self) -> Values {
        match self {
            Self::Kubectl | Self::Own => Values::Kubectl,
            Self::Standard => Values::Core,
        }
    }
}

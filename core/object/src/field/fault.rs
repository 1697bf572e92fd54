//! Faults: the problems that a policy finds in a request.

use std::fmt;
use std::ops::Range;

use crate::json::FieldPath;
use crate::text;

/// The kind of a fault. It decides the code of the denial and the `reason` of its cause.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FaultKind {
    /// A value breaks a rule.
    Invalid,
    /// A value is missing.
    Required,
    /// A value must be unique and is not.
    Duplicate,
    /// A field may not be set here.
    Forbidden,
    /// A value is not one of the supported values.
    NotSupported,
    /// The request as a whole is not permitted (code 403).
    Refused,
    /// The object, or a value in it, has the wrong JSON type (code 400).
    Unreadable,
    /// The policy could not reach a verdict (code 500).
    Failed,
}

/// The status code of a denial. If the faults have different severities, the one that comes last in
/// this enum is sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs, reason = "the names say it all")]
pub enum Severity {
    Invalid,
    Forbidden,
    BadRequest,
    InternalError,
}

impl Severity {
    /// The `code` and the `reason` of the denial's status.
    pub fn code_and_reason(self) -> (u16, &'static str) {
        match self {
            Self::Invalid => (422, "Invalid"),
            Self::Forbidden => (403, "Forbidden"),
            Self::BadRequest => (400, "BadRequest"),
            Self::InternalError => (500, "InternalError"),
        }
    }
}

#[doc(hidden)]
impl FaultKind {
    pub(crate) fn severity(self) -> Severity {
        match self {
            Self::Failed => Severity::InternalError,
            Self::Unreadable => Severity::BadRequest,
            Self::Refused => Severity::Forbidden,
            _ => Severity::Invalid,
        }
    }

    /// The `reason` that Kubernetes uses for this kind in `status.details.causes`.
    pub fn reason(self) -> &'static str {
        match self {
            Self::Invalid => "FieldValueInvalid",
            Self::Required => "FieldValueRequired",
            Self::Duplicate => "FieldValueDuplicate",
            Self::Forbidden | Self::Refused => "FieldValueForbidden",
            Self::NotSupported => "FieldValueNotSupported",
            Self::Unreadable => "FieldValueTypeInvalid",
            Self::Failed => "InternalError",
        }
    }
}

/// One reason to deny a request. A policy that returns a fault as an error also stops there.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Fault {
    kind: FaultKind,
    field: FieldPath,
    message: String,
    #[doc(hidden)]
    pub detail: Box<Detail>,
}

/// What Doorward knows of a fault beyond the stable API. It is boxed, to keep every `Result` with a
/// fault small.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Detail {
    /// What is at fault, where the kind and the field do not say it.
    pub cause: Cause,
    /// The field that a reader should look at first, for a fault that has no field of its own.
    pub location_hint: Option<FieldPath>,
    /// Where in a CEL policy the fault arose.
    pub source: Option<Box<FaultSource>>,
    /// The bytes of the field's string that are at fault, such as a name in an expression.
    pub token: Option<Range<usize>>,
    /// Whether the fault is an error in the policy. This can be true even if `kind` is that of an
    /// ordinary denial.
    pub is_error: bool,
    /// Whether one of Doorward's own limits kept the policy from judging the request. No
    /// `failurePolicy` ignores such a fault.
    pub is_unjudged: bool,
    /// Whether an expression may have made the message, which can then quote any value.
    pub is_computed: bool,
    /// What the policy would find next if this fault were mended. Only a simulation looks for that.
    further: Option<Box<Further>>,
}

/// What code may need to know of a fault, so that it never has to read the message.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Cause {
    /// The kind and the field say all that is known.
    #[default]
    Unspecified,
    /// The field is missing, and the message says no more than that.
    Missing,
    /// The schema has no such field, so the field's value does not matter.
    UnknownField,
    /// This text is refused. It may be the field's key, a part of its value, or a copy of another
    /// field. It may also come from a Secret, so it must never be shown.
    Text(Box<str>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Further(Vec<Fault>);

/// The binding and the expression from which a fault comes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FaultSource {
    /// Empty in a format that has no bindings.
    pub binding: String,
    /// Such as `validations[2]`.
    pub expression: String,
    /// The rule, in a format whose policies have named rules.
    pub rule: Option<String>,
}

impl Fault {
    /// Creates a fault at `field`. Control characters in the message are escaped.
    pub fn new(kind: FaultKind, field: impl Into<FieldPath>, message: impl fmt::Display) -> Self {
        let message = text::printable(&message.to_string()).into_owned();
        let detail = Detail { is_error: kind == FaultKind::Failed, ..Detail::default() };
        Self { kind, field: field.into(), message, detail: Box::new(detail) }
    }

    /// The policy could not reach a verdict.
    pub fn failed(cause: impl fmt::Display) -> Self {
        Self::new(FaultKind::Failed, FieldPath::root(), cause)
    }

    /// The kind of the fault.
    pub fn kind(&self) -> FaultKind {
        self.kind
    }

    /// The field at fault, or the root path if the fault is not about one field.
    pub fn field(&self) -> &FieldPath {
        &self.field
    }

    /// What is wrong, without the field.
    pub fn message(&self) -> &str {
        &self.message
    }
}

#[doc(hidden)]
impl Fault {
    /// Says what is at fault.
    pub fn with_cause(mut self, cause: Cause) -> Self {
        self.detail.cause = cause;
        self
    }

    /// The field that a reader should look at.
    pub fn place(&self) -> &FieldPath {
        self.detail.location_hint.as_ref().unwrap_or(&self.field)
    }

    pub fn further(&self) -> &[Self] {
        self.detail.further.as_ref().map_or(&[], |further| &further.0)
    }

    pub fn set_further(&mut self, faults: Vec<Self>) {
        self.detail.further = (!faults.is_empty()).then(|| Box::new(Further(faults)));
    }

    pub fn at_token(mut self, token: Option<Range<usize>>) -> Self {
        self.detail.token = token;
        self
    }

    pub fn unjudged(cause: impl fmt::Display) -> Self {
        let mut fault = Self::failed(cause);
        fault.detail.is_unjudged = true;
        fault
    }

    /// Creates a fault that stops a policy in an attempt that will be repeated. The attempt's
    /// result is discarded, so no user sees this fault.
    pub fn repeated() -> Self {
        Self::unjudged("the request is judged again")
    }

    pub fn explains(&self, other: &Self) -> bool {
        [self.kind, other.kind] == [FaultKind::Unreadable; 2]
            && other.field.0.starts_with(&self.field.0)
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.field.0.is_empty() {
            write!(f, "{}: ", self.field)?;
        }
        f.write_str(&self.message)
    }
}

impl std::error::Error for Fault {}

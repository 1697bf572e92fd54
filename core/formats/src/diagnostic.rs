//! What the loader says about its input.

use std::fmt;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use doorward_object::field::{Fault, FaultKind};
use doorward_object::json::FieldPath;
use doorward_object::text::{self, Position};

use crate::{DocumentInfo, UnitId};

/// How bad a diagnostic is. Of several in one document, the first in this order is shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// The document may be right, but it needs what Doorward does not have.
    Unsupported,
    /// The document has a mistake that keeps it from loading.
    Invalid,
    /// Doorward can run the document, but `kubectl apply` would fail on it.
    RefusedByApiServer,
    /// The document loads, but a part of it cannot work as it is written.
    Warning,
}

impl Severity {
    /// Whether Doorward cannot run a document with such a diagnostic.
    pub fn is_unloadable(self) -> bool {
        matches!(self, Self::Unsupported | Self::Invalid)
    }
}

/// What would have to change for a diagnostic to go away.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blame {
    /// The unit itself, whatever is loaded beside it.
    Unit,
    /// The unit or another one, as when two documents have one name.
    Combination,
    /// Nothing but the arrival of a document that this one refers to.
    AbsentDocument,
}

/// A place in one of a unit's files.
#[derive(Clone, Debug)]
pub struct Location {
    /// The file.
    pub file: Arc<Path>,
    /// The line and column, unless the whole file is meant.
    pub position: Option<Position>,
    /// The bytes of the file's text.
    pub span: Range<usize>,
}

impl Location {
    pub(crate) fn whole(file: &Path) -> Self {
        Self { file: file.into(), position: None, span: 0..0 }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&text::printable(&self.file.to_string_lossy()))?;
        self.position.map_or(Ok(()), |position| write!(f, ": {position}"))
    }
}

/// One error or warning.
#[derive(Clone, Debug)]
pub struct Diagnostic {
    /// The unit that it is about.
    pub unit: UnitId,
    /// The document that it is about, unless it is about a whole file or about text that is no object.
    pub document: Option<Arc<DocumentInfo>>,
    /// The place of the fault. For a fault that shows only beside other documents, it is the
    /// document's start.
    pub location: Location,
    /// How bad it is.
    pub severity: Severity,
    /// Whether the other units play a part.
    pub blame: Blame,
    /// The field and the cause.
    pub fault: Fault,
}

impl Diagnostic {
    pub(crate) fn of_document(
        info: &Arc<DocumentInfo>,
        location: Location,
        severity: Severity,
        blame: Blame,
        fault: Fault,
    ) -> Self {
        Self {
            unit: info.unit.clone(),
            document: Some(Arc::clone(info)),
            location,
            severity,
            blame,
            fault,
        }
    }

    /// A diagnostic of a file that is not within any document.
    pub(crate) fn of_text(
        unit: &UnitId,
        location: Location,
        severity: Severity,
        blame: Blame,
        problem: impl fmt::Display,
    ) -> Self {
        let fault = Fault::new(FaultKind::Invalid, FieldPath::root(), problem);
        Self { unit: unit.clone(), document: None, location, severity, blame, fault }
    }

    /// Whether the unit must not come into force. A ConfigMap may bypass CI, so there every error of
    /// `lint` counts.
    pub fn rejects_unit(&self) -> bool {
        match self.severity {
            Severity::Unsupported | Severity::Invalid => true,
            Severity::RefusedByApiServer => matches!(self.unit, UnitId::ConfigMap(_)),
            Severity::Warning => false,
        }
    }

    /// The document, the field and the cause, without the location.
    pub fn problem(&self) -> String {
        let fault = &self.fault;
        let Some(document) = &self.document else { return fault.to_string() };
        let name = text::printable(&document.name);
        match self.severity {
            _ if self.rejects_unit() => {
                format!(
                    "{} {}: {fault}",
                    text::printable(&document.kind),
                    text::quoted(&document.name)
                )
            }
            Severity::RefusedByApiServer => format!("the API server would refuse {name}: {fault}"),
            // A warning about a whole document marks its name.
            _ if *fault.field() == FieldPath::from(["metadata", "name"]) => {
                format!("{name}: {}", fault.message())
            }
            _ => format!("{name}: {fault}"),
        }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.location, self.problem())
    }
}

/// Describes the first document that these diagnostics are about, by its worst fault, and counts its
/// other ones. Returns `None` if there is no diagnostic.
pub fn describe_first<'d>(diagnostics: impl IntoIterator<Item = &'d Diagnostic>) -> Option<String> {
    let subject_of = |diagnostic: &'d Diagnostic| {
        (&diagnostic.location.file, diagnostic.document.as_ref().map(|info| info.index))
    };
    let mut diagnostics = diagnostics.into_iter().peekable();
    let first = subject_of(diagnostics.peek()?);
    let own = Vec::from_iter(diagnostics.take_while(|diagnostic| subject_of(diagnostic) == first));
    // Mending the other faults would be in vain if Doorward cannot run the document anyway.
    let worst = own.iter().min_by_key(|diagnostic| diagnostic.severity)?;
    Some(match own.len() - 1 {
        0 => worst.to_string(),
        others => format!("{worst} (and {others} more)"),
    })
}

/// What has been found in one document, before the loader gives each fault its location.
#[derive(Clone, Default)]
pub(crate) struct Diagnostics(pub Vec<(Severity, Fault)>);

impl Diagnostics {
    pub(crate) fn add(&mut self, severity: Severity, fault: Fault) {
        self.0.push((severity, fault));
    }

    pub(crate) fn add_all(&mut self, severity: Severity, faults: impl IntoIterator<Item = Fault>) {
        self.0.extend(faults.into_iter().map(|fault| (severity, fault)));
    }

    pub(crate) fn are_loadable(&self) -> bool {
        !self.0.iter().any(|(severity, _)| severity.is_unloadable())
    }
}

//! The findings about a ConfigMap of policies. An error is what its guard would refuse.

use std::fmt::Display;
use std::ops::Range;
use std::path::Path;

use doorward_engine::Verdict;
use doorward_engine::settings::ConfigMapSettings;
use doorward_formats::{Diagnostic, Unit, key_of};
use doorward_object::field::{Fault, FaultKind};
use doorward_object::json::FieldPath;
use doorward_object::source::Object;

use super::without_findings;
use crate::apiserver::{Admission, FindingSource};

/// `combined` has the settings of the ConfigMaps before this one.
pub(super) fn findings(
    object: &Object<'_>,
    unit: &Unit,
    diagnostics: &[&Diagnostic],
    combined: &mut ConfigMapSettings,
) -> Admission {
    let mut admission = without_findings(object);
    let mut report = |verdict, fault| admission.remark(FindingSource::Lint, verdict, &fault, None);
    if let Err(emptied) = unit.check_against(None) {
        report(Verdict::Denied, Fault::new(FaultKind::Invalid, ["data"], emptied));
    }
    for file in &unit.settings {
        if let Err(error) = combined.add(file) {
            report(Verdict::Denied, in_value(&file.path, None, error));
        }
    }
    for diagnostic in diagnostics {
        let verdict = if diagnostic.rejects_unit() { Verdict::Denied } else { Verdict::Warned };
        let location = &diagnostic.location;
        let span = location.position.map(|_| location.span.clone());
        report(verdict, in_value(&location.file, span, diagnostic.problem()));
    }
    admission
}

/// A fault at the bytes `span` of the value that the unit has as `file`.
fn in_value(file: &Path, span: Option<Range<usize>>, problem: impl Display) -> Fault {
    let field = FieldPath::from(["data"]).key(key_of(file).to_owned());
    Fault::new(FaultKind::Invalid, field, problem).at_token(span)
}

//! The findings about a ConfigMap of policies. An error is what its guard would refuse.

use std::collections::HashMap;
use std::fmt::Display;
use std::ops::Range;
use std::path::Path;

use doorward_engine::Verdict;
use doorward_formats::{Diagnostic, FoundConfigMap, Loaded, Unit, UnitId, at_name, key_of};
use doorward_object::field::{Fault, FaultKind};
use doorward_object::json::FieldPath;

use super::{LintOptions, Linter};

/// The most diagnostics of one ConfigMap that are listed. Finding the place of each takes a pass over
/// its value.
const MAX_LISTED: usize = 100;

type Faults = Vec<(Verdict, Fault)>;

/// Applies the settings of all ConfigMaps as a start does, and returns what is wrong with those of each.
pub(super) fn check_settings<'u>(
    units: impl Iterator<Item = &'u Unit>,
    linter: &Linter<'_>,
    options: &LintOptions<'_>,
    loaded: &Loaded,
) -> HashMap<UnitId, Faults> {
    let mut faults: HashMap<UnitId, Faults> = HashMap::new();
    let mut report = |unit: &Unit, verdict, file: &Path, problem: &dyn Display| {
        faults.entry(unit.id.clone()).or_default().push((verdict, in_value(file, None, problem)));
    };
    let mut combined = linter.settings.with_config_maps();
    let mut configured = Vec::new();
    for unit in units {
        for file in &unit.settings {
            match combined.add(file) {
                Ok(names) => {
                    configured.extend(names.into_iter().map(|name| (unit, &file.path, name)))
                }
                Err(error) => report(unit, Verdict::Denied, &file.path, &error),
            }
        }
    }
    let settings = combined.finish();
    // A policy with an error counts as loaded, or else its settings would be reported too.
    let policies = loaded.documents.iter().filter(|document| document.becomes_policy());
    let loaded_names = Vec::from_iter(policies.map(|document| document.full_name.as_str()));
    let compiled_names = linter.simulator.engine.policies().iter().map(|policy| &*policy.name);
    let known = Vec::from_iter(compiled_names.chain(loaded_names.iter().copied()));
    let check_name = settings.check_each_configured(&known);
    for (unit, file, name) in configured {
        let suited =
            (options.check_settings)(&settings, &name, loaded_names.contains(&name.as_str()));
        match suited.and_then(|()| check_name(&name)) {
            Ok(None) => {}
            Ok(Some(warning)) => report(unit, Verdict::Warned, file, &warning),
            Err(error) => report(unit, Verdict::Denied, file, &error),
        }
    }
    faults
}

/// The faults of a ConfigMap, apart from those in its settings.
pub(super) fn faults_of(found: &FoundConfigMap, mut diagnostics: Vec<&Diagnostic>) -> Faults {
    let verdict_of = |diagnostic: &Diagnostic| {
        if diagnostic.rejects_unit() { Verdict::Denied } else { Verdict::Warned }
    };
    let mut faults =
        Vec::from_iter(found.warning.iter().map(|warning| (Verdict::Warned, at_name(warning))));
    if let Err(emptied) = found.unit.check_against(None) {
        faults.push((Verdict::Denied, Fault::new(FaultKind::Invalid, ["data"], emptied)));
    }
    diagnostics.sort_by_key(|diagnostic| !diagnostic.rejects_unit());
    for diagnostic in diagnostics.iter().take(MAX_LISTED) {
        let location = &diagnostic.location;
        let span = location.position.map(|_| location.span.clone());
        faults.push((verdict_of(diagnostic), in_value(&location.file, span, diagnostic.problem())));
    }
    if let Some(worst) = diagnostics.get(MAX_LISTED) {
        let count = diagnostics.len() - MAX_LISTED;
        faults.push((verdict_of(worst), at_name(format_args!("{count} more left out"))));
    }
    faults
}

/// A fault at the bytes `span` of the value that the unit has as `file`.
fn in_value(file: &Path, span: Option<Range<usize>>, problem: impl Display) -> Fault {
    let field = FieldPath::from(["data"]).key(key_of(file).to_owned());
    Fault::new(FaultKind::Invalid, field, problem).at_token(span)
}

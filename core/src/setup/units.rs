//! Decides what the loader's diagnostics mean for an engine, and applies the settings of ConfigMaps.

use std::collections::HashMap;
use std::sync::Arc;

use doorward_engine::settings::Settings;
use doorward_formats::{
    Blame, Cache, LoadFailure, LoadOptions, Loaded, LoadedPolicy, UnitId, Units,
};

/// A warning about the configuration.
pub(super) struct Warning {
    /// The unit that it is about, if it is about one.
    pub unit: Option<UnitId>,
    pub text: String,
}

impl From<String> for Warning {
    fn from(text: String) -> Self {
        Self { unit: None, text }
    }
}

/// The settings with those from ConfigMaps.
pub(super) struct Configured {
    pub settings: Settings,
    /// The first unit that has settings for each policy. A warning about those settings names it.
    pub setters: HashMap<String, UnitId>,
}

pub(super) fn configure(settings: &Settings, units: &Units) -> Result<Configured, LoadFailure> {
    let mut setters = HashMap::new();
    if !units.has_config_maps {
        return Ok(Configured { settings: settings.clone(), setters });
    }
    // Exceptions add up, and every replica must list them alike, whichever ConfigMap changed last.
    let mut sorted = Vec::from_iter(&units.units);
    sorted.sort_by_key(|unit| &unit.id);
    let mut combined = settings.with_config_maps();
    for unit in sorted {
        for file in &unit.settings {
            for policy in
                combined.add(file).map_err(|error| LoadFailure::in_unit(&unit.id, error))?
            {
                setters.entry(policy).or_insert_with(|| unit.id.clone());
            }
        }
    }
    Ok(Configured { settings: combined.finish(), setters })
}

/// Any error fails the whole load. Only the unit `early`, which is being applied, may refer to a
/// document that is yet to come.
pub(super) fn load(
    units: &Units,
    early: Option<&UnitId>,
    options: LoadOptions<'_>,
    cache: &mut Cache,
    warnings: &mut Vec<Warning>,
) -> Result<Vec<LoadedPolicy>, LoadFailure> {
    warnings.extend(units.warnings.iter().cloned().map(Warning::from));
    // A program with no policy documents starts no thread.
    if units.units.is_empty() {
        return Ok(Vec::new());
    }
    let loaded = doorward_formats::load(units.units.iter().map(Arc::as_ref), options, cache)
        .map_err(no_thread)?;
    check_loaded(&loaded, early, warnings)?;
    Ok(doorward_formats::join_namesakes(loaded.policies))
}

pub(super) fn no_thread(error: std::io::Error) -> LoadFailure {
    LoadFailure::new(format_args!("cannot start a thread to compile policies: {error}"))
}

/// Fails on any error, and adds the other diagnostics to `warnings`.
pub(super) fn check_loaded(
    loaded: &Loaded,
    early: Option<&UnitId>,
    warnings: &mut Vec<Warning>,
) -> Result<(), LoadFailure> {
    let mut errors = Vec::new();
    for diagnostic in &loaded.diagnostics {
        let unit = Some(diagnostic.unit.clone());
        if diagnostic.blame == Blame::AbsentDocument && unit.as_ref() == early {
            let text = format!(
                "{diagnostic}. Until that is there, this version of the ConfigMap is not in force"
            );
            warnings.push(Warning { unit, text });
        } else if diagnostic.rejects_unit() {
            errors.push(diagnostic);
        } else {
            warnings.push(Warning { unit, text: diagnostic.to_string() });
        }
    }
    if loaded.lacks_warnings {
        let text =
            "the policies are too many to list all of their warnings; doorward lint does that";
        warnings.push(text.to_owned().into());
    }
    LoadFailure::of(&errors).map_or(Ok(()), Err)
}

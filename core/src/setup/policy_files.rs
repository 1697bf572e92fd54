//! Loads policies from files, folders and ConfigMaps.

use doorward_engine::settings::{Settings, SetupError, is_blank};
use doorward_formats::{Cache, LoadOptions, LoadedPolicy, Unit, UnitId, describe_first};
use doorward_object::source::read_files;
use doorward_object::text::printable;

/// Returns the policies and the warnings about them. Any error fails the whole load.
pub(super) fn load(
    settings: &Settings,
    options: LoadOptions<'_>,
    cache: &mut Cache,
) -> Result<(Vec<LoadedPolicy>, Vec<String>), SetupError> {
    if settings.policy_files().is_empty() && settings.bundles().is_empty() {
        return Ok(Default::default());
    }
    let found = doorward_formats::policy_files_at(settings.policy_files())?;
    let files = read_files(&found.files)?;
    let mut warnings = Vec::new();
    for folder in settings.policy_files().iter().filter(|path| path.is_dir()) {
        if files.iter().all(|file| !file.path.starts_with(folder) || is_blank(&file.text)) {
            warnings.push(format!(
                "{}: the folder holds no policy",
                printable(&folder.to_string_lossy())
            ));
        }
    }
    warnings.extend(found.warnings.iter().map(|warning| printable(warning).into_owned()));
    let mut units = Vec::from_iter(files.into_iter().map(Unit::from));
    for bundle in settings.bundles() {
        units.push(Unit {
            id: UnitId::ConfigMap(bundle.name().into()),
            files: bundle.documents.clone(),
        });
    }
    let loaded = doorward_formats::load(&units, options, cache).map_err(|error| {
        SetupError::new(format_args!("cannot start a thread to compile policies: {error}"))
    })?;
    let awaiting =
        settings.awaiting_templates.as_deref().map(|name| UnitId::ConfigMap(name.into()));
    let mut errors = Vec::new();
    for diagnostic in &loaded.diagnostics {
        if diagnostic.blame == doorward_formats::Blame::AbsentDocument
            && awaiting.as_ref() == Some(&diagnostic.unit)
        {
            warnings.push(format!(
                "{diagnostic}. Until that is there, this version of the ConfigMap is not in force"
            ));
        } else if diagnostic.rejects_unit() {
            errors.push(diagnostic);
        } else {
            warnings.push(diagnostic.to_string());
        }
    }
    if let Some(error) = describe_first(errors) {
        return Err(SetupError::new(error));
    }
    if loaded.lacks_warnings {
        warnings.push(
            "the policies are too many to list all of their warnings; doorward lint does that"
                .to_owned(),
        );
    }
    Ok((loaded.policies, warnings))
}

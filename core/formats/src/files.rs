//! The policies in files and folders.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::sync::Arc;

use doorward_engine::settings::PolicyConfigMaps;
use doorward_object::source::{
    File, FileError, is_blank, may_spell, objects, own_documents, read_files, read_text, stamp,
};
use doorward_object::text::printable;

use crate::{
    FoundConfigMap, PolicySource, REPEATED_CONFIG_MAP, Standing, Unit, Units, policy_files_at,
};

/// The files and folders of `--policies` and `policy_files`.
pub struct PolicyFiles<'a> {
    /// The files and folders.
    pub paths: &'a [PathBuf],
    /// The ConfigMaps that a server follows, if that is known.
    pub followed: Option<&'a PolicyConfigMaps>,
}

impl PolicySource for PolicyFiles<'_> {
    fn generation(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        (self.paths, self.followed, stamp(self.paths)).hash(&mut hasher);
        hasher.finish()
    }

    fn units(&self) -> Result<Units, FileError> {
        let found = policy_files_at(self.paths)?;
        let files = read_files(&found.files)?;
        let mut all = Units::default();
        for folder in self.paths.iter().filter(|path| path.is_dir()) {
            if files.iter().all(|file| !file.path.starts_with(folder) || is_blank(&file.text)) {
                all.warnings.push(format!("{}: the folder holds no policy", folder.display()));
            }
        }
        all.warnings.extend(found.warnings);
        let mut names = HashSet::new();
        for file in files {
            let mut config_maps = Vec::new();
            for FoundConfigMap { unit, standing, warning } in self.config_maps_in(&file) {
                all.warnings
                    .extend(warning.map(|warning| format!("{}: {warning}", file.path.display())));
                if standing == Standing::Unrelated {
                    continue;
                }
                unit.check_against(None).map_err(|emptied| FileError::new(&file.path, emptied))?;
                if !names.insert(unit.id.clone()) {
                    return Err(FileError::new(
                        &file.path,
                        format_args!("ConfigMap {}: {REPEATED_CONFIG_MAP}", unit.name()),
                    ));
                }
                config_maps.push(Arc::new(unit));
            }
            all.units
                .push(Arc::new(Unit { holds_config_maps: !config_maps.is_empty(), ..file.into() }));
            all.units.extend(config_maps);
        }
        all.has_config_maps = !names.is_empty();
        for warning in &mut all.warnings {
            *warning = printable(warning).into_owned();
        }
        Ok(all)
    }
}

impl PolicyFiles<'_> {
    /// Fails if a file that is named has not even a comment, as after a failed export. A command warns
    /// of that where its user sees it, but a server would admit everything unseen.
    pub fn check_none_is_blank(&self) -> Result<(), FileError> {
        // Only regular files are read here, because a pipe can be read only once.
        for path in self.paths.iter().filter(|path| path.is_file()) {
            if read_text(path).is_ok_and(|text| is_blank(&text) && !text.contains('#')) {
                return Err(FileError::new(
                    path,
                    "the file of policies is empty; if that is meant, leave it out",
                ));
            }
        }
        Ok(())
    }

    /// The ConfigMaps in a file. The loader reports a file that cannot be parsed.
    fn config_maps_in(&self, file: &File) -> Vec<FoundConfigMap> {
        let mut found = Vec::new();
        // Most files have no ConfigMap, and need not be parsed twice.
        if may_spell(&file.text, ["ConfigMap"]) {
            for document in own_documents(&file.text).flatten() {
                let objects = objects(document.root()).into_iter().flatten();
                found.extend(
                    objects.filter_map(|object| FoundConfigMap::of(&object, self.followed)),
                );
            }
        }
        found
    }
}

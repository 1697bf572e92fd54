//! Loads CEL policies from files, folders and ConfigMaps.

use std::collections::HashSet;
use std::path::PathBuf;

use doorward_engine::settings::{Bundle, Settings, SetupError, is_blank};
use doorward_formats::{Cluster, Loaded, PolicySet, SharedPolicies};
use doorward_object::source::{self, File, FileError, Object, SourceDocument};
use doorward_object::text::{self, Position, SourceError};

/// Any error fails the whole load. `reserved` are the names that no policy may have.
pub(super) fn load(
    settings: &Settings,
    reserved: &[&str],
    cluster: Cluster<'_>,
    shared: &mut SharedPolicies,
) -> Result<Loaded, SetupError> {
    let set = PolicySet::new(reserved, cluster, shared);
    if settings.policy_files().is_empty() && settings.bundles().is_empty() {
        return Ok(Loaded::default());
    }
    doorward_cel::with_room_to_parse(|| read_into(set, settings)).map_err(|error| {
        SetupError::new(format_args!("cannot start a thread to compile policies: {error}"))
    })?
}

fn read_into(mut set: PolicySet<'_>, settings: &Settings) -> Result<Loaded, SetupError> {
    let mut origins = Origins { files: HashSet::new(), last: (0, Position::START) };
    let (paths, mut mistakes) = (settings.policy_files(), Vec::new());
    let mut add =
        |file: &File, document: &SourceDocument, object: &Object<'_>, bundle: Option<&Bundle>| {
            // A ConfigMap may bypass CI, so there every error of `lint` counts.
            let is_strict = bundle.is_some();
            set.awaits_templates = bundle
                .is_some_and(|bundle| settings.awaiting_templates.as_ref() == Some(&bundle.name));
            let origin = origins.next(file, document.span_of(object.json).start);
            let mut remarks = set.add(object, origin).map_err(|error| {
                SourceError::new(document.span_at(object.json, &error.field).start, error)
            })?;
            remarks.add_tagged(document, object.json);
            let errors = remarks.errors.iter().map(|it| (it, "the API server would refuse "));
            for (fault, lead) in errors.chain(remarks.warnings.iter().map(|it| (it, ""))) {
                let span = match fault.detail.token.clone() {
                    Some(token) => {
                        document.span_of_token(&file.text, object.json, fault.field(), token)
                    }
                    None => document.span_at(object.json, fault.field()),
                };
                let name = object.json.find_str(&["metadata", "name"]).unwrap_or_default();
                if is_strict && !lead.is_empty() {
                    return Err(SourceError::new(
                        span.start,
                        format_args!("{} {}: {fault}", object.kind, text::quoted(&name)),
                    ));
                }
                mistakes.push(format!("{}: {lead}{name}: {fault}", origins.near(file, span.start)));
            }
            Ok(())
        };
    // Only regular files are read twice, because a pipe can be read only once.
    for path in paths.iter().filter(|path| path.is_file()) {
        if source::read_text(path).is_ok_and(|text| is_blank(&text) && !text.contains('#')) {
            return Err(FileError::new(
                path,
                "the file of policies is empty; if that is meant, leave it out",
            )
            .into());
        }
    }
    let found = doorward_formats::policy_files_at(paths)?;
    let files = source::each_object(&found.files, |file, document, object| {
        add(file, document, object, None)
    })?;
    for bundle in settings.bundles() {
        for file in &bundle.documents {
            file.each_object(|file, document, object| add(file, document, object, Some(bundle)))?;
        }
    }
    let Loaded { policies, warnings } = set.finish().map_err(SetupError::new)?;
    let warnings =
        origins.idle_paths(paths, &files).chain(found.doubts).chain(mistakes).chain(warnings);
    Ok(Loaded {
        policies,
        warnings: warnings.map(|it| text::printable(&it).into_owned()).collect(),
    })
}

/// Tracks the source locations of the objects read so far.
struct Origins {
    /// The files that hold any object.
    files: HashSet<PathBuf>,
    /// The last object's offset and position, so that a file's lines are counted only once.
    last: (usize, Position),
}

impl Origins {
    /// The file, line and column of the object at `offset`.
    fn next(&mut self, file: &File, offset: usize) -> String {
        let is_new_file = self.files.insert(file.path.clone());
        // The offset goes back when a YAML alias stands for an object that was written earlier.
        if is_new_file || offset < self.last.0 {
            self.last = (0, Position::START);
        }
        let (from, position) = self.last;
        self.last = (offset, position.after(&file.text.as_bytes()[from..offset]));
        format!("{}: {}", file.path.display(), self.last.1)
    }

    /// The file, line and column of a place in the last object.
    fn near(&self, file: &File, offset: usize) -> String {
        let (from, position) = if self.last.0 <= offset { self.last } else { (0, Position::START) };
        format!("{}: {}", file.path.display(), position.after(&file.text.as_bytes()[from..offset]))
    }

    /// Returns a warning for each folder in `given` and each file in `read` that holds no object.
    fn idle_paths(&self, given: &[PathBuf], read: &[PathBuf]) -> impl Iterator<Item = String> {
        let is_idle =
            |path: &&PathBuf| path.is_dir() && !self.files.iter().any(|it| it.starts_with(path));
        let folders = given.iter().filter(is_idle);
        let files = read.iter().filter(|file| !self.files.contains(*file));
        folders
            .map(|path| format!("{}: the folder holds no policy", path.display()))
            .chain(files.map(|file| format!("{}: the file holds no policy", file.display())))
    }
}

//! The git generator, for folders and for files.

use std::collections::BTreeSet;
use std::io::ErrorKind;

use doorward_object::source::read_text;
use serde_json::{Map, Value, json};

use super::Unexpanded;
use super::context::{Context, Mode, check_count, items, parse_yaml, text};
use super::list::objects;
use super::parameters::{Parameters, normalized};
use super::tree::{FilePattern, FolderPattern, MAX_NAMES, Refusal};

pub(super) fn generate(git: &Value, context: &Context<'_>) -> Result<Vec<Parameters>, Unexpanded> {
    let directories = items(&git["directories"], "git.directories")?;
    let files = items(&git["files"], "git.files")?;
    if directories.is_empty() && files.is_empty() {
        return Err(Unexpanded::Invalid("a git generator needs directories or files".into()));
    }
    if !(context.around.is_own)(text(&git["repoURL"]), text(&git["revision"])) {
        let cause = "its generator git reads another repository or a pinned revision";
        return Err(Unexpanded::NotJudged(cause.into()));
    }
    let prefix = text(&git["pathParamPrefix"]);
    let mut entries = Vec::new();
    for folder in matching_folders(directories, context)? {
        let mut entry = Parameters::default();
        add_path(&mut entry, prefix, &folder, None, context)?;
        entries.push(entry);
        check_count(entries.len())?;
    }
    // The controller ignores the files of a generator that also has directories.
    if directories.is_empty() {
        for file in matching_files(files, context)? {
            let (folder, name) = file.rsplit_once('/').unwrap_or((".", &file));
            for mut entry in entries_in(&file, context)? {
                add_path(&mut entry, prefix, folder, Some(name), context)?;
                entries.push(entry);
                check_count(entries.len())?;
            }
        }
    }
    Ok(entries)
}

/// The paths of the items that exclude, or of those that include.
fn patterns(items: &[Value], exclude: bool) -> impl Iterator<Item = &str> {
    let chosen = items.iter().filter(move |item| (item["exclude"] == true) == exclude);
    chosen.map(|item| text(&item["path"]))
}

fn matching_folders(items: &[Value], context: &Context<'_>) -> Result<Vec<String>, Unexpanded> {
    let mut found = BTreeSet::new();
    for path in patterns(items, false) {
        found.extend(context.tree.folders(path).map_err(refused(path, context))?);
    }
    for path in patterns(items, true) {
        context.tree.count_names(found.len()).map_err(refused(path, context))?;
        let excluded = FolderPattern::new(path);
        found.retain(|folder| !excluded.matches(folder));
    }
    Ok(Vec::from_iter(found))
}

fn matching_files(items: &[Value], context: &Context<'_>) -> Result<Vec<String>, Unexpanded> {
    let pattern = |path: &str| {
        if path.starts_with(':') || path.contains("[:") {
            let cause = "its generator git has a path with git's magic or a named class";
            return Err(Unexpanded::NotJudged(cause.into()));
        }
        FilePattern::new(path).map_err(refused(path, context))
    };
    let mut found = BTreeSet::new();
    for path in patterns(items, false) {
        found.extend(context.tree.files(&pattern(path)?).map_err(refused(path, context))?);
    }
    for path in patterns(items, true) {
        context.tree.count_names(found.len()).map_err(refused(path, context))?;
        let excluded = pattern(path)?;
        found.retain(|file| !excluded.matches(file));
    }
    Ok(Vec::from_iter(found))
}

fn refused(path: &str, context: &Context<'_>) -> impl Fn(Refusal) -> Unexpanded {
    move |refusal| {
        let problem = match refusal {
            Refusal::Outside => "leads outside the repository".to_owned(),
            Refusal::Unreadable(kind) => format!("cannot be read: {kind}"),
            Refusal::TooManyNames => {
                format!("takes the set's searches past the limit of {MAX_NAMES} names")
            }
        };
        Unexpanded::Invalid(format!("the git generator's path {} {problem}", context.shown(path)))
    }
}

/// A file gives one entry, even if it is empty, or one for each item of its list.
fn entries_in(file: &str, context: &Context<'_>) -> Result<Vec<Parameters>, Unexpanded> {
    let refuse = refused(file, context);
    let real = context.tree.real_path(file).map_err(&refuse)?;
    let metadata = real.metadata().map_err(|error| refuse(error.into()))?;
    if !metadata.is_file() {
        return Err(refuse(Refusal::Unreadable(ErrorKind::InvalidInput)));
    }
    context.spend(usize::try_from(metadata.len()).unwrap_or(usize::MAX))?;
    let yaml = read_text(&real).map_err(|_| refuse(Refusal::Unreadable(ErrorKind::InvalidData)))?;
    context.files.borrow_mut().insert(context.around.top.join(file));
    let name = format!("the git generator's file {}", context.shown(file));
    let mut entries = match parse_yaml(&yaml, &name)? {
        Value::Array(items) => objects(items, &name)?,
        single => objects(vec![single], &name)?,
    };
    if context.mode == Mode::Flat {
        for entry in &mut entries {
            entry.map = entry.flattened(context)?;
        }
    }
    Ok(entries)
}

/// Completes an entry with the parameters that describe its path.
fn add_path(
    entry: &mut Parameters,
    prefix: &str,
    folder: &str,
    file: Option<&str>,
    context: &Context<'_>,
) -> Result<(), Unexpanded> {
    let mut names = Map::new();
    for (key, name) in [("basename", folder.rsplit('/').next()), ("filename", file)] {
        if let Some(name) = name {
            names.insert(key.into(), name.into());
            names.insert(format!("{key}Normalized"), normalized(name).into());
        }
    }
    if context.mode == Mode::Flat {
        let path = if prefix.is_empty() { "path".to_owned() } else { format!("{prefix}.path") };
        for (key, name) in names {
            entry.set(format!("{path}.{key}"), name);
        }
        for (index, segment) in folder.split('/').enumerate() {
            entry.set(format!("{path}[{index}]"), segment);
        }
        entry.set(path, folder);
    } else {
        names.insert("path".into(), folder.into());
        names.insert("segments".into(), folder.split('/').collect());
        if prefix.is_empty() {
            entry.set("path", names);
        } else {
            entry.set(prefix, json!({ "path": names }));
        }
    }
    context.spend(entry.weight())
}

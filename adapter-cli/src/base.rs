//! `--base`: the same input before the change.
//!
//! The base is built and judged first, in silence. Its manifests then stand for the stored objects, and its
//! findings are a baseline.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::io::{BufReader, Seek};
use std::path::{Path, PathBuf};

use doorward_engine::settings::RootSettings;
use doorward_object::text::{printable, quoted};
use doorward_simulator::Note;
use globset::GlobMatcher;
use serde_json::Value;
use tempfile::TempDir;

use crate::Failure;
use crate::gitops::{Repository, git};
use crate::input::{Earlier, Memory, Scope};
use crate::render::{Builder, Plan, normalized, real, shown};
use crate::report::{Report, counted};
use crate::tree::{Judge, Tree};

pub(crate) struct Base {
    tree: Tree,
    mapping: Mapping,
    /// Holds the files of a revision.
    _export: Option<TempDir>,
}

/// Which real paths of the base and of the input stand for each other. The first pair that fits counts.
struct Mapping {
    pairs: [(PathBuf, PathBuf); 2],
}

impl Mapping {
    fn to_base(&self, path: &Path) -> Option<PathBuf> {
        let path = real(path);
        let moved = self
            .pairs
            .iter()
            .find_map(|(base, new)| Some(normalized(&base.join(path.strip_prefix(new).ok()?))));
        moved.filter(|moved| moved.exists())
    }

    fn to_new(&self, path: &Path) -> PathBuf {
        let moved = self
            .pairs
            .iter()
            .find_map(|(base, new)| Some(normalized(&new.join(path.strip_prefix(base).ok()?))));
        moved.unwrap_or_else(|| path.to_owned())
    }

    /// For a path as a report shows it.
    fn shown(&self, path: &str) -> String {
        let whole = normalized(&real(Path::new(".")).join(path));
        shown(&self.to_new(&real(&whole)))
    }

    /// For the name of a cluster, which begins at the top.
    fn cluster(&self, name: &str) -> String {
        let (base_top, new_top) = &self.pairs[1];
        let moved = self.to_new(&normalized(&base_top.join(name)));
        match moved.strip_prefix(new_top).unwrap_or(&moved).to_string_lossy() {
            within if within.is_empty() => ".".to_owned(),
            within => within.into_owned(),
        }
    }
}

impl Base {
    /// `given` is a file, a folder or a revision of Git. `new` has been built, if it is to be.
    pub fn open(given: &OsStr, new: &Tree, exclude: &[GlobMatcher]) -> Result<Self, Failure> {
        if new.paths.is_empty() || new.paths.iter().any(|path| path == "-") {
            return Err(Failure::trouble(
                "--base needs files or folders to compare, and not standard input",
            ));
        }
        let top = &new.repository.top;
        let is_path = Path::new(given).exists();
        if is_path
            && answer_of_git(
                top,
                &["rev-parse", "--verify", "--quiet", "--symbolic-full-name"],
                &[given],
            )
            .is_some_and(|name| name.starts_with("refs/"))
        {
            let name = printable(&given.to_string_lossy()).into_owned();
            return Err(Failure::trouble(format_args!(
                "--base: {name} is both a path and a revision; write ./{name} or heads/{name}"
            )));
        }
        let export = (!is_path).then(|| export(given, &new.repository)).transpose()?;
        let (base, anchor) = match &export {
            Some(export) => (real(export.path()).join("tree"), top.clone()),
            None => (real(Path::new(given)), anchor_of(Path::new(given), &new.paths)),
        };
        // A base that is a whole checkout has its top as far up as the input has.
        let below_top = anchor.strip_prefix(top).ok().filter(|below| base.ends_with(below));
        let levels =
            below_top.map_or(usize::from(base.is_file()), |below| below.components().count());
        let base_top = base.ancestors().nth(levels).unwrap_or(&base).to_owned();
        let mapping = Mapping { pairs: [(base, anchor), (base_top.clone(), top.clone())] };

        // The patterns are meant for the paths of the input.
        let paths = Vec::from_iter(
            new.paths.iter().filter_map(|path| Some((mapping.to_base(path)?, path))),
        );
        let tree = Tree::standing_for(&paths, exclude, new.repository.copy_at(base_top));
        Ok(Self { tree, mapping, _export: export })
    }

    /// Builds the base as the input was built, with its own copies of the files of values.
    pub fn build(
        &mut self,
        builder: &Builder,
        plan: &Plan,
        values: &[PathBuf],
        judge: &Judge<'_>,
    ) -> Result<(), Failure> {
        let own = |file: &PathBuf| {
            self.mapping.to_base(file).or_else(|| {
                (!real(file).starts_with(&self.mapping.pairs[1].1)).then(|| file.clone())
            })
        };
        let roots = judge.policies.settings.check().roots.iter().filter_map(|root| {
            let values = root.values.iter().filter_map(own).collect();
            Some(RootSettings { path: self.mapping.to_base(&root.path)?, values, ..root.clone() })
        });
        let values: Option<Vec<_>> = values
            .iter()
            .map(|file| self.mapping.to_base(file).filter(|file| file.is_file()))
            .collect();
        let plan = plan.with_other_files(values.as_deref(), &Vec::from_iter(roots))?;
        self.tree.build(builder, &plan, &judge.policies.engine);
        Ok(())
    }

    /// Makes the base's findings known to the report, and returns its manifests.
    pub fn judge(
        self,
        new: &Tree,
        judge: &Judge<'_>,
        report: &mut Report,
    ) -> Result<Earlier, Failure> {
        let Self { tree, mapping, _export } = self;
        if let Some(left_out) = tree.left_out().filter(|&own| Some(own) != new.left_out()) {
            report.note(Note::general(format!("in the base, {left_out}")));
        }
        let built = new.built();
        let clusters = HashSet::<_>::from_iter(built.iter().filter_map(|(scope, _)| {
            if let Scope::Cluster(name) = scope { Some(&**name) } else { None }
        }));
        let mut recorded = Vec::new();
        let mut written = tempfile::tempfile()?;
        let mut silent = Report::silent(written.try_clone()?);
        tree.judge(judge, Memory::Recording(&mut recorded), &mut silent, &mut drop)?;
        silent.finish()?;
        written.rewind()?;
        let mut earlier: Value =
            serde_json::from_reader(BufReader::new(written)).map_err(Failure::trouble)?;
        for finding in earlier["findings"].as_array_mut().into_iter().flatten() {
            for (key, value) in finding.as_object_mut().into_iter().flatten() {
                match (key.as_str(), value) {
                    ("file" | "renderedFrom", Value::String(path)) => *path = mapping.shown(path),
                    // A cluster that is gone may have been renamed, so its findings are known in any.
                    ("cluster", Value::String(name)) => {
                        *name = Some(mapping.cluster(name))
                            .filter(|name| clusters.contains(&**name))
                            .unwrap_or_default()
                    }
                    _ => {}
                }
            }
        }
        report.add_to_baseline(&earlier.to_string()).map_err(Failure::trouble)?;
        if let Some(errors) = earlier["errors"].as_array().filter(|errors| !errors.is_empty()) {
            let file = mapping.shown(errors[0]["file"].as_str().unwrap_or_default());
            let errors = counted(errors.len(), "error");
            let note = format!(
                "the base has {errors}, the first in {file}; what it lacks for that counts as new"
            );
            report.note(Note::general(printable(&note).into_owned()));
        }
        let mut scopes = HashMap::new();
        let translated = recorded.into_iter().map(|(scope, head, manifest)| {
            let scope = scopes.entry(scope).or_insert_with_key(|scope| match scope {
                Scope::Path(path) => Scope::Path(mapping.shown(path).into()),
                Scope::Cluster(name) => Scope::Cluster(mapping.cluster(name).into()),
            });
            (scope.clone(), head, manifest)
        });
        Ok(Earlier::of(translated, built))
    }
}

/// What a base folder stands for: the working folder if it has the given paths below it, and else the one
/// given path.
fn anchor_of(base: &Path, paths: &[PathBuf]) -> PathBuf {
    match paths {
        [only] if only.is_absolute() || only.starts_with("..") || !base.join(only).exists() => {
            real(only)
        }
        _ => real(Path::new(".")),
    }
}

/// The first line that Git prints, if it succeeds.
fn answer_of_git(folder: &Path, command: &[&str], revisions: &[&OsStr]) -> Option<String> {
    let ran = git(folder)
        .args(command)
        .arg("--end-of-options")
        .args(revisions)
        .output()
        .ok()
        .filter(|ran| ran.status.success())?;
    String::from_utf8_lossy(&ran.stdout).lines().next().map(String::from)
}

/// Writes the files of a revision below `tree` in a temporary folder. Git gets an index of its own there,
/// so nothing in the repository changes.
fn export(revision: &OsStr, repository: &Repository) -> Result<TempDir, Failure> {
    let name = quoted(&revision.to_string_lossy());
    // What has landed on a branch since the change began is no part of the change.
    let fork = answer_of_git(&repository.top, &["merge-base"], &[revision, "HEAD".as_ref()]);
    let revision = fork.as_ref().map_or(revision, OsStr::new);
    let failed = |cause: &dyn std::fmt::Display| {
        Failure::trouble(format_args!("--base: cannot read {name}: {cause}"))
    };
    let folder = tempfile::tempdir().map_err(|cause| failed(&cause))?;
    let tree = folder.path().join("tree/");
    std::fs::create_dir(&tree).map_err(|cause| failed(&cause))?;
    let run = |arguments: &[&OsStr]| {
        let mut git = git(&repository.top);
        // Large files are no manifests, and Git would download them.
        git.env("GIT_LFS_SKIP_SMUDGE", "1");
        git.env("GIT_INDEX_FILE", folder.path().join("index")).args([
            "-c",
            "core.sparseCheckout=false",
            "-c",
            "core.splitIndex=false",
        ]);
        git.args(arguments).output().map_err(|cause| {
            failed(&format_args!("it is no folder, and git cannot be run: {cause}"))
        })
    };
    if !run(&["read-tree".as_ref(), "--end-of-options".as_ref(), revision])?.status.success() {
        return Err(failed(
            &"it is neither a folder nor a revision that Git has here; a shallow clone must fetch it first",
        ));
    }
    let written =
        run(&["checkout-index".as_ref(), "--all".as_ref(), "--prefix".as_ref(), tree.as_os_str()])?;
    match written.status.success() {
        true => Ok(folder),
        false => Err(failed(&printable(String::from_utf8_lossy(&written.stderr).trim()))),
    }
}

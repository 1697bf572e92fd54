//! Finds the tests of Kyverno and of gator, and tells the files that they use from policies.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use doorward_object::json::Json;
use doorward_object::schema::TypeName;
use doorward_object::source::{
    FileError, SourceDocument, files_at, files_even_hidden, is_kustomization, is_test_suite,
    may_spell, objects, own_documents, read_text,
};

use crate::KindPattern;
use crate::format::pattern_of;
use crate::gatekeeper::TEST_GROUP;

/// A file that another engine's test runner reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ToolTest {
    /// A `kyverno-test.yaml`.
    Kyverno,
    /// A `Suite` for `gator verify`, which may have any name.
    Gator,
}

impl ToolTest {
    /// Which tool's test the file is, if any.
    pub fn of(file: &Path) -> Option<Self> {
        read(file).map(|(tool, _)| tool)
    }
}

fn is_named_for_kyverno(file: &Path) -> bool {
    file.file_stem().is_some_and(|stem| stem == "kyverno-test")
}

fn read(file: &Path) -> Option<(ToolTest, Vec<SourceDocument>)> {
    let text = read_text(file).unwrap_or_default();
    if is_named_for_kyverno(file) {
        return Some((ToolTest::Kyverno, own_documents(&text).flatten().collect()));
    }
    // Most files are no suite, and need not be parsed to show that.
    if !may_spell(&text, TEST_GROUP.split('.').nth(1)) {
        return None;
    }
    let is_suite = |document: &SourceDocument| {
        let api_version = document.root().find_str(&["apiVersion"]).unwrap_or_default();
        TypeName::new(&api_version, "").group == TEST_GROUP
    };
    let mut all = Vec::from_iter(own_documents(&text).flatten());
    all.retain(|document| !document.root().is_null());
    // A suite with a syntax error must still be found, so that it is reported. The line with its
    // `apiVersion` still parses by itself.
    let is_suite = match all.is_empty() {
        true => text
            .lines()
            .any(|line| own_documents(line).flatten().any(|document| is_suite(&document))),
        false => all.iter().all(is_suite),
    };
    is_suite.then_some((ToolTest::Gator, all))
}

/// The tests of Kyverno below a folder that [`files_at`] passes over. By custom they are in folders
/// named `.kyverno-test`.
pub fn hidden_tool_tests(folder: &Path) -> Vec<PathBuf> {
    let is_hidden = |file: &Path| {
        let below = file.strip_prefix(folder).unwrap_or(file);
        below.iter().any(|name| name.as_encoded_bytes().starts_with(b"."))
    };
    let mut files = files_even_hidden(folder);
    files.retain(|file| is_named_for_kyverno(file) && is_hidden(file));
    files
}

fn is_packaging_or_suite(file: &Path) -> bool {
    is_test_suite(file)
        || is_kustomization(file)
        || file.file_stem().is_some_and(|stem| stem == "artifacthub-pkg")
}

/// Whether the name alone shows that a file beside policies holds none.
pub(crate) fn is_beside_policies(file: &Path) -> bool {
    is_packaging_or_suite(file)
        || is_named_for_kyverno(file)
        || file.extension().is_some_and(|extension| extension == "md")
}

/// The files of some paths that may hold policies.
#[derive(Default)]
pub struct FoundFiles {
    /// The files, in order.
    pub files: Vec<PathBuf>,
    /// A warning for each file of which it is not clear whether it is a policy or serves a test.
    pub warnings: Vec<String>,
}

/// Finds the files that are given, and those in the folders that may hold policies. Tests are left
/// out, with their objects and samples, and so are the files that only package a library.
pub fn policy_files_at(paths: &[PathBuf]) -> Result<FoundFiles, FileError> {
    let mut found = FoundFiles::default();
    for path in paths {
        let mut files: Vec<_> = files_at(path).into_iter().collect::<Result<_, _>>()?;
        if path.is_dir() {
            files.retain(|file| !is_packaging_or_suite(file));
            let used = files.iter().flat_map(|file| used_by_test(file));
            let uses = HashMap::<_, _>::from_iter(
                used.filter_map(|(file, how)| Some((file.canonicalize().ok()?, how))),
            );
            let use_of = |file: &Path| uses.get(&file.canonicalize().ok()?).copied();
            files.retain(|file| {
                let Some(how) = (!uses.is_empty()).then(|| use_of(file)).flatten() else {
                    return true;
                };
                found.warnings.extend(how.warning(file).filter(|_| !paths.contains(file)));
                how == Use::Exception
            });
        }
        found.files.append(&mut files);
    }
    Ok(found)
}

/// What a test does with a file.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Use {
    /// The file plainly exists only for the test.
    Sample,
    /// The test takes its objects from the file.
    Objects,
    /// The file has exceptions, which may be real ones.
    Exception,
}

impl Use {
    fn warning(self, file: &Path) -> Option<String> {
        let has_policy = || {
            let text = read_text(file).unwrap_or_default();
            own_documents(&text).flatten().any(|document| {
                let mut found = objects(document.root()).into_iter().flatten();
                found.any(|object| pattern_of(object.type_name()).is_some_and(KindPattern::is_run))
            })
        };
        let warning = match self {
            Self::Objects if has_policy() => {
                "its policies are not loaded, because a test takes them for objects; to load them, name the file itself"
            }
            Self::Exception => {
                "its exceptions are in force, although a test uses them; if they are real, name the file itself, and if not, move it into a hidden folder"
            }
            _ => return None,
        };
        Some(format!("{}: {warning}", file.display()))
    }
}

/// If the file is a test, returns it with the files that it uses, apart from its policies.
fn used_by_test(file: &Path) -> Vec<(PathBuf, Use)> {
    let Some((tool, all)) = read(file) else { return Vec::new() };
    let folder = file.parent().unwrap_or(file);
    let mut used = vec![(file.to_owned(), Use::Sample)];
    for root in all.iter().map(SourceDocument::root) {
        let named = |path: &[&str]| {
            let values = path.iter().fold(vec![root], |parents, name| {
                parents.into_iter().flat_map(|parent| below(parent, name)).collect()
            });
            Vec::from_iter(
                values.into_iter().filter_map(Json::as_str).map(|name| folder.join(&*name)),
            )
        };
        let paths: &[&[&str]] = match tool {
            ToolTest::Kyverno => &[
                &["resources"],
                &["variables"],
                &["userinfo"],
                &["context"],
                &["results", "patchedResources"],
            ],
            ToolTest::Gator => &[&["tests", "cases", "object"], &["tests", "cases", "inventory"]],
        };
        used.extend(paths.iter().flat_map(|path| named(path)).map(|file| (file, Use::Objects)));
        // A team may well test its real constraints and exceptions. So these count as samples only
        // in a folder that is plainly for tests.
        if tool == ToolTest::Gator {
            used.extend(
                files_at(&folder.join("samples"))
                    .into_iter()
                    .flatten()
                    .map(|file| (file, Use::Sample)),
            );
        }
        let is_inside =
            |file: &PathBuf| file.strip_prefix(folder).is_ok_and(|rest| !rest.starts_with(".."));
        let is_for_tests = !named(&["policies"]).iter().any(is_inside);
        for file in named(&["exceptions"]) {
            let how = if is_for_tests && is_inside(&file) { Use::Sample } else { Use::Exception };
            used.push((file, how));
        }
    }
    used
}

/// The member of this name in any case, or its items if it is a list.
fn below<'a>(parent: Json<'a>, name: &str) -> Vec<Json<'a>> {
    let found = parent.members().filter(|(own, _)| own.eq_ignore_ascii_case(name));
    found.flat_map(|(_, value)| value.items().chain([value])).collect()
}

//! The borders between the crates of the core, and the layers within two of them.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use regex::Regex;

/// The modules of a crate, from the ground up. Each imports only from earlier rows.
const LAYERS: [(&str, &[&[&str]]); 2] = [
    (
        "object",
        &[&["text", "work"], &["json"], &["field", "review", "schema"], &["kubernetes", "source"]],
    ),
    (
        "engine",
        &[&["settings", "state"], &["policy", "secret"], &["engine"], &["gateway", "registration"]],
    ),
];

/// What a crate must not name, although one of its dependencies has it.
const UNKNOWN: [(&str, &str); 2] = [
    // `source::yaml` is allowed, since it only turns a string into JSON.
    ("cel", r"doorward_object::(\{[^;]*)?source([^:]|::[^y])"),
    ("formats", r"doorward_engine::[^;(]*(?-u:\b)(Engine|Settings)(?-u:\b)"),
];

/// Each crate, with the crates of Doorward that it may depend on.
const CRATES: [(&str, &[&str]); 8] = [
    ("object", &[]),
    ("cel", &["object"]),
    ("jmespath", &["cel", "object"]),
    ("rego", &["cel", "object"]),
    ("engine", &["object"]),
    ("formats", &["cel", "engine", "jmespath", "object", "rego"]),
    ("simulator", &["cel", "engine", "formats", "jmespath", "object", "rego"]),
    ("core", &["cel", "engine", "formats", "jmespath", "object", "rego", "simulator"]),
];

fn source_of(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(name).join("src")
}

/// The names at the crate's root that a file refers to. `depth` is that of the file's module.
fn imports(code: &str, depth: usize) -> BTreeSet<String> {
    // Unit tests come last in a file, and may build on anything. Links in comments import nothing.
    let code = code.split("#[cfg(test)]\nmod tests").next().unwrap();
    let code = Vec::from_iter(code.lines().filter(|line| !line.trim_start().starts_with("//")));
    let code = code.join("\n");
    let root = Regex::new(&format!(r"(?-u)\b(crate::|(super::){{{depth}}})")).unwrap();
    // These forms can reach the root in ways that the search below cannot follow.
    let detour = Regex::new(r"(?-u:\b)(crate|super) as |super::\{[^;]*super").unwrap();
    let mut names = BTreeSet::from_iter(detour.find(&code).map(|found| found.as_str().to_owned()));
    for found in root.find_iter(&code) {
        // A name counts if it is the first of the path, or the first of an item in its braces.
        let mut braces = 0;
        let mut starts_item = true;
        for token in code[found.end()..].split_inclusive(|c: char| !c.is_alphanumeric() && c != '_')
        {
            let word =
                token.trim_end_matches(|c: char| !c.is_alphanumeric() && c != '_' && c != '*');
            if starts_item && !word.is_empty() {
                names.insert(word.to_owned());
                starts_item = false;
            }
            match token.chars().last() {
                Some('{') => braces += 1,
                Some('}') => braces -= 1,
                Some(',') => starts_item = braces == 1,
                _ => {}
            }
            if braces <= 0 {
                break;
            }
        }
    }
    names
}

fn files_below(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files = paths.flat_map(|path| if path.is_dir() { files_below(&path) } else { vec![path] });
    files.filter(|file| file.extension().is_some_and(|end| end == "rs")).collect()
}

#[test]
fn no_module_imports_from_its_own_layer_or_a_higher_one() {
    for (name, layers) in LAYERS {
        let root = source_of(name);
        let layer_of = |module: &str| layers.iter().position(|layer| layer.contains(&module));
        let mut modules = BTreeSet::new();
        for file in files_below(&root).into_iter().filter(|file| !file.ends_with("src/lib.rs")) {
            let path = file.strip_prefix(&root).unwrap().with_extension("");
            let steps = Vec::from_iter(
                path.iter().map(|step| step.to_str().unwrap()).filter(|step| *step != "mod"),
            );
            modules.insert(steps[0].to_owned());
            for imported in imports(&fs::read_to_string(&file).unwrap(), steps.len()) {
                // A name with no layer is an export of the root, which would be a way around the layers.
                let is_lower =
                    layer_of(&imported).is_some() && layer_of(&imported) < layer_of(steps[0]);
                assert!(is_lower || imported == steps[0], "{} imports {imported}", file.display());
            }
        }
        assert_eq!(modules, layers.concat().into_iter().map(str::to_owned).collect());
    }
}

#[test]
fn an_import_that_points_upward_is_found_however_it_is_written() {
    for (code, expected) in [
        ("use crate::engine::{Call, Engine};", &["engine"][..]),
        ("use crate::{text, engine::{self, Call},\n    setup};", &["engine", "setup", "text"]),
        ("let builder = crate::Engine::builder();", &["Engine"]),
        ("use super::super::engine::Call;\nuse super::Field;", &["engine"]),
        ("use crate::*;", &["*"]),
        ("use crate as root;", &["crate as "]),
        ("use super::{super::engine::Call};", &["super::{super"]),
        ("/// [`Edits`](crate::Edits)\npub(crate) fn f() {}", &[]),
    ] {
        assert_eq!(Vec::from_iter(imports(code, 2)), expected, "{code}");
    }
}

#[test]
fn the_language_knows_no_files_and_the_formats_know_no_engine() {
    for (name, unknown) in UNKNOWN {
        let unknown = Regex::new(unknown).unwrap();
        let names_it = |file: &PathBuf| unknown.is_match(&fs::read_to_string(file).unwrap());
        assert_eq!(files_below(&source_of(name)).into_iter().find(names_it), None);
        // The simulator rightly uses both, which shows that the pattern finds them.
        assert!(files_below(&source_of("simulator")).iter().any(names_it), "{unknown}");
    }
}

#[test]
fn each_crate_depends_only_on_those_below_it_and_on_no_runtime_or_client() {
    for (name, allowed) in CRATES {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["tree", "--offline", "--edges=normal", "--prefix=none", "--package"]);
        let output = cargo.arg(format!("doorward-{name}")).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let tree = String::from_utf8(output.stdout).unwrap();
        let packages =
            BTreeSet::from_iter(tree.lines().skip(1).filter_map(|line| line.split(' ').next()));
        let own =
            Vec::from_iter(packages.iter().filter_map(|package| package.strip_prefix("doorward-")));
        assert_eq!(own, allowed, "{name}");
        for foreign in ["tokio", "kube", "k8s-openapi", "clap"] {
            assert!(!packages.contains(foreign), "{name} depends on {foreign}");
        }
        assert_eq!(packages.contains("cel"), name == "cel" || allowed.contains(&"cel"), "{name}");
    }
}

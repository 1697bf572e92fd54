//! Reads a Helm chart's description and its files.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use doorward_object::json::Json;
use doorward_object::source::Decoded;
use flate2::read::GzDecoder;
use ignore::WalkBuilder;
use sha2::{Digest, Sha256};

use super::builder::Hash;
use super::kustomization::first_document;
use super::{folder_of, may_make_secret, real};

pub(crate) const FILE: &str = "Chart.yaml";
pub(super) const VALUES: &str = "values.yaml";

/// No more of a packaged subchart is read, however well it is compressed.
const MAX_UNPACKED_BYTES: u64 = 100 << 20;

#[derive(Default)]
pub(super) struct Chart {
    pub name: String,
    pub is_library: bool,
    pub dependencies: Vec<Dependency>,
}

pub(super) struct Dependency {
    pub name: String,
    /// Its alias, or else its name.
    known_as: String,
    pub repository: String,
    /// The version in the chart's lock file, or else the declared one.
    pub version: String,
    /// The real path at which its source would be.
    pub folder: PathBuf,
}

impl Chart {
    /// A broken file says nothing, and rendering it reports the cause.
    pub fn read(file: &Path) -> Self {
        let Some(document) = first_document(file) else { return Self::default() };
        let root = document.root();
        // Charts of the first format list their dependencies in files of their own.
        let is_old = root.get("dependencies").is_none();
        let requirements =
            is_old.then(|| first_document(&file.with_file_name("requirements.yaml"))).flatten();
        let lock = first_document(&file.with_file_name(if is_old {
            "requirements.lock"
        } else {
            "Chart.lock"
        }));
        let declared = dependencies_in(requirements.as_ref().map_or(root, |own| own.root()));
        let locked = lock.as_ref().map(|lock| dependencies_in(lock.root())).unwrap_or_default();
        let dependencies = declared.iter().enumerate().map(|(place, &dependency)| {
            let [name, alias, repository] =
                ["name", "alias", "repository"].map(|member| text_of(dependency, member));
            let pinned = locked.get(place).filter(|pinned| text_of(**pinned, "name") == name);
            let within = repository
                .strip_prefix("file://")
                .map_or(Path::new("charts").join(&name), PathBuf::from);
            Dependency {
                known_as: if alias.is_empty() { name.clone() } else { alias },
                version: text_of(pinned.copied().unwrap_or(dependency), "version"),
                folder: real(&folder_of(file).join(within)),
                name,
                repository,
            }
        });
        Self {
            name: text_of(root, "name"),
            is_library: root.find_str(&["type"]).is_some_and(|chart_type| chart_type == "library"),
            dependencies: dependencies.collect(),
        }
    }
}

fn dependencies_in(description: Json<'_>) -> Vec<Json<'_>> {
    description.get("dependencies").into_iter().flat_map(Json::items).collect()
}

/// A version may be written as a number.
fn text_of(parent: Json<'_>, member: &str) -> String {
    let value = parent.get(member).filter(|value| !value.is_null());
    value.map(|value| value.as_str().unwrap_or(value.raw().into()).into_owned()).unwrap_or_default()
}

/// The source of the file that Helm calls `within` this chart, which may be one of a subchart.
pub(super) fn source_of(folder: &Path, within: &str) -> Option<PathBuf> {
    let Some((subchart, rest)) =
        within.strip_prefix("charts/").and_then(|below| below.split_once('/'))
    else {
        return Some(folder.join(within)).filter(|file| file.is_file());
    };
    let declared = Chart::read(&folder.join(FILE))
        .dependencies
        .into_iter()
        .find(|dependency| dependency.known_as == subchart);
    source_of(
        &declared.map_or(folder.join("charts").join(subchart), |dependency| dependency.folder),
        rest,
    )
}

/// What the files in a chart's folder hold, those of unpacked subcharts included.
pub(super) struct Contents {
    pub hash: Hash,
    /// The real paths that its links lead to.
    pub linked: Vec<PathBuf>,
    /// Whether a template may ask which API versions the cluster serves.
    pub asks_for_apis: bool,
    /// Whether a template may make an object of Flux or Argo CD.
    pub may_deploy: bool,
    /// Whether a template reads the number of the release's revision.
    pub reads_revision: bool,
    pub may_make_secret: bool,
}

impl Contents {
    pub fn of(folder: &Path) -> Self {
        let mut hash = Sha256::new();
        let mut contents = Self {
            hash: Hash::default(),
            linked: Vec::new(),
            asks_for_apis: false,
            may_deploy: false,
            reads_revision: false,
            may_make_secret: false,
        };
        for entry in entries_in(folder) {
            let path = entry.path();
            if entry.path_is_symlink() {
                contents.linked.push(real(path));
            }
            if !path.is_file() {
                continue;
            }
            let bytes = std::fs::read(path).unwrap_or_default();
            hash.update(Sha256::digest(
                path.strip_prefix(folder).unwrap_or(path).as_os_str().as_encoded_bytes(),
            ));
            hash.update(Sha256::digest(&bytes));
            let is_packaged = path.extension().is_some_and(|end| end == "tgz");
            let text = io::read_to_string(Decoded::new(&*bytes))
                .unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into());
            contents.asks_for_apis |= is_packaged || text.contains("APIVersions");
            contents.reads_revision |= text.contains(".Release.Revision");
            contents.may_deploy |=
                text.contains("argoproj.io/") || text.contains("toolkit.fluxcd.io/");
            contents.may_make_secret =
                contents.may_make_secret || is_packaged || may_make_secret(&text);
        }
        Self { hash: hash.finalize().into(), ..contents }
    }
}

/// The text of each file of a chart. A packaged subchart gives one text with all its files.
pub(crate) fn texts_in(folder: &Path) -> impl Iterator<Item = String> {
    entries_in(folder).filter(|entry| entry.path().is_file()).filter_map(|entry| {
        let mut file = File::open(entry.path()).ok()?;
        let mut bytes = Vec::new();
        if entry.path().extension().is_some_and(|end| end == "tgz") {
            GzDecoder::new(file).take(MAX_UNPACKED_BYTES).read_to_end(&mut bytes).ok()?;
        } else {
            file.read_to_end(&mut bytes).ok()?;
        }
        Some(String::from_utf8_lossy(&bytes).into_owned())
    })
}

/// A template may be made of any file of its chart or of a subchart.
pub(super) fn entries_in(folder: &Path) -> impl Iterator<Item = ignore::DirEntry> {
    let mut walk = WalkBuilder::new(folder);
    walk.standard_filters(false).follow_links(true).sort_by_file_name(Ord::cmp);
    walk.filter_entry(|entry| entry.file_name() != ".git").build().flatten()
}

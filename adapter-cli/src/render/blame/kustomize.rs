//! Finds the file or the entry of a kustomization that Kustomize's error is about.
//!
//! Kustomize's messages have few lines and no whole paths, so the files are read here.

use std::path::{Path, PathBuf};

use doorward_object::json::Json;
use doorward_object::source::{NOT_AN_OBJECT, SourceDocument, documents, objects, read_text};
use doorward_object::text::quoted;

use super::Blame;
use crate::render::{folder_of, kustomization_in, may_make_secret, real};

const RESOURCES: [&str; 3] = ["resources", "bases", "components"];
const PATCHES: [&str; 3] = ["patches", "patchesStrategicMerge", "patchesJson6902"];
const PLUGINS: [&str; 3] = ["generators", "transformers", "validators"];
const GENERATORS: [&str; 2] = ["secretGenerator", "configMapGenerator"];

/// The keys of a kustomization that words in a message point to.
const TOPICS: [(&str, &[&str]); 6] = [
    ("accumulating resources", &RESOURCES),
    ("loading KV pairs", &GENERATORS),
    ("--enable-helm", &["helmCharts"]),
    ("plugin", &PLUGINS),
    ("patch", &PATCHES),
    ("replacement", &["replacements"]),
];

/// A kustomization that can be parsed.
struct Listing {
    file: PathBuf,
    text: String,
    document: SourceDocument,
}

impl Listing {
    fn read(file: PathBuf) -> Option<Self> {
        let text = read_text(&file).ok()?;
        let document = documents(&text).flatten().find(|document| !document.root().is_null())?;
        Some(Self { file, text, document })
    }

    fn items(&self, keys: &[&str]) -> Vec<Json<'_>> {
        keys.iter().filter_map(|key| self.document.root().get(key)).flat_map(Json::items).collect()
    }

    /// The entries of these lists that name a path, each with that path. An inline patch is none.
    fn entries(&self, keys: &[&str]) -> Vec<(Json<'_>, String)> {
        let entries = self.items(keys).into_iter().map(|item| item.get("path").unwrap_or(item));
        let named = entries.filter_map(|entry| Some((entry, entry.as_str()?.into_owned())));
        named.filter(|(_, path)| !path.contains(['\n', '{'])).collect()
    }

    fn resolve(&self, path: &str) -> PathBuf {
        folder_of(&self.file).join(path)
    }

    fn blame(&self, value: Json<'_>, detail: Option<String>) -> Blame {
        Blame::at(&self.file, &self.text, self.document.span_of(value).start, detail)
    }

    fn blame_key(&self, key: &str, detail: Option<String>) -> Option<Blame> {
        let root = self.document.root();
        root.get(key)?;
        let path = doorward_core::FieldPath::root().member(key.to_owned());
        Some(Blame::at(&self.file, &self.text, self.document.span_at(root, &path).start, detail))
    }
}

fn listings(included: &[PathBuf]) -> impl Iterator<Item = PathBuf> {
    included.iter().filter_map(|folder| kustomization_in(folder))
}

/// What a remote base holds is not known, so it may hold a Secret.
pub(super) fn may_have_secrets(included: &[PathBuf], patches: &[PathBuf]) -> bool {
    let has_remote =
        |listing: Listing| listing.entries(&RESOURCES).iter().any(|(_, path)| is_remote(path));
    let mut files = listings(included).chain(included.iter().chain(patches).cloned());
    files.any(|file| read_text(&file).is_ok_and(|text| may_make_secret(&text)))
        || listings(included).filter_map(Listing::read).any(has_remote)
}

fn is_remote(path: &str) -> bool {
    path.contains("://") || path.starts_with("git@") || path.starts_with("github.com/")
}

pub(super) fn blame(root: &Path, included: &[PathBuf], said: &str) -> Option<Blame> {
    if let Some(broken) = listings(included).find_map(|file| Blame::of_syntax_in(&file)) {
        return Some(broken);
    }
    let all = Vec::from_iter(listings(included).filter_map(Listing::read));
    let searches = [unknown_key, missing_file, faulty_file, unmatched_patch];
    let found =
        searches.iter().find_map(|search| all.iter().find_map(|listing| search(listing, said)));
    found.or_else(|| in_innermost(root, &all, said))
}

fn unknown_key(listing: &Listing, said: &str) -> Option<Blame> {
    let (key, _) = said.split_once("unknown field \"")?.1.split_once('"')?;
    listing.blame_key(key, Some(format!("unknown field {}", quoted(key))))
}

fn missing_file(listing: &Listing, said: &str) -> Option<Blame> {
    let is_missing =
        |path: &str| !is_remote(path) && said.contains(path) && !listing.resolve(path).exists();
    let mut entries = listing.entries(&[RESOURCES, PATCHES, PLUGINS].concat()).into_iter();
    if let Some((entry, path)) = entries.find(|(_, path)| is_missing(path)) {
        return Some(listing.blame(entry, Some(quoted(&path))));
    }
    // What stands in a generator in the place of a file may be a value, so it is not quoted.
    let generators = listing.items(&GENERATORS).into_iter();
    let lists = generators.flat_map(|generator| [generator.get("files"), generator.get("envs")]);
    let missing = lists.flatten().flat_map(Json::items).find(|source| {
        source.as_str().is_some_and(|source| source.rsplit('=').next().is_some_and(is_missing))
    });
    missing.map(|source| listing.blame(source, None))
}

/// A resource or a patch that Kustomize cannot load.
fn faulty_file(listing: &Listing, said: &str) -> Option<Blame> {
    let mut resources =
        listing.entries(&RESOURCES).into_iter().filter(|(_, path)| said.contains(path));
    let nameless = resources.find_map(|(_, path)| nameless_in(&listing.resolve(&path)));
    nameless.or_else(|| {
        listing.entries(&[RESOURCES, PATCHES].concat()).iter().find_map(|(_, path)| {
            let file = listing.resolve(path);
            Blame::of_syntax_in(&file)
                .or_else(|| said.contains("already defined").then(|| repeated_key_in(&file))?)
        })
    })
}

/// The first place in a file for which `find` gives an offset and a cause.
fn first_in(
    file: &Path,
    find: impl Fn(&SourceDocument) -> Option<(usize, &'static str)>,
) -> Option<Blame> {
    let text = read_text(file).ok()?;
    let (offset, cause) = documents(&text).flatten().find_map(|document| find(&document))?;
    Some(Blame::at(file, &text, offset, Some(cause.to_owned())))
}

fn nameless_in(file: &Path) -> Option<Blame> {
    first_in(file, |document| {
        objects(document.root()).into_iter().find_map(|found| {
            let (value, cause) = match found {
                Ok(object) if object.json.find(&["metadata", "name"]).is_some() => return None,
                Ok(object) => (object.json, "the object needs a metadata.name"),
                Err(value) => (value, NOT_AN_OBJECT),
            };
            Some((document.span_of(value).start, cause))
        })
    })
}

fn repeated_key_in(file: &Path) -> Option<Blame> {
    first_in(file, |document| {
        Some((document.first_repeated_key()?, "a key is given more than once"))
    })
}

/// A patch file for an object that the message names, as in `Secret.v1.[noGrp]/login.[noNs]`.
fn unmatched_patch(listing: &Listing, said: &str) -> Option<Blame> {
    let (_, id) = said.split_once("no matches for Id ")?;
    listing.entries(&PATCHES).iter().find_map(|(_, path)| {
        first_in(&listing.resolve(path), |document| {
            let patch = document.root();
            let kind = patch.find_str(&["kind"])?;
            let name = patch.find_str(&["metadata", "name"])?;
            (id.starts_with(&format!("{kind}.")) && id.contains(&format!("/{name}.")))
                .then(|| (document.span_of(patch).start, "the patch is for no object"))
        })
    })
}

/// A message names the folders that lead to its cause. What follows the last is about that folder's
/// own kustomization.
fn in_innermost(root: &Path, all: &[Listing], said: &str) -> Option<Blame> {
    let inner =
        said.rsplit_once("accumulation of path '").and_then(|(_, rest)| rest.split_once('\''));
    let (folder, cause) = inner.map_or((root, said), |(folder, cause)| (Path::new(folder), cause));
    let folder = real(folder);
    let listing = all.iter().find(|listing| folder_of(&listing.file) == folder)?;
    let mut entries = listing.entries(&[RESOURCES, PATCHES, PLUGINS].concat()).into_iter();
    if let Some((entry, _)) = entries.find(|(_, path)| cause.contains(&format!("'{path}'"))) {
        return Some(listing.blame(entry, None));
    }
    let cause = cause.to_lowercase();
    let topics = TOPICS.iter().filter(|(words, _)| cause.contains(&words.to_lowercase()));
    let found = topics.flat_map(|(_, keys)| *keys).find_map(|key| listing.blame_key(key, None));
    found.or_else(|| Some(listing.blame(listing.document.root(), None)))
}

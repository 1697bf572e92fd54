//! What the files of a repository and of `--state` say of Flux and Argo CD, before anything is built.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use doorward_engine::state::Query;
use doorward_engine::{DEFAULT_TIMEOUT, Engine};
use doorward_object::json::Json;
use doorward_object::schema::Resource;
use doorward_object::source::{may_spell, read_text};

use super::context::World;
use super::declaration::Declaration;
use crate::cores;
use crate::render::{Draft, Head, Origin, Rendered};

const GROUPS: [&str; 2] = ["toolkit.fluxcd.io", "argoproj.io"];
pub(super) const SOURCES: &str = "source.toolkit.fluxcd.io";

/// The declarations and the sources, as they are written. Some may be patches, and some may be unused.
#[derive(Default)]
pub(super) struct Written {
    pub declarations: Vec<Arc<Rendered>>,
    /// Of several copies of a source, this has the first that has a URL.
    pub sources: HashMap<Head, Arc<Rendered>>,
}

impl Written {
    pub fn in_files(files: Vec<&PathBuf>) -> Self {
        let mut written = Self::default();
        for object in cores::map(files, |file| objects_in(file, &GROUPS)).into_iter().flatten() {
            written.add(&object);
        }
        written
    }

    pub fn add(&mut self, object: &Arc<Rendered>) {
        if Declaration::of(&object.head).is_some() {
            self.declarations.push(Arc::clone(object));
        } else if object.head.group == SOURCES && object.tree()["spec"]["url"].is_string() {
            self.sources.entry(object.head.clone()).or_insert_with(|| Arc::clone(object));
        }
    }
}

/// The objects in a file, if it may spell one of the words.
pub(super) fn objects_in(file: &Path, words: &[&str]) -> Vec<Arc<Rendered>> {
    let is_wanted = read_text(file).is_ok_and(|text| may_spell(&text, words.iter().copied()));
    let drafts = if is_wanted { Draft::all_of(file).unwrap_or_default() } else { Vec::new() };
    drafts.into_iter().map(Draft::finish).collect()
}

impl World {
    /// What a controller would find in the state. A live cluster is asked only for its APIs, since a
    /// check has no business with its Secrets.
    pub fn of_state(engine: &Engine) -> Self {
        let mut world = Self::default();
        let Some(state) = engine.state() else { return world };
        let describe =
            |path: &str| state.describe(path, Instant::now() + DEFAULT_TIMEOUT).ok().flatten();
        if let Some(served) = describe("/apis") {
            let groups = served.json().get("groups").into_iter().flat_map(Json::items);
            let versions = groups.flat_map(|group| group.get("versions")).flat_map(Json::items);
            for version in versions.filter_map(|version| version.find_str(&["groupVersion"])) {
                let listed =
                    version.contains('.').then(|| describe(&format!("/apis/{version}"))).flatten();
                let resources = listed
                    .iter()
                    .flat_map(|listed| listed.json().get("resources"))
                    .flat_map(Json::items);
                world.apis.extend(resources.filter_map(|resource| {
                    Some(format!("{version}/{}", resource.find_str(&["kind"])?))
                }));
                world.apis.insert(version.into_owned());
            }
        }
        if state.knows_every_kind() {
            return world;
        }
        let sources = ["GitRepository", "HelmRepository", "OCIRepository", "HelmChart"]
            .map(|kind| Resource::new(SOURCES, &[], kind, ""));
        let core = ["ConfigMap", "Secret"].map(|kind| Resource::built_in("", kind));
        for resource in sources.into_iter().chain(core).chain([Resource::definitions()]) {
            let found = state.try_find(&Query::all(&resource)).unwrap_or_default();
            for tree in found.iter().filter_map(|object| object.json().to_tree()) {
                world.add(&Draft::made(tree, Origin::Itself).finish());
            }
        }
        world
    }
}

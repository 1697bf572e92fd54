//! Works out what a repository deploys, and builds that.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use doorward_engine::Engine;

use crate::render::{Bounds, Builder, Built, Plan, Stop, shown};
use crate::report::InputError;
use crate::tree::Tree;
use crate::{Failure, cores};

/// All that one entry point deploys to one place.
pub(crate) struct Cluster {
    pub name: String,
    pub roots: Vec<Built>,
}

#[derive(Default)]
pub(crate) struct Gathered {
    /// The roots that belong to no cluster.
    pub roots: Vec<Built>,
    pub clusters: Vec<Cluster>,
    pub errors: Vec<InputError>,
    pub notes: Vec<String>,
    /// The real paths of the files that are judged as they are deployed, and not as they are written.
    pub deployed: HashSet<PathBuf>,
}

pub(crate) fn gather(
    tree: &Tree,
    builder: &Builder,
    plan: &Plan,
    _: &Engine,
) -> Result<Gathered, Failure> {
    if plan.has_values && tree.survey.counts().charts == 0 {
        return Err(Failure::trouble("--values is for charts, and the input has none"));
    }
    let mut gathered = Gathered::default();
    let bounds = Bounds { top: Path::new("/"), is_enforced: false };
    let build = |root: crate::render::Root| {
        (root.build(builder, bounds, &BTreeSet::new), shown(&root.package.file))
    };
    for (built, file) in cores::map(plan.roots(&tree.survey, &tree.paths, builder), build) {
        match built {
            Ok(mut built) => {
                built.objects.retain(|object| {
                    object.origin.path().is_none_or(|file| !tree.excluded.contains(file))
                });
                gathered.roots.push(built);
            }
            Err(Stop::Unbuilt(error)) => gathered.errors.push(error),
            Err(Stop::Failed(problem) | Stop::NotJudged(problem)) => {
                gathered.errors.push(InputError::in_file(&file, problem))
            }
        }
    }
    Ok(gathered)
}

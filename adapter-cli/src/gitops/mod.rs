//! Works out what a repository deploys, and builds that.
//!
//! `candidate` lists what may be an entry point, and `deployment` follows one through the declarations of
//! `flux` and `argo`. `sources` decides which of their URLs is this repository. What no entry point
//! deploys is built by itself.

mod argo;
mod candidate;
mod context;
mod declaration;
mod decoys;
mod deployment;
mod flux;
mod repository;
mod samples;
mod sources;
mod stops;
mod written;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use doorward_engine::Engine;
use doorward_object::text::printable;

pub(crate) use repository::{Repository, git};

use crate::cores;
use crate::render::{Bounds, Builder, Built, Plan, Rendered, Stop, Tool, shown};
use crate::report::{InputError, counted, listed};
use crate::tree::Tree;
use candidate::{Candidate, Content, Rank, Surroundings};
use context::Shared;
use declaration::Declaration;
use deployment::Deployment;
use sources::{Mentions, OwnUrls};
use stops::Stops;
use written::Written;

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
    /// The note on what is not judged.
    pub left_out: Option<String>,
    /// The real paths of the files that are judged as they are deployed, and not as they are written.
    pub deployed: HashSet<PathBuf>,
}

/// What has become of a candidate.
enum Tried {
    Alone(Result<Built, Stop>),
    Entry(Box<Deployment>),
}

struct Gathering<'a> {
    shared: Shared<'a>,
    plan: &'a Plan,
    candidates: Vec<(Candidate, Option<Tried>)>,
    /// The files that no root includes, and the API versions of the CRDs in them.
    loose: Vec<&'a PathBuf>,
    loose_apis: OnceLock<BTreeSet<String>>,
}

pub(crate) fn gather(tree: &Tree, builder: &Builder, plan: &Plan, engine: &Engine) -> Gathered {
    let repository = &tree.repository;
    let written = &Written::in_files(tree.files().map(|(file, _)| file).collect());
    let state = &OnceLock::new();
    let shared = Shared { repository, builder, written, engine, state, excluded: &tree.excluded };
    let loose =
        Vec::from_iter(tree.files().filter(|(_, is_loose)| *is_loose).map(|(file, _)| file));
    let candidates = Candidate::all(plan.roots(&tree.survey, &tree.paths, builder), &loose, shared);
    let candidates = candidates.into_iter().map(|candidate| (candidate, None)).collect();
    let mut gathering = Gathering { shared, plan, candidates, loose, loose_apis: OnceLock::new() };
    loop {
        let (standing, covered) = gathering.standing();
        let untried =
            standing.iter().copied().filter(|&place| gathering.candidates[place].1.is_none());
        let rank_of = |place: usize| gathering.candidates[place].0.rank;
        let Some(first) = untried.clone().map(rank_of).min() else {
            // Charts may define CRDs too. A chart that does not ask for them is not built again.
            let charts = standing.iter().copied().filter(|&place| gathering.is_lone_chart(place));
            gathering.try_all(charts.collect(), &covered);
            return gathering.finish();
        };
        gathering.try_all(untried.filter(|&place| rank_of(place) == first).collect(), &covered);
    }
}

impl Gathering<'_> {
    /// The places of the candidates that no other one deploys, and all that those deploy.
    fn standing(&self) -> (Vec<usize>, HashSet<PathBuf>) {
        let mut deployers = HashMap::<&PathBuf, BTreeSet<usize>>::new();
        for (place, (_, tried)) in self.candidates.iter().enumerate() {
            let Some(Tried::Entry(deployment)) = tried else { continue };
            for path in deployment.covered() {
                deployers.entry(path).or_default().insert(place);
            }
        }
        let deploys = |outer: usize, inner: usize| {
            self.candidates[inner]
                .0
                .is_deployed_by(|path| deployers.get(path).is_some_and(|all| all.contains(&outer)))
        };
        // Of two that deploy each other, the first stands.
        let is_beaten = |place: usize| {
            let others = self.candidates[place]
                .0
                .marks
                .first()
                .and_then(|mark| deployers.get(mark))
                .into_iter()
                .flatten();
            others.copied().any(|other| {
                other != place && deploys(other, place) && !(place < other && deploys(place, other))
            })
        };
        let is_entry = |place: &usize| matches!(self.candidates[*place].1, Some(Tried::Entry(_)));
        let entries = HashSet::<_>::from_iter(
            (0..self.candidates.len()).filter(is_entry).filter(|&place| !is_beaten(place)),
        );
        deployers.retain(|_, all| all.iter().any(|place| entries.contains(place)));
        let stands = |place: &usize| {
            entries.contains(place)
                || !self.candidates[*place].0.is_deployed_by(|path| deployers.contains_key(path))
        };
        (
            (0..self.candidates.len()).filter(stands).collect(),
            deployers.into_keys().cloned().collect(),
        )
    }

    fn is_lone_chart(&self, place: usize) -> bool {
        let (candidate, tried) = &self.candidates[place];
        matches!(&candidate.content, Content::Root(root) if matches!(root.package.tool, Tool::Helm))
            && matches!(tried, Some(Tried::Alone(_)))
            && self.shared.builder.may_ask_for_apis(&candidate.folder)
    }

    /// Builds these candidates, and follows those that turn out to hold declarations.
    fn try_all(&mut self, places: Vec<usize>, covered: &HashSet<PathBuf>) {
        let shared = self.shared;
        let apis = OnceLock::new();
        let is_flux = |object: &Arc<Rendered>| {
            Declaration::of(&object.head) == Some(Declaration::Kustomization)
        };
        let surroundings = Surroundings {
            bounds: Bounds {
                top: &shared.repository.top,
                is_enforced: shared.written.declarations.iter().any(is_flux),
            },
            namespace: self.plan.namespace(),
            covered,
            apis: &|| apis.get_or_init(|| self.known_apis()).clone(),
        };
        let built = cores::map(places, |place| {
            (place, self.candidates[place].0.build(shared, &surroundings))
        });
        let mut declared = Written {
            declarations: shared.written.declarations.clone(),
            sources: shared.written.sources.clone(),
        };
        let mut new = HashSet::new();
        for (place, built) in built {
            let (candidate, tried) = &mut self.candidates[place];
            *tried = Some(match built {
                Ok(own)
                    if own.objects.iter().any(|object| Declaration::of(&object.head).is_some()) =>
                {
                    own.objects.iter().for_each(|object| declared.add(object));
                    new.insert(place);
                    Tried::Entry(Box::new(Deployment::new(
                        candidate.folder.clone(),
                        candidate.name(shared),
                        own,
                        shared.repository,
                    )))
                }
                other => Tried::Alone(other),
            });
        }
        if new.is_empty() {
            return;
        }
        let mentions = |expands| {
            let mut mentions = Mentions::default();
            flux::add_mentions(&declared, &mut mentions);
            argo::add_mentions(&declared, shared, expands, &mut mentions);
            mentions
        };
        shared.repository.own.get_or_init(|| OwnUrls::choose(shared.repository, mentions));
        let deployments =
            self.candidates.iter_mut().enumerate().filter_map(|(place, (_, tried))| match tried {
                Some(Tried::Entry(deployment)) if new.contains(&place) => Some(&mut **deployment),
                _ => None,
            });
        deployment::follow_all(&mut Vec::from_iter(deployments), shared);
    }

    /// The API versions of the CRDs in the state, in the loose files, and in the roots so far.
    fn known_apis(&self) -> BTreeSet<String> {
        let loose = self.loose_apis.get_or_init(|| {
            let objects = self
                .loose
                .iter()
                .flat_map(|file| written::objects_in(file, &["CustomResourceDefinition"]));
            objects.flat_map(|object| object.apis.clone()).collect()
        });
        let built = self.candidates.iter().filter_map(|(_, tried)| match tried {
            Some(Tried::Alone(Ok(built))) => {
                Some(built.objects.iter().flat_map(|object| &object.apis))
            }
            _ => None,
        });
        built.flatten().chain(loose).chain(&self.shared.state().apis).cloned().collect()
    }

    /// Where controllers deploy most roots, the findings of the rest may come from what they lack.
    fn note_on_strays(&self, standing: &[usize], deployed: &HashSet<PathBuf>) -> Option<String> {
        let candidates = standing.iter().map(|&place| &self.candidates[place]);
        let strays = candidates.filter(|(candidate, tried)| match &candidate.content {
            Content::Root(root) if root.variant.is_none() => {
                matches!(root.package.tool, Tool::Helm)
                    || candidate.rank == Rank::Releases
                    || matches!(tried, Some(Tried::Alone(_)))
            }
            _ => false,
        });
        let names = Vec::from_iter(strays.map(|(candidate, _)| shown(&candidate.folder)));
        (!deployed.is_empty() && !names.is_empty()).then(|| {
            let note = format!(
                "nothing here deploys {} ({}); each is built as it stands, unless --exclude leaves it out or check.roots gives it values",
                counted(names.len(), "root"), listed(&names)
            );
            printable(&note).into_owned()
        })
    }

    fn finish(mut self) -> Gathered {
        let (standing, deployed) = self.standing();
        let mut gathered = Gathered { deployed, ..Gathered::default() };
        let mut stops = Stops::default();
        let strays = self.note_on_strays(&standing, &gathered.deployed);
        for place in standing {
            let (candidate, tried) = &mut self.candidates[place];
            match (tried.take(), &candidate.content) {
                (Some(Tried::Entry(deployment)), content) => {
                    if let Content::Files(_) = content {
                        gathered.deployed.extend(deployment.own_files().map(PathBuf::from));
                    }
                    gathered.clusters.extend(deployment.clusters(self.shared.repository));
                    deployment
                        .stops()
                        .into_iter()
                        .for_each(|(declared, stop)| stops.add(&declared, stop));
                }
                (Some(Tried::Alone(Ok(built))), Content::Root(_)) => gathered.roots.push(built),
                (Some(Tried::Alone(Err(stop))), _) => stops.add_of_root(candidate.file(), stop),
                // A folder without declarations is read as the other loose files are.
                (Some(Tried::Alone(Ok(_))), Content::Files(_)) | (None, _) => {}
            }
        }
        let choice = self.shared.repository.own.get().and_then(|own| own.note.clone());
        gathered.notes.extend(choice.into_iter().chain(strays));
        Gathered { left_out: stops.note(), errors: stops.into_errors(), ..gathered }
    }
}

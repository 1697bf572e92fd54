//! Follows all that one entry point deploys.
//!
//! A build may need what another one gives: variables, values, a source or a CRD. So the work goes in
//! rounds. Each round walks from the entry point through the results so far, and follows each declaration
//! that is new, or whose lookups would now have other answers. The last round finds none.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::context::{Context, Read, Shared, Worlds};
use super::declaration::{Declaration, Outcome, paths_in};
use super::{Cluster, Repository};
use crate::cores;
use crate::render::{Built, Head, Rendered, Stop};

const MAX_ROUNDS: usize = 50;

/// A chart of Applications may be used on several levels, but not on more than these.
const MAX_LEVELS_OF_ONE_SOURCE: usize = 4;

/// A declaration in one of the clusters.
type Id = (String, Head);

/// A declaration that has been followed.
struct Followed {
    declared: Arc<Rendered>,
    reads: Vec<Read>,
    outcome: Outcome,
}

/// A declaration that the walk has reached.
struct Visit {
    id: Id,
    declared: Arc<Rendered>,
    /// The visit whose root holds it.
    parent: Option<usize>,
}

#[derive(Default)]
struct Walk {
    visits: Vec<Visit>,
    places: HashMap<Id, usize>,
    worlds: Worlds,
    /// The entry point's own objects that nothing deploys again.
    own: Vec<Arc<Rendered>>,
    /// Each visit that deploys one that has led to it, with that one.
    loops: Vec<(usize, usize)>,
}

pub(super) struct Deployment {
    /// The entry point's real folder.
    folder: PathBuf,
    name: String,
    own: Built,
    /// The declarations that deploy the folder they are in, each with the real folder that it names.
    bootstraps: HashMap<Head, PathBuf>,
    followed: HashMap<Id, Followed>,
    walk: Walk,
    /// Why the following was given up, and at which declaration.
    refusal: Option<(Arc<Rendered>, Stop)>,
}

/// Follows each of the entry points to its end, with the builds of all side by side.
pub(super) fn follow_all(deployments: &mut [&mut Deployment], shared: Shared<'_>) {
    for round in 1.. {
        let mut jobs = Vec::new();
        for (place, deployment) in deployments.iter_mut().enumerate() {
            jobs.extend(deployment.next_round(round).into_iter().map(|visit| (place, visit)));
        }
        if jobs.is_empty() {
            return;
        }
        let all = &*deployments;
        let done = cores::map(jobs, |(place, visit)| (place, all[place].follow(visit, shared)));
        for (place, (id, followed)) in done {
            deployments[place].followed.insert(id, followed);
        }
    }
}

impl Deployment {
    pub fn new(folder: PathBuf, name: String, own: Built, repository: &Repository) -> Self {
        let declared = own.objects.iter().filter(|object| Declaration::of(&object.head).is_some());
        let bootstraps = declared.filter_map(|object| {
            let tree = object.tree();
            let has_no_path = Declaration::of(&object.head) == Some(Declaration::Kustomization)
                && tree["spec"]["path"].is_null();
            let paths = paths_in(&tree).chain(has_no_path.then_some("."));
            let mut named = paths.filter_map(|path| repository.find(&repository.top, path).ok()?);
            Some((object.head.clone(), named.find(|named| folder.starts_with(named))?))
        });
        let bootstraps = bootstraps.collect();
        Self {
            folder,
            name,
            own,
            bootstraps,
            followed: HashMap::new(),
            walk: Walk::default(),
            refusal: None,
        }
    }

    /// Walks anew, and returns the visits that are due.
    fn next_round(&mut self, round: usize) -> Vec<usize> {
        if self.refusal.is_some() {
            return Vec::new();
        }
        self.walk = self.walk();
        let Walk { visits, worlds, .. } = &self.walk;
        let is_due = |visit: &Visit| {
            self.followed.get(&visit.id).is_none_or(|followed| {
                followed.declared.text != visit.declared.text
                    || !followed.reads.iter().all(|read| read.still_holds(worlds, &visit.id.0))
            })
        };
        let mut due = Vec::from_iter((0..visits.len()).filter(|&place| is_due(&visits[place])));
        // A bootstrap changes its neighbours, and a chart needs the most from others.
        let stage = |&place: &usize| match &visits[place] {
            Visit { id: (_, head), parent: None, .. } if self.bootstraps.contains_key(head) => 0,
            Visit { id: (_, head), .. }
                if Declaration::of(head) == Some(Declaration::HelmRelease) =>
            {
                2
            }
            _ => 1,
        };
        let first = due.iter().map(stage).min();
        due.retain(|place| Some(stage(place)) == first);
        let endless = due.iter().find(|&&place| round > MAX_ROUNDS || self.repeats_a_source(place));
        if let Some(&place) = endless {
            let problem = format!(
                "what it deploys goes on deploying itself without end: {}",
                self.way_to(place)
            );
            self.refusal = Some((Arc::clone(&visits[place].declared), Stop::Failed(problem)));
            return Vec::new();
        }
        due
    }

    fn follow(&self, place: usize, shared: Shared<'_>) -> (Id, Followed) {
        let Visit { id, declared, .. } = &self.walk.visits[place];
        let context = Context {
            shared,
            declared,
            home: &id.0,
            worlds: &self.walk.worlds,
            reads: RefCell::default(),
        };
        let mut outcome =
            Declaration::of(&id.1).map(|kind| kind.follow(&context)).unwrap_or_default();
        for root in &mut outcome.roots {
            shared.leave_out_excluded(root);
        }
        (
            id.clone(),
            Followed { declared: Arc::clone(declared), reads: context.reads.take(), outcome },
        )
    }

    fn walk(&self) -> Walk {
        let mut walk = Walk::default();
        let is_bootstrap = |object: &&Arc<Rendered>| self.bootstraps.contains_key(&object.head);
        for object in self.own.objects.iter().filter(is_bootstrap) {
            walk.reach("", object, None);
        }
        // What a bootstrap deploys again may have another name, once its variables are filled in.
        let again = walk.visits.iter().filter_map(|visit| self.followed.get(&visit.id));
        let again =
            again.flat_map(|followed| &followed.outcome.roots).flat_map(|root| &root.objects);
        let again = HashSet::<&Path>::from_iter(again.filter_map(|object| object.origin.path()));
        let rest = Vec::from_iter(
            self.own
                .objects
                .iter()
                .filter(|object| object.origin.path().is_none_or(|file| !again.contains(file))),
        );
        let done = self.descend(&mut walk, 0);
        for object in &rest {
            let world = walk.worlds.entry(String::new()).or_default();
            if !world.objects.contains_key(&object.head) {
                world.add(object);
                walk.reach("", object, None);
            }
        }
        self.descend(&mut walk, done);
        let deployed = HashSet::<_>::from_iter(
            self.roots_of(&walk)
                .filter(|(destination, _)| destination.is_empty())
                .flat_map(|(_, root)| &root.objects)
                .map(|object| &object.head),
        );
        walk.own =
            rest.into_iter().filter(|object| !deployed.contains(&object.head)).cloned().collect();
        walk
    }

    /// Adds what the visits from `next` on have deployed, and visits that too. Returns their number.
    fn descend(&self, walk: &mut Walk, mut next: usize) -> usize {
        while let Some(Visit { id, .. }) = walk.visits.get(next) {
            let home = id.0.clone();
            if let Some(Followed { outcome, .. }) = self.followed.get(id) {
                let destination = outcome.destination.as_ref().unwrap_or(&home);
                for object in outcome.roots.iter().flat_map(|root| &root.objects) {
                    walk.worlds.entry(destination.clone()).or_default().add(object);
                    walk.reach(destination, object, Some(next));
                }
                for object in &outcome.generated {
                    walk.reach(&home, object, Some(next));
                }
            }
            next += 1;
        }
        next
    }

    fn outcomes<'a>(&'a self, walk: &'a Walk) -> impl Iterator<Item = (&'a Visit, &'a Outcome)> {
        walk.visits.iter().filter_map(|visit| Some((visit, &self.followed.get(&visit.id)?.outcome)))
    }

    /// Each root with its destination.
    fn roots_of<'a>(&'a self, walk: &'a Walk) -> impl Iterator<Item = (&'a String, &'a Built)> {
        self.outcomes(walk).flat_map(|(visit, outcome)| {
            outcome
                .roots
                .iter()
                .map(|root| (outcome.destination.as_ref().unwrap_or(&visit.id.0), root))
        })
    }

    fn outcome_of(&self, place: usize) -> Option<&Outcome> {
        self.followed.get(&self.walk.visits[place].id).map(|followed| &followed.outcome)
    }

    fn repeats_a_source(&self, place: usize) -> bool {
        let mut counts = HashMap::<&PathBuf, usize>::new();
        for outcome in self.walk.way_from(place).skip(1).filter_map(|above| self.outcome_of(above))
        {
            for source in HashSet::<_>::from_iter(&outcome.sources) {
                *counts.entry(source).or_default() += 1;
            }
        }
        counts.values().any(|&count| count > MAX_LEVELS_OF_ONE_SOURCE)
    }

    fn way_to(&self, place: usize) -> String {
        let mut names = Vec::from_iter(
            self.walk.way_from(place).take(8).map(|above| &*self.walk.visits[above].id.1.name),
        );
        names.reverse();
        names.join(" > ")
    }

    /// The files of the entry point's own objects.
    pub fn own_files(&self) -> impl Iterator<Item = &Path> {
        self.own.objects.iter().filter_map(|object| object.origin.path())
    }

    /// The real paths that this entry point deploys.
    pub fn covered(&self) -> impl Iterator<Item = &PathBuf> {
        self.outcomes(&self.walk).flat_map(|(_, outcome)| &outcome.covered)
    }

    /// Each declaration that has not given all of its objects, and why.
    pub fn stops(&self) -> Vec<(Arc<Rendered>, Stop)> {
        let of_each = self.outcomes(&self.walk).flat_map(|(visit, outcome)| {
            outcome.stops.iter().map(|stop| (Arc::clone(&visit.declared), stop.clone()))
        });
        let loops =
            self.walk.loops.iter().filter(|&&(last, first)| self.is_idle_loop(last, first)).map(
                |&(last, first)| {
                    let again = &self.walk.visits[first].declared;
                    let problem = format!(
                        "it is in a loop of Applications: {} > {}",
                        self.way_to(last),
                        again.head.name
                    );
                    (Arc::clone(again), Stop::Failed(problem))
                },
            );
        let mut seen = HashMap::new();
        let declarations =
            self.own.objects.iter().filter(|object| Declaration::of(&object.head).is_some());
        let twins = declarations
            .filter(|object| *seen.entry(&object.head).or_insert(&object.text) != &object.text);
        let twins = twins.map(|twin| {
            (
                Arc::clone(twin),
                Stop::NotJudged("another of that name comes before it in its folder".to_owned()),
            )
        });
        of_each.chain(loops).chain(twins).chain(self.refusal.clone()).collect()
    }

    /// Argo CD may manage itself, and with that the Application from which all begins. Any other loop of
    /// Applications is a mistake.
    fn is_idle_loop(&self, last: usize, first: usize) -> bool {
        let head = &self.walk.visits[first].id.1;
        let members = self.walk.way_from(last).take_while(|&above| above != first).chain([first]);
        let mut objects = members
            .filter_map(|place| self.outcome_of(place))
            .flat_map(|outcome| &outcome.roots)
            .flat_map(|root| &root.objects);
        Declaration::of(head) == Some(Declaration::Application)
            && !objects.any(|object| {
                object.head.namespace == head.namespace && object.head.kind != head.kind
            })
    }

    pub fn clusters(&self, repository: &Repository) -> Vec<Cluster> {
        // A bootstrap that has deployed the entry point's own objects shows where that begins.
        let is_bootstrapped = self.walk.own.len() < self.own.objects.len();
        let outermost = self
            .bootstraps
            .values()
            .min()
            .filter(|folder| is_bootstrapped && **folder != self.folder);
        let name = outermost.map_or(self.name.clone(), |folder| repository.name_of(folder));
        let own = Built { label: self.own.label.clone(), objects: self.walk.own.clone() };
        let mut roots = indexmap::IndexMap::from([("", vec![own])]);
        for (destination, root) in self.roots_of(&self.walk) {
            roots.entry(destination).or_default().push(root.clone());
        }
        for (visit, outcome) in
            self.outcomes(&self.walk).filter(|(_, outcome)| !outcome.generated.is_empty())
        {
            roots
                .entry(&visit.id.0)
                .or_default()
                .push(Built { label: visit.id.1.subject(), objects: outcome.generated.clone() });
        }
        let mut created = HashSet::new();
        for (visit, outcome) in self.outcomes(&self.walk) {
            let destination = outcome.destination.as_ref().unwrap_or(&visit.id.0);
            let world = self.walk.worlds.get(destination);
            let is_new = |namespace: &&Arc<Rendered>| {
                world.is_none_or(|world| !world.objects.contains_key(&namespace.head))
                    && created.insert((destination, namespace.head.name.clone()))
            };
            let objects = Vec::from_iter(outcome.namespaces.iter().filter(is_new).cloned());
            if let Some(root) = outcome.roots.first().filter(|_| !objects.is_empty()) {
                roots
                    .entry(destination)
                    .or_default()
                    .push(Built { label: root.label.clone(), objects });
            }
        }
        let named = |destination: &str| {
            if destination.is_empty() { name.clone() } else { format!("{name} ({destination})") }
        };
        roots
            .into_iter()
            .map(|(destination, roots)| Cluster { name: named(destination), roots })
            .collect()
    }
}

impl Walk {
    /// Visits an object if it is a declaration. Each is followed once, as the first parent has it.
    fn reach(&mut self, destination: &str, object: &Arc<Rendered>, parent: Option<usize>) {
        if Declaration::of(&object.head).is_none() {
            return;
        }
        let id = (destination.to_owned(), object.head.clone());
        let Some(&known) = self.places.get(&id) else {
            self.places.insert(id.clone(), self.visits.len());
            return self.visits.push(Visit { id, declared: Arc::clone(object), parent });
        };
        if let Some(parent) =
            parent.filter(|&parent| self.way_from(parent).skip(1).any(|above| above == known))
        {
            self.loops.push((parent, known));
        }
    }

    /// A visit, and each one that has led to it.
    fn way_from(&self, place: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(place), |&place| self.visits[place].parent)
    }
}

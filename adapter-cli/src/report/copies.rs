//! The findings of a baseline that are still unused, indexed by where they were made.
//!
//! Many files and overlays may have a copy of one object, and so the same finding. Each known copy
//! covers one finding, so a second mistake of the same sort is new.

use std::collections::{HashMap, HashSet, VecDeque};
use std::path::{Path, PathBuf};

use doorward_object::source::{documents, objects, read_text};
use doorward_simulator::Admission;

use crate::render::real;

/// A finding, in the baseline or in this run.
#[derive(Clone, Copy)]
pub(super) struct Occurrence<'a> {
    /// The number that all copies of the finding share.
    pub key: usize,
    /// The finding's severity, from 0 to `HIGHEST_RANK`.
    pub rank: usize,
    pub file: &'a str,
    /// The folder that the object was rendered from, or `""`.
    pub root: &'a str,
}

const HIGHEST_RANK: usize = 2;

#[derive(Default)]
pub(super) struct Copies {
    known: Vec<Known>,
    /// Indexes into `known`. Each copy stands in every queue in which a finding may look for it.
    queues: HashMap<Queue, VecDeque<usize>>,
    paths: Paths,
}

struct Known {
    file: PathId,
    is_used: bool,
}

#[derive(PartialEq, Eq, Hash)]
struct Queue {
    key: usize,
    rank: usize,
    /// With `None`, the queue has the copies in all files.
    file: Option<PathId>,
    roots: Roots,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Roots {
    All,
    Only(PathId),
    /// The copies that were not rendered, or whose root no longer exists.
    Absent,
}

impl Copies {
    /// Adds a finding of the baseline.
    pub fn add(&mut self, Occurrence { key, rank, file, root }: Occurrence<'_>) {
        let file = self.paths.id_of(file);
        let root = self.paths.id_of(root);
        let own = if self.paths.all[root.0].is_folder { Roots::Only(root) } else { Roots::Absent };
        for file in [Some(file), None] {
            for roots in [own, Roots::All] {
                let queue = self.queues.entry(Queue { key, rank, file, roots }).or_default();
                queue.push_back(self.known.len());
            }
        }
        self.known.push(Known { file, is_used: false });
    }

    /// Uses up a copy that is at least as severe as the finding, and returns whether there was one.
    /// The copy must be in the same file, or else in a file that `object` has left.
    pub fn use_up(&mut self, found: Occurrence<'_>, object: &Admission) -> bool {
        // A further overlay of the same base is a further copy of the object.
        let roots = match found.root {
            "" => vec![Roots::All],
            root => vec![Roots::Only(self.paths.id_of(root)), Roots::Absent],
        };
        [Some(self.paths.id_of(found.file)), None].into_iter().any(|file| {
            (found.rank..=HIGHEST_RANK).any(|rank| {
                roots
                    .iter()
                    .any(|&roots| self.take(&Queue { key: found.key, rank, file, roots }, object))
            })
        })
    }

    /// A copy that does not fit would not fit the next finding from this queue either, so it is dropped
    /// from the queue.
    fn take(&mut self, queue: &Queue, object: &Admission) -> bool {
        let Some(places) = self.queues.get_mut(queue) else { return false };
        while let Some(place) = places.pop_front() {
            let known = &mut self.known[place];
            if !known.is_used && (queue.file.is_some() || self.paths.lacks(known.file, object)) {
                known.is_used = true;
                return true;
            }
        }
        false
    }
}

/// All spellings of one path have the same id.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct PathId(usize);

/// The paths that findings name. Each is resolved once, and read at most once.
#[derive(Default)]
struct Paths {
    all: Vec<Resolved>,
    by_spelling: HashMap<String, PathId>,
    by_real_path: HashMap<PathBuf, PathId>,
    /// `None` stands for a file that cannot be parsed, such as a template.
    contents: HashMap<PathId, Option<HashSet<ObjectName>>>,
}

struct Resolved {
    path: PathBuf,
    is_folder: bool,
}

#[derive(PartialEq, Eq, Hash)]
struct ObjectName {
    kind: String,
    name: String,
}

impl Paths {
    fn id_of(&mut self, spelling: &str) -> PathId {
        if let Some(&id) = self.by_spelling.get(spelling) {
            return id;
        }
        let id = *self.by_real_path.entry(real(Path::new(spelling))).or_insert_with_key(|path| {
            self.all.push(Resolved { path: path.clone(), is_folder: path.is_dir() });
            PathId(self.all.len() - 1)
        });
        self.by_spelling.insert(spelling.to_owned(), id);
        id
    }

    /// Whether the file is known not to hold the object.
    fn lacks(&mut self, file: PathId, object: &Admission) -> bool {
        let contents =
            self.contents.entry(file).or_insert_with(|| contents(&self.all[file.0].path));
        let name = ObjectName { kind: object.kind.clone(), name: object.name.clone() };
        contents.as_ref().is_some_and(|names| !names.contains(&name))
    }
}

fn contents(file: &Path) -> Option<HashSet<ObjectName>> {
    let mut contents = HashSet::new();
    if !file.is_file() {
        return Some(contents);
    }
    for document in documents(&read_text(file).ok()?) {
        contents.extend(objects(document.ok()?.root()).into_iter().flatten().map(|object| {
            let name = object.json.find_str(&["metadata", "name"]).unwrap_or_default();
            ObjectName { kind: object.kind.into_owned(), name: name.into_owned() }
        }));
    }
    Some(contents)
}

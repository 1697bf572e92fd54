//! Tells whether a manifest that was judged ahead of its turn would now be judged otherwise.
//!
//! A judgment notes what it looked up, and a commit what it wrote. The judgment still holds if
//! nothing that it looked up has been written since.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use doorward_engine::state::Query;
use doorward_object::schema::Resource;

use crate::apiserver::Identity;

/// A hash of the objects that a lookup asks for. A collision only causes a second judgment.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Subject(u64);

impl Subject {
    fn hashed(names: impl Hash) -> Self {
        Self(BuildHasherDefault::<DefaultHasher>::default().hash_one(names))
    }

    fn objects(resource: &Resource, namespace: Option<&str>, name: Option<&str>) -> Self {
        Self::hashed((resource.group(), resource.kind(), namespace, name))
    }

    pub(super) fn of(query: &Query<'_>) -> Self {
        Self::objects(query.resource(), query.namespace(), query.name())
    }

    /// Any object of an API group. Without a CRD, the objects are what shows that a kind exists.
    pub(super) fn group(group: &str) -> Self {
        Self::hashed(group)
    }
}

/// What one judgment looked up.
pub(super) struct Reads {
    /// The number of writes before the judgment.
    after: usize,
    subjects: Vec<Subject>,
}

/// Numbers the writes, and knows the last one to each subject.
#[derive(Default)]
pub(super) struct Writes {
    count: usize,
    last: HashMap<Subject, usize>,
    last_to_everything: usize,
}

impl Writes {
    pub(super) fn reads(&self, subjects: Vec<Subject>) -> Reads {
        Reads { after: self.count, subjects }
    }

    pub(super) fn add(&mut self, resource: &Resource, identity: &Identity) {
        self.count += 1;
        self.last.insert(Subject::group(resource.group()), self.count);
        for namespace in [None, Some(&*identity.namespace)] {
            for name in [None, Some(&*identity.name)] {
                self.last.insert(Subject::objects(resource, namespace, name), self.count);
            }
        }
    }

    /// Adds a write that may change any judgment, such as that of a CRD.
    pub(super) fn add_to_everything(&mut self) {
        self.count += 1;
        self.last_to_everything = self.count;
    }

    pub(super) fn have_changed(&self, reads: &Reads) -> bool {
        let mut writes = reads.subjects.iter().filter_map(|subject| self.last.get(subject));
        self.last_to_everything > reads.after || writes.any(|&write| write > reads.after)
    }
}

//! A suite's `state`, prepared once for all its tests.

use std::collections::HashMap;

use doorward_engine::state::MemoryState;
use doorward_object::schema::Kind;
use doorward_object::source::Object;
use doorward_simulator::as_stored;

use super::read::Manifest;

/// The reason why an object cannot be added to the state.
type Problem = String;

pub(super) struct SuiteState<'a> {
    /// The objects that state their namespace, or need none.
    placed: MemoryState,
    /// The position in the suite of each object in `placed`. If two objects have the same identity,
    /// the later one wins.
    positions: HashMap<[String; 4], usize>,
    /// The objects that lack a namespace and so go into each test's namespace, with their
    /// positions.
    unplaced: Vec<(usize, &'a Manifest)>,
    /// The most recently requested namespace, with the `unplaced` objects put into it.
    last: Option<(String, MemoryState)>,
}

impl<'a> SuiteState<'a> {
    pub fn new(manifests: &'a [Manifest]) -> Result<Self, Problem> {
        let mut placed = MemoryState::default();
        let mut positions = HashMap::new();
        let mut unplaced = Vec::new();
        for (position, manifest) in manifests.iter().enumerate() {
            let object = manifest.object();
            let namespace = object.json.find_str(&["metadata", "namespace"]).unwrap_or_default();
            if namespace.is_empty()
                && Kind::built_in(object.type_name()).is_some_and(|kind| kind.is_namespaced)
            {
                unplaced.push((position, manifest));
            } else {
                placed.add(&object, &namespace)?;
                positions.insert(identity(&object, &namespace), position);
            }
        }
        Ok(Self { placed: as_stored(placed)?, positions, unplaced, last: None })
    }

    /// Returns the state for a test in this namespace as two layers. The second overrides the
    /// first.
    pub fn layers(&mut self, namespace: &str) -> Result<[&MemoryState; 2], Problem> {
        let last = match self.last.take().filter(|(last, _)| last == namespace) {
            Some(last) => last,
            None => (namespace.to_owned(), self.place_in(namespace)?),
        };
        Ok([&self.placed, &self.last.insert(last).1])
    }

    fn place_in(&self, namespace: &str) -> Result<MemoryState, Problem> {
        let mut state = MemoryState::default();
        for (position, manifest) in &self.unplaced {
            let object = manifest.object();
            if self
                .positions
                .get(&identity(&object, namespace))
                .is_none_or(|recorded| recorded < position)
            {
                state.add(&object, namespace)?;
            }
        }
        as_stored(state)
    }
}

fn identity(object: &Object<'_>, namespace: &str) -> [String; 4] {
    let name = object.json.find_str(&["metadata", "name"]).unwrap_or_default();
    [object.type_name().group, &object.kind, namespace, &name].map(str::to_owned)
}

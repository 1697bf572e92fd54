//! Shows the simulator the objects that others depend on, before any object is judged.

use std::collections::{BTreeSet, HashSet};
use std::fs::File;
use std::io::Read;

use doorward_object::schema::TypeName;
use doorward_object::source::{Chunk, objects};
use doorward_simulator::{Handling, Pass, Simulator};

use super::recognize::{is_local, is_manifest};
use super::{Built, Opened, Reader, chunks_of};
use crate::render::{Head, Rendered};

impl Reader<'_, '_> {
    /// All input sees what the roots agree on, and what the files outside the roots have. Errors
    /// wait for the turn of their file.
    pub(super) fn preload_all(&mut self, inputs: &mut [Opened], groups: &[&[Built]]) {
        for &pass in self.simulator.as_ref().map_or(&[][..], Simulator::passes) {
            // A further copy of the same text changes nothing of what the roots agree on.
            let mut seen = HashSet::new();
            for group in groups {
                self.preload_roots(group, pass, |object| seen.insert((&object.head, &object.text)));
                if let Some(simulator) = &mut self.simulator {
                    simulator.offer_preloaded();
                }
            }
            if let Some(simulator) = &mut self.simulator {
                simulator.share_offered();
            }
            for opened in &mut *inputs {
                opened.peek(|chunk| self.preload(chunk, &Handling::default(), pass));
            }
            if let Some(simulator) = &mut self.simulator {
                simulator.keep_preloaded();
            }
            if pass == Pass::Early {
                self.prefetch_schemas(inputs, groups);
            }
        }
    }

    pub(super) fn preload_roots<'r>(
        &mut self,
        roots: &'r [Built],
        pass: Pass,
        mut is_new: impl FnMut(&'r Rendered) -> bool,
    ) {
        for object in roots.iter().flat_map(|root| &root.objects) {
            let Head { group, kind, .. } = &object.head;
            let is_wanted = self
                .simulator
                .as_ref()
                .is_some_and(|simulator| simulator.preloads(group, kind, pass));
            if is_wanted
                && is_new(object)
                && let Some(mut chunk) = object.chunk()
            {
                self.preload(&mut chunk, &object.terms.handling, pass);
            }
        }
    }

    fn prefetch_schemas(&self, inputs: &mut [Opened], groups: &[&[Built]]) {
        let Some((catalogs, simulator)) = self.catalogs.zip(self.simulator.as_ref()) else {
            return;
        };
        let mut kinds = BTreeSet::new();
        let mut collect = |chunk: &mut Chunk| {
            for document in chunk.parse().iter().flatten() {
                let found = objects(document.root()).into_iter().flatten().filter(is_manifest);
                kinds.extend(
                    found.map(|object| (object.api_version.into_owned(), object.kind.into_owned())),
                );
            }
        };
        for opened in inputs {
            opened.peek(&mut collect);
        }
        let mut seen = HashSet::new();
        for object in groups.iter().copied().flatten().flat_map(|root| &root.objects) {
            // Any further version of a kind is looked for when it is needed.
            if seen.insert((&object.head.group, &object.head.kind)) {
                object.chunk().iter_mut().for_each(&mut collect);
            }
        }
        let named = kinds.iter().map(|(api_version, kind)| TypeName::new(api_version, kind));
        catalogs.prefetch(&Vec::from_iter(named.filter(|&of| simulator.needs_catalog(of))));
    }

    fn preload(&mut self, chunk: &mut Chunk, handling: &Handling, pass: Pass) {
        if let Some(placeholders) = self.placeholders {
            placeholders.preload(&chunk.text);
        }
        let Some(simulator) = &mut self.simulator else { return };
        if !simulator.may_preload(&chunk.text, pass) {
            return;
        }
        for document in chunk.parse().iter().flatten() {
            for object in objects(document.root()).into_iter().flatten() {
                if !is_local(&object, document) {
                    simulator.preload(&object, handling, pass);
                }
            }
        }
    }
}

impl Opened {
    /// Shows each chunk that can be read, ahead of the input's turn.
    fn peek(&mut self, mut each: impl FnMut(&mut Chunk)) {
        let stream: Option<Box<dyn Read>> = match &mut self.piped {
            Some(Ok(piped)) => piped.rewind().ok().map(|()| Box::new(piped) as _),
            Some(Err(_)) => None,
            None => self.input.file().and_then(|path| Some(Box::new(File::open(path).ok()?) as _)),
        };
        for mut chunk in stream.into_iter().flat_map(chunks_of).map_while(Result::ok) {
            each(&mut chunk);
        }
    }
}

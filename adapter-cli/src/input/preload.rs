//! Shows the simulator the objects that others depend on, before any object is judged.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;

use doorward_object::schema::TypeName;
use doorward_object::source::{Chunk, objects};
use doorward_simulator::{Pass, Simulator};

use super::recognize::{is_local, is_manifest};
use super::{Built, Opened, Reader, chunks_of};

impl Reader<'_, '_> {
    /// All input sees what the roots agree on, and what the files outside the roots have. Errors
    /// wait for the turn of their file.
    pub(super) fn preload_all(&mut self, inputs: &mut [Opened], roots: &mut [Built]) {
        for &pass in self.simulator.as_ref().map_or(&[][..], Simulator::passes) {
            for root in &mut *roots {
                self.preload_root(root, pass);
                if let Some(simulator) = &mut self.simulator {
                    simulator.offer_preloaded();
                }
            }
            if let Some(simulator) = &mut self.simulator {
                simulator.share_offered();
            }
            for opened in &mut *inputs {
                opened.peek(|chunk| self.preload(chunk, pass));
            }
            if let Some(simulator) = &mut self.simulator {
                simulator.keep_preloaded();
            }
            if pass == Pass::Early {
                self.prefetch_schemas(inputs, roots);
            }
        }
    }

    pub(super) fn preload_root(&mut self, root: &mut Built, pass: Pass) {
        for (chunk, _) in root.chunks.iter_mut().flatten() {
            self.preload(chunk, pass);
        }
    }

    fn prefetch_schemas(&self, inputs: &mut [Opened], roots: &mut [Built]) {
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
        for (chunk, _) in roots.iter_mut().flat_map(|root| root.chunks.iter_mut().flatten()) {
            collect(chunk);
        }
        let named = kinds.iter().map(|(api_version, kind)| TypeName::new(api_version, kind));
        catalogs.prefetch(&Vec::from_iter(named.filter(|&of| simulator.needs_catalog(of))));
    }

    fn preload(&mut self, chunk: &mut Chunk, pass: Pass) {
        if let Some(placeholders) = &self.placeholders {
            placeholders.preload(&chunk.text);
        }
        let Some(simulator) = &mut self.simulator else { return };
        if !simulator.may_preload(&chunk.text, pass) {
            return;
        }
        for document in chunk.parse().iter().flatten() {
            for object in objects(document.root()).into_iter().flatten() {
                if !is_local(&object, document) {
                    simulator.preload(&object, pass);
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

//! Shows the simulator the objects that others depend on, before any object is judged.

use std::fs::File;
use std::io::Read;

use doorward_object::source::{Chunk, objects};
use doorward_simulator::{Pass, Simulator};

use super::recognize::is_local;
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
            for Opened { input, piped } in &mut *inputs {
                match piped {
                    Some(Ok(piped)) => {
                        if let Ok(()) = piped.rewind() {
                            self.preload_stream(piped, pass);
                        }
                    }
                    Some(Err(_)) => {}
                    None => {
                        if let Some(Ok(file)) = input.file().map(File::open) {
                            self.preload_stream(file, pass);
                        }
                    }
                }
            }
            if let Some(simulator) = &mut self.simulator {
                simulator.keep_preloaded();
            }
        }
    }

    pub(super) fn preload_root(&mut self, root: &mut Built, pass: Pass) {
        for (chunk, _) in root.chunks.iter_mut().flatten() {
            self.preload(chunk, pass);
        }
    }

    fn preload_stream(&mut self, stream: impl Read, pass: Pass) {
        for mut chunk in chunks_of(stream).map_while(Result::ok) {
            self.preload(&mut chunk, pass);
        }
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

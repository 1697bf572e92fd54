//! The object while one rule changes it.

use doorward_jmespath::Error;
use doorward_object::json::{Document, Json, JsonKind};
use doorward_object::work::Meter;
use serde_json::Value as Tree;

use super::{Changed, json_patch};

/// What a patch adds is in the version before, in the new text and in the patch itself. As much again
/// stays with the allocator, because no version fits where a smaller one was.
const LIVE_COPIES: usize = 8;

/// JSON patches in a row share one tree, so a loop of them reads and writes the object only once.
pub(super) struct Patched<'a> {
    given: Json<'a>,
    /// The object of the request, against which growth is measured.
    sent: Json<'a>,
    changed: Changed,
    version: usize,
    /// The object with the patches that `changed` does not have yet.
    tree: Option<Tree>,
    /// What the meter keeps for the tree.
    tree_bytes: usize,
    meter: &'a Meter<'a>,
}

impl<'a> Patched<'a> {
    pub(super) fn new(given: Json<'a>, sent: Json<'a>, meter: &'a Meter<'a>) -> Self {
        Self { given, sent, changed: None, version: 0, tree: None, tree_bytes: 0, meter }
    }

    /// The object with every change so far.
    pub(super) fn json(&mut self) -> Result<Json<'_>, Error> {
        self.write_tree()?;
        Ok(self.written())
    }

    /// A number that grows whenever the object changes.
    pub(super) fn version(&mut self) -> Result<usize, Error> {
        self.write_tree()?;
        Ok(self.version)
    }

    /// Applies the operations of one JSON patch.
    pub(super) fn apply(&mut self, operations: &[Tree]) -> Result<(), Error> {
        let mark = self.meter.mark();
        let mut tree = self.tree.take().map_or_else(|| self.read_tree(), Ok)?;
        json_patch::apply(&mut tree, operations, self.meter)?;
        if !tree.is_object() {
            return Err(no_object());
        }
        self.tree_bytes += self.meter.held_since(mark);
        self.meter.keep_since(mark);
        self.tree = Some(tree);
        Ok(())
    }

    /// Takes a text that was made from [`Self::json`] as the new object.
    pub(super) fn replace(&mut self, mut text: String) -> Result<(), Error> {
        // Only the growth counts as memory, because the size of a review has a limit of its own.
        let size = |json: &str| json.len() + Document::index_bytes(json);
        self.meter.add_effort(size(&text) / 8)?;
        self.meter.ensure_room(LIVE_COPIES * size(&text).saturating_sub(size(self.sent.raw())))?;
        text.shrink_to_fit();
        let new = Document::parse(text).ok().filter(|new| new.root().kind() == JsonKind::Object);
        let new = new.ok_or_else(no_object)?;
        if !new.root().same_as(self.written()) {
            self.changed = Some(new);
            self.version += 1;
        }
        Ok(())
    }

    pub(super) fn finish(mut self) -> Result<Changed, Error> {
        let is_undone = self.version()? > 1 && self.written().same_as(self.given);
        Ok(self.changed.take().filter(|_| !is_undone))
    }

    fn written(&self) -> Json<'_> {
        self.changed.as_ref().map_or(self.given, Document::root)
    }

    fn read_tree(&self) -> Result<Tree, Error> {
        let object = self.written();
        let values = object.inner_tokens().len();
        self.meter.add_effort(6 * values + object.raw().len() / 8)?;
        self.meter.hold(100 * values + 2 * object.raw().len())?;
        let too_deep = || Error::Failed("the object is nested too deeply to patch".to_owned());
        object.to_tree().ok_or_else(too_deep)
    }

    fn write_tree(&mut self) -> Result<(), Error> {
        let Some(text) = self.tree.take().map(|tree| tree.to_string()) else { return Ok(()) };
        self.meter.give_back(std::mem::take(&mut self.tree_bytes));
        self.replace(text)
    }
}

impl Drop for Patched<'_> {
    fn drop(&mut self) {
        self.meter.give_back(self.tree_bytes);
    }
}

fn no_object() -> Error {
    Error::Failed("the result of the patch is no object".to_owned())
}

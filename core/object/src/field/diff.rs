//! Computes the edits that turn the object into another object.

use std::collections::HashMap;

use super::{Edits, Fault};
use crate::json::{Document, FieldPath, Json, JsonKind, MAX_TREE_DEPTH, Step, path};

#[doc(hidden)]
impl Edits<'_> {
    /// Records the edits that turn the original object into `new`. This must be the only edit: none
    /// may come before it or after it.
    pub fn change_to(&mut self, new: Document<'static>) -> Result<(), Fault> {
        if let Some(old) = self.original {
            self.diff(old, new.root(), &mut Vec::new());
            self.result = Some(new);
        }
        self.check_size()
    }

    fn diff(&mut self, old: Json<'_>, new: Json<'_>, at: &mut Vec<Step>) {
        let is_shallow = at.len() < MAX_TREE_DEPTH;
        match (old.kind(), new.kind()) {
            _ if old.raw() == new.raw() => {}
            (JsonKind::Object, JsonKind::Object) if is_shallow => self.diff_members(old, new, at),
            (JsonKind::List, JsonKind::List) if is_shallow => self.diff_items(old, new, at),
            _ if old.same_as(new) => {}
            _ => self.change("replace", at, Some(new)),
        }
    }

    fn diff_members<'a>(&mut self, old: Json<'a>, new: Json<'a>, at: &mut Vec<Step>) {
        let (old_rest, new_rest) = old.members_after_alike(new);
        let mut before = HashMap::<_, _>::from_iter(old_rest.iter().cloned());
        let mut after = HashMap::<_, _>::from_iter(new_rest.iter().cloned());
        for (name, _) in old_rest.into_iter().chain(new_rest) {
            let was = before.remove(&name);
            let is = after.remove(&name);
            if was.map(Json::raw) == is.map(Json::raw) {
                continue;
            }
            at.push(Step::named(name.into_owned()));
            self.diff_options(was, is, at);
            at.pop();
        }
    }

    /// Leaves the items alone that are equal at the start or the end of both lists. The items in
    /// between are paired by index.
    fn diff_items(&mut self, old: Json<'_>, new: Json<'_>, at: &mut Vec<Step>) {
        let [before, after] = [old, new].map(|list| Vec::from_iter(list.items()));
        let same_at_end =
            before.iter().rev().zip(after.iter().rev()).take_while(|(a, b)| a.same_as(**b)).count();
        let [before, after] = [&before, &after].map(|items| &items[..items.len() - same_at_end]);
        for place in 0..before.len().max(after.len()) {
            at.push(Step::Index(place.min(after.len())));
            self.diff_options(before.get(place).copied(), after.get(place).copied(), at);
            at.pop();
        }
    }

    fn diff_options(&mut self, old: Option<Json<'_>>, new: Option<Json<'_>>, at: &mut Vec<Step>) {
        match (old, new) {
            (Some(old), Some(new)) => self.diff(old, new, at),
            (_, Some(_)) => self.change("add", at, new),
            (_, None) => self.change("remove", at, None),
        }
    }

    fn change(&mut self, operation: &str, at: &[Step], value: Option<Json<'_>>) {
        self.record(operation, &path::pointer(at), value.map(Json::raw));
        self.note(FieldPath(at.to_vec()));
    }
}

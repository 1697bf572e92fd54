//! Finds a field of a rendered object in one of the documents that the object was made from.

use crate::json::{FieldPath, Json, Step};

/// How much of a rendered object's field a written document has.
pub struct Counterpart<'a> {
    /// The field in the written document, or else the nearest one there that encloses it.
    pub path: FieldPath,
    /// The value at `path`.
    pub value: Json<'a>,
    /// The number of steps in `path`.
    pub depth: usize,
    /// Whether the document has the field itself, with the rendered value.
    pub is_same: bool,
}

impl<'a> Counterpart<'a> {
    /// Follows `path`, which is a field of `rendered`, through `written`.
    pub fn of(path: &FieldPath, mut rendered: Json<'_>, mut written: Json<'a>) -> Self {
        let mut steps = Vec::new();
        for step in &path.0 {
            let next = match step {
                Step::Member(name) | Step::Key(name) => {
                    rendered.get(name).zip(written.get(name).map(|value| (step.clone(), value)))
                }
                Step::Index(index) => rendered.items().nth(*index).and_then(|item| {
                    let (index, found) = same_item(written, item, *index)?;
                    Some((item, (Step::Index(index), found)))
                }),
            };
            let Some((of_rendered, (step, of_written))) = next else { break };
            (rendered, written) = (of_rendered, of_written);
            steps.push(step);
        }
        let is_same = steps.len() == path.0.len() && rendered.same_as(written);
        Self { depth: steps.len(), path: FieldPath(steps), value: written, is_same }
    }
}

/// A patch may reorder a list, so an item is known by its name or its value before its place.
fn same_item<'a>(list: Json<'a>, item: Json<'_>, index: usize) -> Option<(usize, Json<'a>)> {
    let items = || list.items().enumerate();
    let name = item.find_str(&["name"]);
    let alike = || items().filter(|(_, candidate)| candidate.find_str(&["name"]) == name);
    let equal = alike().find(|(_, candidate)| candidate.same_as(item));
    equal.or_else(|| if name.is_some() { alike().next() } else { items().nth(index) })
}

//! `patchType: JSONPatch`, which the API server applies more leniently than RFC 6902.

use std::borrow::Cow;

use doorward_object::json::{Document, Draft, Json, JsonKind, MAX_PATCH_BYTES, MAX_TREE_DEPTH};
use doorward_object::text;
use doorward_object::work::{Exhausted, Meter};

use super::PatchError;

const NO_PARENT: &str = "what should hold it is missing";
const ABSENT: &str = "there is nothing there";

/// The bytes of one child in an opened list or object, with room for the container to grow.
const CHILD_BYTES: usize = 2 * size_of::<(Cow<'_, str>, Draft<'_>)>();

enum Problem {
    Refused(&'static str),
    Stopped(Exhausted),
}

impl From<&'static str> for Problem {
    fn from(why: &'static str) -> Self {
        Self::Refused(why)
    }
}

impl From<Exhausted> for Problem {
    fn from(error: Exhausted) -> Self {
        Self::Stopped(error)
    }
}

/// Returns the patched object, or `None` if the patch is empty or one of its `test` operations
/// fails.
pub(crate) fn apply(
    object: Json<'_>,
    operations: Json<'_>,
    meter: &Meter,
) -> Result<Option<String>, PatchError> {
    if operations.kind() != JsonKind::List {
        return Err(PatchError::new(format!(
            "expected a list of JSONPatch, found {}",
            operations.kind()
        )));
    }
    let mut patched = Patched { root: Draft::Untouched(object), copied_bytes: 0, meter };
    for (place, operation) in operations.items().enumerate() {
        meter.add_effort(20)?;
        let given = |name| operation.find_str(&[name]).unwrap_or_default();
        let verb = given("op");
        let path = given("path");
        match patched.step(&verb, &path, &given("from"), operation.get("value")) {
            Ok(true) => {}
            Ok(false) => return Ok(None),
            Err(Problem::Stopped(error)) => return Err(error.into()),
            Err(Problem::Refused(why)) => {
                return Err(PatchError::Refused {
                    message: format!(
                        "cannot {} {}: {why}",
                        text::quoted(&verb),
                        text::quoted(&path)
                    ),
                    discreet: format!("cannot apply operation {} of the patch: {why}", place + 1),
                });
            }
        }
    }
    Ok((!operations.is_empty()).then(|| text_of(&patched.root)))
}

struct Patched<'a> {
    root: Draft<'a>,
    copied_bytes: usize,
    meter: &'a Meter<'a>,
}

/// How a value is put into its container.
#[derive(Clone, Copy, PartialEq)]
enum Put {
    Insert,
    Replace,
}

impl<'a> Patched<'a> {
    /// Applies one operation. Returns false if it is a `test` that fails.
    fn step(
        &mut self,
        verb: &str,
        path: &str,
        from: &str,
        value: Option<Json<'a>>,
    ) -> Result<bool, Problem> {
        let path = steps(path)?;
        let given = value.map_or(Draft::Written("null".to_owned()), Draft::Untouched);
        match verb {
            "add" => self.put(&path, given, Put::Insert)?,
            "replace" => self.put(&path, given, Put::Replace)?,
            "remove" => drop(self.take(&path)?),
            // The value is moved as text, so that repeated moves cannot nest drafts deeper than the
            // longest allowed path.
            "move" => {
                let moved = match self.take(&steps(from)?)? {
                    Draft::Written(text) => text,
                    taken => {
                        let text = copy_of(&taken, self.meter)?;
                        self.meter.hold(text.capacity())?;
                        text
                    }
                };
                self.put(&path, Draft::Written(moved), Put::Insert)?;
            }
            "copy" => {
                let copy = self.read(&steps(from)?)?.unwrap_or_else(|| "null".to_owned());
                self.copied_bytes += copy.len();
                if self.copied_bytes > MAX_PATCH_BYTES {
                    return Err("the copies are too large".into());
                }
                self.meter.hold(copy.capacity())?;
                self.put(&path, Draft::Written(copy), Put::Insert)?;
            }
            "test" => {
                let Some((found, value)) = self.read(&path)?.zip(value) else { return Ok(false) };
                self.meter.add_effort(found.len() / 2)?;
                self.meter.ensure_room(found.capacity() + 4 * Document::index_bytes(&found))?;
                return Ok(Document::parse(found).is_ok_and(|found| value.same_as(found.root())));
            }
            _ => return Err("op must be add, remove, replace, move, copy or test".into()),
        }
        Ok(true)
    }

    /// Returns the JSON text at `path`. A missing key of an object gives `None`, and any other
    /// missing value is an error.
    fn read(&mut self, path: &[String]) -> Result<Option<String>, Problem> {
        let meter = self.meter;
        let found = self.find(path)?.map(|value| copy_of(value, meter)).transpose()?;
        match self.find(&path[..path.len().saturating_sub(1)])? {
            Some(Draft::Object(_)) => Ok(found),
            _ => Ok(Some(found.ok_or(ABSENT)?)),
        }
    }

    fn find(&mut self, path: &[String]) -> Result<Option<&mut Draft<'a>>, Exhausted> {
        let mut found = &mut self.root;
        for step in path {
            let child = match open(found, self.meter)? {
                Draft::List(items) => index(step, items.len()).map(|place| &mut items[place]),
                Draft::Object(members) => {
                    members.iter_mut().rfind(|(key, _)| key == step).map(|(_, value)| value)
                }
                _ => None,
            };
            let Some(child) = child else { return Ok(None) };
            found = child;
        }
        Ok(Some(found))
    }

    fn container(&mut self, path: &[String]) -> Result<Option<&mut Draft<'a>>, Exhausted> {
        let meter = self.meter;
        self.find(path)?.map(|found| open(found, meter)).transpose()
    }

    fn put(&mut self, path: &[String], value: Draft<'a>, put: Put) -> Result<(), Problem> {
        self.meter.hold(CHILD_BYTES)?;
        let Some((last, parents)) = path.split_last() else {
            self.root = value;
            return Ok(());
        };
        match self.container(parents)?.ok_or(NO_PARENT)? {
            Draft::List(items) if put == Put::Replace => {
                let place = index(last, items.len()).ok_or(ABSENT)?;
                items[place] = value;
            }
            Draft::List(items) if last == "-" => items.push(value),
            Draft::List(items) => {
                items.insert(
                    index(last, items.len() + 1).ok_or("the list has no such place")?,
                    value,
                );
            }
            Draft::Object(members) => match members.iter_mut().rfind(|(key, _)| key == last) {
                Some((_, existing)) => *existing = value,
                None => members.push((Cow::Owned(last.clone()), value)),
            },
            _ => return Err(NO_PARENT.into()),
        }
        Ok(())
    }

    fn take(&mut self, path: &[String]) -> Result<Draft<'a>, Problem> {
        let (last, parents) = path.split_last().ok_or("the object itself must stay")?;
        let taken = match self.container(parents)? {
            Some(Draft::List(items)) => index(last, items.len()).map(|place| items.remove(place)),
            Some(Draft::Object(members)) => {
                members.extract_if(.., |(key, _)| key == last).last().map(|(_, value)| value)
            }
            _ => None,
        };
        Ok(taken.ok_or(ABSENT)?)
    }
}

fn steps(pointer: &str) -> Result<Vec<String>, Problem> {
    if !pointer.is_empty() && !pointer.starts_with('/') {
        return Err("a path must begin with /".into());
    }
    let steps = pointer.split('/').skip(1).take(MAX_TREE_DEPTH + 1);
    let steps = Vec::from_iter(steps.map(|step| step.replace("~1", "/").replace("~0", "~")));
    if steps.len() > MAX_TREE_DEPTH { Err("the path is too deep".into()) } else { Ok(steps) }
}

/// Parses an index into a list of `length` items. A negative index counts from the end.
fn index(step: &str, length: usize) -> Option<usize> {
    let given: isize = step.parse().ok()?;
    let place = if given < 0 { length.checked_add_signed(given)? } else { given.unsigned_abs() };
    (place < length).then_some(place)
}

/// Opens a container, and charges the meter for one pass over its children.
fn open<'d, 'a>(draft: &'d mut Draft<'a>, meter: &Meter) -> Result<&'d mut Draft<'a>, Exhausted> {
    let children = |draft: &Draft<'_>| match draft {
        Draft::Untouched(json) => json.items().count() + json.named_members().count(),
        Draft::Written(text) => 1 + text.bytes().filter(|&byte| byte == b',').count(),
        Draft::List(items) => items.len(),
        Draft::Object(members) => members.len(),
    };
    let count = children(draft);
    meter.add_effort(1 + count / 4)?;
    match draft {
        Draft::Untouched(_) => meter.hold(count * CHILD_BYTES)?,
        Draft::Written(text) => {
            meter.add_effort(text.len() / 2)?;
            meter.ensure_room(text.len() + Document::index_bytes(text) + count * CHILD_BYTES)?;
            meter.hold(children(draft.open()) * CHILD_BYTES)?;
        }
        Draft::List(_) | Draft::Object(_) => {}
    }
    Ok(draft.open())
}

fn copy_of(draft: &Draft<'_>, meter: &Meter) -> Result<String, Exhausted> {
    let text = text_of(draft);
    meter.add_pass(text.len())?;
    meter.ensure_room(text.capacity()).map(|()| text)
}

fn text_of(draft: &Draft<'_>) -> String {
    let mut json = String::new();
    draft.write(&mut json);
    json
}

//! Follows a location through an object, and finds the values that have to be written anew.
//!
//! The object is read in place. Nothing is copied unless the mutator changes something.

use doorward_object::json::{Json, JsonKind};
use doorward_object::work::{Exhausted, Meter};

use super::change::Identity;
use super::location::{KeyValue, Step, json_string};
use super::read::Mutator;

/// A value of the object, and the JSON that takes its place.
pub(super) type Replacement<'a> = (Json<'a>, String);

/// Why a walk ends early.
pub(super) enum Stop<'a> {
    /// This value should have had that type.
    Mistyped(Json<'a>, JsonKind),
    /// The location treats the key of a new item as an object or a list.
    ThroughKey,
    Exhausted(Exhausted),
}

impl From<Exhausted> for Stop<'_> {
    fn from(what: Exhausted) -> Self {
        Self::Exhausted(what)
    }
}

/// Returns the replacements in the order of the text. None of them lies within another.
pub(super) fn replacements<'a>(
    mutator: &Mutator,
    object: Json<'a>,
    identity: Identity<'_>,
    meter: &Meter<'_>,
) -> Result<Vec<Replacement<'a>>, Stop<'a>> {
    let mut walk = Walk { mutator, identity, meter, found: Vec::new() };
    walk.visit(object, 0)?;
    Ok(walk.found)
}

struct Walk<'a, 'w> {
    mutator: &'w Mutator,
    identity: Identity<'w>,
    meter: &'w Meter<'w>,
    found: Vec<Replacement<'a>>,
}

impl<'a> Walk<'a, '_> {
    /// Whether the path tests let the walk go on, if the step at `depth` finds something or nothing.
    fn passes(&self, depth: usize, exists: bool) -> bool {
        self.mutator.must_exist.get(depth) != Some(&Some(!exists))
    }

    /// Takes the steps from `depth` on, below a value that exists.
    fn visit(&mut self, value: Json<'a>, depth: usize) -> Result<(), Stop<'a>> {
        let mutator = self.mutator;
        match mutator.location.get(depth) {
            Some(Step::Field(name)) => self.visit_field(value, name, depth),
            Some(Step::Items { key, value: Some(wanted) }) => {
                self.visit_keyed(value, key, wanted, depth)
            }
            Some(Step::Items { value: None, .. }) => {
                expect(value, JsonKind::List)?;
                if !self.passes(depth, true) {
                    return Ok(());
                }
                value.items().try_for_each(|item| self.visit(item, depth + 1))
            }
            None => {
                mutator.change.needed_kind().map_or(Ok(()), |kind| expect(value, kind))?;
                let new = mutator.change.applied_to(Some(value), self.identity, self.meter)?;
                new.map_or(Ok(()), |new| self.replace(value, new))
            }
        }
    }

    fn visit_field(&mut self, object: Json<'a>, name: &str, depth: usize) -> Result<(), Stop<'a>> {
        expect(object, JsonKind::Object)?;
        match self.member(object, name)? {
            Some(member) if self.passes(depth, true) => self.visit(member, depth + 1),
            Some(_) => Ok(()),
            None => self.add_to(object, depth),
        }
    }

    fn visit_keyed(
        &mut self,
        list: Json<'a>,
        key: &str,
        wanted: &KeyValue,
        depth: usize,
    ) -> Result<(), Stop<'a>> {
        expect(list, JsonKind::List)?;
        // A last step replaces only the first item with the key, and needs every item to be an object.
        let is_last = depth + 1 == self.mutator.location.len();
        let mut exists = false;
        for item in list.items() {
            if is_last {
                expect(item, JsonKind::Object)?;
            }
            let Some(own) = self.member(item, key)? else { continue };
            self.meter.add_pass(own.raw().len())?;
            if !wanted.is(own) {
                continue;
            }
            exists = true;
            if self.passes(depth, true) {
                self.visit(item, depth + 1)?;
            }
            if is_last {
                break;
            }
        }
        if exists { Ok(()) } else { self.add_to(list, depth) }
    }

    fn member(&self, object: Json<'a>, name: &str) -> Result<Option<Json<'a>>, Exhausted> {
        let (member, looked_at) = object.search(name, usize::MAX);
        self.meter.add_effort(1 + looked_at)?;
        Ok(member)
    }

    /// Gives an object or a list what the step at `depth` has not found in it.
    fn add_to(&mut self, container: Json<'a>, depth: usize) -> Result<(), Stop<'a>> {
        let Some(entry) = self.new_entry(depth)?.filter(|entry| !entry.is_empty()) else {
            return Ok(());
        };
        let (start, end) = container.raw().split_at(container.raw().len() - 1);
        let separator = if container.is_empty() { "" } else { "," };
        self.replace(container, [start, separator, &entry, end].concat())
    }

    /// The member or the item for a step that finds nothing, or `None` if the walk would not reach
    /// the end of the location. It is empty if the end is reached and gets no value.
    fn new_entry(&self, depth: usize) -> Result<Option<String>, Stop<'a>> {
        let location = &self.mutator.location;
        let step = &location[depth];
        if !self.passes(depth, false) || matches!(step, Step::Items { value: None, .. }) {
            return Ok(None);
        }
        let value = match (step, location.get(depth + 1)) {
            (_, None) => match self.mutator.change.applied_to(None, self.identity, self.meter)? {
                Some(value) => Some(value),
                None => return Ok(Some(String::new())),
            },
            (Step::Items { key, .. }, Some(Step::Field(name))) if key == name => {
                return if self.passes(depth + 1, true) { Err(Stop::ThroughKey) } else { Ok(None) };
            }
            (Step::Items { key, value: Some(value) }, _) => {
                self.new_entry(depth + 1)?.map(|rest| {
                    let separator = if rest.is_empty() { "" } else { "," };
                    format!("{{{}:{value}{separator}{rest}}}", json_string(key))
                })
            }
            (_, Some(Step::Field(_))) => {
                self.new_entry(depth + 1)?.map(|rest| format!("{{{rest}}}"))
            }
            (_, Some(Step::Items { .. })) => {
                self.new_entry(depth + 1)?.map(|rest| format!("[{rest}]"))
            }
        };
        self.meter.add_effort(4)?;
        self.meter.add_pass(value.as_ref().map_or(0, String::len))?;
        Ok(value.map(|value| match step {
            Step::Field(name) => format!("{}:{value}", json_string(name)),
            Step::Items { .. } => value,
        }))
    }

    fn replace(&mut self, old: Json<'a>, new: String) -> Result<(), Stop<'a>> {
        self.meter.add_pass(new.len())?;
        self.meter.hold(size_of::<Replacement<'_>>() + new.len())?;
        self.found.push((old, new));
        Ok(())
    }
}

/// `null` is a value of the wrong type too.
fn expect(value: Json<'_>, kind: JsonKind) -> Result<(), Stop<'_>> {
    if value.kind() == kind { Ok(()) } else { Err(Stop::Mistyped(value, kind)) }
}

//! Holds a pattern against a value, in Kyverno's order.

use doorward_jmespath::{List, Map, Text, Value, wildcard_matches};
use doorward_object::json::{FieldPath, Step};
use doorward_object::work::{Exhausted, Meter};

use super::{Anchor, Entry, Pattern};

/// The most mismatches that are looked for behind the first.
const MAX_FURTHER: usize = 1_000;

pub(in crate::classic) enum Match {
    Holds,
    /// A conditional or a global anchor does not hold, so the pattern is not meant for the value.
    Skips,
    /// The first path decides. Any others are what would fail next.
    Fails(Vec<FieldPath>),
    /// The value fails at this path, and the key of some anchor was never found. To Kyverno that is an error.
    LacksAnchor(FieldPath),
}

enum Mismatch {
    /// A direct skip comes from an anchor of the map at hand, and not from a whole map or list below it.
    Skip { is_direct: bool },
    /// The steps of each path are in reverse order.
    Failure { paths: Vec<Vec<Step>>, is_negation: bool },
}

type Checked = Result<Option<Mismatch>, Exhausted>;

pub(in crate::classic) struct Matcher<'m, 'p> {
    meter: &'m Meter<'m>,
    finds_further: bool,
    /// The conditional and existence anchors that were met, each with whether its key was ever there.
    anchors: Vec<(&'p Entry, bool)>,
}

impl Mismatch {
    fn here() -> Self {
        Self::Failure { paths: vec![Vec::new()], is_negation: false }
    }

    fn below(mut self, step: impl Fn() -> Step) -> Self {
        if let Self::Failure { paths, .. } = &mut self {
            paths.iter_mut().for_each(|path| path.push(step()));
        }
        self
    }
}

impl<'m, 'p> Matcher<'m, 'p> {
    pub(in crate::classic) fn run(
        pattern: &'p Pattern,
        value: &Value<'_>,
        finds_further: bool,
        meter: &'m Meter<'m>,
    ) -> Result<Match, Exhausted> {
        let mut matcher = Self { meter, finds_further: false, anchors: Vec::new() };
        let (paths, is_negation) = match matcher.value(pattern, value)? {
            None => return Ok(Match::Holds),
            Some(Mismatch::Skip { .. }) => return Ok(Match::Skips),
            Some(Mismatch::Failure { paths, is_negation }) => (paths, is_negation),
        };
        let forward = |paths: Vec<Vec<Step>>| {
            Vec::from_iter(
                paths.into_iter().map(|path| FieldPath(path.into_iter().rev().collect())),
            )
        };
        if !is_negation && matcher.anchors.iter().any(|(_, was_found)| !was_found) {
            return Ok(Match::LacksAnchor(forward(paths).swap_remove(0)));
        }
        // Going on after a failure meets more anchors, so it needs a pass of its own.
        matcher.finds_further = finds_further;
        Ok(Match::Fails(forward(
            match finds_further.then(|| matcher.value(pattern, value)).transpose()? {
                Some(Some(Mismatch::Failure { paths, .. })) => paths,
                _ => paths,
            },
        )))
    }

    fn value(&mut self, pattern: &'p Pattern, value: &Value<'_>) -> Checked {
        match (pattern, value) {
            (Pattern::Map { anchored, others }, Value::Map(map)) => self.map(anchored, others, map),
            (Pattern::List(patterns), Value::List(list)) => match patterns.first() {
                Some(first @ Pattern::Scalar(_)) => self.value(first, value),
                Some(first @ Pattern::Map { .. }) => self.items(std::iter::repeat(first), list),
                Some(_) if list.iter().nth(patterns.len() - 1).is_some() => {
                    self.items(patterns.iter(), list)
                }
                _ => Ok(Some(Mismatch::here())),
            },
            (Pattern::Scalar(scalar), Value::List(list)) => {
                for item in list.iter() {
                    if !scalar.matches(&item, self.meter)? {
                        return Ok(Some(Mismatch::here()));
                    }
                }
                Ok(None)
            }
            (Pattern::Scalar(scalar), _) => {
                Ok((!scalar.matches(value, self.meter)?).then(Mismatch::here))
            }
            _ => Ok(Some(Mismatch::here())),
        }
    }

    /// A list passes over the items that skip, unless all do.
    fn items(&mut self, patterns: impl Iterator<Item = &'p Pattern>, list: &List<'_>) -> Checked {
        let mut failure = None;
        let mut has_held = false;
        let mut has_skipped = false;
        for (index, (pattern, item)) in patterns.zip(list.iter()).enumerate() {
            self.meter.add_effort(1)?;
            match self.value(pattern, &item)? {
                None => has_held = true,
                Some(Mismatch::Skip { .. }) => has_skipped = true,
                Some(found) => {
                    if self.ends_with(&mut failure, found.below(|| Step::Index(index))) {
                        break;
                    }
                }
            }
        }
        Ok(failure.or((has_skipped && !has_held).then_some(Mismatch::Skip { is_direct: false })))
    }

    fn map(&mut self, anchored: &'p [Entry], others: &'p [Entry], map: &Map<'_>) -> Checked {
        for entry in anchored
            .iter()
            .filter(|entry| matches!(entry.anchor, Some(Anchor::Conditional | Anchor::Existence)))
        {
            self.note_anchor(entry, map)?;
        }
        let mut failure = None;
        let mut has_held = false;
        let mut skip = None;
        for entry in anchored {
            match self.entry(entry, map)? {
                None => has_held = true,
                Some(Mismatch::Skip { is_direct }) => skip = skip.max(Some(is_direct)),
                // Once a condition is not met, a failure beside it does not count.
                Some(_) if skip == Some(true) => {}
                Some(found) => {
                    if self.ends_with(&mut failure, found) {
                        return Ok(failure);
                    }
                }
            }
        }
        if skip.is_some_and(|is_direct| is_direct || !has_held) {
            return Ok(failure.or(Some(Mismatch::Skip { is_direct: false })));
        }
        for entry in others {
            let Some(found) = self.entry(entry, map)? else { continue };
            if matches!(found, Mismatch::Skip { .. }) {
                return Ok(failure.or(Some(found)));
            }
            if self.ends_with(&mut failure, found) {
                break;
            }
        }
        Ok(failure)
    }

    /// Adds a failure to those so far, and returns whether to look no further.
    fn ends_with(&self, failure: &mut Option<Mismatch>, found: Mismatch) -> bool {
        match (failure, found) {
            (Some(Mismatch::Failure { paths, .. }), Mismatch::Failure { paths: more, .. }) => {
                paths.extend(more);
                paths.len() > MAX_FURTHER
            }
            (failure, found) => {
                *failure = Some(found);
                !self.finds_further
            }
        }
    }

    fn entry(&mut self, entry: &'p Entry, map: &Map<'_>) -> Checked {
        let skip = Mismatch::Skip { is_direct: true };
        let (key, value) = self.look_up(entry, map)?;
        let mismatch = match (entry.anchor, value) {
            (None, value) if entry.pattern.is_anything() => {
                value.is_none_or(|value| value.is_null()).then(Mismatch::here)
            }
            (None | Some(Anchor::Addition), value) => {
                self.value(&entry.pattern, &value.unwrap_or_default())?
            }
            (Some(Anchor::Conditional), None) => Some(skip),
            (Some(_), None) => None,
            (Some(Anchor::Conditional | Anchor::Global), Some(value)) => {
                self.value(&entry.pattern, &value)?.map(|_| skip)
            }
            (Some(Anchor::Equality), Some(value)) => self.value(&entry.pattern, &value)?,
            (Some(Anchor::Negation), Some(_)) => {
                Some(Mismatch::Failure { paths: vec![Vec::new()], is_negation: true })
            }
            (Some(Anchor::Existence), Some(value)) => {
                (!self.has_each(&entry.pattern, &value)?).then(Mismatch::here)
            }
        };
        let step = || Step::Member(key.as_deref().unwrap_or(&entry.key).to_owned().into());
        Ok(mismatch.map(|mismatch| mismatch.below(step)))
    }

    /// Whether each item of the pattern matches some item of the value.
    fn has_each(&mut self, pattern: &'p Pattern, value: &Value<'_>) -> Result<bool, Exhausted> {
        let (Pattern::List(patterns), Value::List(list)) = (pattern, value) else {
            return Ok(false);
        };
        'patterns: for pattern in patterns {
            for item in list.iter().filter(|_| matches!(pattern, Pattern::Map { .. })) {
                self.meter.add_effort(1)?;
                if self.value(pattern, &item)?.is_none() {
                    continue 'patterns;
                }
            }
            return Ok(false);
        }
        Ok(true)
    }

    /// Returns the entry's value, and its key if that is not the pattern's own.
    fn look_up<'a>(
        &self,
        entry: &Entry,
        map: &Map<'a>,
    ) -> Result<(Option<Text<'a>>, Option<Value<'a>>), Exhausted> {
        if !entry.is_wildcard {
            return Ok((None, map.get(&entry.key, self.meter)?));
        }
        for (key, value) in map.iter() {
            self.meter.add_effort(1)?;
            if value.as_str().is_some() && wildcard_matches(&entry.key, &key, self.meter)? {
                return Ok((Some(key), Some(value)));
            }
        }
        Ok((None, None))
    }

    fn note_anchor(&mut self, entry: &'p Entry, map: &Map<'_>) -> Result<(), Exhausted> {
        let is_there = self.look_up(entry, map)?.1.is_some();
        self.meter.add_effort(self.anchors.len())?;
        match self
            .anchors
            .iter_mut()
            .find(|(known, _)| known.anchor == entry.anchor && known.key == entry.key)
        {
            Some((_, was_found)) => *was_found |= is_there,
            None => self.anchors.push((entry, is_there)),
        }
        Ok(())
    }
}

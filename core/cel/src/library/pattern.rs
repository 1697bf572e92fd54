//! Compiled regexes, and the cache of those that expressions compute at run time.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use doorward_object::work::{Exhausted, KEPT_REGEX_BYTES, Usage};
use regex_automata::nfa::thompson::NFA;

use super::literals;
use super::re2::{self, Translation};
use super::search::{Automaton, Direction};
use crate::{Budget, Error, Meter, RegexKey, Result, Stop};

/// Bounds the memory of one compiled automaton.
const MAX_COMPILED_BYTES: usize = 2 << 20;

/// Compiling holds two automata and the draft of one, which together take up to this many times the
/// bytes of one automaton.
const BUILDING: usize = 4;

/// Compiling cannot be interrupted, so a computed regex is refused if it would take more than about
/// 200 ms.
const MAX_COMPILING_EFFORT: usize = 10_000_000;

/// The memory and effort that parsing takes for each byte of a regex, and for each Unicode class in
/// it.
const MEMORY_PER_BYTE: usize = 512;
const MEMORY_PER_CLASS: usize = 32 << 10;
pub(super) const EFFORT_PER_BYTE: usize = 40;
const EFFORT_PER_CLASS: usize = 5_000;

static KEPT: Mutex<Kept> = Mutex::new(Kept { patterns: BTreeMap::new(), bytes: 0 });

struct Kept {
    patterns: BTreeMap<Box<str>, Arc<Pattern>>,
    bytes: usize,
}

/// A compiled regex in Go's syntax.
#[derive(Debug)]
pub struct Pattern {
    forward: Automaton,
    /// `matches` does not need to know where a match begins.
    backward: Option<Automaton>,
    /// The regex as it was written.
    pub source: Box<str>,
    /// The length of the regex's source, in characters.
    pub characters: usize,
}

impl Pattern {
    /// Compiles a regex that is a literal in a policy, unless a loaded policy has the same one. The
    /// charge is the same in both cases, and is made once for each document.
    pub fn literal(source: &str, finds: bool, budget: &Budget) -> Result<Arc<Self>> {
        let key = RegexKey { source: source.into(), finds };
        if let Some(pattern) = budget.regex(&key) {
            return Ok(pattern);
        }
        let effort_before = budget.effort();
        budget.add_effort(source.len() * EFFORT_PER_BYTE).map_err(Error::new)?;
        let translation = translate(source)?;
        let room = parsing_bytes(source, &translation) + BUILDING * MAX_COMPILED_BYTES;
        budget.ensure_room(room).map_err(Error::new)?;
        budget.add_effort(parsing_effort(&translation)).map_err(Error::new)?;
        let compiled = Self::shared(&key, &translation);
        let bytes = match &compiled {
            Ok(pattern) => pattern.bytes(source),
            Err(Error::Stopped(_)) => MAX_COMPILED_BYTES,
            Err(_) => 0,
        };
        budget.add_effort(building_effort(bytes)).map_err(Error::new)?;
        let pattern = compiled?;
        // An automaton does not report its spare capacity, and each table of regexes has the source.
        let memory = size_of::<Self>() + bytes + bytes / 2 + 3 * source.len();
        budget.keep(memory).map_err(Error::new)?;
        budget.add_regex(key, &pattern, Usage { effort: budget.effort() - effort_before, memory });
        Ok(pattern)
    }

    fn shared(key: &RegexKey, translation: &Translation) -> Result<Arc<Self>> {
        if let Some(pattern) = literals::find(key) {
            return Ok(pattern);
        }
        let pattern =
            Arc::new(Self::compile(&key.source, translation, key.finds, MAX_COMPILED_BYTES)?);
        literals::insert(key.clone(), &pattern);
        Ok(pattern)
    }

    pub(crate) fn computed(source: &str, finds: bool, meter: &Meter) -> Result<Arc<Self>> {
        let kept = || KEPT.lock().unwrap_or_else(PoisonError::into_inner);
        let known = kept().patterns.get(source).cloned();
        if let Some(pattern) = known.filter(|pattern| pattern.backward.is_some() || !finds) {
            return Ok(pattern);
        }
        meter.ensure_room(source.len() * MEMORY_PER_BYTE)?;
        if let Some(pattern) = literals::find(&RegexKey { source: source.into(), finds }) {
            return Ok(pattern);
        }
        meter.add_effort(source.len() * EFFORT_PER_BYTE)?;
        let translation = translate(source)?;
        let effort = parsing_effort(&translation);
        if effort > MAX_COMPILING_EFFORT {
            return Err(Error::Stopped(Stop::RegexTooLarge));
        }
        let parsing = parsing_bytes(source, &translation);
        meter.ensure_room(parsing)?;
        meter.add_effort(effort)?;
        let most_bytes = MAX_COMPILED_BYTES.min((meter.room_left() - parsing) / BUILDING);
        let compiled = Self::compile(source, &translation, finds, most_bytes);
        // The size is known only after compiling, so the memory that was used is recorded now.
        let built =
            compiled.as_ref().map_or(most_bytes, |pattern| pattern.forward.bytes().min(most_bytes));
        meter.ensure_room(parsing + BUILDING * built)?;
        let pattern = match compiled {
            Err(Error::Stopped(_)) if most_bytes < MAX_COMPILED_BYTES => {
                return Err(Exhausted::Memory.into());
            }
            compiled => Arc::new(compiled?),
        };
        let bytes = pattern.bytes(source);
        kept().insert(source, &pattern);
        meter.add_effort(building_effort(bytes))?;
        Ok(pattern)
    }

    fn compile(
        source: &str,
        translation: &Translation,
        finds: bool,
        most_bytes: usize,
    ) -> Result<Self> {
        let regex = regex_syntax::parse(&translation.regex).map_err(|error| {
            // Keep only the last line. The earlier lines show the translated regex, which the user
            // never wrote.
            let message = error.to_string();
            invalid(
                source,
                message.lines().last().unwrap_or_default().trim_start_matches("error: "),
            )
        })?;
        let build = |direction| {
            Automaton::new(&regex, direction, most_bytes).ok_or(Error::Stopped(Stop::RegexTooLarge))
        };
        let forward = if finds { Direction::ForwardWithGroups } else { Direction::Forward };
        Ok(Self {
            forward: build(forward)?,
            backward: finds.then(|| build(Direction::Backward)).transpose()?,
            source: source.into(),
            characters: source.chars().count(),
        })
    }

    /// The regex as an NFA. It marks the groups if the regex was compiled to find matches.
    pub(super) fn nfa(&self) -> &NFA {
        self.forward.nfa()
    }

    fn bytes(&self, source: &str) -> usize {
        let backward = self.backward.as_ref().map_or(0, Automaton::bytes);
        source.len() + self.forward.bytes() + backward
    }

    /// Whether the regex matches anywhere in `text`.
    pub fn is_match(&self, text: &str, meter: &Meter) -> Result<bool> {
        self.forward.is_match(text, meter)
    }

    /// Finds the leftmost match at or after the byte offset `from`.
    pub(super) fn find(
        &self,
        text: &str,
        from: usize,
        meter: &Meter,
    ) -> Result<Option<Range<usize>>> {
        self.forward.find(self.backward.as_ref().ok_or(Error::Mismatch)?, text, from, meter)
    }
}

impl Kept {
    /// Adds a regex. A full cache is emptied first, so that regexes which are no longer used cannot
    /// keep others out.
    fn insert(&mut self, source: &str, pattern: &Arc<Pattern>) {
        let bytes = pattern.bytes(source);
        if self.bytes + bytes > KEPT_REGEX_BYTES {
            self.patterns.clear();
            self.bytes = 0;
        }
        self.bytes += bytes;
        self.patterns.insert(source.into(), Arc::clone(pattern));
    }
}

pub(super) fn parsing_bytes(source: &str, translation: &Translation) -> usize {
    source.len() * MEMORY_PER_BYTE + translation.unicode_classes * MEMORY_PER_CLASS
}

pub(super) fn parsing_effort(translation: &Translation) -> usize {
    translation.unicode_classes * EFFORT_PER_CLASS + translation.folded_characters / 2
}

fn building_effort(bytes: usize) -> usize {
    2_000 + bytes / 2
}

pub(super) fn translate(source: &str) -> Result<Translation> {
    re2::translate(source).map_err(|why| invalid(source, why))
}

pub(super) fn invalid(source: &str, why: &str) -> Error {
    Error::quoting("", source, format_args!(" is no valid regex: {why}"))
}

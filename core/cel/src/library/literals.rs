//! The regexes that loaded policies have as literals. Equal ones are compiled once in a process.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError, Weak};

use super::Pattern;
use crate::RegexKey;

static LITERALS: LazyLock<Mutex<Literals>> = LazyLock::new(Mutex::default);

/// The references are weak, so a regex is freed with the last policy that has it.
#[derive(Default)]
struct Literals {
    patterns: HashMap<RegexKey, Weak<Pattern>>,
    /// The bytes of the entries when the freed ones were last dropped, and of those added since.
    old_bytes: usize,
    new_bytes: usize,
}

fn literals() -> MutexGuard<'static, Literals> {
    LITERALS.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn find(key: &RegexKey) -> Option<Arc<Pattern>> {
    literals().patterns.get(key)?.upgrade()
}

pub(super) fn insert(key: RegexKey, pattern: &Arc<Pattern>) {
    let entry_bytes = |key: &RegexKey| size_of::<Pattern>() + key.source.len();
    let mut all = literals();
    all.new_bytes += entry_bytes(&key);
    all.patterns.insert(key, Arc::downgrade(pattern));
    // Entries are dropped only after growth by an eighth, so the time per entry stays constant.
    if all.new_bytes > all.old_bytes / 8 {
        all.patterns.retain(|_, pattern| pattern.strong_count() > 0);
        all.old_bytes = all.patterns.keys().map(entry_bytes).sum();
        all.new_bytes = 0;
    }
}

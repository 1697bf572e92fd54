//! Matches the items of a changed list to the items of the original list.

use std::collections::{HashMap, VecDeque};

use super::Json;

/// For each item of `new`, returns the index of its counterpart in `old`. That is an item with the
/// same `name`, or an equal item if it has no name. Failing that, it is the unmatched item that
/// stood at the same position.
pub fn align(old: &[Json<'_>], new: &[Json<'_>]) -> Vec<Option<usize>> {
    let mut by_identity: HashMap<&str, VecDeque<usize>> = HashMap::new();
    for (place, item) in old.iter().enumerate() {
        by_identity.entry(identity(*item)).or_default().push_back(place);
    }
    let mut places: Vec<_> =
        new.iter().map(|item| by_identity.get_mut(identity(*item))?.pop_front()).collect();
    let mut is_taken = vec![false; old.len()];
    for &place in places.iter().flatten() {
        is_taken[place] = true;
    }
    let mut next = 0;
    for place in &mut places {
        if place.is_none() && is_taken.get(next) == Some(&false) {
            (*place, is_taken[next]) = (Some(next), true);
        }
        next = place.map_or(next, |place| place + 1);
    }
    places
}

fn identity(item: Json<'_>) -> &str {
    item.get("name").unwrap_or(item).raw()
}

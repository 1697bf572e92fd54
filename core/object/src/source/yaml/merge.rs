//! Settles the members of a map that has a merge key or a repeated key.

use indexmap::IndexMap;
use indexmap::map::Entry;

use super::dialect::{Dialect, Syntax, Values};
use super::writer::{Mark, Written};
use crate::json::{Document, Json, JsonKind};
use crate::text::{self, SourceError};

#[derive(Clone, Copy)]
struct Member<'a> {
    name: Json<'a>,
    value: Json<'a>,
    /// Whether it was written in this map, rather than merged in.
    is_written: bool,
    is_repeated: bool,
}

/// Appends `map` to `out`, with each member once.
pub(super) fn rewrite(
    map: Written,
    dialect: Dialect,
    out: &mut Written,
) -> Result<(), SourceError> {
    let Written { json, marks } = map;
    let document =
        Document::parse(json).map_err(|error| SourceError::new(marks[0].span.start, error))?;
    let mut kept = IndexMap::<_, Member<'_>>::new();
    for member in members(document.root(), &marks, dialect)? {
        let mut known = match kept.entry(member.name.raw()) {
            Entry::Vacant(place) => {
                place.insert(member);
                continue;
            }
            Entry::Occupied(known) => known,
        };
        let known = known.get_mut();
        match (dialect.values(), known.is_written, member.is_written) {
            (Values::Core, true, true) => {
                let name = text::quoted(&member.name.as_str().unwrap_or_default());
                return Err(SourceError::new(
                    marks[member.name.ordinal()].span.start,
                    format!("the key {name} is repeated"),
                ));
            }
            (Values::Core, true, false) => {}
            (_, was_written, is_written) => {
                *known = Member {
                    is_repeated: known.is_repeated || was_written && is_written,
                    ..member
                };
            }
        }
    }
    out.json.push('{');
    out.marks.push(marks[0].clone());
    for (place, Member { name, value, is_repeated, .. }) in kept.into_values().enumerate() {
        out.json.extend([if place > 0 { "," } else { "" }, name.raw(), ":", value.raw()]);
        let mut mark = marks[name.ordinal()].clone();
        mark.is_repeated |= is_repeated;
        out.marks.push(mark);
        out.marks.extend_from_slice(
            &marks[value.ordinal()..=value.ordinal() + value.inner_tokens().len()],
        );
    }
    out.json.push('}');
    Ok(())
}

/// The members as they are written. In the place of `<<` stand those that it merges in, with the
/// highest precedence last.
fn members<'a>(
    map: Json<'a>,
    marks: &[Mark],
    dialect: Dialect,
) -> Result<Vec<Member<'a>>, SourceError> {
    let mut all = Vec::new();
    for (name, value) in map.named_members() {
        if !marks[name.ordinal()].is_merge_key {
            all.push(Member { name, value, is_written: true, is_repeated: false });
            continue;
        }
        // kubectl takes a list of maps only if it is written in place.
        let is_list = value.kind() == JsonKind::List
            && (dialect.syntax() == Syntax::Wide || !marks[value.ordinal()].is_aliased);
        let sources = if is_list { value.items().collect() } else { vec![value] };
        for source in sources.into_iter().rev() {
            if source.kind() != JsonKind::Object {
                return Err(SourceError::new(
                    marks[source.ordinal()].span.start,
                    "<< needs a map, or a list of maps that is no alias",
                ));
            }
            all.extend(source.named_members().map(|(name, value)| Member {
                name,
                value,
                is_written: false,
                is_repeated: false,
            }));
        }
    }
    Ok(all)
}

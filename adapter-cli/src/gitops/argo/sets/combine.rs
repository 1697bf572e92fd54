//! The matrix and merge generators.

use std::collections::HashMap;

use serde_json::Value;

use super::context::{Context, MissingKey, Mode, check_count, items, text};
use super::generators::{Kind, entries_of, kinds_of, run_all, values_of};
use super::parameters::{Parameters, printed};
use super::render::{Job, fill_all, render};
use super::{Unexpanded, go_lookup, go_syntax};

pub(super) fn matrix(
    matrix: &Value,
    depth: usize,
    context: &Context<'_>,
) -> Result<Vec<Parameters>, Unexpanded> {
    let [first, second] = items(&matrix["generators"], "matrix.generators")? else {
        return Err(Unexpanded::Invalid("a matrix needs exactly two generators".into()));
    };
    let rows = entries_of(only_kind(first)?, first, depth, context)?;
    if rows.is_empty() {
        return Ok(rows);
    }
    let kind = only_kind(second)?;
    let settings = settings_for_rows(kind, &second[kind.key()], &rows, context)?;

    // Rows usually share their settings, so each distinct variant runs once.
    let mut variants = Vec::new();
    let mut known = HashMap::new();
    let mut variant_of_row = Vec::new();
    for variant in &settings {
        variant_of_row.push(*known.entry(variant.to_string()).or_insert_with(|| {
            variants.push(variant);
            variants.len() - 1
        }));
    }
    let groups = run_all(kind, &variants, &second["selector"], depth, context)?;
    let columns = Vec::from_iter(variant_of_row.iter().filter_map(|index| groups.get(*index)));
    check_count(columns.iter().map(|entries| entries.len()).sum())?;

    let mut product = Vec::new();
    for (row, entries) in rows.iter().zip(columns) {
        for column in entries {
            context.spend(row.weight() + column.weight())?;
            product.push(combined(row, column, context)?);
        }
    }
    Ok(product)
}

/// Templates the second generator of a matrix with each entry of the first.
fn settings_for_rows(
    kind: Kind,
    settings: &Value,
    rows: &[Parameters],
    context: &Context<'_>,
) -> Result<Vec<Value>, Unexpanded> {
    let has_late_values = matches!(kind, Kind::Git | Kind::Clusters) && context.mode != Mode::Flat;
    let mut early = settings.as_object().cloned().unwrap_or_default();
    early.remove("template");
    if has_late_values {
        early.remove("values");
    }
    let mut variants = fill_all(&early.into(), rows, context)?;
    if has_late_values {
        add_early_values(settings, rows, &mut variants, context)?;
    }
    Ok(variants)
}

/// Fills each of `values` whose keys a row has. The others wait for the generator's own entries.
fn add_early_values(
    settings: &Value,
    rows: &[Parameters],
    variants: &mut [Value],
    context: &Context<'_>,
) -> Result<(), Unexpanded> {
    let mut jobs = Vec::new();
    let mut places = Vec::new();
    for (key, value) in values_of(settings) {
        context.spend(rows.len().saturating_mul(size_of::<Job<'_>>() + key.len()))?;
        context.spend(rows.len().saturating_mul(text(value).len()))?;
        let Some(template) = value.as_str() else { continue };
        let pieces = go_syntax::parse(template)?;
        for (index, parameters) in rows.iter().enumerate() {
            if !parameters.map.is_empty() && !go_lookup::surely_misses(&pieces, parameters) {
                jobs.push(Job { template, parameters });
                places.push((index, key));
            }
        }
    }
    for variant in variants.iter_mut().filter_map(Value::as_object_mut) {
        variant.insert("values".into(), settings["values"].clone());
    }
    let rendered = match render(&jobs, Mode::Go(MissingKey::Error), context) {
        Err(Unexpanded::Invalid(_)) => {
            // A passed limit still counts. A key that only one branch misses is no fault.
            context.spend(0)?;
            let cause = "the values in its matrix depend on both generators";
            return Err(Unexpanded::NotJudged(cause.into()));
        }
        other => other?,
    };
    for ((index, key), filled) in places.into_iter().zip(rendered) {
        let values = variants.get_mut(index).and_then(|variant| variant.get_mut("values"));
        if let Some(value) = values.and_then(|values| values.get_mut(key)) {
            *value = filled.into();
        }
    }
    Ok(())
}

fn combined(
    row: &Parameters,
    column: &Parameters,
    context: &Context<'_>,
) -> Result<Parameters, Unexpanded> {
    if context.mode != Mode::Flat {
        let mut both = column.clone();
        both.override_with(row);
        return Ok(both);
    }
    let mut both = Parameters::default();
    for (key, value) in row.map.iter().chain(&column.map) {
        let value = printed(value);
        if both.map.get(key).is_some_and(|earlier| *earlier != value) {
            return Err(Unexpanded::Invalid(format!(
                "the two generators of a matrix give different values for the parameter {}",
                context.shown(key)
            )));
        }
        both.set(key, value);
    }
    Ok(both)
}

pub(super) fn merge(
    merge: &Value,
    depth: usize,
    context: &Context<'_>,
) -> Result<Vec<Parameters>, Unexpanded> {
    let generators = items(&merge["generators"], "merge.generators")?;
    let Some((first, later @ [_, ..])) = generators.split_first() else {
        return Err(Unexpanded::Invalid("a merge needs at least two generators".into()));
    };
    let keys = items(&merge["mergeKeys"], "merge.mergeKeys")?;
    if keys.is_empty() {
        return Err(Unexpanded::Invalid("a merge needs mergeKeys".into()));
    }
    let mut merged = entries_of(only_kind(first)?, first, depth, context)?;
    let positions = positions_by_keys(&merged, keys, context)?;
    for generator in later {
        let overrides = entries_of(only_kind(generator)?, generator, depth, context)?;
        for (identity, position) in positions_by_keys(&overrides, keys, context)? {
            let base = positions.get(&identity).and_then(|position| merged.get_mut(*position));
            match base.zip(overrides.get(position)) {
                Some((base, entry)) if context.mode == Mode::Flat => {
                    base.map.extend(entry.map.clone());
                }
                Some((base, entry)) => base.override_with(entry),
                None => {}
            }
        }
    }
    Ok(merged)
}

/// A merge key names a parameter at the top, even if it has dots. A missing one counts as null.
fn positions_by_keys(
    entries: &[Parameters],
    keys: &[Value],
    context: &Context<'_>,
) -> Result<HashMap<String, usize>, Unexpanded> {
    let mut positions = HashMap::new();
    for (position, entry) in entries.iter().enumerate() {
        let mut values = Value::from_iter(keys.iter().map(|key| entry.map.get(text(key)).cloned()));
        values.sort_all_objects();
        let identity = values.to_string();
        context.spend(identity.len())?;
        if positions.insert(identity, position).is_some() {
            let keys = Vec::from_iter(keys.iter().map(text)).join(", ");
            return Err(Unexpanded::Invalid(format!(
                "a generator of a merge gives two entries with the same mergeKeys {}",
                context.shown(&keys)
            )));
        }
    }
    Ok(positions)
}

fn only_kind(generator: &Value) -> Result<Kind, Unexpanded> {
    match kinds_of(generator)?[..] {
        [kind] => Ok(kind),
        _ => Err(Unexpanded::Invalid(
            "each item of a matrix or a merge must name only one generator".into(),
        )),
    }
}

//! Finds what a chart makes of the values of Secrets.
//!
//! After `upper` or `trunc` a password is still one, but no search for it finds it. So the chart is rendered once more
//! with a decoy for each such value, and whatever that does not give too counts as secret.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use doorward_engine::secret::Spellings;
use serde_json::Value;

use super::declaration::spelt;
use crate::render::{Draft, Install, chart_texts, spellings_of, with_escaped_commas};

/// `render` gives the objects of an installation, unless it fails. `charts` are the folders that it reads.
pub(super) fn find_secrets(
    drafts: &mut [Draft],
    install: &Install,
    charts: &[PathBuf],
    render: impl Fn(&Install) -> Option<Vec<Draft>>,
) {
    let Some(other) = with_decoys(install) else { return };
    let others = render(&other).unwrap_or_default();
    let same = HashSet::<_>::from_iter(others.iter().flat_map(|draft| texts_of(&draft.object)));

    // A decoy may fail the chart or switch a block off. What is only made of the chart's own words is still no secret.
    let mut public = HashSet::new();
    let files = charts.iter().flat_map(|chart| chart_texts(chart));
    for text in files.chain(inputs_of(&other)).chain(same.iter().cloned()) {
        public.extend(words_of(&text).map(String::from));
    }
    let secret = secret_words(install);
    public.retain(|word| !secret.contains(&word.to_lowercase()));
    let is_public = |text: &str| {
        same.contains(text)
            || words_of(text).next().is_some() && words_of(text).all(|word| public.contains(word))
    };
    for draft in drafts.iter_mut().filter(|draft| !draft.is_from_crds()) {
        let mut texts = texts_of(&draft.object);
        texts.retain(|text| !is_public(text) && draft.object["kind"] != **text);
        draft.terms.secrets.extend(spellings_of(texts));
    }
}

fn words_of(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character: char| !character.is_alphanumeric()).filter(|word| !word.is_empty())
}

/// The words of the secret values that the chart gets, in lower case.
fn secret_words(install: &Install) -> HashSet<String> {
    let mut words = HashSet::new();
    for text in inputs_of(install) {
        for span in install.secrets.iter().flat_map(|spellings| spellings.spans_in(&text, true)) {
            words.extend(words_of(&text[span]).map(str::to_lowercase));
        }
    }
    words
}

/// Each text that the chart gets.
fn inputs_of(install: &Install) -> Vec<String> {
    let mut texts = texts_of(&install.values.0.clone().into());
    texts.extend(install.flags.iter().map(|flag| flag.replace(r"\,", ",")));
    texts.extend([install.release.clone(), install.namespace.clone()]);
    texts
}

/// The keys and the scalars within a value.
fn texts_of(value: &Value) -> Vec<String> {
    let mut texts = Vec::new();
    collect_texts(value, true, &mut texts);
    texts
}

/// Adds each scalar within a value to `texts`.
pub(super) fn collect_texts(value: &Value, includes_keys: bool, texts: &mut Vec<String>) {
    match value {
        Value::Object(members) => {
            texts.extend(members.keys().filter(|_| includes_keys).cloned());
            members.values().for_each(|inner| collect_texts(inner, includes_keys, texts));
        }
        Value::Array(items) => {
            items.iter().for_each(|inner| collect_texts(inner, includes_keys, texts))
        }
        scalar => texts.push(spelt(scalar)),
    }
}

/// Returns `None` if the chart gets no value of a Secret.
fn with_decoys(install: &Install) -> Option<Install> {
    let secrets = Some(&install.secrets[..]).filter(|secrets| !secrets.is_empty())?;
    let mut other = install.clone();
    other.values.change_scalars(|value| match value {
        Value::String(text) => *text = decoy_for(text, secrets),
        Value::Number(number) => {
            *value = decoy_for(&number.to_string(), secrets).parse().unwrap_or_default();
        }
        _ => {}
    });
    other.release = decoy_for(&install.release, secrets);
    other.namespace = decoy_for(&install.namespace, secrets);
    for flag in other.flags.iter_mut().filter(|flag| !flag.starts_with("--set-file=")) {
        if let [kind, name, written] = Vec::from_iter(flag.splitn(3, '='))[..] {
            let value = written.replace(r"\,", ",");
            let decoy = decoy_for(&value, secrets);
            if decoy != value {
                *flag = format!("{kind}={name}={}", with_escaped_commas(&decoy));
            }
        }
    }
    let differs = (&other.values.0, &other.flags, &other.release, &other.namespace)
        != (&install.values.0, &install.flags, &install.release, &install.namespace);
    other.flags.push("--skip-schema-validation".to_owned());
    differs.then_some(other)
}

/// Changes each letter and digit of the secret values in a text. Its length and form stay, which a chart may check.
fn decoy_for(text: &str, secrets: &[Arc<Spellings>]) -> String {
    let mut is_secret = vec![false; text.len()];
    for span in secrets.iter().flat_map(|spellings| spellings.spans_in(text, true)) {
        is_secret[span].fill(true);
    }
    let changed = text.char_indices().map(|(offset, character)| match character {
        _ if !is_secret[offset] => character,
        'z' => 'a',
        'Z' => 'A',
        '9' => '1',
        _ if character.is_ascii_alphanumeric() => char::from(character as u8 + 1),
        _ if character.is_ascii() => character,
        _ => 'x',
    });
    changed.collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_values_of_secrets_get_decoys() {
        let mut install = Install::new("chart".into(), "web", "shop");
        install.values.0.insert("host".to_owned(), "database".into());
        install.secrets.extend(spellings_of(["az-Z9,é\nb", "990011"].map(String::from).into()));
        assert!(with_decoys(&install).is_none());

        install.values.0.insert("list".to_owned(), json!(["user:az-Z9,é\nb@host", 990011, 99]));
        install.flags.push("--set=key=az-Z9\\,é\nb".to_owned());
        let other = with_decoys(&install).unwrap();
        assert_eq!(
            Value::from(other.values.0),
            json!({"host": "database", "list": ["user:ba-A1,x\nc@host", 111122, 99]})
        );
        assert_eq!(other.flags[0], "--set=key=ba-A1\\,x\nc");
    }
}

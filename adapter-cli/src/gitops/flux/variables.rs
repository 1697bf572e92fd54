//! `postBuild`: the variables of a Kustomization, and what they do to each object.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use doorward_engine::secret::Spellings;
use doorward_object::field::{Fault, FaultKind};
use doorward_object::json::{Document, FieldPath};
use doorward_object::source::documents;
use doorward_object::text::quoted;
use serde_json::Value;

use super::envsubst::{self, Lookup};
use crate::gitops::context::Context;
use crate::gitops::declaration::{entries, items, spelt, text};
use crate::render::{Draft, Overlay, Stop, Variables, spellings_of};

/// The most warnings about unset variables that one object gets.
const MAX_WARNINGS: usize = 10;

pub(super) struct Substitution {
    /// An encrypted variable has no value.
    values: HashMap<String, Option<String>>,
    /// Whether a ConfigMap or a Secret of variables is missing, so that any variable may be set.
    is_incomplete: bool,
    secrets: Vec<Arc<Spellings>>,
    /// The variables that come from Secrets.
    secret_names: HashSet<String>,
    /// The files of the ConfigMaps, the strongest first.
    pub files: Vec<PathBuf>,
}

impl Substitution {
    /// Returns `None` if nothing is substituted, not even a default.
    pub fn of(post_build: &Value, context: &Context<'_>) -> Result<Option<Self>, Stop> {
        let mut values = HashMap::new();
        let mut is_incomplete = false;
        let mut secrets = Vec::new();
        let mut secret_names = HashSet::new();
        let mut files = Vec::new();
        for reference in items(&post_build["substituteFrom"]) {
            let [kind, name] =
                ["kind", "name"].map(|key| text(&reference[key]).unwrap_or_default());
            let Some(data) = context.data(kind, name) else {
                is_incomplete |= reference["optional"] != true
                    || kind == "Secret" && context.expects_secret(name);
                continue;
            };
            let own = data.secrets(data.entries.iter().filter_map(|(_, value)| value.as_ref()));
            for (name, value) in &data.entries {
                let has_secret = |value| own.iter().any(|spellings| spellings.are_in(value));
                if data.is_secret() || value.as_deref().is_some_and(has_secret) {
                    secret_names.insert(name.clone());
                }
            }
            secrets.extend(own);
            if !data.is_secret() {
                files.splice(..0, data.object.origin.files());
            }
            let has_placeholders = data.object.terms.variables == Variables::Unknown;
            values.extend(data.entries.into_iter().map(|(name, value)| {
                (name, value.filter(|value| !has_placeholders || !value.contains("${")))
            }));
        }
        for (name, value) in entries(&post_build["substitute"]) {
            let value = Some(spelt(value))
                .filter(|value| !context.has_placeholders() || !value.contains("${"));
            values.insert(name.clone(), value);
        }
        if let Some(name) = values.keys().filter(|name| !envsubst::is_name(name)).min() {
            return Err(Stop::Failed(format!("{} is no name of a variable", quoted(name))));
        }
        values.values_mut().flatten().for_each(|value| value.retain(|character| character != '\n'));
        let is_active =
            !values.is_empty() || is_incomplete || post_build["substituteStrategy"] == "Always";
        Ok(is_active.then(|| Self { values, is_incomplete, secrets, secret_names, files }))
    }

    fn look_up(&self, name: &str) -> Lookup<'_> {
        match self.values.get(name) {
            Some(Some(value)) => Lookup::Set(value),
            None if !self.is_incomplete => Lookup::Unset,
            _ => Lookup::Unknown,
        }
    }

    /// Flux substitutes in the YAML that Kustomize writes, so a value may change its type.
    pub fn apply(&self, draft: &mut Draft, overlay: &Overlay) {
        if !draft.printed.text.contains('$')
            || draft.mark("kustomize.toolkit.fluxcd.io/substitute") == Some("disabled")
        {
            return;
        }
        draft.terms.secrets.extend_from_slice(&self.secrets);
        let result = match envsubst::substitute(&draft.printed.text, &|name| self.look_up(name)) {
            Ok(result) => result,
            Err(malformed) => {
                let problem = "has a ${ that Flux cannot substitute; write $${ to keep it";
                let field = field_with(&draft.object, &malformed);
                draft.terms.variables = Variables::Unknown;
                return draft.terms.handling.refusals.push(Fault::new(
                    FaultKind::Invalid,
                    field,
                    problem,
                ));
            }
        };
        let derived =
            result.derived.into_iter().filter(|(name, _)| self.secret_names.contains(name));
        draft.terms.secrets.extend(spellings_of(derived.map(|(_, value)| value).collect()));
        if result.has_placeholders {
            draft.terms.variables = Variables::Unknown;
        }
        let parsed = documents(&result.text).find_map(|document| match document {
            Ok(document) if document.root().is_null() => None,
            Ok(document) => Some(document.root().to_tree().ok_or_else(String::new)),
            Err(error) => Some(Err(error.problem)),
        });
        match parsed {
            Some(Ok(object)) if object.is_object() => {
                draft.object = object;
                overlay.take_origin(draft);
            }
            other => {
                let cause = other.and_then(Result::err).unwrap_or_default();
                let problem = format_args!(
                    "is no YAML any more once Flux has substituted its variables: {cause}"
                );
                draft.terms.variables = Variables::Unknown;
                draft.terms.handling.refusals.push(Fault::new(
                    FaultKind::Invalid,
                    FieldPath::root(),
                    problem,
                ));
            }
        }
        for name in result.unset.iter().take(MAX_WARNINGS) {
            let problem = format_args!(
                "the variable {name} is not set; from kustomize-controller 1.9 on that fails the build, and before it was empty"
            );
            let field = field_with(&draft.object, &envsubst::placeholder(name));
            draft.terms.handling.warnings.push(Fault::new(FaultKind::Required, field, problem));
        }
    }
}

/// The first field whose text has this part.
fn field_with(object: &Value, part: &str) -> FieldPath {
    let Ok(document) = Document::parse(object.to_string()) else { return FieldPath::root() };
    let root = document.root();
    let found =
        root.inner_tokens().find(|value| value.as_str().is_some_and(|text| text.contains(part)));
    found.map_or_else(FieldPath::root, |value| FieldPath::between(root, value))
}

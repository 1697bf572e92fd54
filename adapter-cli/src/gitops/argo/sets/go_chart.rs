//! Evaluates many Go templates with one call of helm, on a chart made for them.

use std::collections::HashMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::Unexpanded;
use super::context::{Context, MissingKey};
use super::go_lookup::missing_key;
use super::go_rewrite::Rewriter;
use super::go_syntax::Piece;
use super::parameters::{Parameters, StringMaps};
use super::render::Job;

const CHART: &str = "apiVersion: v2\nname: application-set\nversion: 0.0.0\n";
const HELPERS: &str = include_str!("go_helpers.tpl");

/// Prints a line for each job: whether it left its parameters alone, and its text.
///
/// Unlike `tpl`, `include` keeps `<no value>`, and base64 hides it from helm's last cleanup. The
/// parameters travel as JSON text, because helm would drop the nulls among its values.
const OUTPUT: &str = r#"apiVersion: v1
kind: ConfigMap
metadata:
  name: results
data:
  results: |
{{- range $job := .Values.jobs }}
{{- $json := index $.Values.entries (int $job.entry) | b64dec }}
{{- $parameters := mustFromJson $json }}
{{- $text := include $job.template $parameters }}
    result:{{ deepEqual $parameters (mustFromJson $json) }}:{{ b64enc $text }}
{{- end }}
"#;

/// The jobs that wait for helm.
pub(super) struct Batch<'a> {
    missing: MissingKey,
    /// The name under which each template is defined.
    names: HashMap<(&'a str, StringMaps), String>,
    definitions: String,
    /// The position in `entries` of the parameters at each address, so that each is sent once.
    positions: HashMap<*const Parameters, usize>,
    entries: Vec<String>,
    jobs: Vec<Value>,
    templates: Vec<&'a str>,
}

impl<'a> Batch<'a> {
    pub fn new(missing: MissingKey) -> Self {
        Self {
            missing,
            names: HashMap::new(),
            definitions: String::new(),
            positions: HashMap::new(),
            entries: Vec::new(),
            jobs: Vec::new(),
            templates: Vec::new(),
        }
    }

    pub fn add(
        &mut self,
        job: Job<'a>,
        pieces: &[Piece<'_>],
        context: &Context<'_>,
    ) -> Result<(), Unexpanded> {
        let string_maps = job.parameters.string_maps;
        let key = (job.template, string_maps);
        if !self.names.contains_key(&key) {
            let name = format!("template-{}", self.names.len());
            let source = Rewriter { missing: self.missing, string_maps }.template(pieces)?;
            context.spend(source.len())?;
            self.definitions.extend([r#"{{ define ""#, &name, r#"" }}"#, &source, "{{ end }}\n"]);
            self.names.insert(key, name);
        }
        let position = *self.positions.entry(job.parameters).or_insert(self.entries.len());
        if position == self.entries.len() {
            let json = Value::from(job.parameters.map.clone()).to_string();
            context.spend(json.len())?;
            self.entries.push(BASE64_STANDARD.encode(json));
        }
        self.jobs.push(json!({ "template": self.names.get(&key), "entry": position }));
        self.templates.push(job.template);
        Ok(())
    }

    /// Gives the text of each job, in the order in which they were added.
    pub fn run(self, context: &Context<'_>) -> Result<Vec<String>, Unexpanded> {
        if self.jobs.is_empty() {
            return Ok(Vec::new());
        }
        let files = [
            ("Chart.yaml", CHART),
            ("templates/_helpers.tpl", HELPERS),
            ("templates/_set.tpl", &self.definitions),
            ("templates/results.yaml", OUTPUT),
        ];
        let values = json!({ "entries": self.entries, "jobs": self.jobs }).to_string();
        let output = (context.around.helm)(&files, &values)
            .map_err(|error| failure(&error, &self.definitions))?;
        let results = output.lines().filter_map(|line| line.trim().strip_prefix("result:"));
        let mut texts = Vec::new();
        for (result, template) in results.zip(&self.templates) {
            let (is_unchanged, encoded) = result.split_once(':').ok_or_else(unevaluated)?;
            // In Argo CD later strings would see the change. Nothing comes after the patch.
            if is_unchanged != "true" && context.set["spec"]["templatePatch"] != *template {
                return Err(Unexpanded::NotJudged("its Go template changes its parameters".into()));
            }
            context.spend(encoded.len() / 4 * 3)?;
            let bytes = BASE64_STANDARD.decode(encoded).map_err(|_| unevaluated())?;
            texts.push(String::from_utf8_lossy(&bytes).into_owned());
        }
        if texts.len() == self.templates.len() { Ok(texts) } else { Err(unevaluated()) }
    }
}

/// Helm's own words are never shown, because they may quote a parameter that a Secret gave.
fn failure(error: &str, definitions: &str) -> Unexpanded {
    match error.split_once("absent<").and_then(|(_, rest)| rest.split_once('>')) {
        Some((key, _)) if definitions.contains(&format!(".{key})")) => missing_key(key),
        _ => unevaluated(),
    }
}

fn unevaluated() -> Unexpanded {
    Unexpanded::NotJudged("helm is missing or cannot evaluate its Go template".into())
}

//! The report as SARIF 2.1.0. Each policy becomes a SARIF rule.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use doorward_object::text::{Escape, Position, inert};
use doorward_simulator::{Admission, FindingSource};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::json::Streamed;
use super::{Entry, Format, InputError, Summary, severity};

const OPENING: &str = concat!(
    r#"{"$schema":"https://json.schemastore.org/sarif-2.1.0.json","version":"2.1.0","#,
    r#""runs":[{"columnKind":"unicodeCodePoints","results":["#,
);

const IN_URI: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

#[derive(Default)]
pub(super) struct Sarif {
    results: Streamed,
    policies: BTreeMap<Arc<str>, FindingSource>,
}

impl Format for Sarif {
    fn object(&mut self, out: &mut dyn Write, entry: &Entry<'_>) -> io::Result<()> {
        entry.findings.iter().try_for_each(|(finding, spot)| {
            self.policies.entry(Arc::clone(&finding.policy)).or_insert(finding.source);
            let mut location = match spot {
                Some(spot) => location(Some(&spot.file), Some(spot.position)),
                // GitHub refuses a result without a file, so an object of a cluster gets a path.
                None => {
                    let Admission { namespace, kind, name, .. } = entry.admission;
                    let parts = ["cluster", namespace, kind, name]
                        .into_iter()
                        .filter(|part| !part.is_empty());
                    location(Some(&Vec::from_iter(parts).join("/")), Some(Position::START))
                }
            };
            location["logicalLocations"] =
                json!([{"fullyQualifiedName": entry.subject(), "kind": "resource"}]);
            let result = json!({
                "ruleId": &*finding.policy, "level": severity(finding.level()),
                "message": message(&entry.sentence(finding)), "locations": [location],
            });
            self.results.item(out, OPENING, &result)
        })
    }

    fn end(
        &mut self,
        out: &mut dyn Write,
        summary: &Summary,
        input_errors: &[InputError],
    ) -> io::Result<()> {
        self.results.close(out, OPENING)?;
        let rules =
            Value::from_iter(self.policies.iter().map(|(name, source)| rule(name, *source)));
        let tool = json!({"driver": {"name": "Doorward", "version": env!("CARGO_PKG_VERSION"), "rules": rules}});
        let errors = input_errors.iter().map(|error| {
            json!({"level": "error", "message": message(&error.problem), "locations": [location(error.file.as_deref(), error.position)]})
        });
        let notes =
            summary.notes.iter().map(|note| json!({"level": "note", "message": message(note)}));
        let warnings = (summary.general_warnings.iter())
            .map(|warning| json!({"level": "warning", "message": message(warning)}));
        let notifications = Value::from_iter(errors.chain(warnings).chain(notes));
        let invocation = json!({"executionSuccessful": input_errors.is_empty(), "toolExecutionNotifications": notifications});
        let end = format!(r#","tool":{tool},"invocations":[{invocation}]}}]}}"#);
        writeln!(out, "{}", inert(&end, Escape::Json))
    }
}

fn rule(policy: &str, source: FindingSource) -> Value {
    let (short, full) = match source {
        FindingSource::ApiServer => (
            "Kubernetes' own validation".to_owned(),
            "What the API server itself would refuse or warn about.".to_owned(),
        ),
        FindingSource::PodSecurity => {
            ("Pod Security".to_owned(), "What the Pod Security Standards do not allow.".to_owned())
        }
        _ => (format!("The policy {policy}"), format!("What the admission policy {policy} finds.")),
    };
    let help = "Change the field that the result names. Run doorward check with --explain to see why a policy matched, and which values decided it.";
    json!({"id": policy, "shortDescription": message(&short), "fullDescription": message(&full), "help": message(help)})
}

/// Builds a SARIF message with links broken up: `[text](target)` is a link even in plain text.
fn message(text: &str) -> Value {
    json!({"text": text.replace("](", "] (")})
}

fn location(file: Option<&str>, position: Option<Position>) -> Value {
    let Some(file) = file else { return json!({}) };
    let scheme = if Path::new(file).is_absolute() { "file://" } else { "" };
    let mut physical = json!({"artifactLocation": {"uri": format!("{scheme}{}", utf8_percent_encode(file, IN_URI))}});
    if let Some(Position { line, column }) = position {
        physical["region"] = json!({"startLine": line, "startColumn": column});
    }
    json!({"physicalLocation": physical})
}

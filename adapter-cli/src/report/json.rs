//! The report as one JSON object, with each finding on its own line.

use std::io::{self, Write};

use doorward_object::text::{Escape, inert};
use doorward_simulator::Finding;
use serde_json::{Value, json};

use super::{Entry, Format, InputError, RunCounts, Summary, severity};

/// A JSON list that is written item by item. The text `opening` is written once, at the start.
#[derive(Default)]
struct Streamed {
    has_begun: bool,
}

impl Streamed {
    fn item(&mut self, out: &mut dyn Write, opening: &str, item: &Value) -> io::Result<()> {
        let before = if std::mem::replace(&mut self.has_begun, true) { "," } else { opening };
        write!(out, "{before}\n{}", inert(&item.to_string(), Escape::Json))
    }

    fn close(&self, out: &mut dyn Write, opening: &str) -> io::Result<()> {
        write!(out, "{}]", if self.has_begun { "\n" } else { opening })
    }
}

pub(super) fn field_of(finding: &Finding) -> Option<String> {
    (!finding.place.is_root()).then(|| finding.place.to_string())
}

const OPENING: &str = r#"{"findings":["#;

#[derive(Default)]
pub(super) struct Findings(Streamed);

impl Format for Findings {
    fn object(&mut self, out: &mut dyn Write, entry: &Entry<'_>) -> io::Result<()> {
        let admission = entry.admission;
        entry.findings.iter().enumerate().try_for_each(|(index, (finding, spot))| {
            let position = spot.as_ref().map(|spot| spot.position);
            let further = entry.further.iter().filter(|(first, _)| *first == index);
            let further = Value::from_iter(further.map(|(_, hidden)| {
                json!({"message": hidden.message, "field": field_of(hidden)})
            }));
            let item = json!({
                "severity": severity(finding.level()), "outcome": finding.verdict.as_str(), "policy": &*finding.policy,
                "rule": finding.rule,
                "message": finding.message, "field": field_of(finding), "policyError": finding.is_error, "exception": finding.exception,
                "apiVersion": admission.api_version, "kind": admission.kind, "namespace": admission.namespace, "name": admission.name,
                "aboutPods": finding.is_about_pods(), "createdKind": finding.created_kind,
                "file": spot.map(|spot| &spot.file), "line": position.map(|position| position.line), "column": position.map(|position| position.column),
                "renderedFrom": entry.root.map(|root| &root.label), "cluster": entry.root.and_then(|root| root.cluster.as_deref()),
                "workload": admission.workload.as_ref().map(ToString::to_string),
                "further": further,
            });
            self.0.item(out, OPENING, &item)
        })
    }

    fn end(
        &mut self,
        out: &mut dyn Write,
        summary: &Summary,
        input_errors: &[InputError],
    ) -> io::Result<()> {
        self.0.close(out, OPENING)?;
        let errors = Value::from_iter(input_errors.iter().map(|InputError { file, position, problem }| {
            json!({"message": problem, "file": file, "line": position.map(|position| position.line), "column": position.map(|position| position.column)})
        }));
        let Summary { files, skipped_files, objects, matched, changed, denied, findings, .. } =
            summary;
        let notes = summary.general_warnings.iter().chain(&summary.notes);
        let notes = Value::from_iter(notes.map(|note| json!({"message": note})));
        let skipped = json!(skipped_files);
        let runs = summary.runs;
        let mut summary = json!({
            "files": files, "skippedFiles": skipped_files.len(), "objects": objects, "matched": matched,
            "changed": changed, "denied": denied, "findings": findings,
            "withoutSchema": summary.without_schema, "deniedIfStrict": summary.denied_if_strict,
            "inBaseline": summary.in_baseline,
        });
        if let Some(RunCounts { supported, unsupported }) = runs {
            summary["wouldRun"] = supported.into();
            summary["wouldNotRun"] = unsupported.into();
        }
        let end = format!(
            r#","errors":{errors},"notes":{notes},"skipped":{skipped},"summary":{summary}}}"#
        );
        writeln!(out, "{}", inert(&end, Escape::Json))
    }
}

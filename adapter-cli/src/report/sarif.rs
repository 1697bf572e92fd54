//! The report as SARIF 2.1.0 that GitHub's code scanning accepts. Each policy becomes a SARIF rule.
//!
//! GitHub refuses a run that says it was not successful, and closes every alert of a category that
//! the category's newest run lacks. So a report with input errors claims success, but under a
//! category of its own, which leaves the alerts of unread files open. A complete report has a second,
//! empty run in that category, which closes what an incomplete report opened there.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use doorward_core::program::complain;
use doorward_object::text::{Escape, Position, inert};
use doorward_simulator::{Admission, Finding, FindingSource, Level};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::{Entry, Format, InputError, Spot, Summary, counted, severity};
use crate::PROGRAM;

const OPENING: &str =
    r#"{"$schema":"https://json.schemastore.org/sarif-2.1.0.json","version":"2.1.0","runs":["#;

/// GitHub refuses a run with more results. Of fewer, it shows only the 5,000 most severe.
const MAX_RESULTS: usize = 25_000;

const IN_URI: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

pub(super) struct Sarif {
    /// Without one, the upload chooses the category of a complete report.
    category: Option<String>,
    /// The most severe results so far.
    kept: BTreeMap<Rank, KeptResult>,
    findings: usize,
}

/// The order in which results are kept: errors before warnings before notes, then as they were found.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    mildness: u8,
    number: usize,
}

struct KeptResult {
    policy: Arc<str>,
    source: FindingSource,
    json: Box<str>,
}

impl Sarif {
    pub fn new(category: Option<&str>) -> Self {
        let category = category.map(|name| name.trim_end_matches('/').to_owned());
        Self { category, kept: BTreeMap::new(), findings: 0 }
    }

    fn incomplete_category(&self) -> String {
        format!("{}-incomplete", self.category.as_deref().unwrap_or(PROGRAM))
    }
}

impl Format for Sarif {
    fn object(&mut self, _: &mut dyn Write, entry: &Entry<'_>) -> io::Result<()> {
        for &(finding, spot) in &entry.findings {
            let mildness = match finding.level() {
                Level::Denial => 0,
                Level::Warning => 1,
                Level::Record | Level::Change => 2,
            };
            let kept = KeptResult {
                policy: Arc::clone(&finding.policy),
                source: finding.source,
                json: result(entry, finding, spot).to_string().into(),
            };
            self.kept.insert(Rank { mildness, number: self.findings }, kept);
            self.findings += 1;
            if self.kept.len() > MAX_RESULTS {
                self.kept.pop_last();
            }
        }
        Ok(())
    }

    fn end(
        &mut self,
        out: &mut dyn Write,
        summary: &Summary,
        input_errors: &[InputError],
    ) -> io::Result<()> {
        let mut notifications = notifications(summary, input_errors);
        if self.findings > MAX_RESULTS {
            let warning = format!(
                "SARIF holds the {MAX_RESULTS} most severe findings and leaves out {}; --output json has all",
                counted(self.findings - MAX_RESULTS, "finding")
            );
            complain(PROGRAM, format_args!("warning: {warning}"));
            notifications.push(notification("warning", &warning));
        }
        let mut ranked = Vec::from_iter(&self.kept);
        ranked.sort_unstable_by_key(|(rank, _)| rank.number);
        let results = Vec::from_iter(ranked.into_iter().map(|(_, result)| result));

        let incomplete = self.incomplete_category();
        write!(out, "{OPENING}")?;
        if input_errors.is_empty() {
            write_run(out, self.category.as_deref(), &results, &notifications)?;
            write!(out, ",")?;
            write_run(out, Some(&incomplete), &[], &[])?;
        } else {
            write_run(out, Some(&incomplete), &results, &notifications)?;
        }
        writeln!(out, "]}}")
    }
}

fn write_run(
    out: &mut dyn Write,
    category: Option<&str>,
    results: &[&KeptResult],
    notifications: &[Value],
) -> io::Result<()> {
    write!(out, r#"{{"columnKind":"unicodeCodePoints","results":["#)?;
    let mut policies = BTreeMap::new();
    for (index, result) in results.iter().enumerate() {
        policies.entry(&*result.policy).or_insert(result.source);
        let separator = if index == 0 { "" } else { "," };
        write!(out, "{separator}\n{}", inert(&result.json, Escape::Json))?;
    }
    let rules = Value::from_iter(policies.into_iter().map(|(name, source)| rule(name, source)));
    let tool = json!({"driver": {"name": "Doorward", "version": env!("CARGO_PKG_VERSION"), "rules": rules}});
    let invocation =
        json!({"executionSuccessful": true, "toolExecutionNotifications": notifications});
    let mut members = format!(r#""tool":{tool},"invocations":[{invocation}]"#);
    if let Some(category) = category {
        // The category is the part of the id before its last slash.
        members += &format!(r#","automationDetails":{}"#, json!({"id": format!("{category}/")}));
    }
    write!(out, "\n],{}}}", inert(&members, Escape::Json))
}

fn result(entry: &Entry<'_>, finding: &Finding, spot: Option<&Spot>) -> Value {
    let mut location = match spot {
        Some(spot) => location(&spot.file, Some(spot.position)),
        // GitHub refuses a result without a file, so an object of a cluster gets a path.
        None => {
            let Admission { namespace, kind, name, .. } = entry.admission;
            let parts =
                ["cluster", namespace, kind, name].into_iter().filter(|part| !part.is_empty());
            location(&Vec::from_iter(parts).join("/"), Some(Position::START))
        }
    };
    location["logicalLocations"] =
        json!([{"fullyQualifiedName": entry.subject(), "kind": "resource"}]);
    json!({
        "ruleId": &*finding.policy, "level": severity(finding.level()),
        "message": message(&entry.sentence(finding)), "locations": [location],
    })
}

fn notifications(summary: &Summary, input_errors: &[InputError]) -> Vec<Value> {
    let errors = input_errors.iter().map(|error| {
        let mut notification = notification("error", &error.problem);
        let locations = error.file.iter().map(|file| location(file, error.position));
        notification["locations"] = locations.collect();
        notification
    });
    let warnings = summary.general_warnings.iter().map(|warning| notification("warning", warning));
    let notes = summary.notes.iter().map(|note| notification("note", note));
    errors.chain(warnings).chain(notes).collect()
}

fn notification(level: &str, text: &str) -> Value {
    json!({"level": level, "message": message(text)})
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

fn location(file: &str, position: Option<Position>) -> Value {
    let scheme = if Path::new(file).is_absolute() { "file://" } else { "" };
    let mut physical = json!({"artifactLocation": {"uri": format!("{scheme}{}", utf8_percent_encode(file, IN_URI))}});
    if let Some(Position { line, column }) = position {
        physical["region"] = json!({"startLine": line, "startColumn": column});
    }
    json!({"physicalLocation": physical})
}

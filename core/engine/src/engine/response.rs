//! Turns a decision into the AdmissionReview that answers its request.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use doorward_object::field::{Fault, FaultKind};
use doorward_object::json::{FieldPath, write_string};
use doorward_object::text;
use serde::Serialize;
use serde_json::json;

use super::{Decision, Outcome, Verdict};

/// An audit annotation lists at most this many faults or fields of one policy.
const MAX_RECORDED: usize = 20;

#[derive(Serialize)]
struct Status<'a> {
    status: &'static str,
    code: u16,
    reason: &'static str,
    message: String,
    details: Details<'a>,
}

#[derive(Serialize)]
struct Details<'a> {
    #[serde(skip_serializing_if = "str::is_empty")]
    group: &'a str,
    kind: Cow<'a, str>,
    name: String,
    causes: Vec<Cause>,
}

#[derive(Serialize)]
struct Cause {
    reason: &'static str,
    field: String,
    message: String,
}

impl Decision<'_> {
    /// The AdmissionReview to send, as one line of JSON.
    pub fn response(&self) -> String {
        // The JSON is assembled directly, because serde would scan the fixed text and the patch for
        // characters to escape.
        let mut json = String::with_capacity(256 + self.operations.len() * 4 / 3);
        json.extend([r#"{"apiVersion":""#, self.request.review_version.api_version()]);
        json.push_str(r#"","kind":"AdmissionReview","response":{"uid":"#);
        write_string(&mut json, self.request.uid());
        match self.status() {
            Some(status) => json.extend([r#","allowed":false,"status":"#, &to_json(&status)]),
            None if self.operations.is_empty() => json.push_str(r#","allowed":true"#),
            None => {
                json.push_str(r#","allowed":true,"patchType":"JSONPatch","patch":""#);
                json.extend([&BASE64_STANDARD.encode(["[", &self.operations, "]"].concat()), "\""]);
            }
        }
        let warnings = self.warnings();
        let annotations = self.audit_annotations();
        if !warnings.is_empty() {
            json.extend([r#","warnings":"#, &to_json(&warnings)]);
        }
        if !annotations.is_empty() {
            json.extend([r#","auditAnnotations":"#, &to_json(&annotations)]);
        }
        json + "}}"
    }

    fn with_verdict(&self, verdict: Verdict) -> impl Iterator<Item = &Outcome<'_>> {
        self.outcomes.iter().filter(move |outcome| outcome.verdict == verdict)
    }

    /// Returns the faults with this verdict. Each is listed once, even if both phases of a policy
    /// found it.
    fn faults<'a>(&'a self, verdict: Verdict) -> Vec<(&'a str, Cow<'a, Fault>)> {
        let mut seen = HashSet::new();
        let mut faults = Vec::new();
        for outcome in self.with_verdict(verdict) {
            let policy = &*outcome.policy.name;
            let is_new = |&fault: &&'a Fault| seen.insert((policy, fault.field(), fault.message()));
            let new = outcome.faults().iter().filter(is_new);
            faults.extend(new.map(|fault| (policy, Cow::Borrowed(fault))));
            if let count @ 1.. = outcome.unlisted_faults() {
                let rest = format!("{count} more left out");
                faults.push((
                    policy,
                    Cow::Owned(Fault::new(FaultKind::Invalid, FieldPath::root(), rest)),
                ));
            }
        }
        faults
    }

    fn status(&self) -> Option<Status<'_>> {
        let severity = self.with_verdict(Verdict::Denied).filter_map(|o| o.findings.severity).max();
        let (code, reason) = severity?.code_and_reason();
        let faults = self.faults(Verdict::Denied);
        let lines = Vec::from_iter(faults.iter().map(|(policy, fault)| {
            // With any other code, kubectl shows the message and not the causes.
            match fault.detail.location_hint.as_ref().filter(|hint| code != 422 && !hint.is_root())
            {
                Some(place) => format!("{policy}: {fault} (at {place})"),
                None => format!("{policy}: {fault}"),
            }
        }));
        let message = match lines.as_slice() {
            [only] => only.clone(),
            _ => format!("several faults were found:\n* {}", lines.join("\n* ")),
        };
        // For a 422 response kubectl shows only the causes, so each cause names its policy.
        let causes = faults.iter().map(|(policy, fault)| Cause {
            reason: fault.kind().reason(),
            field: fault.place().to_string(),
            message: format!("{} (policy {policy})", fault.message()),
        });
        let details = Details {
            group: self.request.api_group(),
            kind: self.request.kind(),
            name: text::printable(&text::shortened(&self.request.name_or_prefix(), 320)).into(),
            causes: causes.collect(),
        };
        Some(Status { status: "Failure", code, reason, message, details })
    }

    fn warnings(&self) -> Vec<String> {
        let mut warnings: Vec<_> = self.notice.iter().cloned().collect();
        let spared = self.faults(Verdict::Warned);
        warnings.extend(spared.iter().map(|(policy, fault)| format!("{policy}: {fault}")));
        for outcome in &self.outcomes {
            let policy = &outcome.policy.name;
            warnings.extend(outcome.warnings().map(|warning| format!("{policy}: {warning}")));
            if let count @ 1.. = outcome.findings.unlisted_warnings {
                warnings.push(format!("{policy}: {count} more warnings left out"));
            }
            if outcome.verdict == Verdict::Reported {
                let fields = recorded(&outcome.changed).join(", ");
                warnings.push(format!("{policy}: would change {fields}"));
            }
        }
        if warnings.len() > 1 {
            let mut seen = HashSet::new();
            warnings.retain(|warning| seen.insert(warning.clone()));
        }
        warnings
    }

    /// The annotation keys are fixed, because a policy's name may be too long to be used as a key.
    fn audit_annotations(&self) -> BTreeMap<String, String> {
        let mut records: BTreeMap<&str, Vec<serde_json::Value>> = BTreeMap::new();
        for outcome in &self.outcomes {
            let policy = &*outcome.policy.name;
            let faults = || recorded(outcome.faults());
            for (key, value) in &outcome.findings.annotations {
                let record = json!({"policy": policy, "key": key, "value": value});
                records.entry("annotations").or_default().push(record);
            }
            let (key, record) = match outcome.verdict {
                Verdict::Warned => ("warned", json!({"policy": policy, "faults": faults()})),
                Verdict::Audited => ("audited", json!({"policy": policy, "faults": faults()})),
                Verdict::Excepted => (
                    "excepted",
                    json!({"policy": policy, "faults": faults(), "reason": outcome.exception_reason()}),
                ),
                Verdict::Reported => {
                    ("reported", json!({"policy": policy, "fields": recorded(&outcome.changed)}))
                }
                _ => continue,
            };
            records.entry(key).or_default().push(record);
        }
        records.into_iter().map(|(key, list)| (key.to_owned(), json!(list).to_string())).collect()
    }
}

fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("strings and numbers always serialize")
}

fn recorded(items: &[impl ToString]) -> Vec<String> {
    let mut shown: Vec<_> = items.iter().take(MAX_RECORDED).map(ToString::to_string).collect();
    if items.len() > MAX_RECORDED {
        shown.push("and more".to_owned());
    }
    shown
}

//! What a test expects, and how the actual result differs from that.

use std::collections::BTreeMap;
use std::path::Path;

use doorward_engine::Installed;
use doorward_engine::policy::Phase;
use doorward_engine::secret::without_secrets;
use doorward_object::field::{FaultKind, Field, Trace};
use doorward_object::json::{Document, Json};
use doorward_object::source::Object;
use doorward_object::text::{printable, quoted};
use doorward_simulator::{Admission, Finding, Level};
use serde_json::Value;

use super::read::{Manifest, manifests, some_strings, strings};
#[cfg(test)]
use super::schema;
use crate::diff;
use crate::yaml::to_yaml;

/// The policies under test, by name.
pub(super) type Subjects<'e> = BTreeMap<&'e str, &'e Installed>;

#[derive(Clone, Copy, PartialEq, Eq)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename_all = "lowercase"))]
enum Verdict {
    /// Nothing is denied.
    Allowed,
    /// Some object is denied.
    Denied,
    /// No policy under test matches any object.
    Skipped,
    /// A policy fails with an error. That may deny the request too, but it is not the denial that the
    /// policy is meant to give.
    Error,
}

#[cfg_attr(test, derive(schemars::JsonSchema), schemars(deny_unknown_fields))]
pub(super) struct Expectation {
    verdict: Verdict,
    /// Each path must be the field of some denial, or a parent of that field.
    #[cfg_attr(test, schemars(default, with = "Option<schema::OneOrMany<String>>"))]
    fields: Vec<String>,
    /// Each text must occur in some denial.
    #[cfg_attr(test, schemars(default, with = "Option<schema::OneOrMany<String>>"))]
    messages: Vec<String>,
    /// Each text must occur in some warning. An empty list means that there must be no warning.
    #[cfg_attr(test, schemars(default, with = "Option<schema::OneOrMany<String>>"))]
    warnings: Option<Vec<String>>,
    /// The expected form of the last input object, as `doorward mutate` would write it.
    #[cfg_attr(test, schemars(default, with = "Option<schema::OneOrMany<schema::Manifest>>"))]
    object: Option<Manifest>,
}

impl Expectation {
    pub const KEYS: &[&str] = &["verdict", "fields", "messages", "warnings", "object"];

    pub fn of(expect: Field<'_>, folder: &Path) -> Self {
        expect.allow_only(Self::KEYS);
        let verdict = match &*expect.get("verdict").text() {
            "allowed" => Verdict::Allowed,
            "denied" => Verdict::Denied,
            "skipped" => Verdict::Skipped,
            "error" => Verdict::Error,
            _ => {
                expect
                    .get("verdict")
                    .fault(FaultKind::Required, "must be allowed, denied, skipped or error");
                Verdict::Error
            }
        };
        let [fields, messages] = ["fields", "messages"].map(|key| some_strings(expect.get(key)));
        let mut objects = manifests(expect.get("object"), folder);
        if expect.get("object").is_set() && objects.len() != 1 {
            expect.get("object").invalid("must be exactly one object");
        }
        Self {
            verdict,
            fields,
            messages,
            warnings: expect.get("warnings").if_set().map(strings),
            object: objects.pop(),
        }
    }

    fn verdict_miss(&self, admissions: &[Admission], subjects: &Subjects<'_>) -> Option<String> {
        let (verdict, what) = verdict_of(admissions, subjects);
        let expected = match self.verdict {
            Verdict::Allowed if verdict == Verdict::Skipped => return None,
            Verdict::Allowed => "allowed",
            Verdict::Denied => "denied",
            Verdict::Skipped => "skipped",
            Verdict::Error => "an error",
        };
        (verdict != self.verdict).then(|| format!("expected {expected}, but {what}"))
    }

    /// Says so if the test passes only because no policy matches its input.
    pub fn warning(&self, admissions: &[Admission], subjects: &Subjects<'_>) -> Option<String> {
        let (verdict, why) = verdict_of(admissions, subjects);
        ((self.verdict, verdict) == (Verdict::Allowed, Verdict::Skipped))
            .then(|| format!("{why}; if that is meant, expect the verdict skipped"))
    }

    /// The ways in which the result differs.
    pub fn misses(
        &self,
        input: &[Manifest],
        admissions: &[Admission],
        subjects: &Subjects<'_>,
    ) -> Vec<String> {
        let findings = |level| {
            Vec::from_iter(
                admissions
                    .iter()
                    .flat_map(|admission| &admission.findings)
                    .filter(|finding| finding.level() == level),
            )
        };
        let denials = findings(Level::Denial);
        let warnings = findings(Level::Warning);
        let mut misses = Vec::new();
        misses.extend(self.verdict_miss(admissions, subjects));
        for field in self
            .fields
            .iter()
            .filter(|field| !denials.iter().any(|denial| is_within(denial, field)))
        {
            misses.push(format!("no denial is about {}", quoted(field)));
        }
        for (what, expected, found) in [
            ("denial", &self.messages[..], &denials),
            ("warning", self.warnings.as_deref().unwrap_or_default(), &warnings),
        ] {
            let unsaid =
                expected.iter().filter(|&text| !found.iter().any(|finding| says(finding, text)));
            misses.extend(unsaid.map(|text| format!("no {what} says {}", quoted(text))));
        }
        if self.warnings.as_ref().is_some_and(Vec::is_empty) && !warnings.is_empty() {
            misses.push("expected no warning".to_owned());
        }
        if let (Some(expected), Some((given, admission))) =
            (&self.object, input.last().zip(admissions.last()))
        {
            let actual = admission.changed.as_ref().map_or(given.object().json, Document::root);
            if !expected.object().json.same_as(actual) {
                misses.push("the resulting object differs".to_owned());
                misses.push(difference(&expected.object(), actual, admission));
            }
        }
        if !misses.is_empty() {
            misses.extend(denials.iter().map(|denial| format!("denial: {}", line(denial))));
            let ignored = findings(Level::Record).into_iter().filter(|finding| finding.is_error);
            misses.extend(ignored.map(|error| format!("error: {}", line(error))));
            misses.extend(warnings.iter().map(|warning| format!("warning: {}", line(warning))));
            misses.extend(admissions.iter().flat_map(|admission| &admission.trace).filter_map(
                |step| match step {
                    (policy, Trace::Detail(line)) => {
                        Some(printable(&format!("{policy}: {line}")).into_owned())
                    }
                    _ => None,
                },
            ));
        }
        misses
    }
}

/// The verdict, and the words for it.
fn verdict_of(admissions: &[Admission], subjects: &Subjects<'_>) -> (Verdict, String) {
    let findings = || admissions.iter().flat_map(|admission| &admission.findings);
    let trace = || admissions.iter().flat_map(|admission| &admission.trace);
    if let Some(broken) = findings().find(|finding| finding.is_error) {
        return (Verdict::Error, format!("{} has an error", broken.policy));
    }
    if admissions.iter().any(Admission::is_denied) {
        return (Verdict::Denied, "it is denied".into());
    }
    // Any other policy counts only if it has something to say.
    let counts = |policy: &str| {
        subjects.contains_key(policy) || findings().any(|finding| *finding.policy == *policy)
    };
    if let Some((policy, _)) =
        trace().find(|(policy, step)| *step == Trace::Matched && counts(policy))
    {
        return (Verdict::Allowed, format!("it is allowed by {policy}"));
    }
    let mut reasons = Vec::from_iter(trace().filter_map(|step| match step {
        (policy, Trace::Skipped(why)) if counts(policy) && !why.is_empty() => {
            Some(format!("{policy} is skipped: {why}"))
        }
        _ => None,
    }));
    reasons.dedup();
    if reasons.is_empty() {
        reasons.push("no policy matches it".into());
        reasons.extend(
            subjects.values().filter(|_| subjects.len() <= 3).map(|policy| what_it_takes(policy)),
        );
    }
    (Verdict::Skipped, printable(&reasons.join("; ")).into_owned())
}

fn what_it_takes(policy: &Installed) -> String {
    let rules = Phase::ALL.into_iter().flat_map(|phase| policy.declaration.rules(phase));
    match Vec::from_iter(rules.map(ToString::to_string)).join(" and ") {
        none if none.is_empty() => format!("{} has no binding", policy.name),
        rules => format!("{} takes {rules}", policy.name),
    }
}

fn line(finding: &Finding) -> String {
    format!("{}: {finding}", finding.policy)
}

/// A test may expect a value of its own Secret, which the message does not show.
fn says(finding: &Finding, text: &str) -> bool {
    let unmasked = finding.unmasked.clone().map(|message| Finding { message, ..finding.clone() });
    [finding].into_iter().chain(&unmasked).any(|finding| line(finding).contains(text))
}

fn is_within(finding: &Finding, field: &str) -> bool {
    let encloses = |path: String| {
        path.strip_prefix(field).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
    };
    encloses(finding.field.to_string()) || encloses(finding.place.to_string())
}

fn difference(expected: &Object<'_>, actual: Json<'_>, admission: &Admission) -> String {
    let sides = [expected.json, actual];
    let sorted = sides.map(sorted);
    let sides = [0, 1].map(|side| sorted[side].as_ref().map_or(sides[side], Document::root));
    let kind = if expected.kind == "Secret" { "Secret" } else { &admission.kind };
    let hidden = without_secrets(sides, kind, &admission.secrets_read, &[]);
    let sides = hidden.as_ref().map_or(sides, |documents| documents.each_ref().map(Document::root));
    let [expected, actual] = sides.map(to_yaml);
    diff::unified(["expected", "actual"], [&expected, &actual]).trim_end().to_owned()
}

/// Copies the object with its keys sorted, so that a diff ignores the order of keys.
fn sorted(object: Json<'_>) -> Option<Document<'static>> {
    let mut tree = serde_json::from_str::<Value>(object.raw()).ok()?;
    tree.sort_all_objects();
    Document::parse(tree.to_string()).ok()
}

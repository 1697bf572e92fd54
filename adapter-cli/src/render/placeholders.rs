//! Values that another tool fills in before the API server sees them. What the API server would say of
//! such a value is not known, so it becomes a note and no finding. A policy may well be right about the rest of
//! the value, so its denial becomes a warning.

use std::cell::OnceCell;
use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use doorward_engine::Verdict;
use doorward_object::field::{Cause, FaultKind};
use doorward_object::json::{FieldPath, Json, Step};
use doorward_object::source::{Counterpart, Splitter};
use doorward_object::text::printable;
use doorward_simulator::{Admission, Finding, FindingSource, Note};

use super::flux::has_post_build;
use super::{Survey, Variables};
use crate::report::Written;

/// The most fields of an object whose unknown value excuses others.
const MAX_CHOICES: usize = 100;

pub(crate) struct Placeholders<'a> {
    survey: &'a Survey,
    files: &'a [PathBuf],
    has_flux_variables: OnceCell<bool>,
}

impl<'a> Placeholders<'a> {
    pub fn new(survey: &'a Survey, files: &'a [PathBuf]) -> Self {
        Self { survey, files, has_flux_variables: OnceCell::new() }
    }

    /// Takes note of input that is not among the files, before any object is judged.
    pub fn preload(&self, text: &str) {
        if self.has_flux_variables.get().is_none() && has_post_build(text) {
            self.has_flux_variables.get_or_init(|| true);
        }
    }

    /// Takes the API server's findings about such values out of `admission` and `written`.
    pub fn suppress(
        &self,
        object: Json<'_>,
        variables: Variables,
        admission: &mut Admission,
        written: &mut Written,
    ) {
        if variables == Variables::Unknown && !opts_out_of_substitution(object) {
            admission.findings.iter_mut().for_each(|finding| soften(finding, object));
        }
        if !admission.findings.iter().any(Finding::is_of_api_server) {
            return;
        }
        let mut reasons = Vec::from_iter(
            admission
                .findings
                .iter()
                .map(|finding| self.reason(object, variables, admission, written, finding)),
        );
        let choices = admission.findings.iter().zip(&reasons).filter_map(|(finding, reason)| {
            Some((&finding.place, reason.filter(|_| finding.kind == FaultKind::NotSupported)?))
        });
        let choices = Vec::from_iter(choices.take(MAX_CHOICES));
        for (finding, reason) in admission.findings.iter().zip(&mut reasons) {
            let cause = || choices.iter().find(|(field, _)| follows_from(finding, field));
            *reason = reason.or_else(|| cause().map(|(_, reason)| *reason));
        }
        let spots = std::mem::take(&mut written.spots);
        let findings = std::mem::take(&mut admission.findings);
        for ((finding, spot), reason) in findings.into_iter().zip(spots).zip(reasons) {
            match reason {
                Some(what) => admission
                    .notes
                    .push(Note::about(printable(&written.file), format!("{what} not validated"))),
                None => {
                    admission.findings.push(finding);
                    written.spots.push(spot);
                }
            }
        }
        admission.is_refused &= admission.findings.iter().any(Finding::may_refuse);
    }

    fn reason(
        &self,
        object: Json<'_>,
        variables: Variables,
        admission: &Admission,
        written: &Written,
        finding: &Finding,
    ) -> Option<&'static str> {
        let is_namespace = admission.kind == "Namespace";
        // Of a Namespace, Pod Security only validates the labels.
        let is_about_values = finding.source == FindingSource::ApiServer
            || is_namespace && finding.source == FindingSource::PodSecurity;
        if !is_about_values {
            return None;
        }
        let field = finding.place.to_string();
        let outermost = field.split(['.', '[']).next().unwrap_or_default();
        let is_encrypted = || {
            finding.place.follow_in(object).as_str().is_some_and(|value| value.starts_with("ENC["))
        };
        if object.find(&["sops", "mac"]).is_some()
            && (["sops", "data", "stringData"].contains(&outermost) || is_encrypted())
        {
            return Some("what SOPS has encrypted is");
        }
        if is_about_variable(finding, object)
            && !opts_out_of_substitution(object)
            && (variables == Variables::Unknown
                || variables == Variables::Undecided && self.has_flux_variables())
        {
            return Some("the values that Flux substitutes are");
        }
        (is_namespace
            && field == "metadata.name"
            && written.root.is_none()
            && self.survey.sets_namespace_of(Path::new(&written.file)))
        .then_some("the name that a kustomization gives this Namespace is")
    }

    fn has_flux_variables(&self) -> bool {
        *self.has_flux_variables.get_or_init(|| {
            // A pipe can be read only once.
            let files = self.files.iter().filter(|file| file.is_file());
            let mut chunks = files
                .flat_map(File::open)
                .flat_map(|file| Splitter::new(BufReader::new(file)).map_while(Result::ok));
            chunks.any(|chunk| has_post_build(&chunk.text))
        })
    }
}

fn soften(finding: &mut Finding, object: Json<'_>) {
    if finding.source == FindingSource::Policy
        && finding.verdict == Verdict::Denied
        && (is_about_variable(finding, object) || finding.is_error && has_whole_variable(object))
    {
        finding.verdict = Verdict::Warned;
        finding.message.push_str("; that may not hold once Flux has substituted the variable");
    }
}

/// Such a value is a string here, whatever type the field has, and so can break any expression.
fn has_whole_variable(object: Json<'_>) -> bool {
    let mut texts = object.descendants().filter_map(Json::as_str);
    texts.any(|text| text.starts_with("${") && text.ends_with('}'))
}

/// Whether a finding is about a field that is allowed only for some values of an unknown one beside it, as
/// `externalTrafficPolicy` is for a Service's `type`.
fn follows_from(finding: &Finding, unknown: &FieldPath) -> bool {
    let Some((Step::Member(name), parent)) = unknown.0.split_last() else { return false };
    finding.source == FindingSource::ApiServer
        && finding.place.0.starts_with(parent)
        && finding.message.split([' ', ',', '`']).any(|word| word == name)
}

/// Whether what the finding refuses has a `${NAME}`.
fn is_about_variable(finding: &Finding, object: Json<'_>) -> bool {
    let has_variable = |value: &str| value.contains("${");
    match &finding.cause {
        Cause::UnknownField => false,
        Cause::Text(refused) if has_variable(refused) => true,
        _ => {
            let found = Counterpart::of(&finding.place, object, object);
            found.is_same && found.value.as_str().is_some_and(|value| has_variable(&value))
        }
    }
}

fn opts_out_of_substitution(object: Json<'_>) -> bool {
    ["labels", "annotations"].into_iter().any(|map| {
        let mark = object.find_str(&["metadata", map, "kustomize.toolkit.fluxcd.io/substitute"]);
        mark.as_deref() == Some("disabled")
    })
}

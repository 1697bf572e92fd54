//! The counts that end a report.

use std::fmt;

use doorward_simulator::{Finding, Level};

use super::Entry;

#[derive(Clone, Default)]
pub(super) struct Summary {
    pub files: usize,
    pub skipped_files: Vec<String>,
    pub notes: Vec<String>,
    /// The warnings that are about no object, such as those from loading the policies.
    pub general_warnings: Vec<String>,
    /// Whether those fail the run.
    pub fails_on_warning: bool,
    pub objects: usize,
    pub matched: usize,
    pub changed: usize,
    pub denied: usize,
    /// The objects that pass only because `--validate` is not `strict`.
    pub denied_if_strict: usize,
    pub without_schema: usize,
    pub findings: usize,
    /// The findings that are not among `findings`, because the baseline has them.
    pub in_baseline: usize,
    /// Likewise, because another kustomization or chart has had them.
    pub repeats: usize,
    pub warnings: usize,
    pub errors: usize,
    pub is_of_policies: bool,
    pub runs: Option<RunCounts>,
}

/// How many policy documents Doorward would run, and how many it would not.
#[derive(Clone, Copy)]
pub(crate) struct RunCounts {
    pub supported: usize,
    pub unsupported: usize,
}

impl Summary {
    /// `new` are the object's findings that the baseline lacks, whether they are shown or not.
    pub fn count(&mut self, entry: &Entry<'_>, new: &[&Finding]) {
        let is_denied = new.iter().any(|finding| finding.level() == Level::Denial);
        let is_refused = entry.admission.is_refused && new.iter().copied().any(Finding::may_refuse);
        self.objects += 1;
        self.matched += usize::from(entry.admission.is_matched);
        self.changed += usize::from(entry.admission.is_changed);
        self.denied += usize::from(is_denied);
        self.denied_if_strict += usize::from(is_refused && !is_denied);
        self.without_schema += usize::from(entry.admission.lacks_schema);
        self.findings += entry.findings.len();
        self.warnings +=
            entry.findings.iter().filter(|(finding, _)| finding.level() == Level::Warning).count();
    }

    fn of_manifests(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { matched, changed, denied, .. } = self;
        let objects = counted(self.objects, "object");
        let findings = counted(self.findings, "finding");
        write!(
            f,
            "{objects} read, {matched} matched by a policy, {changed} changed, {denied} denied, {findings}"
        )?;
        if self.in_baseline > 0 {
            write!(f, "; {} more in the baseline", self.in_baseline)?;
        }
        if self.repeats > 0 {
            write!(f, "; {} from other roots left out", counted(self.repeats, "repeat"))?;
        }
        if self.denied_if_strict > 0 {
            write!(f, "; --validate=strict would deny {} more", self.denied_if_strict)?;
        }
        if self.without_schema > 0 {
            write!(f, "; {} had no schema", counted(self.without_schema, "object"))?;
        }
        Ok(())
    }
}

/// Formats a count with its noun: `1 file`, `2 files`.
pub(crate) fn counted(count: usize, thing: &str) -> String {
    format!("{count} {thing}{}", if count == 1 { "" } else { "s" })
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_of_policies {
            let errors = counted(self.findings - self.warnings, "error");
            write!(
                f,
                "{} read, {errors}, {}",
                counted(self.objects, "document"),
                counted(self.warnings, "warning")
            )?;
        } else {
            self.of_manifests(f)?;
        }
        if !self.skipped_files.is_empty() && !self.is_of_policies {
            write!(f, "; {} skipped as no manifests", counted(self.skipped_files.len(), "file"))?;
        }
        if self.fails_on_warning {
            write!(f, "; {} about the policies", counted(self.general_warnings.len(), "warning"))?;
        }
        if self.errors > 0 {
            write!(f, "; incomplete after {}", counted(self.errors, "error"))?;
        }
        if let Some(RunCounts { supported, unsupported }) = self.runs {
            write!(f, "; {supported} would run in Doorward, {unsupported} would not")?;
        }
        Ok(())
    }
}

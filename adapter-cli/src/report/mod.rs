//! Writes findings as they are made, in the requested output format.

mod baseline;
mod copies;
mod entry;
mod flags;
mod folded;
mod github;
mod json;
pub(crate) mod junit;
mod locate;
mod notes;
mod repeats;
mod sarif;
mod summary;
mod text;
mod withheld;

use std::collections::HashSet;
use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::process::ExitCode;
use std::sync::Arc;

use anstream::{AutoStream, ColorChoice};
use doorward_core::program::complain;
use doorward_engine::Engine;
use doorward_engine::secret::Spellings;
use doorward_object::text::{Escape, inert, printable};
use doorward_simulator::{Admission, Finding, FindingSource, Level, Note};

pub(crate) use baseline::BaselineFlag;
pub(crate) use flags::{FailOn, ReportFlags};
pub(crate) use locate::{Bookmark, InputError, Locator, Spot, Written};
pub(crate) use notes::listed;
pub(crate) use summary::{RunCounts, counted};

use crate::{Failure, PROGRAM};
use baseline::{Baseline, Unmasked};
use entry::Entry;
use flags::Output;
use notes::Notes;
use repeats::Repeats;
pub(crate) use repeats::RootName;
use summary::Summary;

trait Format {
    fn object(&mut self, out: &mut dyn Write, entry: &Entry<'_>) -> io::Result<()>;

    fn end(
        &mut self,
        out: &mut dyn Write,
        summary: &Summary,
        input_errors: &[InputError],
    ) -> io::Result<()>;
}

pub(crate) struct Report {
    format: Box<dyn Format>,
    out: BufWriter<Box<dyn Write>>,
    /// The first write error. Checking continues after it, so that the exit code still reports a
    /// denial when the pipe is closed.
    written: io::Result<()>,
    summary: Summary,
    input_errors: Vec<InputError>,
    notes: Notes,
    baseline: Baseline,
    /// There is none for the formats that give an account of each object.
    repeats: Option<Repeats>,
    /// The objects of clusters whose findings wait until it is known which other clusters have them.
    held: Vec<(Admission, Written)>,
    roots: usize,
    /// Each `apiVersion` and kind that has had its warning, since each cluster finds that out anew.
    without_schema: HashSet<(String, String)>,
    fail_on: FailOn,
    has_failed: bool,
    is_text: bool,
    is_json: bool,
    /// Whether the report goes to standard error because the command's main output is something
    /// else. Such a report omits its summary unless there is a finding.
    is_aside: bool,
    is_silent: bool,
    shows_changes: bool,
    shows_progress: bool,
}

impl Report {
    fn new(output: Output, fail_on: FailOn, sarif_category: Option<&str>) -> Self {
        let format: Box<dyn Format> = match output {
            Output::Text => {
                Box::new(text::Text::new(AutoStream::choice(&io::stdout()) != ColorChoice::Never))
            }
            Output::Json => Box::new(json::Findings::default()),
            Output::Sarif => Box::new(sarif::Sarif::new(sarif_category)),
            Output::Junit => Box::new(junit::Junit::default()),
            Output::Github => Box::new(github::Annotations),
        };
        Self {
            format,
            out: BufWriter::new(Box::new(io::stdout())),
            written: Ok(()),
            summary: Summary::default(),
            input_errors: Vec::new(),
            notes: Notes::default(),
            baseline: Baseline::default(),
            repeats: (!matches!(output, Output::Json | Output::Junit)).then(Repeats::default),
            held: Vec::new(),
            roots: 0,
            without_schema: HashSet::new(),
            fail_on,
            has_failed: false,
            is_text: output == Output::Text,
            is_json: output == Output::Json,
            is_aside: false,
            is_silent: false,
            shows_changes: false,
            shows_progress: false,
        }
    }

    /// Creates a report that is written as text to standard error.
    pub fn aside() -> Self {
        Self {
            format: Box::new(text::Text::new(
                AutoStream::choice(&io::stderr()) != ColorChoice::Never,
            )),
            out: BufWriter::new(Box::new(io::stderr())),
            is_aside: true,
            ..Self::new(Output::Text, FailOn::Error, None)
        }
    }

    /// Creates a report that writes JSON to a file, and nothing to the terminal. It is never shown, so it
    /// does not mask what a build took from Secrets.
    pub fn silent(file: File) -> Self {
        Self {
            out: BufWriter::new(Box::new(file)),
            is_silent: true,
            ..Self::new(Output::Json, FailOn::Error, None)
        }
    }

    /// Makes the report only count the findings of another report, too.
    pub fn add_to_baseline(&mut self, report: &str) -> Result<(), String> {
        self.baseline.add_report(report, false)
    }

    /// Makes the report only count the findings that stand in the baseline, if one is given.
    pub fn with_baseline(
        mut self,
        flag: &BaselineFlag,
        is_strict_by_default: bool,
    ) -> Result<Self, Failure> {
        self.baseline = flag.read(is_strict_by_default).map_err(Failure::trouble)?;
        Ok(self)
    }

    /// Whether the report reads a baseline or may become one, and so needs the findings that others hide.
    pub fn needs_further(&self) -> bool {
        self.is_json || !self.baseline.is_empty()
    }

    /// Makes the report give each note by itself.
    pub fn unfolded(mut self, is_unfolded: bool) -> Self {
        self.notes.is_unfolded = is_unfolded;
        self
    }

    /// Makes the report also show a finding for each field that a mutation changes.
    pub fn with_changes(self) -> Self {
        Self { shows_changes: true, ..self }
    }

    /// Makes text output say once what it would say of each pod of a workload.
    pub fn folding_pods(mut self) -> Self {
        if self.is_text {
            let text = text::Text::new(AutoStream::choice(&io::stdout()) != ColorChoice::Never);
            self.format = Box::new(folded::Folded::new(text));
        }
        self
    }

    /// Words the summary for input that holds policies, and not manifests to be judged.
    pub fn of_policies(mut self) -> Self {
        self.summary.is_of_policies = true;
        self
    }

    pub fn name_root(&mut self, label: &str, cluster: Option<&str>) -> Arc<RootName> {
        self.roots += 1;
        Arc::new(RootName {
            label: label.to_owned(),
            cluster: cluster.map(Arc::from),
            number: self.roots,
        })
    }

    /// Like [`Self::object`], for an object that may belong to a cluster, and into which a build has put `secrets`.
    pub fn deployed_object(
        &mut self,
        mut admission: Admission,
        mut written: Written,
        secrets: &[Arc<Spellings>],
    ) {
        if let Some(place) =
            admission.findings.iter().position(|finding| finding.source == FindingSource::NoSchema)
            && !self.without_schema.insert((admission.api_version.clone(), admission.kind.clone()))
        {
            admission.findings.remove(place);
            written.spots.remove(place);
        }
        if !self.is_silent && !secrets.is_empty() {
            written.unmasked = (!self.baseline.is_empty()).then(|| Unmasked::of(&admission));
            secrets.iter().for_each(|spellings| admission.mask(spellings));
        }
        let cluster = written.root.as_ref().and_then(|root| root.cluster.as_ref());
        let Some((cluster, repeats)) =
            cluster.zip(self.repeats.as_mut()).filter(|_| !admission.findings.is_empty())
        else {
            return self.object(&admission, Some(&written));
        };
        for (finding, spot) in admission.findings.iter().zip(&written.spots) {
            spot.iter().for_each(|spot| repeats.add_cluster(cluster, finding, spot));
        }
        self.held.push((admission, written));
    }

    /// Reports one judged object. `written` locates the object in its file, if it came from one.
    pub fn object(&mut self, admission: &Admission, written: Option<&Written>) {
        let file = written.map(|written| &*written.file);
        let root = written.and_then(|written| written.root.as_deref());
        let mut entry = Entry {
            admission,
            file,
            root,
            repeats: None,
            findings: Vec::new(),
            further: &[],
            fails: false,
        };
        let mut new = Vec::new();
        let mut further = Vec::new();
        // The finding that the next further ones stand behind, if it is shown or is a repeat.
        let mut first: Option<(&Finding, Option<usize>)> = None;
        self.baseline.begin_object();
        for (place, finding) in admission.findings.iter().enumerate() {
            let level = finding.level();
            let spot = written.and_then(|written| written.spots.get(place)?.as_ref());
            if level == Level::Change && !self.shows_changes {
                continue;
            }
            first.take_if(|(first, _)| {
                finding.further.is_none()
                    || !first.has_author_of(finding)
                    || level == Level::Denial && first.level() != level
            });
            if self.baseline.covers(admission, place, written) {
                self.summary.in_baseline += 1;
                continue;
            }
            new.push(finding);
            if let Some((_, shown_at)) = first {
                further.extend(shown_at.map(|index| (index, finding)));
                continue;
            }
            entry.fails |= level == Level::Denial
                || level == Level::Warning && self.fail_on == FailOn::Warning;
            let is_repeat =
                self.repeats.as_mut().is_some_and(|repeats| repeats.has_seen(root, finding, spot));
            if finding.further.is_none() {
                first = Some((finding, (!is_repeat).then_some(entry.findings.len())));
            }
            if is_repeat {
                self.summary.repeats += 1;
            } else {
                entry.findings.push((finding, spot));
            }
        }
        entry.further = &further;
        self.has_failed |= entry.fails;
        self.summary.count(&entry, &new);
        self.notes.add_those_of(admission);
        let hides_values = written.is_some_and(|written| written.may_share_secret);
        for line in &admission.explanation {
            let line = match line.value {
                Some(_) if hides_values => format!("{}: {} = (hidden)", entry.subject(), line.text),
                _ => format!("{}: {line}", entry.subject()),
            };
            if self.is_text {
                self.write(|_, out| writeln!(out, "{}", inert(&line, Escape::Plain)))
            } else {
                self.say(line)
            }
        }
        if !entry.findings.is_empty() {
            self.end_progress();
        }
        if self.written.is_ok() {
            let entry = Entry { repeats: self.repeats.as_ref(), ..entry };
            self.written = self.format.object(&mut self.out, &entry);
        }
    }

    pub fn input_error(&mut self, error: InputError) {
        self.say(&error);
        self.input_errors.push(error);
    }

    pub fn count_runs(&mut self, runs: RunCounts) {
        self.summary.runs = Some(runs);
    }

    pub fn count_file(&mut self) {
        self.summary.files += 1;
    }

    pub fn skip_file(&mut self, file: String) {
        self.leave_out(&file, "it holds no manifest");
        self.summary.skipped_files.push(file);
    }

    /// Names a path that is not read, if the command's output is meant to stand for its input.
    pub fn leave_out(&mut self, path: &str, reason: &str) {
        if self.is_aside {
            self.say(format_args!("note: {}: left out, because {reason}", printable(path)));
        }
    }

    pub fn note(&mut self, note: Note) {
        self.notes.add(note);
    }

    /// Gives a warning that is about no object.
    pub fn warn(&mut self, warning: String) {
        self.say(format_args!("warning: {warning}"));
        self.count_warning(warning);
    }

    /// Adds the warnings from loading the policies, which are already on standard error.
    pub fn with_warnings_of(mut self, engine: &Engine) -> Self {
        for warning in engine.warnings() {
            self.count_warning(warning.clone());
        }
        self
    }

    fn count_warning(&mut self, warning: String) {
        self.summary.fails_on_warning = self.fail_on == FailOn::Warning;
        self.has_failed |= self.summary.fails_on_warning;
        self.summary.general_warnings.push(warning);
    }

    pub fn is_empty(&self) -> bool {
        self.summary.objects == 0 && self.held.is_empty() && self.input_errors.is_empty()
    }

    /// Reports an error if nothing was read, since a check of nothing must not pass.
    pub fn require_objects(&mut self) {
        if self.is_empty() {
            self.input_error(InputError::new("the input holds no Kubernetes object"));
        }
    }

    /// Shows a progress line, which is rewritten in place, if standard error is a terminal.
    pub fn progress(&mut self, reading: impl Display) {
        if io::stderr().is_terminal() {
            self.write(|_, out| out.flush());
            let objects = counted(self.summary.objects, "object");
            let reading = reading.to_string();
            let _ =
                write!(io::stderr(), "\r\x1b[K{objects} judged; reading {}", printable(&reading));
            self.shows_progress = true;
        }
    }

    fn end_progress(&mut self) {
        if std::mem::take(&mut self.shows_progress) {
            let _ = write!(io::stderr(), "\r\x1b[K");
        }
    }

    fn write(&mut self, write: impl FnOnce(&mut dyn Format, &mut dyn Write) -> io::Result<()>) {
        if self.written.is_ok() {
            self.written = write(&mut *self.format, &mut self.out);
        }
    }

    /// Writes a line to standard error. Text output is flushed first, so that the line appears in
    /// order among the findings.
    fn say(&mut self, line: impl Display) {
        if self.is_silent {
            return;
        }
        self.end_progress();
        if self.is_text {
            self.write(|_, out| out.flush());
        }
        complain(PROGRAM, line);
    }

    pub fn finish(mut self) -> Result<ExitCode, Failure> {
        self.end_progress();
        for (admission, written) in std::mem::take(&mut self.held) {
            self.object(&admission, Some(&written));
        }
        for note in std::mem::take(&mut self.notes).folded() {
            self.say(format_args!("note: {note}"));
            self.summary.notes.push(note);
        }
        let mut summary = self.summary.clone();
        let input_errors = std::mem::take(&mut self.input_errors);
        summary.errors = input_errors.len();
        if !self.is_aside || summary.findings > 0 {
            self.write(|format, out| {
                format.end(out, &summary, &input_errors).and_then(|()| out.flush())
            });
        }
        Failure::or_code(self.written, summary.errors > 0, self.has_failed)
    }
}

/// Returns the name that compilers and SARIF use for this level.
fn severity(level: Level) -> &'static str {
    match level {
        Level::Denial => "error",
        Level::Warning => "warning",
        Level::Record | Level::Change => "note",
    }
}

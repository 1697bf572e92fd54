//! The report as JUnit XML. The counts precede the test cases, so the cases are held until the end.

use std::io::{self, Write};

use doorward_object::text::{Escape, inert, printable};
use doorward_simulator::Level;
use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use super::{Entry, Format, InputError, Summary, severity};

pub(crate) struct Case {
    pub suite: String,
    pub name: String,
    pub result: CaseResult,
    /// Text for people to read. For a failure or an error, the first line is the summary.
    pub details: String,
}

impl Case {
    /// The case that fails because warnings from loading the policies do.
    pub fn of_load_warnings(warnings: &[String]) -> Self {
        Self {
            suite: "policies".to_owned(),
            name: "load without a warning".to_owned(),
            result: CaseResult::Failed,
            details: warnings.join("\n"),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum CaseResult {
    Passed,
    Failed,
    /// The test case could not be run.
    Error,
    /// The test case needs what Doorward does not have.
    Skipped,
}

#[derive(Default)]
pub(super) struct Junit(Vec<Case>);

impl Format for Junit {
    fn object(&mut self, _: &mut dyn Write, entry: &Entry<'_>) -> io::Result<()> {
        let mut findings = Vec::from_iter(&entry.findings);
        findings.sort_by_key(|(finding, _)| {
            (finding.level() != Level::Denial, finding.level() != Level::Warning)
        });
        let lines = findings.iter().map(|(finding, spot)| {
            let place = spot.map(|spot| {
                format!(
                    "{}:{}:{}: ",
                    printable(&spot.file),
                    spot.position.line,
                    spot.position.column
                )
            });
            let level = severity(finding.level());
            let sentence = entry.sentence(finding);
            format!("{}{level}[{}]: {sentence}\n", place.unwrap_or_default(), finding.policy)
        });
        self.0.push(Case {
            suite: entry.file.unwrap_or(&entry.admission.kind).to_owned(),
            name: entry.subject(),
            result: if entry.fails { CaseResult::Failed } else { CaseResult::Passed },
            details: lines.collect(),
        });
        Ok(())
    }

    fn end(
        &mut self,
        out: &mut dyn Write,
        summary: &Summary,
        input_errors: &[InputError],
    ) -> io::Result<()> {
        if summary.fails_on_warning {
            self.0.push(Case::of_load_warnings(&summary.general_warnings));
        }
        self.0.extend(input_errors.iter().map(|error| Case {
            suite: error.file.clone().unwrap_or_else(|| "input".to_owned()),
            name: "can be read".to_owned(),
            result: CaseResult::Error,
            details: error.to_string(),
        }));
        write(out, &self.0)
    }
}

/// Replaces the characters that XML cannot represent: most control characters, U+FFFE and U+FFFF.
fn legal(line: &str) -> String {
    printable(line).replace(['\u{FFFE}', '\u{FFFF}'], "\u{FFFD}")
}

fn counts(cases: &[Case]) -> Vec<(&'static str, String)> {
    let count = |result| cases.iter().filter(|case| case.result == result).count();
    let always = [
        ("tests", cases.len()),
        ("failures", count(CaseResult::Failed)),
        ("errors", count(CaseResult::Error)),
    ];
    let skipped = Some(("skipped", count(CaseResult::Skipped))).filter(|(_, skipped)| *skipped > 0);
    always.into_iter().chain(skipped).map(|(name, count)| (name, count.to_string())).collect()
}

pub(crate) fn write(out: &mut dyn Write, cases: &[Case]) -> io::Result<()> {
    let mut xml = Writer::new_with_indent(Vec::new(), ' ', 2);
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    group(&mut xml, "testsuites", "doorward", cases, |xml| {
        cases.chunk_by(|left, right| left.suite == right.suite).try_for_each(|suite| {
            group(xml, "testsuite", &suite[0].suite, suite, |xml| {
                suite.iter().try_for_each(|case| write_case(xml, case))
            })
        })
    })?;
    writeln!(out, "{}", inert(&String::from_utf8_lossy(&xml.into_inner()), Escape::Xml))
}

fn group<W: Write>(
    xml: &mut Writer<W>,
    element: &str,
    name: &str,
    cases: &[Case],
    content: impl FnOnce(&mut Writer<W>) -> io::Result<()>,
) -> io::Result<()> {
    let element = xml.create_element(element).with_attribute(("name", &*legal(name)));
    element
        .with_attributes(counts(cases).iter().map(|(key, count)| (*key, &**count)))
        .write_inner_content(content)
        .map(drop)
}

fn write_case<W: Write>(xml: &mut Writer<W>, case: &Case) -> io::Result<()> {
    let details = Vec::from_iter(case.details.lines().map(legal)).join("\n");
    let element = xml
        .create_element("testcase")
        .with_attributes([("classname", &*legal(&case.suite)), ("name", &*legal(&case.name))]);
    let inner = match case.result {
        CaseResult::Passed if details.is_empty() => return element.write_empty().map(drop),
        CaseResult::Passed => "system-out",
        CaseResult::Failed => "failure",
        CaseResult::Error => "error",
        CaseResult::Skipped => "skipped",
    };
    let message = if case.result == CaseResult::Passed { None } else { details.lines().next() };
    let written = element.write_inner_content(|xml| {
        let inner =
            xml.create_element(inner).with_attributes(message.map(|message| ("message", message)));
        inner.write_text_content(BytesText::new(&details)).map(drop)
    });
    written.map(drop)
}

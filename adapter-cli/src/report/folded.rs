//! Text for `audit`, in which what is said of each pod of a workload is said once.

use std::collections::BTreeMap;
use std::io::{self, Write};

use doorward_object::json::FieldPath;
use doorward_simulator::{Admission, Finding};

use super::text::Text;
use super::{Entry, Format, InputError, Summary};

/// The workload's namespace, kind and name, and the finding's policy, outcome, field and message.
type Key = [String; 7];

pub(super) struct Folded {
    text: Text,
    /// Each finding about a workload's pods, with the number of stored pods that have it.
    held: BTreeMap<Key, (Finding, usize)>,
}

impl Folded {
    pub fn new(text: Text) -> Self {
        Self { text, held: BTreeMap::new() }
    }
}

/// The field within the pod, for a field of either a pod or a template.
fn within_pod(place: &FieldPath) -> String {
    let path = if place.is_root() { String::new() } else { place.to_string() };
    let inner = ["spec.template", "spec.jobTemplate.spec.template", "spec.jobTargetRef.template"]
        .iter()
        .find_map(|template| path.strip_prefix(template));
    inner.unwrap_or(&path).trim_start_matches('.').to_owned()
}

impl Format for Folded {
    fn object(&mut self, out: &mut dyn Write, entry: &Entry<'_>) -> io::Result<()> {
        let admission = entry.admission;
        let mut own = Vec::new();
        for &(finding, _) in &entry.findings {
            let is_pod = admission.kind == "Pod";
            let Some(workload) =
                admission.workload.as_ref().filter(|_| is_pod || finding.is_about_pods())
            else {
                own.push((finding, None));
                continue;
            };
            let outcome = finding.verdict.as_str();
            let field = within_pod(&finding.place);
            let key = [
                &*admission.namespace,
                &workload.kind,
                &workload.name,
                &finding.policy,
                outcome,
                &field,
                &finding.message,
            ];
            let (shown, pods) =
                self.held.entry(key.map(str::to_owned)).or_insert_with(|| (finding.clone(), 0));
            *pods += usize::from(is_pod);
            // The template is where the finding can be mended.
            if !is_pod {
                shown.clone_from(finding);
            }
        }
        self.text.object(out, &Entry { findings: own, ..*entry })
    }

    fn end(
        &mut self,
        out: &mut dyn Write,
        summary: &Summary,
        input_errors: &[InputError],
    ) -> io::Result<()> {
        for ([namespace, kind, name, ..], (mut finding, pods)) in std::mem::take(&mut self.held) {
            let name = if pods > 0 { format!("{name} ({pods} stored)") } else { name };
            let admission = Admission::named(kind, namespace, name);
            finding.created_kind = Some("Pod");
            self.text.object(
                out,
                &Entry {
                    admission: &admission,
                    file: None,
                    root: None,
                    repeats: None,
                    findings: vec![(&finding, None)],
                    further: &[],
                    fails: false,
                },
            )?;
        }
        self.text.end(out, summary, input_errors)
    }
}

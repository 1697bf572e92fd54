//! Takes the values of Secrets out of the findings about a manifest.

use doorward_engine::secret::{self, Spellings};
use doorward_engine::state::StoredObject;
use doorward_object::json::Json;

use super::{Admission, Finding, Level};

impl Admission {
    /// Records the Secrets that policies read, once all findings are made, and masks the values of
    /// those and of the Secrets in the `manifest`.
    pub(crate) fn hide_secrets(&mut self, manifest: Json<'_>, read: Vec<StoredObject>) {
        let own = (self.kind == "Secret").then_some(manifest);
        let whole = Vec::from_iter(read.iter().map(StoredObject::json).chain(own));
        if !whole.is_empty() {
            self.hide_copied_values(&whole);
        }
        if self.findings.iter().any(|finding| is_computed(finding) || finding.is_of_api_server()) {
            self.hide_embedded_values(manifest);
        }
        if !whole.is_empty() && self.findings.iter().any(is_computed) {
            let spellings = Spellings::of(whole);
            for finding in self.findings.iter_mut().filter(|finding| is_computed(finding)) {
                mask(finding, &spellings, false);
            }
        }
        self.secrets_read = read;
    }

    /// Masks the values of Secrets that went into the manifest, wherever a message may quote them.
    pub fn mask(&mut self, spellings: &Spellings) {
        for finding in &mut self.findings {
            if is_computed(finding) || finding.is_of_api_server() {
                mask(finding, spellings, false);
            }
            secret::hide_steps([&mut finding.field, &mut finding.place], |name| {
                spellings.are_in(name)
            });
        }
        for part in [&mut self.name, &mut self.namespace] {
            *part = spellings.masked(part, false).unwrap_or(std::mem::take(part));
        }
        self.explanation.retain(|line| line.value.is_none());
    }

    /// If a mutation could have copied a value, the API server's findings do not show it.
    fn hide_copied_values(&mut self, secrets: &[Json<'_>]) {
        if self.findings.iter().all(|finding| finding.level() != Level::Change) {
            return;
        }
        let mut paths = Vec::new();
        for finding in self.findings.iter_mut().filter(|finding| finding.is_of_api_server()) {
            secret::hide_quotations(&mut finding.message);
            paths.extend([&mut finding.field, &mut finding.place]);
        }
        secret::hide_values_of(secrets.iter().copied(), paths);
    }

    /// A schema's messages quote the value at fault, also where that is in a Secret within the object.
    fn hide_embedded_values(&mut self, manifest: Json<'_>) {
        let mut embedded = secret::secrets_in(manifest);
        embedded.retain(|inner| !inner.contains(manifest));
        if embedded.is_empty() {
            return;
        }
        let spellings = Spellings::of(embedded.iter().copied());
        let mut paths = Vec::new();
        for finding in &mut self.findings {
            let about = finding.place.follow_in(manifest);
            let is_about_secret =
                embedded.iter().any(|inner| inner.contains(about) || about.contains(*inner));
            if is_computed(finding) || finding.is_of_api_server() {
                mask(finding, &spellings, is_about_secret);
            }
            if is_about_secret {
                paths.extend([&mut finding.field, &mut finding.place]);
            }
        }
        secret::hide_values_of(embedded.into_iter(), paths);
    }
}

/// Any other message of a policy is its author's own text, and masking a word would give a value away.
fn is_computed(finding: &Finding) -> bool {
    finding.is_computed || finding.is_error
}

fn mask(finding: &mut Finding, spellings: &Spellings, is_about_secret: bool) {
    if let Some(masked) = spellings.masked(&finding.message, is_about_secret) {
        let earlier = std::mem::replace(&mut finding.message, masked);
        finding.unmasked.get_or_insert(earlier);
    }
}

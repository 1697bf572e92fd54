//! Leads the findings about a merged object back to the manifest.

use doorward_object::field::FaultKind;
use doorward_object::json::{FieldPath, Json, Step, align};

use crate::apiserver::{Admission, FindingSource};

impl Admission {
    /// The stored object may have items that the manifest lacks, and these shift the others.
    pub(crate) fn place_in_manifest(&mut self, merged: Json<'_>, manifest: Json<'_>) {
        for finding in &mut self.findings {
            let is_left_over = relocate(&mut finding.place, merged, manifest);
            if is_left_over
                && finding.source == FindingSource::ApiServer
                && finding.kind == FaultKind::Forbidden
            {
                finding.message += "; the stored object has it, and this apply leaves it there";
            }
        }
    }
}

/// Gives a path the indexes that its items have in the manifest. Returns whether only the merged
/// object has the field.
fn relocate(path: &mut FieldPath, mut merged: Json<'_>, manifest: Json<'_>) -> bool {
    let mut written = Some(manifest);
    for step in &mut path.0 {
        match step {
            Step::Member(name) | Step::Key(name) => {
                let Some(member) = merged.get(name) else { return false };
                merged = member;
                written = written.and_then(|written| written.get(name));
            }
            Step::Index(index) => {
                let all = Vec::from_iter(merged.items());
                let own = Vec::from_iter(written.into_iter().flat_map(Json::items));
                let Some(&item) = all.get(*index) else { return false };
                let place = align(&own, &all)[*index];
                merged = item;
                written = place.map(|place| own[place]);
                // An index past the end makes the report point at the list.
                *index = place.unwrap_or(own.len().max(*index));
            }
        }
    }
    written.is_none_or(Json::is_null)
}

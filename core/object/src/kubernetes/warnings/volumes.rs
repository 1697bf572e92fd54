//! Warnings about the volumes of a pod.

use std::collections::{HashMap, HashSet};

use super::{if_set, storage};
use crate::field::Field;
use crate::json::Json;
use crate::kubernetes::volume_files::{CERTIFICATE_PATHS, item_paths};
use crate::text;

pub(super) fn check(volumes: Field<'_>) {
    for volume in volumes.items() {
        storage::removed_plugins(volume);
        storage::removed_in(volume.get("flocker"), "1.25");
        storage::removed_in(volume.get("quobyte"), "1.25");
        if_set(volume.get("gitRepo"), "is turned off by default since Kubernetes 1.33");
        storage::claim_spec(volume.get("ephemeral").get("volumeClaimTemplate").get("spec"));
        let mut files = Files::default();
        files.add_items(volume);
        for source in volume.get("projected").get("sources").items() {
            if source.json().is_none_or(Json::is_empty) {
                source.invalid("is empty, so it projects nothing");
            }
            files.add_items(source);
            files.add(source.get("serviceAccountToken").get("path"));
            files.add(source.get("clusterTrustBundle").get("path"));
            for member in CERTIFICATE_PATHS {
                files.add(source.get("podCertificate").get(member));
            }
        }
    }
}

/// The files of one volume, as a tree. Each folder and file has a number, and the root has 0.
#[derive(Default)]
struct Files {
    children: HashMap<(usize, String), usize>,
    files: HashSet<usize>,
}

impl Files {
    fn add_items(&mut self, source: Field<'_>) {
        for path in item_paths(source) {
            self.add(path);
        }
    }

    /// Warns if the path is that of an earlier file, lies below one, or is a folder of one.
    fn add(&mut self, field: Field<'_>) {
        let given = field.text();
        let path = given.trim_end_matches('/');
        if path.is_empty() {
            return;
        }
        let known = self.children.len();
        let mut node = 0;
        let mut passes_file = false;
        for step in path.split('/') {
            let unused = self.children.len() + 1;
            node = *self.children.entry((node, step.to_owned())).or_insert(unused);
            passes_file |= self.files.contains(&node);
        }
        if passes_file || node <= known {
            field.invalid(format_args!(
                "{} overlaps the path of an earlier file of this volume",
                text::quoted(&given)
            ));
        }
        self.files.insert(node);
    }
}

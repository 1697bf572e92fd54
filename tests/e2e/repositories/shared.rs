//! The objects that others depend on count wherever a repository keeps them.

use super::{definition, places, report, repository};

const LAMP: &str =
    "{apiVersion: a.example/v1, kind: Lamp, metadata: {name: lamp}, spec: {wats: 1}}\n";

#[test]
fn a_patch_of_a_crd_neither_replaces_nor_hides_it() {
    let head = "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: lamps.a.example}\n";
    for patch in [head.to_owned(), format!("{head}spec: {{conversion: {{strategy: None}}}}")] {
        for place in ["crd/a.yaml", "crd/z.yaml"] {
            let folder = repository(&[
                ("a.yaml", LAMP),
                (place, &patch),
                ("crd/m.json", &definition("watts")),
                ("z.yaml", LAMP),
            ]);
            for arguments in [&["."][..], &["a.yaml", "z.yaml", "--state=crd"]] {
                let found = report(&folder, arguments);
                assert_eq!(places(&found), ["a.yaml:1 lamp", "z.yaml:1 lamp"]);
                assert_eq!(found["findings"][1]["field"], "spec.wats", "{place}");
            }
            assert!(places(&report(&folder, &[place, "a.yaml"])).is_empty());
        }
    }
}

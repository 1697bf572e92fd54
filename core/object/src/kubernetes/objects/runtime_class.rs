//! RuntimeClasses.

use std::collections::HashSet;

use crate::field::{FaultKind, Field};
use crate::kubernetes::Check::{self, All, Each, Is, Object, With};
use crate::kubernetes::change::Change;
use crate::kubernetes::metadata::LABELS;
use crate::kubernetes::names::LABEL;
use crate::kubernetes::resources;
use crate::kubernetes::toleration::TOLERATION;

pub(super) const CLASS: Check = Object(&[
    ("handler", Is(LABEL)),
    ("overhead", Object(&[("podFixed", With(resources::overhead))])),
    (
        "scheduling",
        Object(&[
            ("nodeSelector", LABELS),
            ("tolerations", All(&[Each(&TOLERATION), With(tolerations_differ)])),
        ]),
    ),
]);

fn tolerations_differ(tolerations: Field<'_>) {
    let mut seen = HashSet::new();
    for toleration in tolerations.items() {
        let identity =
            ["key", "operator", "value", "effect"].map(|name| toleration.get(name).text());
        if !seen.insert(identity) {
            toleration.fault(
                FaultKind::Duplicate,
                "has the key, operator, value and effect of an earlier toleration",
            );
        }
    }
}

pub(super) fn update(class: Change<'_>) {
    class.get("handler").keep();
}

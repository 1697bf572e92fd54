//! Labels and annotations.

use super::Check::{self, With};
use super::names::{ANNOTATION_KEY, LABEL_VALUE, QUALIFIED_NAME};
use crate::policy::Field;

const MAX_ANNOTATION_BYTES: usize = 256 << 10;

pub(crate) const LABELS: Check = With(labels);
pub(crate) const ANNOTATIONS: Check = With(annotations);

fn labels(labels: Field<'_>) {
    for (key, value) in labels.entries() {
        QUALIFIED_NAME.check(value, &key);
        LABEL_VALUE.check(value, &value.text());
    }
}

fn annotations(annotations: Field<'_>) {
    let mut bytes = 0;
    for (key, value) in annotations.entries() {
        ANNOTATION_KEY.check(value, &key);
        bytes += key.len() + value.text().len();
    }
    if bytes > MAX_ANNOTATION_BYTES {
        annotations
            .invalid(format_args!("hold {bytes} bytes; at most {MAX_ANNOTATION_BYTES} may be"));
    }
}

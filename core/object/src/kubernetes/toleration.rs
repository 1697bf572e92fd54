//! Tolerations.

use super::Check::{self, All, Object, Opt, With};
use super::Form::OneOf;
use super::names::{LABEL_VALUE, QUALIFIED_NAME};
use crate::field::Field;

/// An item of a pod's `tolerations`.
pub const TOLERATION: Check = All(&[
    Object(&[
        ("key", Opt(QUALIFIED_NAME)),
        ("operator", Opt(OneOf(&["Equal", "Exists"]))),
        ("effect", Opt(OneOf(&["NoSchedule", "PreferNoSchedule", "NoExecute"]))),
        ("tolerationSeconds", Check::ANY_INT),
    ]),
    With(members_agree),
]);

fn members_agree(toleration: Field<'_>) {
    let [key, operator, value, effect] =
        ["key", "operator", "value", "effect"].map(|name| toleration.get(name));
    if operator.text() != "Exists" {
        Opt(LABEL_VALUE).apply(value);
        if key.text().is_empty() {
            operator.invalid("must be Exists, since the key is empty");
        }
    } else if !value.text().is_empty() {
        value.invalid("must be empty, since the operator is Exists");
    }
    if toleration.get("tolerationSeconds").is_set() && effect.text() != "NoExecute" {
        effect.invalid("must be NoExecute, since tolerationSeconds is set");
    }
}

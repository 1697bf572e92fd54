//! CSIDrivers.

use crate::field::Field;
use crate::kubernetes::Check::{self, Each, IfSet, Int, Is, Object, With};
use crate::kubernetes::Form::OneOf;
use crate::kubernetes::change::Change;
use crate::kubernetes::{Gate, Unique};

pub(super) const DRIVER: Check = Object(&[(
    "spec",
    Object(&[
        ("fsGroupPolicy", Is(OneOf(&["ReadWriteOnceWithFSType", "File", "None"]))),
        ("tokenRequests", With(token_requests)),
        ("volumeLifecycleModes", Each(&Is(OneOf(&["Persistent", "Ephemeral"])))),
    ]),
)]);

fn token_requests(requests: Field<'_>) {
    let mut audiences = Unique::default();
    for request in requests.items() {
        audiences.check(request.get("audience"));
        IfSet(&Int(600, 1 << 32)).apply(request.get("expirationSeconds"));
    }
}

pub(super) fn check(driver: Change<'_>) {
    let spec = driver.new.get("spec");
    if driver.has(Gate::MutableCsiNodeAllocatableCount) {
        IfSet(&Int(10, i64::MAX)).apply(spec.get("nodeAllocatableUpdatePeriodSeconds"));
    }
    if driver.has(Gate::CsiServiceAccountTokenSecrets) && !spec.get("tokenRequests").is_set() {
        spec.get("serviceAccountTokenInSecrets").forbid("needs tokenRequests");
    }
}

pub(super) fn update(driver: Change<'_>) {
    for name in ["attachRequired", "volumeLifecycleModes"] {
        driver.get("spec").get(name).keep();
    }
}

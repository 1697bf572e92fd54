//! CSIDrivers.

use crate::field::Field;
use crate::kubernetes::Check::{self, Each, IfSet, Int, Is, Object, With};
use crate::kubernetes::Form::OneOf;
use crate::kubernetes::Unique;
use crate::kubernetes::change::Change;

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

pub(super) fn update(driver: Change<'_>) {
    for name in ["attachRequired", "volumeLifecycleModes"] {
        driver.get("spec").get(name).keep();
    }
}

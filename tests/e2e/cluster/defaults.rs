//! The API server's defaults. The core's tests compare Doorward's with those recorded here.

use doorward_e2e::control_plane::ControlPlane;
use doorward_e2e::fixtures::values;
use doorward_e2e::recorded::{self, defaulted_parts, name_of};

#[test]
fn the_recorded_defaults_are_those_of_a_server_side_dry_run() {
    let Some(plane) = ControlPlane::shared(&[]) else { return };
    let create =
        ["create", "--dry-run=server", "--validate=false", "--output=json", "--filename=-"];
    let objects = values(&plane.kubectl(&create, recorded::input("undefaulted.yaml")).ok());
    let answers = objects.iter().map(|object| (name_of(object), defaulted_parts(object)));
    recorded::check("undefaulted.yaml", &Vec::from_iter(answers));
}

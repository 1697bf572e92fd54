//! The rules that must hold within an app. The verdict is the same before and after defaulting.

use doorward_object::field::{FaultKind, Field};
use doorward_object::kubernetes::Check::{Is, Object};
use doorward_object::kubernetes::Unique;
use doorward_object::kubernetes::quantity::QUANTITY_TEXT;
use doorward_object::text;

use super::defaults::INHERITED;

pub(super) fn check(spec: Field<'_>) {
    for (name, _, check) in INHERITED {
        check.apply(spec.get(name));
    }
    let has_default_image = spec.get("defaultImageRepoTag").is_set();
    let mut roles = Unique::default();
    let mut services = Unique::default();
    for role in spec.get("roles").set_items() {
        roles.check(role.get("id"));
        check_role(role, has_default_image);
    }
    for service in spec.get("services").set_items() {
        services.check(service.get("id"));
        let endpoint = service.get("endpoint");
        let scheme = service.get("endpoint").get("urlScheme");
        if endpoint.get("isDashboard").is_true() & scheme.text().is_empty() {
            scheme.fault(FaultKind::Required, "is required, since isDashboard is true");
        }
    }
    let mut selected = Unique::default();
    let mut served = Unique::default();
    for role in spec.get("config").get("selectedRoles").items() {
        selected.check(role);
        refers_to(role, &roles, "role");
    }
    for entry in spec.get("config").get("roleServices").items() {
        served.check(entry.get("roleID"));
        refers_to(entry.get("roleID"), &roles, "role");
        for id in entry.get("serviceIDs").items() {
            refers_to(id, &services, "service");
        }
    }
}

fn check_role(role: Field<'_>, has_default_image: bool) {
    for (_, member, check) in INHERITED {
        check.apply(role.get(member));
    }
    let image = role.get("imageRepoTag");
    if !image.is_set() && !has_default_image {
        image.fault(FaultKind::Required, "is required, since the app has no defaultImageRepoTag");
    }
    let container = role.get("containerSpec");
    // `&` reads both fields, so that a wrong type in either is reported.
    if container.get("tty").is_true() & !container.get("stdin").is_true() {
        container.get("tty").invalid("may be true only if stdin is true");
    }
    Object(&[("size", Is(QUANTITY_TEXT))]).apply(role.get("minStorage"));
}

fn refers_to(reference: Field<'_>, ids: &Unique<'_>, thing: &str) {
    let id = reference.text();
    if !ids.contains(&id) {
        reference.invalid(format_args!("{} is not the id of a {thing}", text::quoted(&id)));
    }
}

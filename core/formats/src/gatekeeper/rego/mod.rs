//! The templates that have only Rego. `policy` runs a constraint of one, `synced` decides which
//! kinds `data.inventory` has, `inventory` finds their objects, and `lint` finds the fields that it reads in vain.

mod inventory;
pub(super) mod lint;
mod policy;
mod synced;

use doorward_object::field::{Fault, FaultKind, Field};
use doorward_object::kubernetes::Check;
use doorward_rego::{CompileError, Program, Version};

pub(super) use policy::RegoPolicy;
pub(super) use synced::Synced;

use crate::cel_policy::read::Outline;
use crate::cel_policy::read::parts::word;

/// The fields that hold the Rego of a template's target, the main module first, and its version.
fn modules_of(target: Field<'_>) -> (Vec<Field<'_>>, Version) {
    let is_rego = |entry: &Field<'_>| entry.get("engine").text() == "Rego";
    let entry = target.get("code").items().find(is_rego);
    // Gatekeeper lets the older field replace the entry.
    let (source, version) = match entry.filter(|_| target.get("rego").text().is_empty()) {
        Some(entry) => {
            let source = entry.get("source").allow_only(&["rego", "libs", "version"]);
            let version = source.get("version");
            let is_v1 = !version.text().is_empty() && word(version, &["v0", "v1"], None) == "v1";
            (source, if is_v1 { Version::V1 } else { Version::V0 })
        }
        None => (target, Version::V0),
    };
    ([source.get("rego")].into_iter().chain(source.get("libs").set_items()).collect(), version)
}

/// Compiles the Rego of a template's target. Returns `None` after it has reported a fault.
pub(super) fn compile(target: Field<'_>, outline: &mut Outline) -> Option<Program> {
    let (modules, version) = modules_of(target);
    let texts = Vec::from_iter(modules.iter().map(|module| module.text()));
    if texts[0].is_empty() {
        Check::Req.apply(modules[0]);
        return None;
    }
    let libs = Vec::from_iter(texts[1..].iter().map(|text| &**text));
    let compiled = Program::of_template(&texts[0], &libs, version, &outline.budget);
    if !outline.has_room_after(|| modules[0].path()) {
        return None;
    }
    let report = |error: CompileError| {
        let kind = if error.is_unsupported { FaultKind::Refused } else { FaultKind::Invalid };
        let fault = Fault::new(kind, modules[error.module], &error.problem);
        outline.faults.push(fault.at_token(Some(error.span)));
    };
    compiled.map_err(report).ok()
}

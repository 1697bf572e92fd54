//! Builds what a Kustomization of Flux deploys.

use std::path::{Path, PathBuf};

use doorward_object::field::{Fault, FaultKind};
use doorward_simulator::{Applier, DefaultNamespace, Renewal, Way};
use serde_json::{Map, Value};

use super::listing::{Absent, resources_in};
use super::source;
use super::variables::Substitution;
use crate::gitops::context::Context;
use crate::gitops::declaration::{Outcome, items, text};
use crate::render::{Built, Draft, Overlay, Stop, kustomization_in, shown};

pub(in crate::gitops) fn follow(
    declared: &Value,
    context: &Context<'_>,
    outcome: &mut Outcome,
) -> Result<(), Stop> {
    let spec = &declared["spec"];
    let own = &context.declared.head;
    let shared = context.shared;
    outcome.destination = super::destination(spec, own);
    let source = source::head_of(&spec["sourceRef"], &own.namespace);
    let (folder, patterns) =
        source::resolve(&source, text(&spec["path"]).unwrap_or("."), context, outcome)?;
    outcome.sources.push(folder.clone());
    if !folder.is_dir() {
        return Err(Stop::Failed(format!("{} is no folder", shown(&folder))));
    }
    if shared.excludes(&folder) {
        return Ok(());
    }
    let absent = Absent::new(shared.repository, patterns.as_deref());
    let Some(mut overlay) = overlay_of(&folder, &absent, context)? else { return Ok(()) };
    edit(&mut overlay, spec, context)?;
    let mut read = Vec::new();
    let built = shared.builder.kustomize(&overlay, shared.repository.bounds(), &mut read);
    let missing =
        read.iter().find(|path| absent.has(path) && path.is_file()).map(|file| shown(file));
    outcome.covered.append(&mut read);
    if let Some(file) = missing {
        return Err(Stop::Failed(format!("it needs {file}, which its source ignores")));
    }
    let mut drafts = built?;
    let substitution = Substitution::of(&spec["postBuild"], context)?;
    let setters = context.setters(substitution.iter().flat_map(|own| own.files.clone()).collect());
    for draft in &mut drafts {
        context.pass_on(draft, &setters);
        if let Some(substitution) = &substitution {
            substitution.apply(draft, &overlay);
        }
        super::mark(draft, spec, own);
    }
    drafts.retain_mut(|draft| adopt(draft, spec));
    outcome.roots.push(Built::of(shown(&folder), drafts));
    Ok(())
}

/// Returns `None` for a folder with nothing to build.
fn overlay_of(
    folder: &Path,
    absent: &Absent<'_>,
    context: &Context<'_>,
) -> Result<Option<Overlay>, Stop> {
    if kustomization_in(folder).is_some_and(|file| !absent.has(&file)) {
        return Ok(Overlay::at(folder));
    }
    let resources = resources_in(folder, absent, context.shared.repository)?;
    let within = resources
        .iter()
        .filter_map(|path| Some(format!("./{}", path.strip_prefix(folder).ok()?.to_str()?)));
    let content = Map::from_iter([("resources".to_owned(), within.collect())]);
    let file = context.declared.origin.path().map(PathBuf::from).unwrap_or_default();
    Ok((!resources.is_empty()).then(|| Overlay::made(folder, file, content)))
}

/// Flux writes its own settings into the kustomization.
fn edit(overlay: &mut Overlay, spec: &Value, context: &Context<'_>) -> Result<(), Stop> {
    overlay.is_unrestricted = true;
    overlay.may_run_helm = false;
    for (given, key) in [
        ("targetNamespace", "namespace"),
        ("namePrefix", "namePrefix"),
        ("nameSuffix", "nameSuffix"),
    ] {
        if let Some(value) = text(&spec[given]) {
            overlay.content.insert(key.to_owned(), value.into());
        }
    }
    overlay.append("patches", items(&spec["patches"]).cloned());
    overlay.append("buildMetadata", items(&spec["buildMetadata"]).cloned());
    context.add_components(overlay, spec)?;
    for image in items(&spec["images"]) {
        overlay.replace_named("images", image.clone());
    }
    Ok(())
}

/// Says how the controller applies an object, and returns whether it does.
fn adopt(draft: &mut Draft, spec: &Value) -> bool {
    let says = |key: &str, value: &str| {
        draft
            .mark(&format!("kustomize.toolkit.fluxcd.io/{key}"))
            .is_some_and(|given| given.eq_ignore_ascii_case(value))
    };
    if says("ssa", "Ignore") || says("reconcile", "disabled") {
        return false;
    }
    let renewal = if says("ssa", "IfNotPresent") {
        Renewal::Keep
    } else if spec["force"] == true || says("force", "enabled") {
        Renewal::RecreateIfRefused
    } else {
        Renewal::Update
    };
    let is_sealed =
        draft.is("", "Secret") && !draft.object["sops"].is_null() && spec["decryption"].is_null();
    let handling = &mut draft.terms.handling;
    handling.applier = Some(Applier::Applies(Way::ServerSide));
    handling.namespace = DefaultNamespace::Refused;
    handling.renewal = renewal;
    if is_sealed {
        let problem = "the Secret is encrypted, and its Kustomization has no spec.decryption";
        handling.refusals.push(Fault::new(FaultKind::Forbidden, ["sops"], problem));
    }
    true
}

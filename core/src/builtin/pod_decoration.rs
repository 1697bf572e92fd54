//! A PodDecoration holds fragments that Kuperator injects into pods. If Kubernetes would refuse a
//! fragment in a pod, the PodDecoration is denied now, before those pods fail to be created.

use doorward_engine::policy::{Context, Declaration, Phase, Policy, Rule};
use doorward_object::field::{Edits, Fault, Field};
use doorward_object::json::Json;
use doorward_object::kubernetes::Check::{self, All, Each, IfSet, Is, Object, Opt, With};
use doorward_object::kubernetes::Form::OneOf;
use doorward_object::kubernetes::metadata::{ANNOTATIONS, LABELS};
use doorward_object::kubernetes::names::{LABEL, TRIMMED};
use doorward_object::kubernetes::{container, env, toleration, volume};
use doorward_object::review::Operation::{Create, Update};
use serde::{Deserialize, Serialize};

const TEMPLATE: Check = All(&[
    Object(&[
        ("metadata", Each(&METADATA_PATCH)),
        ("tolerations", Each(&toleration::TOLERATION)),
        ("primaryContainers", Each(&PRIMARY_CONTAINER_PATCH)),
        ("volumes", volume::VOLUMES),
        (
            "containers",
            With(|containers| containers.items().for_each(|each| INJECTION.apply(each))),
        ),
    ]),
    With(container::check_containers),
    With(container::check_images),
]);

const INJECTION: Check =
    Object(&[("injectPolicy", Opt(OneOf(&["BeforePrimaryContainer", "AfterPrimaryContainer"])))]);

const METADATA_PATCH: Check = All(&[
    Object(&[
        ("patchPolicy", Opt(OneOf(&["Retain", "Overwrite", "MergePatchJson"]))),
        ("labels", LABELS),
        ("annotations", ANNOTATIONS),
    ]),
    With(|patch| {
        if patch.get("patchPolicy").text() == "MergePatchJson" {
            patch.get("labels").forbid("may not be set, since the patchPolicy is MergePatchJson");
        }
    }),
]);

const PRIMARY_CONTAINER_PATCH: Check = All(&[
    Object(&[
        ("targetPolicy", Opt(OneOf(&["ByName", "All", "First", "Last"]))),
        ("image", IfSet(&Is(TRIMMED))),
        ("env", Each(&env::VARIABLE)),
        ("volumeMounts", container::MOUNTS),
    ]),
    With(|patch| {
        if patch.get("targetPolicy").text() == "ByName" {
            Is(LABEL).apply(patch.get("name"));
        }
    }),
]);

/// Each row holds a list in the template, the member of its entries that has a default, and that
/// default.
const ENTRY_DEFAULTS: [(&str, &str, &str); 3] = [
    ("metadata", "patchPolicy", "Retain"),
    ("containers", "injectPolicy", "BeforePrimaryContainer"),
    ("primaryContainers", "targetPolicy", "All"),
];

#[derive(Default, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub(crate) struct PodDecoration {
    set_defaults: bool,
}

impl Policy for PodDecoration {
    fn declare(&self) -> Declaration {
        let rule =
            Rule::new("apps.kusionstack.io", &["v1alpha1"], "poddecorations", &[Create, Update]);
        let summary =
            "Denies a Kuperator PodDecoration whose fragments Kubernetes would refuse in a pod";
        let declaration = Declaration::new("pod-decoration", summary)
            .validates(rule.clone())
            .upstream_path("/validating-generic", Phase::Validate)
            .upstream_path("/mutating-generic", Phase::Mutate);
        if self.set_defaults { declaration.mutates(rule) } else { declaration }
    }

    fn mutate(&self, context: &Context<'_>, edits: &mut Edits<'_>) -> Result<(), Fault> {
        context.object()?;
        // Values of the wrong type are left for validation, which reports them with all other
        // faults.
        edits.if_readable(set_defaults)
    }

    fn validate(&self, context: &Context<'_>) -> Result<(), Fault> {
        let spec = context.object()?.get("spec");
        if context.is_terminating_update() && self.keeps_template(context)? {
            return Ok(());
        }
        if self.set_defaults {
            Object(&[("weight", Check::ANY_INT), ("historyLimit", Check::ANY_INT)]).apply(spec);
        }
        TEMPLATE.apply(spec.get("template"));
        Ok(())
    }
}

impl PodDecoration {
    /// Whether an update leaves the template unchanged. This policy's own defaults do not count as
    /// a change, or they would make an old object undeletable.
    fn keeps_template(&self, context: &Context<'_>) -> Result<bool, Fault> {
        const PATH: &[&str] = &["spec", "template"];
        let is_kept = context.is_unchanged(PATH);
        if is_kept || !self.set_defaults {
            return Ok(is_kept);
        }
        let Some((new, old)) = context.host.object.zip(context.request().old_object) else {
            return Ok(false);
        };
        let defaulted = |decoration: Json<'_>| {
            let mut edits = Edits::new(Some(decoration));
            edits.if_readable(set_defaults)?;
            edits.object()
        };
        Ok(defaulted(new)?.root().same_at(defaulted(old)?.root(), PATH))
    }
}

fn set_defaults(decoration: Field<'_>, edits: &mut Edits<'_>) -> Result<(), Fault> {
    let spec = decoration.get("spec");
    if spec.get("weight").as_i64().is_none() {
        edits.set(spec.get("weight"), 0)?;
    }
    if spec.get("historyLimit").as_i64().unwrap_or(0) == 0 {
        edits.set(spec.get("historyLimit"), 20)?;
    }
    for (list, member, default) in ENTRY_DEFAULTS {
        for entry in spec.get("template").get(list).items().filter_map(Field::if_object) {
            if entry.get(member).text().is_empty() {
                edits.set(entry.get(member), default)?;
            }
        }
    }
    Ok(())
}

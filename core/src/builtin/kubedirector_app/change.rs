//! Decides whether an update changes an app's meaning, ignoring differences in how it is written.

use doorward_object::field::{Edits, Fault, Field};
use doorward_object::json::{Document, Json};

use super::Defaults;

/// The dotted path of a field below `spec`, with `*` for each item of a list.
type Steps = &'static str;

/// The fields in which absent, null and the empty value mean the same.
const EMPTY_IS_ABSENT: [Steps; 16] = [
    "services",
    "capabilities",
    "systemdRequired",
    "logoURL",
    "label.description",
    "config.configMeta",
    "services.*.exported_service",
    "services.*.label.description",
    "services.*.endpoint.urlScheme",
    "services.*.endpoint.path",
    "services.*.endpoint.isDashboard",
    "services.*.endpoint.hasAuthToken",
    "roles.*.containerSpec.stdin",
    "roles.*.containerSpec.tty",
    "roles.*.configPackage.useNewSetupLayout",
    "roles.*.minStorage.ephemeralModeSupported",
];

/// The fields in which absent and null mean the same.
const NULL_IS_ABSENT: [Steps; 8] = [
    "services.*.label",
    "services.*.endpoint",
    "roles.*.containerSpec",
    "roles.*.minResources",
    "roles.*.minStorage",
    "roles.*.persistDirs",
    "roles.*.eventList",
    "roles.*.maxLogSizeDump",
];

pub(super) fn is_spec_changed(
    new: Json<'_>,
    old: Json<'_>,
    defaults: Defaults,
) -> Result<bool, Fault> {
    let is_same = |new: Json<'_>, old: Json<'_>| new.same_at(old, &["spec"]);
    Ok(!is_same(new, old)
        && !is_same(normal_form(new, defaults)?.root(), normal_form(old, defaults)?.root()))
}

fn normal_form(app: Json<'_>, defaults: Defaults) -> Result<Document<'static>, Fault> {
    let mut edits = Edits::new(Some(app));
    defaults.apply(&mut edits)?;
    let defaulted = edits.object()?;
    let mut edits = Edits::new(Some(defaulted.root()));
    edits.if_readable(|app, edits| normalize(app.get("spec"), edits))?;
    edits.object()
}

fn normalize(spec: Field<'_>, edits: &mut Edits<'_>) -> Result<(), Fault> {
    let empty = EMPTY_IS_ABSENT.into_iter().flat_map(|steps| fields_at(spec, steps));
    let null = NULL_IS_ABSENT.into_iter().flat_map(|steps| fields_at(spec, steps));
    empty
        .filter(|field| field.json().is_some_and(Json::is_empty))
        .try_for_each(|field| edits.remove(field))?;
    null.filter(|field| field.json().is_some_and(Json::is_null))
        .try_for_each(|field| edits.remove(field))?;
    for resources in
        fields_at(spec, "roles.*.minResources").into_iter().filter(|field| field.is_set())
    {
        let amounts = resources.entries().map(|(name, amount)| {
            let value = amount
                .json()
                .and_then(|json| Field::read_apart(json, |field| field.as_quantity()).flatten());
            (
                name,
                value.map_or_else(
                    || format!("{:?}", amount.json()),
                    |quantity| quantity.nanos.to_string(),
                ),
            )
        });
        edits.set(resources, amounts.collect::<std::collections::BTreeMap<_, _>>())?;
    }
    Ok(())
}

fn fields_at(spec: Field<'_>, steps: Steps) -> Vec<Field<'_>> {
    steps.split('.').fold(vec![spec], |fields, step| match step {
        "*" => fields.into_iter().flat_map(Field::items).collect(),
        name => fields.into_iter().map(|field| field.get(name)).collect(),
    })
}

//! Builds a source that is a kustomization, with the edits that its options ask for.

use serde_json::{Map, Value, json};

use super::application::{Made, Source, setting};
use crate::gitops::declaration::{Outcome, entries, items, spelt, text};
use crate::render::{Overlay, Stop, shown};

pub(super) fn build(source: &Source<'_>, outcome: &mut Outcome) -> Result<Made, Stop> {
    let Source { context, environment, .. } = source;
    let options = &source.spec["kustomize"];
    let missing = || Stop::Failed(format!("{} has no kustomization", shown(&source.folder)));
    let mut overlay = Overlay::at(&source.folder).ok_or_else(missing)?;
    let flags = setting(context, "kustomize.buildOptions").unwrap_or_default();
    overlay.is_unrestricted = flags.contains("LoadRestrictionsNone");
    for key in ["namePrefix", "nameSuffix", "namespace"] {
        if let Some(value) = text(&options[key]) {
            overlay.content.insert(key.to_owned(), value.into());
        }
    }
    for image in items(&options["images"]).filter_map(text) {
        overlay.replace_named("images", image_entry(&environment.expand(image)));
    }
    for replica in items(&options["replicas"]) {
        let count = spelt(&replica["count"])
            .parse::<u64>()
            .map_or_else(|_| replica["count"].clone(), Value::from);
        overlay.replace_named("replicas", json!({"name": replica["name"], "count": count}));
    }
    let expanded = |map: &str, expands: bool| {
        let value_of =
            |value: &Value| if expands { environment.expand(&spelt(value)) } else { spelt(value) };
        Map::from_iter(
            entries(&options[map]).map(|(key, value)| (key.clone(), value_of(value).into())),
        )
    };
    let labels = expanded("commonLabels", true);
    if !labels.is_empty() {
        let in_selectors = options["labelWithoutSelector"] != true;
        let in_templates = options["labelIncludeTemplates"] == true;
        overlay.append("labels", [json!({"pairs": labels, "includeSelectors": in_selectors, "includeTemplates": in_templates})]);
    }
    let annotations = expanded("commonAnnotations", options["commonAnnotationsEnvsubst"] == true);
    if !annotations.is_empty() {
        let own = overlay.content.get("commonAnnotations").and_then(Value::as_object).cloned();
        let all = own.into_iter().flatten().chain(annotations).collect();
        overlay.content.insert("commonAnnotations".to_owned(), all);
    }
    overlay.append("patches", items(&options["patches"]).cloned());
    context.add_components(&mut overlay, options)?;
    let shared = context.shared;
    let built =
        shared.builder.kustomize(&overlay, shared.repository.bounds(), &mut outcome.covered);
    match built {
        Err(Stop::Unbuilt(_))
            if flags.contains("--enable-alpha-plugins") && overlay.has_plugins() =>
        {
            Err(Stop::NotJudged("a source needs a plugin".to_owned()))
        }
        other => Ok((other?, Vec::new())),
    }
}

/// Reads `[old=]name[:tag][@digest]`, as `kustomize edit set image` does.
fn image_entry(written: &str) -> Value {
    let (old, new) = written.split_once('=').map_or((None, written), |(old, new)| (Some(old), new));
    let (tagged, digest) =
        new.split_once('@').map_or((new, None), |(tagged, digest)| (tagged, Some(digest)));
    let parts = tagged.rsplit_once(':').filter(|(_, tag)| !tag.contains('/'));
    let (name, tag) = parts.map_or((tagged, None), |(name, tag)| (name, Some(tag)));
    let fields = [
        ("name", old.or(Some(name))),
        ("newName", old.and(Some(name))),
        ("newTag", tag),
        ("digest", digest),
    ];
    fields
        .into_iter()
        .filter_map(|(key, value)| Some((key, value.filter(|value| *value != "*")?)))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_image_may_have_a_port_a_new_name_and_a_digest() {
        assert_eq!(image_entry("host:5000/web"), json!({"name": "host:5000/web"}));
        assert_eq!(image_entry("web:2"), json!({"name": "web", "newTag": "2"}));
        assert_eq!(
            image_entry("web=host/web:2@sha256:ab"),
            json!({"name": "web", "newName": "host/web", "newTag": "2", "digest": "sha256:ab"})
        );
    }
}

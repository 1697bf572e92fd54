//! The variables that Argo CD expands in the options of a source.

use serde_json::Value;

use crate::gitops::context::Context;
use crate::gitops::declaration::spelt;

/// Stands for the commit, which changes with every push. It must not look like a number.
const REVISION: &str = "abcdef0123456789abcdef0123456789abcdef01";

pub(super) struct Environment(Vec<(&'static str, String)>);

impl Environment {
    pub fn of(application: &Value, source: &Value, context: &Context<'_>) -> Self {
        let spec = &application["spec"];
        Self(vec![
            ("ARGOCD_APP_NAME", context.declared.head.name.clone()),
            ("ARGOCD_APP_NAMESPACE", spelt(&spec["destination"]["namespace"])),
            ("ARGOCD_APP_PROJECT_NAME", spelt(&spec["project"])),
            ("ARGOCD_APP_REVISION", REVISION.to_owned()),
            ("ARGOCD_APP_REVISION_SHORT", REVISION[..7].to_owned()),
            ("ARGOCD_APP_REVISION_SHORT_8", REVISION[..8].to_owned()),
            ("ARGOCD_APP_SOURCE_PATH", spelt(&source["path"])),
            ("ARGOCD_APP_SOURCE_REPO_URL", spelt(&source["repoURL"])),
            ("ARGOCD_APP_SOURCE_TARGET_REVISION", spelt(&source["targetRevision"])),
            ("KUBE_VERSION", context.shared.builder.version.clone()),
        ])
    }

    /// Replaces `$NAME` and `${NAME}`. An unknown name gives nothing, and `$$` gives a dollar.
    pub fn expand(&self, mut text: &str) -> String {
        let mut expanded = String::new();
        while let Some((before, after)) = text.split_once('$') {
            expanded.push_str(before);
            let plain = after
                .find(|next: char| !next.is_ascii_alphanumeric() && next != '_')
                .unwrap_or(after.len());
            let name;
            (name, text) = match after.strip_prefix('{') {
                Some(rest) => rest.split_once('}').unwrap_or((rest, "")),
                None if plain == 0 => ("$", after.strip_prefix('$').unwrap_or(after)),
                None => after.split_at(plain),
            };
            let value =
                self.0.iter().find(|(known, _)| *known == name).map(|(_, value)| value.as_str());
            expanded.push_str(value.unwrap_or(if name == "$" { "$" } else { "" }));
        }
        expanded + text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_spellings_expand_and_two_dollars_give_one() {
        let environment = Environment(vec![("APP", "shop".to_owned())]);
        assert_eq!(environment.expand("$APP-${APP}s $$APP $OTHER. 5$"), "shop-shops $APP . 5$");
    }
}

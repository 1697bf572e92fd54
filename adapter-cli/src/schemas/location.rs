//! One value of `--schemas`: a folder or a URL, with or without a template for its files.

use std::path::Path;

use doorward_object::kubernetes::names::{is_label, is_subdomain};
use doorward_object::schema::TypeName;
use doorward_object::text::{self, printable};

/// Where the well-known catalogs have a kind.
const LAYOUT: &str = "{{.Group}}/{{.Kind}}_{{.Version}}.json";

type Variable = fn(TypeName<'_>) -> String;

/// The variables of kubeconform and of `flux schema`.
const VARIABLES: [(&str, Variable); 9] = [
    (".Group", |of| of.group.to_owned()),
    (".GroupPrefix", |of| prefix(of.group).to_owned()),
    (".Kind", |of| of.kind.to_lowercase()),
    (".KindSuffix", |of| format!("-{}-{}", prefix(of.group), of.version)),
    (".NormalizedKubernetesVersion", |_| "master".to_owned()),
    (".ResourceAPIVersion", |of| of.version.to_owned()),
    (".ResourceKind", |of| of.kind.to_lowercase()),
    (".StrictSuffix", |_| String::new()),
    (".Version", |of| of.version.to_owned()),
];

fn prefix(group: &str) -> &str {
    group.split('.').next().unwrap_or_default()
}

pub(super) struct Location {
    /// The text before the first variable.
    start: String,
    /// Each variable, with the text after it.
    parts: Vec<(Variable, String)>,
}

impl Location {
    /// The error is a whole message.
    pub fn parse(given: &str) -> Result<Self, String> {
        let failed = |problem: String| format!("--schemas {}: {problem}", shown(given));
        let template = match given.contains("{{") {
            true => given.to_owned(),
            false if given.is_empty() || given.ends_with(".json") => {
                return Err(failed(format!(
                    "expected a folder, a URL, or a template such as {LAYOUT}"
                )));
            }
            false => format!("{}/{LAYOUT}", given.trim_end_matches('/')),
        };
        let mut pieces = template.split("{{");
        let start = pieces.next().unwrap_or_default().to_owned();
        let part = |piece: &str| {
            let (name, after) = piece.split_once("}}").ok_or("a {{ is not closed")?;
            let known = VARIABLES.iter().find(|(known, _)| *known == name.trim());
            let unknown =
                || text::unknown("variable", name.trim(), VARIABLES.map(|(known, _)| known));
            Ok((known.ok_or_else(unknown)?.1, after.to_owned()))
        };
        let location =
            Self { start, parts: pieces.map(part).collect::<Result<_, String>>().map_err(failed)? };
        // A wrong path would otherwise look like a catalog that lacks every kind.
        if !location.is_remote() && !location.folder().is_dir() {
            return Err(failed("there is no such folder".to_owned()));
        }
        Ok(location)
    }

    pub fn is_remote(&self) -> bool {
        self.start.starts_with("https://") || self.start.starts_with("http://")
    }

    /// The folder below which a local catalog has its files.
    pub fn folder(&self) -> &Path {
        Path::new(self.start.rfind('/').map_or(".", |end| &self.start[..=end]))
    }

    /// The path or the URL of a kind's schema. A manifest chooses the names, so only those that a CRD
    /// can have get one.
    pub fn of(&self, of: TypeName<'_>) -> Option<String> {
        let is_custom = is_subdomain(of.group) && of.group.contains('.');
        (is_custom && is_label(of.version) && is_label(&of.kind.to_ascii_lowercase())).then(|| {
            let parts = self.parts.iter().map(|(variable, after)| variable(of) + after);
            [self.start.clone()].into_iter().chain(parts).collect()
        })
    }
}

/// A path, or a URL without its credentials and its query.
pub(super) fn shown(location: &str) -> String {
    let Some((scheme, rest)) = location.split_once("://") else {
        return printable(location).into_owned();
    };
    let rest = rest.split('?').next().unwrap_or_default();
    let rest = rest
        .rsplit_once('@')
        .filter(|(user, _)| !user.contains('/'))
        .map_or(rest, |(_, rest)| rest);
    printable(&format!("{scheme}://{rest}")).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn url(template: &str, api_version: &str, kind: &str) -> Option<String> {
        Location::parse(template).unwrap().of(TypeName::new(api_version, kind))
    }

    #[test]
    fn the_templates_of_both_tools_are_filled_in() {
        for (template, expected) in [
            ("https://a.test/", "https://a.test/dock.example.com/towercrane_v1.json"),
            (
                "https://a.test/{{ .ResourceKind }}{{.KindSuffix}}.json",
                "https://a.test/towercrane-dock-v1.json",
            ),
            ("http://a.test/{{.GroupPrefix}}/{{.ResourceAPIVersion}}?a", "http://a.test/dock/v1?a"),
        ] {
            assert_eq!(url(template, "dock.example.com/v1", "TowerCrane").unwrap(), expected);
        }
    }

    #[test]
    fn a_manifest_cannot_lead_out_of_the_catalog() {
        for (api_version, kind) in [
            ("../v1", "A"),
            ("a.b/v1/../..", "A"),
            ("a.b/v1", "../A"),
            ("a.b/v1", "A?b"),
            ("apps/v1", "A"),
        ] {
            assert_eq!(url("https://a.test", api_version, kind), None, "{api_version} {kind}");
        }
    }

    #[test]
    fn a_message_has_no_credentials() {
        assert_eq!(shown("https://me:secret@a.test/b?token=secret"), "https://a.test/b");
        assert_eq!(shown("https://a.test/b@main/c"), "https://a.test/b@main/c");
    }
}

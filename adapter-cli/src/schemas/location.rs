//! One value of `--schemas`: a folder or a URL, with or without a template for its files.

use std::path::Path;

use doorward_object::kubernetes::names::{is_label, is_subdomain};
use doorward_object::schema::TypeName;
use doorward_object::text::{self, printable};
use url::Url;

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
            false => {
                let query = given.find('?').filter(|_| is_url(given)).unwrap_or(given.len());
                let (base, query) = given.split_at(query);
                format!("{}/{LAYOUT}{query}", base.trim_end_matches('/'))
            }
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
        // A password with a slash would otherwise be sent as a path, to a host with the user's name.
        if location.is_remote()
            && Url::parse(&location.filled(TypeName::new("a.b/v1", "C"))).is_err()
        {
            return Err(failed(
                "it is not a URL; write / ? and # in a password as %2F, %3F and %23".to_owned(),
            ));
        }
        Ok(location)
    }

    pub fn is_remote(&self) -> bool {
        is_url(&self.start)
    }

    /// The folder below which a local catalog has its files.
    pub fn folder(&self) -> &Path {
        Path::new(self.start.rfind('/').map_or(".", |end| &self.start[..=end]))
    }

    /// The path or the URL of a kind's schema. A manifest chooses the names, so only those that a CRD
    /// can have get one.
    pub fn of(&self, of: TypeName<'_>) -> Option<String> {
        let is_custom = is_subdomain(of.group) && of.group.contains('.');
        let is_kind = is_label(&of.kind.to_ascii_lowercase());
        (is_custom && is_label(of.version) && is_kind).then(|| self.filled(of))
    }

    fn filled(&self, of: TypeName<'_>) -> String {
        let parts = self.parts.iter().map(|(variable, after)| variable(of) + after);
        [self.start.clone()].into_iter().chain(parts).collect()
    }
}

fn is_url(location: &str) -> bool {
    location.starts_with("https://") || location.starts_with("http://")
}

/// A path, or a URL without its credentials and its query. The URL may be malformed.
pub(super) fn shown(location: &str) -> String {
    let (scheme, rest) = location.split_at(location.find("://").map_or(0, |end| end + 3));
    let rest = match rest.rsplit_once('@') {
        Some((before, _)) if before.contains('?') => "...",
        Some((before, after))
            if before.contains(':') || !scheme.is_empty() && !before.contains('/') =>
        {
            after
        }
        _ => rest,
    };
    printable(&format!("{scheme}{}", rest.split('?').next().unwrap_or_default())).into_owned()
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
            ("https://a.test/?a", "https://a.test/dock.example.com/towercrane_v1.json?a"),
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
        for malformed in
            ["http://me:se/cret@a.test", "http://me:se?cret@a.test/{{.Kind}}", "me:secret@a.test"]
        {
            let message = Location::parse(malformed).err().unwrap();
            assert!(!message.contains("me:") && !message.contains("cret"), "{message}");
        }
    }
}

//! Chooses which of the URLs in the manifests is this repository.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use doorward_object::text::printable;

use super::Repository;

/// A URL in the form in which two spellings of it are equal: its host and its path.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Url(String);

impl Url {
    pub fn new(written: &str) -> Self {
        let written = written.trim().to_lowercase();
        let (has_scheme, rest) =
            written.split_once("://").map_or((false, &*written), |(_, rest)| (true, rest));
        let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
        let authority = authority.rsplit('@').next().unwrap_or_default();
        let (host, after) = authority.split_once(':').unwrap_or((authority, ""));
        // In `git@host:team/repository`, what follows the colon is no port.
        let is_port = has_scheme && after.bytes().all(|byte| byte.is_ascii_digit());
        let parts = [
            host,
            if is_port { "" } else { after },
            path.trim_end_matches('/').trim_end_matches(".git"),
        ];
        Self(Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join("/"))
    }
}

/// What the manifests say of their sources.
#[derive(Default)]
pub(super) struct Mentions {
    /// Each URL, with the paths that are taken from it.
    pub paths: BTreeMap<Url, BTreeSet<String>>,
    /// The URLs of the GitRepository `flux-system/flux-system`.
    pub of_bootstrap: BTreeSet<Url>,
    /// Whether anything refers to that GitRepository, whether or not it is defined.
    pub has_bootstrap: bool,
}

#[derive(Clone)]
pub(super) struct OwnUrls {
    urls: HashSet<Url>,
    /// The note that names the choice.
    pub note: Option<String>,
}

impl OwnUrls {
    /// `mentions` is called with whether the paths of generated Applications are needed too.
    pub fn choose(repository: &Repository, mentions: impl Fn(bool) -> Mentions) -> Self {
        let remotes = HashSet::<_>::from_iter(repository.remotes().iter().map(|url| Url::new(url)));
        let Mentions { paths, of_bootstrap, has_bootstrap } = mentions(false);
        let by_remote = Vec::from_iter(paths.keys().filter(|url| remotes.contains(url)).cloned());
        let (chosen, reason) = if !by_remote.is_empty() {
            (by_remote, "it is a remote of Git")
        } else if has_bootstrap {
            (Vec::from_iter(of_bootstrap), "the GitRepository flux-system/flux-system has it")
        } else {
            (
                Vec::from_iter(with_most_paths(repository, mentions(true))),
                "the most of its paths exist here",
            )
        };
        let names = Vec::from_iter(chosen.iter().map(|url| printable(&url.0)));
        let note = (!names.is_empty()).then(|| {
            format!("this repository is taken to be {}, because {reason}", names.join(" and "))
        });
        Self { urls: remotes.into_iter().chain(chosen).collect(), note }
    }
}

/// A tie chooses none.
fn with_most_paths(repository: &Repository, mentions: Mentions) -> Option<Url> {
    let existing = |paths: BTreeSet<String>| {
        let found = paths.iter().filter_map(|path| repository.find(&repository.top, path).ok()?);
        HashSet::<_>::from_iter(found.filter(|path| *path != repository.top)).len()
    };
    let mut ranked =
        Vec::from_iter(mentions.paths.into_iter().map(|(url, paths)| (existing(paths), url)));
    ranked.sort();
    let (most, url) = ranked.pop()?;
    (most > ranked.last().map_or(0, |(next, _)| *next)).then_some(url)
}

impl Repository {
    pub(super) fn has_url(&self, url: &str) -> bool {
        self.own.get().is_some_and(|own| own.urls.contains(&Url::new(url)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_spellings_of_a_url_are_equal() {
        for written in [
            "https://Git.Example.com/team/fleet.git",
            "https://me:secret@git.example.com:8443/team/fleet/",
            "ssh://git@git.example.com:22/team/fleet",
            "git@git.example.com:team/fleet.git",
            "git@git.example.com/team/fleet",
        ] {
            assert_eq!(Url::new(written).0, "git.example.com/team/fleet", "{written}");
        }
    }
}

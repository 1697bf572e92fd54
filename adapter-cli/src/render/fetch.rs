//! Has Helm download a chart, under `--fetch`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use doorward_object::text::quoted;

use super::tool::{Unbuilt, output_of};
use super::{Builder, Stop, blame, chart};

/// A chart in a chart repository or a registry.
pub(crate) struct Remote {
    /// A URL with its scheme, or `@` and the name of one of the user's own repositories.
    pub repository: String,
    pub name: String,
    /// A version, a range, a digest, or nothing for the latest.
    pub version: String,
    pub is_plain_http: bool,
}

impl Remote {
    pub fn new(repository: &str, name: &str, version: &str) -> Self {
        let repository = repository.trim_end_matches('/').replacen("alias:", "@", 1);
        Self {
            repository,
            name: name.to_owned(),
            version: version.to_owned(),
            is_plain_http: false,
        }
    }

    /// Whether the version always stands for the same chart.
    fn is_exact(&self) -> bool {
        let plain = self.version.strip_prefix('v').unwrap_or(&self.version);
        semver::Version::parse(plain).is_ok() || self.version.starts_with("sha256:")
    }

    fn command(&self, into: &Path) -> Command {
        let Self { repository, name, version, .. } = self;
        let mut helm = Command::new("helm");
        helm.args(["pull", "--untar", "--untardir"]).arg(into);
        helm.args(self.is_plain_http.then_some("--plain-http"));
        let mut chart = match repository.strip_prefix('@') {
            Some(alias) => format!("{alias}/{name}"),
            None if repository.starts_with("oci://") => format!("{repository}/{name}"),
            None => {
                helm.arg(format!("--repo={repository}"));
                name.clone()
            }
        };
        match version.starts_with("sha256:") {
            true => chart = format!("{chart}@{version}"),
            false => drop(helm.args((!version.is_empty()).then(|| format!("--version={version}")))),
        }
        helm.arg("--").arg(chart);
        helm
    }
}

impl Builder {
    pub fn may_fetch(&self) -> Result<(), Stop> {
        let refusal = || Stop::NotJudged("a chart is remote, and --fetch is not given".to_owned());
        self.settings.fetches.then_some(()).ok_or_else(refusal)
    }

    /// Returns the folder of the unpacked chart.
    pub fn fetch(&self, remote: &Remote) -> Result<PathBuf, Stop> {
        self.may_fetch()?;
        let Remote { repository, name, version, .. } = remote;
        if !["https://", "http://", "oci://", "@"].iter().any(|start| repository.starts_with(start))
        {
            return Err(Stop::NotJudged("a chart's repository needs a plugin of Helm".to_owned()));
        }
        if [repository, name, version].iter().any(|part| part.contains("${")) {
            return Err(Stop::NotJudged(
                "a chart's name has a variable whose value is not known".to_owned(),
            ));
        }
        let key = [repository, name, version].map(String::as_str).join("\n");
        self.fetched.get(key.clone(), || {
            let kept = crate::cache::entry("charts", &key).filter(|_| remote.is_exact());
            self.download(remote, kept.as_deref()).map_err(|unbuilt| {
                let chart = quoted(format!("{name} {version}").trim_end());
                Stop::Failed(format!(
                    "cannot fetch the chart {chart}: {}",
                    blame::in_short(unbuilt)
                ))
            })
        })
    }

    /// A chart that cannot be `kept` lasts for this run.
    fn download(&self, remote: &Remote, kept: Option<&Path>) -> Result<PathBuf, Unbuilt> {
        if let Some(kept) = kept.filter(|kept| kept.join(chart::FILE).is_file()) {
            return Ok(super::real(kept));
        }
        let cache = kept.and_then(Path::parent).filter(|cache| fs::create_dir_all(cache).is_ok());
        let in_cache = cache.and_then(|cache| tempfile::tempdir_in(cache).ok());
        let kept = kept.filter(|_| in_cache.is_some());
        let into = in_cache.map_or_else(|| tempfile::tempdir_in(self.scratch.path()), Ok)?;
        let mut helm = remote.command(into.path());
        self.without_plugins(&mut helm);
        output_of(&mut [helm], "", self.settings.time_limit)?;
        let mut entries = fs::read_dir(into.path())?.flatten().map(|entry| entry.path());
        let unpacked = entries.find(|folder| folder.join(chart::FILE).is_file());
        let unpacked = unpacked.ok_or_else(|| Unbuilt::Other("it has no Chart.yaml".to_owned()))?;
        let Some(kept) = kept else {
            drop(into.keep());
            return Ok(super::real(&unpacked));
        };
        // Another run may have been faster, and its copy is as good.
        fs::rename(unpacked, kept)
            .or_else(|error| if kept.is_dir() { Ok(()) } else { Err(error) })?;
        Ok(super::real(kept))
    }
}

//! Credentials that change while a program runs: token files and credential plugins.
//!
//! These are not left to `kube`, which would send a token file's trailing newline, run a plugin
//! three times to build one client, and keep using a plugin's certificate after it expires.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime};

use doorward_engine::settings::Eks;
use doorward_engine::state::StateError;
use doorward_object::source::read_text;
use doorward_object::text::{printable, quoted};
use kube::config::{AuthInfo, ExecConfig, ExecInteractiveMode};
use serde::Deserialize;
use serde_json::json;

/// A token file is read again after this long. That is often enough, because the kubelet replaces a
/// pod's token well before it expires.
const TOKEN_FILE_FOR: Duration = Duration::from_secs(60);

/// Bearer tokens that are made in this process.
pub trait TokenSource: Send + Sync {
    /// A token for the cluster that is valid for at least another minute.
    fn token(&self, cluster: &Eks) -> Result<String, StateError>;
}

pub(crate) enum Source {
    TokenFile {
        path: PathBuf,
        /// The kubeconfig's own token, which counts until the file can be read.
        fallback: Option<String>,
    },
    Plugin(Box<ExecConfig>),
}

#[derive(Clone, Default)]
pub(crate) struct Credentials {
    pub token: Option<String>,
    /// A client certificate and its key, in PEM.
    pub identity: Option<(String, String)>,
    pub end: Option<SystemTime>,
}

impl Source {
    /// Removes the token file and the plugin from a kubeconfig's user, so that `kube` sees only
    /// credentials that never change. As in kubectl, a token file wins over a token, and any other
    /// credentials win over a plugin.
    pub fn take_from(user: &mut AuthInfo) -> Option<Self> {
        let plugin = user.exec.take().map(|plugin| Self::Plugin(plugin.into()));
        if let Some(path) = user.token_file.take().filter(|path| !path.is_empty()) {
            // `kube` shows the text of a token only by serializing it.
            let fallback = json!(user)["token"].as_str().map(str::to_owned);
            user.token = None;
            return Some(Self::TokenFile { path: path.into(), fallback });
        }
        let has_other =
            user.token.is_some() || user.password.is_some() || user.auth_provider.is_some();
        plugin.filter(|_| !has_other)
    }

    /// Fetches the current credentials. This blocks for as long as a plugin's user takes to log in.
    pub fn fetch(&self, last: Option<&Credentials>) -> Result<Credentials, String> {
        match self {
            Self::TokenFile { path, fallback } => {
                // Like kubectl, go on with the last token if its file was removed.
                let last = last.and_then(|last| last.token.clone()).or(fallback.clone());
                let token = read_token(path).or_else(|problem| last.ok_or(problem))?;
                let end = Some(SystemTime::now() + TOKEN_FILE_FOR);
                Ok(Credentials { token: Some(token), identity: None, end })
            }
            Self::Plugin(plugin) => {
                let command = plugin.command.as_deref().ok_or("its exec has no command")?;
                run(command, plugin).map_err(|problem| {
                    format!("the credential plugin {} {problem}", quoted(command))
                })
            }
        }
    }
}

fn read_token(file: &Path) -> Result<String, String> {
    let text = read_text(file).map_err(|error| format!("the token file {error}"))?;
    match text.trim() {
        "" => Err(format!("the token file {} is empty", file.display())),
        token => Ok(token.to_owned()),
    }
}

#[derive(Deserialize)]
struct ExecCredential {
    status: Status,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
    expiration_timestamp: Option<String>,
}

/// Runs a credential plugin. No error quotes its arguments or output, which may hold secrets.
fn run(command: &str, plugin: &ExecConfig) -> Result<Credentials, String> {
    // If standard input is not a terminal, it holds the user's manifests, which the plugin must not
    // consume.
    let is_interactive = plugin.interactive_mode != Some(ExecInteractiveMode::Never)
        && std::io::stdin().is_terminal();
    if !is_interactive && plugin.interactive_mode == Some(ExecInteractiveMode::Always) {
        return Err("needs a terminal, and standard input is none".to_owned());
    }
    let mut request = json!({
        "apiVersion": plugin.api_version,
        "kind": "ExecCredential",
        "spec": {"interactive": is_interactive},
    });
    if let Some(cluster) = &plugin.cluster {
        request["spec"]["cluster"] = json!(cluster);
    }
    let variables = plugin.env.iter().flatten();
    let output = Command::new(command)
        .args(plugin.args.iter().flatten())
        .envs(variables.filter_map(|variable| variable.get("name").zip(variable.get("value"))))
        .env("KUBERNETES_EXEC_INFO", request.to_string())
        .stdin(if is_interactive { Stdio::inherit() } else { Stdio::null() })
        .stderr(Stdio::inherit())
        .output()
        .map_err(|error| {
            let hint = plugin.install_hint.iter().flat_map(|hint| hint.split_whitespace());
            let hint = Vec::from_iter(hint).join(" ");
            format!("cannot be run: {error}. {}", printable(&hint)).trim_end().to_owned()
        })?;
    if !output.status.success() {
        return Err(format!("failed with {}", output.status));
    }
    parse(&output.stdout)
}

/// Parses a plugin's output. Like kubectl, this accepts YAML as well as JSON.
fn parse(output: &[u8]) -> Result<Credentials, String> {
    let ExecCredential { status } =
        serde_saphyr::from_slice(output).map_err(|_| "printed no ExecCredential with a status")?;
    let given = |text: Option<String>| text.filter(|text| !text.is_empty());
    let token = given(status.token);
    let identity = given(status.client_certificate_data).zip(given(status.client_key_data));
    if token.is_none() && identity.is_none() {
        return Err("printed neither a token nor a certificate with its key".to_owned());
    }
    let end = given(status.expiration_timestamp).map(|text| text.parse::<jiff::Timestamp>());
    let end = end.transpose().map_err(|_| "printed an expirationTimestamp that is no time")?;
    Ok(Credentials { token, identity, end: end.map(SystemTime::from) })
}

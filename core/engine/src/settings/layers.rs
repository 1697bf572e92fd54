//! The sources of settings, and how a source with higher precedence overrides the others.

use std::path::PathBuf;

use config::{Value, ValueKind};
use doorward_object::json::FieldPath;
use doorward_object::source::File;

use super::{Settings, SetupError, Table, file};

/// The prefix of the environment variables that hold settings. It has two underscores, because
/// Kubernetes sets `DOORWARD_PORT` for a Service named `doorward`.
const PREFIX: &str = "DOORWARD__";
const STEM: &str = "DOORWARD_";

/// The list settings that an environment variable can give as `a,b`.
const LISTS: [&str; 9] = [
    "check.exclude",
    "enable",
    "policy_files",
    "schemas",
    "state.files",
    "auth.tokens",
    "registration.exclude_namespaces",
    "policy_objects.formats",
    "policy_objects.exception_namespaces",
];

/// Settings whose keys are policy names, where a variable's `_` stands for `-`.
const BY_POLICY: [&str; 3] = ["policies", "overrides", "registration.webhooks"];

const STATE_SOURCES: [&str; 4] = ["files", "kubeconfig", "in_cluster", "eks"];

/// Where settings come from.
#[derive(Clone, Debug, Default)]
pub struct Inputs {
    /// The configuration file.
    pub file: Option<PathBuf>,
    /// The environment. Only variables that begin with `DOORWARD__` are read.
    pub environment: Vec<(String, String)>,
    /// `--policies`
    pub policy_files: Vec<PathBuf>,
    /// `--state`
    pub state_files: Vec<PathBuf>,
    /// `--kubeconfig`
    pub kubeconfig: Option<PathBuf>,
    /// `--context`
    pub context: Option<String>,
    /// `--kubernetes-version`
    pub kubernetes_version: Option<String>,
}

impl Inputs {
    /// Creates inputs from a configuration file and this process's environment.
    pub fn of_process(file: Option<PathBuf>) -> Self {
        let lossy = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
        let variables = std::env::vars_os().map(|(name, value)| (lossy(name), lossy(value)));
        let environment = variables.filter(|(name, _)| name.starts_with(STEM)).collect();
        Self { file, environment, ..Self::default() }
    }

    /// Reads and checks the settings.
    pub fn load(&self) -> Result<Settings, SetupError> {
        let mut tree = self.file.as_deref().map(file::read).transpose()?.unwrap_or_default();
        for layer in [environment(&self.environment)?, self.flags()] {
            drop_replaced_state(&mut tree, &layer);
            merge(&mut tree, layer);
        }
        Settings::from_tree(tree)
    }

    fn flags(&self) -> Table {
        let shown = |path: &PathBuf| path.display().to_string();
        let list = |paths: &[PathBuf]| {
            (!paths.is_empty()).then(|| Vec::from_iter(paths.iter().map(shown)).into())
        };
        let flags: [(&str, &[&str], Option<ValueKind>); 5] = [
            ("--policies", &["policy_files"], list(&self.policy_files)),
            ("--state", &["state", "files"], list(&self.state_files)),
            (
                "--kubeconfig",
                &["state", "kubeconfig"],
                self.kubeconfig.as_ref().map(|path| shown(path).into()),
            ),
            ("--context", &["state", "context"], self.context.clone().map(Into::into)),
            (
                "--kubernetes-version",
                &["kubernetes_version"],
                self.kubernetes_version.clone().map(Into::into),
            ),
        ];
        let mut table = Table::new();
        for (flag, keys, value) in flags {
            if let Some(value) = value {
                insert(&mut table, keys, Value::new(Some(&flag.to_owned()), value));
            }
        }
        table
    }
}

#[doc(hidden)]
impl Settings {
    /// Reads the configuration file of a server that is installed in a cluster.
    pub fn of_server(file: &File) -> Result<Self, SetupError> {
        Self::from_tree(file::yaml(&file.path, &file.text)?)
    }

    /// Adds what a server's settings say of its verdicts, wherever these settings are silent.
    pub fn over_those_of(&self, server: &Self) -> Result<Self, SetupError> {
        const OF_VERDICTS: [&[&str]; 6] = [
            &["enable"],
            &["policies"],
            &["overrides"],
            &["registration", "namespace"],
            &["registration", "exclude_namespaces"],
            &["registration", "webhooks"],
        ];
        let mut tree = Table::new();
        for keys in OF_VERDICTS {
            let path = keys.iter().fold(FieldPath::root(), |path, &key| path.member(key));
            if let Some(value) = server.values_along(&path).nth(keys.len() - 1) {
                insert(&mut tree, keys, value.clone());
            }
        }
        // One pattern of the user's must outrank the server's exact names too.
        if !self.keys.overrides.is_empty() {
            tree.remove("overrides");
        }
        merge(&mut tree, self.tree.clone().into_table().unwrap_or_default());
        Self::from_tree(tree)
    }
}

fn environment(variables: &[(String, String)]) -> Result<Table, SetupError> {
    let mut table = Table::new();
    for (name, text) in variables {
        let Some(path) = name.strip_prefix(PREFIX) else {
            check_spelling(name, variables)?;
            continue;
        };
        let mut keys: Vec<String> = Vec::new();
        for key in path.to_lowercase().split("__") {
            let is_policy = BY_POLICY.contains(&keys.join(".").as_str());
            keys.push(if is_policy { key.replace('_', "-") } else { key.to_owned() });
        }
        let origin = format!("environment variable {name}");
        let value = |kind: ValueKind| Value::new(Some(&origin), kind);
        let value = if text.starts_with(['[', '{']) {
            let read = file::read_yaml(text, &|_| origin.clone());
            read.map_err(|error| SetupError::new(format!("{origin}: {}", error.describe(text))))?
        } else if LISTS.contains(&keys.join(".").as_str()) {
            let items = text.split(',').map(str::trim).filter(|item| !item.is_empty());
            let items = Vec::from_iter(items.map(|item| value(item.into())));
            // An empty list is an error unless it is written as `[]`. An empty Secret must not turn
            // off the tokens, and an unset shell variable must not turn off the policies.
            if items.is_empty() {
                return Err(SetupError::new(format!(
                    "{origin}: is empty; unset it, or give [] for none"
                )));
            }
            value(ValueKind::Array(items))
        } else {
            value(text.as_str().into())
        };
        insert(&mut table, &keys, value);
    }
    Ok(table)
}

/// Rejects a variable that looks like a setting but lacks an underscore. Ignoring a name such as
/// `DOORWARD_AUTH_TOKENS` would silently leave the server without authentication.
fn check_spelling(name: &str, variables: &[(String, String)]) -> Result<(), SetupError> {
    let path = name.strip_prefix(STEM).unwrap_or_default().replace("AUTH_TOKENS", "AUTH__TOKENS");
    let meant = format!("{PREFIX}{path}");
    match path.split_once("__") {
        Some(("AUTH" | "OVERRIDES" | "POLICIES" | "REGISTRATION" | "STATE", _))
            if variables.iter().all(|(other, _)| *other != meant) =>
        {
            Err(SetupError::new(format!("environment variable {name}: is not read; write {meant}")))
        }
        _ => Ok(()),
    }
}

/// Sets the value at the path `keys`. The tables along that path get the value's origin.
fn insert(table: &mut Table, keys: &[impl AsRef<str>], value: Value) {
    let origin = value.origin().map(str::to_owned);
    let wrap = |inner, key: &_| {
        Value::new(origin.as_ref(), Table::from([(AsRef::<str>::as_ref(key).to_owned(), inner)]))
    };
    merge(table, keys.iter().rev().fold(value, wrap).into_table().unwrap_or_default());
}

/// Merges `stronger` into `weaker`. Tables are merged key by key, and any other value replaces the
/// weaker one. The `config` crate merges in the same way, but loses the origin of a table.
fn merge(weaker: &mut Table, stronger: Table) {
    for (key, mut value) in stronger {
        if let (Some(ValueKind::Table(mut merged)), ValueKind::Table(own)) =
            (weaker.remove(&key).map(|earlier| earlier.kind), &mut value.kind)
        {
            merge(&mut merged, std::mem::take(own));
            *own = merged;
        }
        weaker.insert(key, value);
    }
}

/// Only one source of state may be set. So if `layer` chooses a source, the other sources are
/// removed from `weaker`.
fn drop_replaced_state(weaker: &mut Table, layer: &Table) {
    let is_on = |value: &Value| match &value.kind {
        ValueKind::Array(files) => !files.is_empty(),
        _ => value.clone().into_bool().unwrap_or(true),
    };
    let Some(ValueKind::Table(given)) = layer.get("state").map(|state| &state.kind) else { return };
    let is_chosen = |source: &str| given.get(source).is_some_and(is_on);
    if STATE_SOURCES.into_iter().any(is_chosen)
        && let Some(ValueKind::Table(state)) = weaker.get_mut("state").map(|value| &mut value.kind)
    {
        state.retain(|key, _| match key.as_str() {
            "context" => is_chosen("kubeconfig"),
            key => is_chosen(key) || !STATE_SOURCES.contains(&key),
        });
    }
}

//! KubeDirectorApps: their defaults, their internal references, and their protection while a
//! KubeDirectorCluster uses them.

mod change;
mod defaults;
mod rules;

use std::collections::HashSet;
use std::sync::LazyLock;

use doorward_engine::policy::{Context, Declaration, Policy, Rule};
use doorward_engine::state::{Query, StoredObject};
use doorward_object::field::{Edits, Fault, FaultKind};
use doorward_object::json::FieldPath;
use doorward_object::review::Operation::{Create, Delete, Update};
use doorward_object::schema::Resource;
use serde::{Deserialize, Serialize};

use defaults::Defaults;

const GROUP: &str = "kubedirector.hpe.com";
const VERSIONS: &[&str] = &["v1beta1"];

static APPS: LazyLock<Resource> =
    LazyLock::new(|| Resource::new(GROUP, VERSIONS, "KubeDirectorApp", "kubedirectorapps"));
static CLUSTERS: LazyLock<Resource> =
    LazyLock::new(|| Resource::new(GROUP, VERSIONS, "KubeDirectorCluster", "kubedirectorclusters"));

#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub(crate) struct KubeDirectorApp {
    system_namespace: String,
    default_max_log_size_dump: Option<u32>,
}

impl Default for KubeDirectorApp {
    fn default() -> Self {
        Self { system_namespace: "default".to_owned(), default_max_log_size_dump: None }
    }
}

impl Policy for KubeDirectorApp {
    fn declare(&self) -> Declaration {
        let summary =
            "Defaults and checks a KubeDirectorApp, and protects it while a cluster uses it";
        Declaration::new("kubedirector-app", summary)
            .mutates(Rule::new(GROUP, VERSIONS, APPS.plural(), &[Create, Update]))
            .validates(Rule::new(GROUP, VERSIONS, APPS.plural(), &[Create, Update, Delete]))
            .reads(CLUSTERS.clone())
            .reads(APPS.clone())
    }

    fn mutate(&self, context: &Context<'_>, edits: &mut Edits<'_>) -> Result<(), Fault> {
        context.object()?;
        self.defaults().apply(edits)
    }

    fn validate(&self, context: &Context<'_>) -> Result<(), Fault> {
        let operation = context.request().operation();
        if operation == Some(Delete) {
            return self.protect(context, ["metadata", "name"].into(), "deleted");
        }
        let spec = context.object()?.get("spec");
        let is_changed = operation == Some(Update) && self.is_spec_changed(context)?;
        if context.is_terminating_update()
            && !is_changed
            && context.is_unchanged(&["metadata", "annotations"])
        {
            return Ok(());
        }
        rules::check(spec);
        if !is_changed {
            return Ok(());
        }
        // An old object that cannot be read counts as changed. That is reported only if a cluster
        // uses the app.
        self.protect(context, ["spec"].into(), "changed").map_err(|fault| {
            match context.old_object() {
                Err(unreadable) if fault.kind() != FaultKind::Failed => unreadable,
                _ => fault,
            }
        })
    }
}

impl KubeDirectorApp {
    fn defaults(&self) -> Defaults {
        Defaults { max_log_size_dump: self.default_max_log_size_dump }
    }

    fn is_spec_changed(&self, context: &Context<'_>) -> Result<bool, Fault> {
        match context.host.object.zip(context.request().old_object) {
            Some((new, old)) => change::is_spec_changed(new, old, self.defaults()),
            None => Ok(true),
        }
    }

    /// Returns a fault at `field` if any cluster uses the app.
    fn protect(&self, context: &Context<'_>, field: FieldPath, verb: &str) -> Result<(), Fault> {
        let users = self.users(context)?;
        if users.is_empty() {
            return Ok(());
        }
        let problem =
            format!("the app cannot be {verb} while these clusters use it: {}", users.join(", "));
        Err(Fault::new(FaultKind::Forbidden, field, problem))
    }

    /// The clusters that use the app under review, as `namespace/name`, sorted.
    fn users(&self, context: &Context<'_>) -> Result<Vec<String>, Fault> {
        let namespace = context.request().namespace();
        let name = context.request().name();
        if name.is_empty() {
            return Err(Fault::new(
                FaultKind::Unreadable,
                FieldPath::root(),
                "the request names no app",
            ));
        }
        // Only an app in the system namespace can be used by clusters in other namespaces.
        let is_system = namespace == self.system_namespace;
        let everywhere = Query::all(&CLUSTERS);
        let mut clusters = context.find(&if is_system {
            everywhere
        } else {
            everywhere.in_namespace(&namespace)
        })?;
        clusters.retain(|cluster| {
            let is_deleted = cluster
                .json()
                .find(&["metadata", "deletionTimestamp"])
                .is_some_and(|time| !time.is_null());
            !is_deleted && cluster.json().find_str(&["spec", "app"]).is_some_and(|app| app == name)
        });
        let is_undecided =
            |cluster: &StoredObject| catalog(cluster).is_none() && cluster.namespace() != namespace;
        let namesakes = if clusters.iter().any(is_undecided) {
            context.find(&Query::all(&APPS).named(&name))?
        } else {
            Vec::new()
        };
        let has_own: HashSet<_> = namesakes.iter().map(StoredObject::namespace).collect();
        clusters.retain(|cluster| match catalog(cluster).as_deref() {
            Some("local") => cluster.namespace() == namespace,
            Some("system") => is_system,
            Some(_) => false,
            None => cluster.namespace() == namespace || !has_own.contains(&cluster.namespace()),
        });
        let mut users: Vec<_> = clusters
            .iter()
            .map(|cluster| format!("{}/{}", cluster.namespace(), cluster.name()))
            .collect();
        users.sort_unstable();
        Ok(users)
    }
}

fn catalog(cluster: &StoredObject) -> Option<std::borrow::Cow<'_, str>> {
    cluster.json().find_str(&["spec", "appCatalog"])
}

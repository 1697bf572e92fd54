//! The policies that are in force in a live cluster, for `check` and `audit`.

mod installations;

use std::collections::BTreeSet;
use std::fmt::Display;
use std::sync::Arc;

use doorward_core::{EngineBuilder, LiveSettings};
use doorward_engine::Engine;
use doorward_engine::settings::{PolicyConfigMaps, PolicyFormat, Settings};
use doorward_engine::state::{Query, StoredObject};
use doorward_formats::{Found, Reason, Unit, Units, Unrun};
use doorward_kube::policy_objects::WantedKinds;
use doorward_kube::{ApiError, Cluster};
use doorward_object::kubernetes::LabelSelector;
use doorward_object::schema::Resource;
use doorward_object::text::printable;
use doorward_simulator::Note;

use crate::Failure;
use crate::report::{InputError, Report};
use installations::Homes;

/// The label that the manual gives to ConfigMaps of policies.
const USUAL_LABEL: (&str, &str) = ("doorward/policies", "true");

// The flag that turns the cluster's own policies off.
#[derive(clap::Args)]
pub(crate) struct ClusterPoliciesFlag {
    /// With --kubeconfig, do not run the policies that the cluster itself has
    #[arg(long)]
    pub no_cluster_policies: bool,
}

/// What a report must say about the cluster's policies.
#[derive(Default)]
pub(crate) struct Account {
    notes: Vec<Note>,
    /// The resources that the user may not list.
    forbidden: BTreeSet<String>,
    /// What could not be read for any other cause.
    failures: Vec<String>,
}

impl Account {
    /// A missing permission is a warning, since a kubeconfig for lookups need not have these.
    pub fn tell(&self, report: &mut Report) {
        self.notes.iter().cloned().for_each(|note| report.note(note));
        if !self.forbidden.is_empty() {
            let resources = Vec::from_iter(self.forbidden.iter().map(String::as_str)).join(", ");
            report.warn(format!(
                "some of the cluster's own policies may not be run, because you may not list {}. Get that permission, or give --no-cluster-policies",
                printable(&resources)
            ));
        }
        for failure in &self.failures {
            report.input_error(InputError::new(format_args!(
                "cannot read the cluster's own policies: {failure}"
            )));
        }
    }

    /// Returns what was read, or else notes why `what` cannot be read.
    fn take<T: Default>(&mut self, what: impl Display, read: Result<T, ApiError>) -> T {
        read.unwrap_or_else(|error| {
            match error {
                ApiError::Forbidden { resource, .. } => self.forbidden.extend([resource]),
                other => self.failures.push(format!("{what}: {other}")),
            }
            T::default()
        })
    }

    fn add_unrun(&mut self, engine: &Engine, unrun: &[Unrun]) {
        let running = engine
            .policies()
            .iter()
            .filter(|policy| policy.is_found && policy.mode().is_some())
            .count();
        let faulty = unrun.iter().filter(|unrun| unrun.reason.is_fault()).count();
        if running + unrun.len() > 0 {
            let text =
                format!("of the cluster's own policies, {running} ran and {faulty} could not");
            self.notes.insert(0, Note::general(text));
        }
        for Unrun { subject, reason, cause, .. } in unrun {
            let effect = match reason {
                Reason::Unsupported | Reason::Invalid | Reason::Conflict => "is not run",
                Reason::Untrusted | Reason::Replaced => "does not count",
                Reason::Idle => "judges nothing",
                Reason::NotForServer => "runs here, but Doorward's server would not take it over",
            };
            self.notes.push(Note::general(format!(
                "the cluster's {subject} {effect}: {}",
                printable(cause)
            )));
        }
    }
}

/// Reads from one cluster, and keeps account of what it cannot read.
struct Reader<'a> {
    cluster: &'a Cluster,
    account: Account,
}

impl Reader<'_> {
    fn list(&mut self, query: &Query<'_>) -> Vec<StoredObject> {
        self.account.take(query.resource(), self.cluster.list(query))
    }

    fn config_maps(
        &mut self,
        namespace: &str,
        followed: Option<&PolicyConfigMaps>,
    ) -> Vec<Arc<Unit>> {
        let usual = LabelSelector::of_labels(
            [USUAL_LABEL].map(|(key, value)| (key.to_owned(), value.to_owned())).into(),
        );
        let resource = Resource::built_in("", "ConfigMap");
        let query = Query::all(&resource)
            .in_namespace(followed.map_or(namespace, |followed| &followed.namespace))
            .selecting(followed.map_or(&usual, |followed| &followed.selector));
        let mut found = self.list(&query);
        found.retain(|object| followed.is_none_or(|followed| followed.selects(object.json())));
        found.iter().map(|object| Arc::new(Unit::of_config_map(object.json()))).collect()
    }

    /// Also returns the settings of the Doorward that is installed there, if there is one.
    fn find(&mut self, own: &Settings) -> (Found, Option<Settings>) {
        let mut found = Found { tries_files: true, ..Found::default() };
        let served = self.cluster.policy_kinds(&PolicyFormat::ALL.into(), WantedKinds::All);
        let served = self.account.take("its API groups", served);
        if !self.account.failures.is_empty() {
            return (found, None);
        }
        for (group, error) in served.undiscovered {
            self.account.take::<()>(group, Err(error));
        }
        for kind in served.kinds.values() {
            found
                .objects
                .extend(self.account.take(&kind.resource, self.cluster.policy_objects(kind)));
        }
        found.objects.sort_by_key(|object| object.id.tenant().is_some());

        let homes = Homes::find(self);
        let namespace = homes.doorward_namespace().unwrap_or(&own.registration().namespace);
        let (installed, mounted) = homes.doorward(namespace, self).unzip();
        found.config_maps.extend(mounted.map(Arc::new));
        let followed =
            own.policy_config_maps().or(installed.as_ref().and_then(Settings::policy_config_maps));
        if followed.is_some() || installed.is_none() {
            found.config_maps.extend(self.config_maps(namespace, followed));
        }
        if let Some(objects) =
            own.policy_objects().or(installed.as_ref().and_then(Settings::policy_objects))
        {
            found.followed.clone_from(&objects.formats);
            found.exception_namespaces.clone_from(&objects.exception_namespaces);
        }
        let has_exceptions = found.objects.iter().any(|object| object.id.kind == "PolicyException");
        if has_exceptions && !found.followed.contains(&PolicyFormat::Kyverno) {
            found.exception_namespaces.extend(homes.trusted_by_kyverno(self));
        }
        found.refuses_wildcards =
            !installed.iter().chain([own]).any(|settings| settings.registration().allow_wildcards);
        found.gatekeeper_namespace = homes.gatekeeper;
        (found, installed)
    }
}

/// Builds an engine with the user's own policies and the cluster's. Also returns the settings that say
/// which namespaces Doorward covers there.
pub(crate) fn build(
    builder: &EngineBuilder,
    own: &Settings,
    units: &Units,
    cluster: &Cluster,
) -> Result<(Engine, Settings, Account), Failure> {
    let mut reader = Reader { cluster, account: Account::default() };
    let (found, installed) = reader.find(own);
    let mut account = reader.account;
    let build = |settings: Settings| {
        let live = LiveSettings { of_cluster: &settings, of_command: Some(own) };
        let built =
            builder.build_beside(live, units, &found).map_err(|failure| failure.to_string())?;
        Ok::<_, String>((built, settings))
    };
    let as_installed = installed
        .map(|installed| build(own.over_those_of(&installed).map_err(|error| error.to_string())?));
    let ((engine, unrun), settings) = match as_installed {
        Some(Ok(built)) => built,
        // The server may be another release, or have policies compiled in that this program lacks.
        Some(Err(cause)) => {
            let built = build(own.clone()).map_err(Failure::trouble)?;
            account.notes.push(installations::unusable_settings(&cause));
            built
        }
        None => build(own.clone()).map_err(Failure::trouble)?,
    };
    account.add_unrun(&engine, &unrun);
    Ok((engine, settings, account))
}

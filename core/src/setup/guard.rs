//! The policy behind the setting `policy_config_maps`. It refuses a ConfigMap that the server could
//! not load.

use std::sync::Arc;

use doorward_engine::Engine;
use doorward_engine::policy::{Context, Declaration, Policy, Rule};
use doorward_engine::registration::missing_permissions;
use doorward_engine::settings::{
    Bundle, Bundles, PolicyConfigMaps, Settings, SetupError, choose_versions,
};
use doorward_engine::state::Query;
use doorward_object::field::{Fault, FaultKind};
use doorward_object::json::{FieldPath, Json};
use doorward_object::kubernetes::metadata::NAME_LABEL;
use doorward_object::kubernetes::{LabelSelector, Operator};
use doorward_object::review::Operation::{Create, Update};
use doorward_object::schema::Resource;

use super::EngineBuilder;

pub(super) const NAME: &str = "policy-config-maps";

/// More than a connection's thread is allowed, so that a server compiles on another one.
const BUILD_EFFORT: usize = 1 << 30;

pub(super) struct Guard {
    pub builder: EngineBuilder,
    /// The settings in force, with the other ConfigMaps.
    pub settings: Settings,
    pub source: PolicyConfigMaps,
}

impl Policy for Guard {
    fn declare(&self) -> Declaration {
        let own_namespace =
            LabelSelector::default().and(NAME_LABEL, Operator::In, &[&self.source.namespace]);
        let mut declaration =
            Declaration::new(NAME, "Refuses a ConfigMap of policies that would not load")
                .validates(Rule::new("", &["v1"], "configmaps", &[Create, Update]))
                .selecting_namespaces(own_namespace)
                .selecting_objects(self.source.selector.clone())
                .reads(self.source.resource())
                // Any policy that comes later may need its Namespace.
                .reads(Resource::namespaces());
        declaration.traits.knows_updates = false;
        declaration
    }

    fn validate(&self, context: &Context<'_>) -> Result<(), Fault> {
        let is_ours = |object: &Json<'_>| {
            context.request().namespace() == self.source.namespace
                && context.request().name() != self.source.last_good
                && context.labels_match(&self.source.selector, *object)
        };
        let old = context.request().old_object.filter(is_ours);
        let Some(object) = context.host.object.filter(is_ours) else {
            match old {
                Some(_) => context.warn("without its label, the ConfigMap's policies are removed"),
                None => context.skip(|| "the request brings no policies".to_owned()),
            }
            return Ok(());
        };
        // A broken one that is stored must still take a new label, and lose its finalizers.
        if old.is_some() && context.is_unchanged(&["data"]) && context.is_unchanged(&["binaryData"])
        {
            context.skip(|| "the request changes no policies".to_owned());
            return Ok(());
        }
        context.expect_effort(BUILD_EFFORT)?;
        let new = Arc::new(Bundle::of(object));
        let engine = self
            .load(&new, old, context)
            .map_err(|error| Fault::new(FaultKind::Refused, FieldPath::root(), error))?;
        let prefix = Bundle::prefix(&new.name);
        for warning in engine.warnings().iter().filter(|warning| warning.starts_with(&prefix)) {
            context.warn(warning);
        }
        self.check_permissions(&engine, context)
    }
}

impl Guard {
    /// Builds the engine that the server would have once `new` is stored.
    fn load(
        &self,
        new: &Arc<Bundle>,
        old: Option<Json<'_>>,
        context: &Context<'_>,
    ) -> Result<Engine, SetupError> {
        let mut last_good = by_name(self.settings.bundles().iter().cloned());
        let earlier = last_good.remove(&new.name).or(old.map(|old| Arc::new(Bundle::of(old))));
        new.check_against(earlier.as_deref())?;
        let build = |bundles, awaits_templates: bool| {
            let mut settings = self.settings.with_bundles(bundles)?.without_state();
            settings.awaiting_templates = awaits_templates.then(|| new.name.clone());
            self.builder.build(&settings).map(crate::Engine::into_inner)
        };
        last_good.insert(new.name.clone(), Arc::clone(new));
        let in_force = || last_good.values().cloned().collect();
        if let Ok(engine) = build(in_force(), false) {
            return Ok(engine);
        }
        // One `kubectl apply` may hold a ConfigMap that this one needs. That one has either just
        // been stored, or comes next.
        let mut stored = self.stored(context).unwrap_or(last_good.clone());
        stored.insert(new.name.clone(), Arc::clone(new));
        match choose_versions(&last_good, &stored, |bundles| build(bundles, false)) {
            Ok(choice) => Ok(choice.built),
            // A simulation has the whole input, so there nothing comes next.
            Err(error) if context.host.decoder.is_some() => Err(error),
            Err(_) => build(in_force(), true),
        }
    }

    /// Refuses a change with which a policy would deny writes for want of a permission.
    fn check_permissions(&self, engine: &Engine, context: &Context<'_>) -> Result<(), Fault> {
        let Some(source) = context.host.lookups.attempt.source else { return Ok(()) };
        let missing = missing_permissions(engine, source);
        if missing.is_empty() {
            return Ok(());
        }
        let in_force = self.builder.build(&self.settings.without_state()).map_err(Fault::failed)?;
        let missed_already = missing_permissions(&in_force.0, source);
        for permission in missing {
            if permission.blocks_writes && !missed_already.contains(&permission) {
                let problem = format_args!(
                    "{permission}. The policy would deny every write that it matches, so grant that first"
                );
                return Err(Fault::new(FaultKind::Refused, FieldPath::root(), problem));
            }
            context.warn(permission);
        }
        Ok(())
    }

    /// The ConfigMaps as the cluster has them now, or as a simulation's input has them.
    fn stored(&self, context: &Context<'_>) -> Option<Bundles> {
        let unwatched = Resource::built_in("", "ConfigMap");
        let query = Query::all(&unwatched).in_namespace(&self.source.namespace);
        let found = context.host.lookups.find(&query.selecting(&self.source.selector)).ok()?;
        let mut stored = by_name(found.iter().map(|object| Arc::new(Bundle::of(object.json()))));
        stored.remove(&self.source.last_good);
        Some(stored)
    }
}

fn by_name(bundles: impl Iterator<Item = Arc<Bundle>>) -> Bundles {
    bundles.map(|bundle| (bundle.name.clone(), bundle)).collect()
}

//! The policy behind the setting `policy_config_maps`. It refuses a ConfigMap that the server could
//! not load.

use std::sync::Arc;

use doorward_engine::Engine;
use doorward_engine::policy::{Context, Declaration, Policy, Rule};
use doorward_engine::registration::missing_permissions;
use doorward_engine::settings::{PolicyConfigMaps, Settings};
use doorward_engine::state::Query;
use doorward_formats::{LoadFailure, Unit, UnitId, Units, Versions, by_name, choose_versions};
use doorward_object::field::{Fault, FaultKind};
use doorward_object::json::{FieldPath, Json};
use doorward_object::kubernetes::metadata::NAME_LABEL;
use doorward_object::kubernetes::{LabelSelector, Operator};
use doorward_object::review::Operation::{Create, Update};
use doorward_object::schema::Resource;

use super::{Assembled, EngineBuilder};

pub(super) const NAME: &str = "policy-config-maps";

/// More than a connection's thread is allowed, so that a server compiles on another one.
const BUILD_EFFORT: usize = 1 << 30;

pub(super) struct Guard {
    builder: EngineBuilder,
    /// The settings without those from ConfigMaps, and without a source of state.
    settings: Settings,
    /// The units in force that are no ConfigMaps.
    files: Units,
    in_force: Versions,
    source: PolicyConfigMaps,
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
        let new = Arc::new(Unit::of_config_map(object));
        let Assembled { engine, warnings } = self
            .load(&new, old, context)
            .map_err(|error| Fault::new(FaultKind::Refused, FieldPath::root(), error))?;
        for warning in warnings.iter().filter(|warning| warning.unit.as_ref() == Some(&new.id)) {
            context.warn(&warning.text);
        }
        self.check_permissions(&engine, context)
    }
}

impl Guard {
    pub(super) fn new(
        builder: EngineBuilder,
        settings: &Settings,
        units: &Units,
        source: PolicyConfigMaps,
    ) -> Self {
        let (config_maps, files): (Vec<_>, _) =
            units.units.iter().cloned().partition(|unit| matches!(unit.id, UnitId::ConfigMap(_)));
        Self {
            builder,
            settings: settings.without_state(),
            files: Units { units: files, ..Units::default() },
            in_force: by_name(config_maps),
            source,
        }
    }

    fn build(
        &self,
        config_maps: impl IntoIterator<Item = Arc<Unit>>,
        early: Option<&UnitId>,
    ) -> Result<Assembled, LoadFailure> {
        self.builder.assemble(&self.settings, &self.files.with_config_maps(config_maps), early)
    }

    /// Builds the engine that the server would have once `new` is stored.
    fn load(
        &self,
        new: &Arc<Unit>,
        old: Option<Json<'_>>,
        context: &Context<'_>,
    ) -> Result<Assembled, LoadFailure> {
        let name = new.name().into_owned();
        let mut last_good = self.in_force.clone();
        let earlier = last_good.remove(&name).or(old.map(|old| Arc::new(Unit::of_config_map(old))));
        new.check_against(earlier.as_deref())?;
        // The new one comes last, so that it is at fault if it clashes with one in force.
        let beside_the_others = Vec::from_iter(last_good.values().chain([new]).cloned());
        let failure = match self.build(beside_the_others.clone(), None) {
            Ok(assembled) => return Ok(assembled),
            Err(failure) => failure,
        };
        // One `kubectl apply` may hold a ConfigMap that this one needs. That one has either just
        // been stored, or comes next.
        last_good.insert(name.clone(), Arc::clone(new));
        let mut stored = self.stored(context).unwrap_or(last_good.clone());
        stored.insert(name, Arc::clone(new));
        if stored != last_good
            && let Ok(choice) =
                choose_versions(&last_good, &stored, |units| self.build(units, None))
        {
            return Ok(choice.built);
        }
        // A simulation has the whole input, so there nothing comes next.
        if failure.only_lacks_documents && context.host.decoder.is_none() {
            return self.build(beside_the_others, Some(&new.id));
        }
        Err(failure)
    }

    /// Refuses a change with which a policy would deny writes for want of a permission.
    fn check_permissions(&self, engine: &Engine, context: &Context<'_>) -> Result<(), Fault> {
        let Some(source) = context.host.lookups.attempt.source else { return Ok(()) };
        let missing = missing_permissions(engine, source);
        if missing.is_empty() {
            return Ok(());
        }
        let in_force = self.build(self.in_force.values().cloned(), None).map_err(Fault::failed)?;
        let missed_already = missing_permissions(&in_force.engine, source);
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
    fn stored(&self, context: &Context<'_>) -> Option<Versions> {
        let unwatched = Resource::built_in("", "ConfigMap");
        let query = Query::all(&unwatched).in_namespace(&self.source.namespace);
        let found = context.host.lookups.find(&query.selecting(&self.source.selector)).ok()?;
        let mut stored =
            by_name(found.iter().map(|object| Arc::new(Unit::of_config_map(object.json()))));
        stored.remove(&self.source.last_good);
        Some(stored)
    }
}

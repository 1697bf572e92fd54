//! Chooses the version of each policy object that comes into force.
//!
//! A change that does not load leaves the last good version in force. A deletion always counts, because
//! that is how a policy ends under its own engine too.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use doorward_engine::settings::PolicyFormat;

use super::{ObjectId, PolicyObject, Reason, Unrun};
use crate::UnitId;

/// Versions of objects.
pub type ObjectVersions = BTreeMap<Arc<ObjectId>, Arc<PolicyObject>>;

/// The result of [`choose_object_versions`].
pub struct ObjectChoice<T> {
    /// What was built from the chosen versions.
    pub built: T,
    /// The chosen versions.
    pub chosen: ObjectVersions,
    /// Why the stored version of each of these has no effect.
    pub unrun: BTreeMap<Arc<ObjectId>, Unrun>,
}

/// Builds a value from `stored`, with the last good version in place of each change that does not load.
/// `build` also returns the objects that it has left out.
pub fn choose_object_versions<T, E>(
    last_good: &ObjectVersions,
    stored: &ObjectVersions,
    mut build: impl FnMut(Vec<Arc<PolicyObject>>) -> Result<(T, Vec<Unrun>), E>,
) -> Result<ObjectChoice<T>, E> {
    // An object that was deleted and made anew has no earlier version. And the API server runs its own
    // policies as they are stored, whether or not Doorward can.
    let earlier = |id: &Arc<ObjectId>| {
        let is_native = id.format() == Some(PolicyFormat::Kubernetes);
        last_good.get(id).filter(|good| !is_native && good.uid == stored[id].uid)
    };
    let mut chosen = stored.clone();
    let mut unrun = BTreeMap::new();
    // The last build holds what has been compiled, so that the next one can share it.
    let mut _last = None;
    loop {
        let is_changed =
            |id: &Arc<ObjectId>| chosen.get(id).is_some_and(|now| earlier(id) != Some(now));
        // If not all fit, those in force keep their room, and tenants come after all others.
        let mut objects = Vec::from_iter(chosen.values().cloned());
        objects.sort_by_key(|object| (object.id.tenant().is_some(), is_changed(&object.id)));
        let (built, left_out) = build(objects)?;
        let left_out = Vec::from_iter(left_out.into_iter().filter_map(|unrun| match &unrun.unit {
            UnitId::Object(id) => Some((Arc::clone(id), unrun)),
            _ => None,
        }));
        let changes = BTreeSet::from_iter(chosen.keys().filter(|id| is_changed(id)).cloned());
        let refused = to_refuse(&left_out, &changes);
        if refused.is_empty() {
            for (id, cause) in left_out {
                // Only a version that has loaded can be a last good one.
                if cause.reason != Reason::Idle {
                    chosen.remove(&id);
                }
                unrun.entry(id).or_insert(cause);
            }
            return Ok(ObjectChoice { built, chosen, unrun });
        }
        for (id, cause) in refused {
            match earlier(&id) {
                Some(good) => chosen.insert(Arc::clone(&id), Arc::clone(good)),
                None => chosen.remove(&id),
            };
            unrun.insert(id, cause);
        }
        _last = Some(built);
    }
}

/// The changes to take back next. Those that fail by themselves go first, because the faults of the others
/// may only follow from theirs. Last goes a template whose change breaks a constraint that is in force.
fn to_refuse(
    left_out: &[(Arc<ObjectId>, Unrun)],
    changes: &BTreeSet<Arc<ObjectId>>,
) -> Vec<(Arc<ObjectId>, Unrun)> {
    for reasons in [&[Reason::Unsupported, Reason::Invalid][..], &[Reason::Conflict]] {
        let faulty = left_out
            .iter()
            .filter(|(id, cause)| changes.contains(id) && reasons.contains(&cause.reason));
        let faulty = Vec::from_iter(faulty.cloned());
        if !faulty.is_empty() {
            return faulty;
        }
    }
    let templates = changes.iter().filter(|id| id.kind == "ConstraintTemplate");
    let blamed = templates.filter_map(|template| {
        let (constraint, cause) = left_out.iter().find(|(id, cause)| {
            cause.reason.is_fault() && id.kind.to_lowercase() == template.name
        })?;
        let unit = UnitId::Object(Arc::clone(template));
        let cause = format_args!("{constraint} would no longer load: {}", cause.cause);
        Some((Arc::clone(template), Unrun::of(&unit, ("", ""), Reason::Conflict, cause)))
    });
    blamed.collect()
}

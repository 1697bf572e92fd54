//! Keeps the webhooks of a managed configuration current.
//!
//! Whoever installs Doorward creates the configuration with one *anchor*: a webhook without rules,
//! which says how the API server reaches Doorward. Every replica then writes its own webhooks beside
//! it, and each write replaces the whole list at once.
//!
//! Replicas may want different rules, during a rollout or while a change reaches them one by one. So
//! a replica adds what it lacks at once, but only *proposes* to take anything away. Any replica that
//! wants something else withdraws the proposal. One that stands for some seconds is carried out. A
//! webhook that another version of the program may not serve is only proposed, too.

mod entries;

use std::time::{Duration, Instant};

use doorward_core::internal::registration::Webhook;
use doorward_core::internal::serve::Phase;
use doorward_core::internal::state::Watched;
use doorward_core::{Query, Resource};
use serde_json::{Value, json};

use crate::registration::ANCHOR;
use crate::{ApiError, Cluster, Write};
use entries::{entry, is_managed, widened};

/// The annotations hold a digest of the webhooks that were last written whole, and of those that a
/// replica proposes.
const SETTLED: &str = "doorward/settled";
const PROPOSED: &str = "doorward/proposed";

/// Several times as long as a replica takes to see a proposal.
const GRACE: Duration = Duration::from_secs(4);

/// How long a replica waits before it repeats a proposal.
const PAUSE: Duration = Duration::from_secs(30);

/// What is known of a managed configuration.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// The configuration has not been read.
    Unknown,
    /// It does not exist or has no anchor, so it is left alone.
    Absent,
    /// It has all that this replica needs.
    Current,
    /// It has just been given what this replica needs.
    Updated,
}

/// The keeper of one configuration.
pub struct Registrar {
    phase: Phase,
    /// The digest that this replica last proposed, and when.
    proposal: Option<(String, Instant)>,
    /// The configuration's `resourceVersion`, and when this replica first saw it.
    version: Option<(Value, Instant)>,
    /// The digest for which this replica has widened the webhooks since they were last settled.
    widened_for: Option<String>,
}

impl Registrar {
    /// Creates the keeper of this phase's configuration.
    pub fn new(phase: Phase) -> Self {
        Self { phase, proposal: None, version: None, widened_for: None }
    }

    /// Looks at the configuration `name` once, and writes to it if it must. Call this at least once
    /// a second.
    pub fn step(
        &mut self,
        cluster: &Cluster,
        name: &str,
        wanted: &[Webhook],
    ) -> Result<Standing, ApiError> {
        let kind = if self.phase == Phase::Mutate {
            "MutatingWebhookConfiguration"
        } else {
            "ValidatingWebhookConfiguration"
        };
        let (group, plural) = ("admissionregistration.k8s.io", kind.to_lowercase() + "s");
        let resource = Resource::new(group, &["v1"], kind, &plural)
            .watching(Watched { namespace: None, name: Some(name.to_owned()) });
        let Some(found) = cluster.followed(&Query::all(&resource)) else {
            return Ok(Standing::Unknown);
        };
        let Some(stored) = found.first() else { return Ok(Standing::Absent) };
        let mut object: Value =
            serde_json::from_str(stored.json().raw()).map_err(ApiError::unusable)?;
        let before = object.clone();
        let standing =
            self.revise(&mut object, wanted, Instant::now()).map_err(ApiError::unusable)?;
        if object != before {
            (object["apiVersion"], object["kind"]) = (format!("{group}/v1").into(), kind.into());
            cluster.write(Write::Update, &resource, &object)?;
        }
        Ok(standing)
    }

    fn revise(
        &mut self,
        object: &mut Value,
        wanted: &[Webhook],
        now: Instant,
    ) -> serde_json::Result<Standing> {
        let live = object["webhooks"].as_array().cloned().unwrap_or_default();
        let anchor_name = format!("{ANCHOR}.{}.doorward", self.phase);
        let Some(anchor) = live.iter().find(|it| it["name"] == anchor_name) else {
            return Ok(Standing::Absent);
        };
        let wanted = Vec::from_iter(wanted.iter().filter(|it| it.phase == self.phase));
        let exact: Vec<_> = wanted.iter().map(|it| entry(it, anchor)).collect::<Result<_, _>>()?;
        let digest = digest_of(&exact);
        let annotation = |key| object["metadata"]["annotations"][key].as_str();
        let (settled, proposed) = (annotation(SETTLED), annotation(PROPOSED));
        let whole = || [anchor.clone()].into_iter().chain(exact.iter().cloned()).collect();
        if settled.is_some() {
            self.widened_for = None;
        }
        let stood_for = self.age_of(&object["metadata"]["resourceVersion"], now);

        // The first write takes over from any webhooks that were registered by other means.
        if settled.is_none() && !live.iter().any(is_managed) && !exact.is_empty() {
            write(object, Some(whole()), Some(&digest), None);
            return Ok(Standing::Updated);
        }
        // AKS adds requirements of its own to every selector, and would add them again without end.
        let has_own_selectors = settled.or(self.widened_for.as_deref()) == Some(&digest);
        if let Some(wider) = widened(&live, &wanted, anchor, !has_own_selectors)? {
            self.widened_for = Some(digest);
            self.proposal = None;
            write(object, Some(wider), None, None);
            return Ok(Standing::Updated);
        }
        let is_pausing =
            self.proposal.as_ref().is_some_and(|it| it.0 == digest && now - it.1 < PAUSE);
        let settled = settled.map(str::to_owned);
        match proposed {
            Some(other) if other != digest => write(object, None, settled.as_deref(), None),
            _ if settled.as_ref() == Some(&digest) && live.len() == exact.len() + 1 => {
                self.proposal = None;
            }
            Some(_) if stood_for >= GRACE => {
                write(object, Some(whole()), Some(&digest), None);
                return Ok(Standing::Updated);
            }
            // The proposal may be that of another replica that wants the same.
            Some(_) => self.proposal = Some((digest, now)),
            None if is_pausing => {}
            None => {
                write(object, None, settled.as_deref(), Some(&digest));
                self.proposal = Some((digest, now));
            }
        }
        Ok(Standing::Current)
    }

    /// How long nobody has written to the configuration. A proposal that is withdrawn and made again
    /// between two looks differs in nothing but this version.
    fn age_of(&mut self, version: &Value, now: Instant) -> Duration {
        self.version.take_if(|it| it.0 != *version);
        now - self.version.get_or_insert_with(|| (version.clone(), now)).1
    }

    /// Call this when a write has failed, so that what it held is written again.
    pub fn forget_write(&mut self) {
        (self.proposal, self.widened_for) = (None, None);
    }
}

fn digest_of(webhooks: &[Value]) -> String {
    let digest = openssl::sha::sha256(json!(webhooks).to_string().as_bytes());
    digest[..8].iter().map(|byte| format!("{byte:02x}")).collect()
}

fn write(
    object: &mut Value,
    webhooks: Option<Vec<Value>>,
    settled: Option<&str>,
    proposed: Option<&str>,
) {
    if let Some(webhooks) = webhooks {
        object["webhooks"] = webhooks.into();
    }
    let mut annotations =
        object["metadata"]["annotations"].as_object().cloned().unwrap_or_default();
    for (key, digest) in [(SETTLED, settled), (PROPOSED, proposed)] {
        match digest {
            Some(digest) => annotations.insert(key.to_owned(), digest.into()),
            None => annotations.remove(key),
        };
    }
    object["metadata"]["annotations"] = annotations.into();
}

#[cfg(test)]
mod tests {
    use doorward_core::internal::registration::Registration;
    use doorward_core::{Engine, Settings};

    use super::*;

    fn replica(settings: &str) -> (Registrar, Vec<Webhook>) {
        let settings = Settings::from_yaml(settings).unwrap();
        let engine = Engine::builder().build(&settings).unwrap();
        let registration = Registration::new(engine.policies(), &settings, None);
        (Registrar::new(Phase::Validate), registration.webhooks().unwrap().to_vec())
    }

    /// Runs the replicas for some seconds, and returns each list of webhooks that they write.
    fn run(
        replicas: &mut [(Registrar, Vec<Webhook>)],
        object: &mut Value,
        clock: &mut Instant,
        seconds: u32,
    ) -> Vec<String> {
        let mut written = Vec::new();
        for _ in 0..seconds {
            *clock += Duration::from_secs(1);
            for (registrar, wanted) in &mut *replicas {
                let before = object.clone();
                registrar.revise(object, wanted, *clock).unwrap();
                if *object != before {
                    let version = &mut object["metadata"]["resourceVersion"];
                    *version = (version.as_u64().unwrap_or(0) + 1).into();
                }
                let all = object["webhooks"].as_array().unwrap()[1..].iter();
                let described = all.map(|it| {
                    format!("{} {}", it["clientConfig"]["url"], it["failurePolicy"])
                        .replace('"', "")
                });
                written.extend(
                    (object["webhooks"] != before["webhooks"])
                        .then(|| Vec::from_iter(described).join(", ")),
                );
            }
        }
        written
    }

    fn anchored() -> Value {
        let anchor = json!({"name": "anchor.validate.doorward", "clientConfig": {"url": "/validate/anchor"}});
        json!({"metadata": {}, "webhooks": [anchor]})
    }

    const OLD: &str = "enable: [pod-decoration, pod-security]";

    #[test]
    fn two_versions_keep_the_union_until_one_is_gone() {
        let (object, clock) = (&mut anchored(), &mut Instant::now());
        let new = "{enable: [pod-decoration, kubedirector-app], policies: {pod-decoration: &warn {mode: warn}, kubedirector-app: *warn}}";
        let mut replicas = [replica(OLD), replica(new)];
        assert_eq!(
            run(&mut replicas[..1], object, clock, 60),
            ["/validate/pod-decoration Fail, /validate/pod-security Fail"]
        );
        assert_eq!(
            run(&mut replicas, object, clock, 300),
            [
                "/validate/pod-decoration Fail, /validate/pod-security Fail, /validate/kubedirector-app Ignore"
            ]
        );
        assert_eq!(
            run(&mut replicas[1..], object, clock, 60),
            ["/validate/kubedirector-app Ignore, /validate/pod-decoration Ignore"]
        );
        let settled = object.clone();
        run(&mut replicas[1..], object, clock, 60);
        assert_eq!(*object, settled);
    }

    #[test]
    fn two_new_replicas_neither_outvote_an_old_one_nor_send_it_what_it_may_not_serve() {
        let (object, clock) = (&mut anchored(), &mut Instant::now());
        let new = "enable: [kubedirector-app]";
        let mut replicas = [replica(new), replica(new), replica(OLD)];
        run(&mut replicas[2..], object, clock, 60);
        assert_eq!(run(&mut replicas, object, clock, 300), [""; 0]);
        assert_eq!(run(&mut replicas[..2], object, clock, 35), ["/validate/kubedirector-app Fail"]);
    }

    #[test]
    fn an_edited_selector_stays_until_the_annotation_is_removed() {
        let (object, clock) = (&mut anchored(), &mut Instant::now());
        let replicas = &mut [replica(OLD)];
        run(replicas, object, clock, 1);
        let written = object["webhooks"].clone();
        object["webhooks"][1]["objectSelector"] = json!({"matchLabels": {"a": "b"}});
        assert_eq!(run(replicas, object, clock, 60), [""; 0]);
        object["metadata"]["annotations"] = json!({});
        run(replicas, object, clock, 6);
        assert_eq!(object["webhooks"], written);
    }
}

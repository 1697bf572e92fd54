//! Conversion between the versions of a kind, for a policy whose rules name another version.

use std::sync::Arc;

use doorward_object::schema::{BuiltIn, Kind, TypeName, Typed};
use serde_json::{Value, json};

use super::defaults::{self, Unknown, child};
use super::{ManifestError, Model, Served};

const CPU_TARGET: &str = "targetCPUUtilizationPercentage";

impl Served {
    /// The same kind in another version, if the conversion needs no cluster.
    pub(crate) fn in_version(&self, version: &str) -> Option<Self> {
        let of = TypeName { version, ..self.kind.type_name() };
        let kind = Kind::new(of, self.kind.resource.plural(), self.kind.is_namespaced);
        if let Some(definition) = self.definition() {
            return Some(Self {
                kind,
                model: Model::Custom(Arc::new(definition.in_version(version)?)),
            });
        }
        let is_described =
            |of| BuiltIn::find(of).is_some_and(|built_in| built_in.structure.is_some());
        if !is_described(of) || !is_described(self.kind.type_name()) {
            return None;
        }
        let own = Self::by_table(self.kind.clone());
        let other = Self::by_table(kind);
        let is_alike =
            Typed::Structure(own.structure()?).is_like(Typed::Structure(other.structure()?));
        (is_alike || self.is_autoscaler()).then_some(other)
    }

    fn is_autoscaler(&self) -> bool {
        self.is("autoscaling", "HorizontalPodAutoscaler")
    }

    /// Converts an object from another version into this one. `earlier` is the same object as it
    /// last was in this version, and supplies what the other version cannot hold.
    pub(super) fn convert(
        &self,
        mut object: Value,
        earlier: Option<&Value>,
    ) -> Result<Value, ManifestError> {
        let of = self.kind.type_name();
        if let Some(members) = object.as_object_mut() {
            members.insert("apiVersion".to_owned(), of.api_version().into());
        }
        if self.is_autoscaler() && child(&mut object, "spec").is_object() {
            object["status"] = earlier.map_or(Value::Null, |earlier| earlier["status"].clone());
            match of.version {
                "v1" => keep_only_cpu(&mut object["spec"]),
                _ => restore_metrics(
                    &mut object["spec"],
                    earlier.map_or(&Value::Null, |earlier| &earlier["spec"]),
                ),
            }
        }
        defaults::fill(&mut object, self, Unknown::Dropped)?;
        Ok(object)
    }
}

fn is_cpu_target(metric: &Value) -> bool {
    let resource = &metric["resource"];
    metric["type"] == "Resource"
        && resource["name"] == "cpu"
        && resource["target"]["averageUtilization"].is_number()
}

fn keep_only_cpu(spec: &mut Value) {
    let cpu =
        spec["metrics"].as_array().and_then(|all| all.iter().find(|metric| is_cpu_target(metric)));
    spec[CPU_TARGET] = cpu
        .map_or(Value::Null, |metric| metric["resource"]["target"]["averageUtilization"].clone());
}

fn restore_metrics(spec: &mut Value, earlier: &Value) {
    let mut metrics = earlier["metrics"].as_array().cloned().unwrap_or_default();
    let place = metrics.iter().position(is_cpu_target);
    let target = spec.get(CPU_TARGET).map(|percent| {
        json!({"type": "Resource", "resource": {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": percent}}})
    });
    let range = place.map_or(metrics.len()..metrics.len(), |place| place..place + 1);
    metrics.splice(range, target);
    (spec["metrics"], spec["behavior"]) = (metrics.into(), earlier["behavior"].clone());
}

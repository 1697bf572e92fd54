//! Random changes to an object, guided by the API server's OpenAPI document.

use fastrand::Rng;
use serde_json::{Map, Value, json};

/// Fields that 1.34 drops because their feature gates are off, an alias, and those that only the
/// server sets.
const NEVER_ADDED: &str = "fileKeyRef hostnameOverride restartPolicyRules stopSignal podCertificate clusterTrustBundle \
    tolerance serviceAccount status apiVersion kind uid resourceVersion selfLink generation creationTimestamp deletionTimestamp \
    deletionGracePeriodSeconds managedFields";

const WORDS: &str = "a b app other x1 9a a.b A_b Not Valid! -a a- . .. / /a /a/../b a/b a//b * *.example */* 0 1 -1 80 50% 101% 0% \
    example.com/a kubernetes.io/a k8s.io/a cpu memory storage pods hugepages-2Mi example.com/gpu ephemeral-storage requests.cpu \
    192.0.2.9 127.0.0.1 0.0.0.0 10.0.0.77 2001:db8::1 192.0.2.0/24 192.0.2.9/24 None https://a.example http://a.example a@b.example \
    1Gi 100m 1.5 1e3 90s 2026-03-01 2026-03-01T12:00:00Z YQ== 00:11:22:33:44:55 v1 apps/v1 metadata.name status.podIP limits.cpu \
    In NotIn Exists DoesNotExist Always Never Localhost RuntimeDefault Unconfined linux windows @daily UTC default high system-node-critical";

const NUMBERS: [i64; 16] =
    [-1, 0, 0, 1, 1, 2, 3, 10, 101, 511, 512, 3601, 30080, 65536, 100_001, 1 << 31];

pub struct Changer<'a> {
    pub random: &'a mut Rng,
    /// The `components.schemas` of the document.
    pub schemas: &'a Value,
}

/// A value within an object: its JSON pointer and its schema.
type Place<'a> = (String, &'a Value);

impl<'a> Changer<'a> {
    /// Makes one change, and returns the pointer to it.
    pub fn change(&mut self, object: &mut Value, schema: &'a Value) -> String {
        let (mut places, mut words) = (Vec::new(), Vec::new());
        self.collect(object, (String::new(), schema), &mut places, &mut words);
        let (pointer, schema) = places.swap_remove(self.random.usize(..places.len()));
        let value = object.pointer_mut(&pointer).unwrap();
        match (self.random.u8(..20), value) {
            (0, value) if !pointer.is_empty() => {
                *value = self.pick(&[
                    json!(null),
                    json!(true),
                    json!(7),
                    json!("a"),
                    json!([]),
                    json!({}),
                ])
            }
            (1, Value::Object(members)) => drop(members.insert("unheardOf".into(), json!(1))),
            (2..=6, Value::Object(members)) => {
                let names = members.keys().filter(|it| {
                    !pointer.is_empty() || !["apiVersion", "kind"].contains(&it.as_str())
                });
                if let Some(name) = self.random.choice(Vec::from_iter(names.cloned())) {
                    members.shift_remove(&name);
                }
            }
            (_, Value::Object(members)) => self.add_member(members, schema, &words, 0),
            (..=5, Value::Array(items)) if !items.is_empty() => {
                drop(items.remove(self.random.usize(..items.len())))
            }
            (..=10, Value::Array(items)) if !items.is_empty() => items.push(self.pick(items)),
            (11, Value::Array(items)) => items.reverse(),
            (_, Value::Array(items)) => items.push(self.make(&schema["items"], &words, 0)),
            (_, value) => *value = self.make(schema, &words, 0),
        }
        pointer
    }

    fn pick<T: Clone>(&mut self, all: &[T]) -> T {
        all[self.random.usize(..all.len())].clone()
    }

    fn resolved(&self, schema: &'a Value) -> &'a Value {
        match schema["$ref"].as_str().or(schema["allOf"][0]["$ref"].as_str()) {
            Some(target) => &self.schemas[target.rsplit('/').next().unwrap()],
            None => schema,
        }
    }

    fn collect(
        &self,
        value: &Value,
        (pointer, schema): Place<'a>,
        places: &mut Vec<Place<'a>>,
        words: &mut Vec<String>,
    ) {
        let schema = self.resolved(schema);
        for (index, item) in value.as_array().into_iter().flatten().enumerate() {
            self.collect(item, (format!("{pointer}/{index}"), &schema["items"]), places, words);
        }
        for (name, member) in value.as_object().into_iter().flatten() {
            let inner = schema["properties"].get(name).unwrap_or(&schema["additionalProperties"]);
            self.collect(
                member,
                (format!("{pointer}/{}", name.replace('/', "~1")), inner),
                places,
                words,
            );
        }
        words.extend(value.as_str().map(str::to_owned));
        if !["/apiVersion", "/kind", "/metadata/namespace"].contains(&&*pointer) {
            // A structure with many fields gets more of the changes.
            let weight = 1 + schema["properties"].as_object().map_or(0, Map::len) / 4;
            places.extend(std::iter::repeat_n((pointer, schema), weight));
        }
    }

    fn add_member(
        &mut self,
        members: &mut Map<String, Value>,
        schema: &'a Value,
        words: &[String],
        depth: usize,
    ) {
        let Some(properties) = schema["properties"].as_object() else {
            members
                .insert(self.word(words), self.make(&schema["additionalProperties"], words, depth));
            return;
        };
        let is_reference = properties.contains_key("name") && !properties.contains_key("labels");
        let is_wanted = |name: &str| match name {
            "kind" | "apiVersion" | "uid" => is_reference,
            "namespace" => !properties.contains_key("labels"),
            "restartPolicy" => !properties.contains_key("image"),
            "image" => !properties.contains_key("emptyDir"),
            _ => !NEVER_ADDED.split_whitespace().any(|it| it == name),
        };
        if let Some((name, inner)) = self
            .random
            .choice(Vec::from_iter(properties.iter().filter(|(name, _)| is_wanted(name))))
        {
            members.insert(name.clone(), self.make(inner, words, depth + 1));
        }
    }

    fn word(&mut self, words: &[String]) -> String {
        match self.random.u8(..20) {
            0 => String::new(),
            1 => "a".repeat(self.pick(&[16, 53, 63, 64, 254])),
            2..=7 => self.pick(words),
            8..=10 => self.pick(&["a", "b", "other"]).to_owned(),
            _ => self.pick(&Vec::from_iter(WORDS.split_whitespace())).to_owned(),
        }
    }

    fn make(&mut self, schema: &'a Value, words: &[String], depth: usize) -> Value {
        let is_quantity = schema.to_string().contains("resource.Quantity")
            || schema["oneOf"][1]["type"] == "number";
        let schema = self.resolved(schema);
        if let Some(choices) = schema["enum"].as_array().filter(|_| self.random.u8(..8) > 0) {
            return self.pick(choices);
        }
        match schema["type"].as_str() {
            Some("object") => {
                let mut members = Map::new();
                for name in
                    schema["required"].as_array().into_iter().flatten().flat_map(Value::as_str)
                {
                    members.insert(
                        name.to_owned(),
                        self.make(&schema["properties"][name], words, depth + 1),
                    );
                }
                for _ in 0..self.random.usize(..=3_usize.saturating_sub(depth / 2)) {
                    self.add_member(&mut members, schema, words, depth + 1);
                }
                members.into()
            }
            Some("array") => (0..self.pick(&[0, 1, 1, 1, 2]))
                .map(|_| self.make(&schema["items"], words, depth + 1))
                .collect(),
            Some("boolean") => self.random.bool().into(),
            Some("integer" | "number") => self.pick(&NUMBERS).into(),
            Some("string") => self.word(words).into(),
            _ if is_quantity && self.random.u8(..8) > 0 => {
                self.pick(&["0", "-1", "1", "1.5", "100m", "5", "2Mi", "1Gi", "2Ti"]).into()
            }
            _ if self.random.bool() => self.pick(&NUMBERS).into(),
            _ => self.word(words).into(),
        }
    }
}

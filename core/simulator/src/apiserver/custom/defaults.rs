//! The `default`s in a CRD's schema, judged as the values that they will become.

use std::time::Instant;

use doorward_cel::Meter;
use doorward_engine::DEFAULT_TIMEOUT;
use doorward_engine::state::StoredObject;
use doorward_object::field::{Cause, Fault, Field};
use doorward_object::json::{Document, Json, JsonKind};
use doorward_object::schema::{KubernetesVersion, Schema};
use doorward_object::work::{Account, Allowance};
use serde_json::json;

use super::prune::{self, Place};
use super::{BUDGET, Definition, keyword_of, rules, values};
use crate::apiserver::{Note, strict};

/// Judges the defaults of one CRD. The paths of all faults begin at the default.
pub(in crate::apiserver) struct Defaults {
    definition: Definition,
    version: KubernetesVersion,
    account: Account<'static>,
}

/// A place in a schema that has a default.
#[derive(Clone, Copy)]
pub(in crate::apiserver) struct Position<'a> {
    pub schema: Json<'a>,
    pub default: Json<'a>,
    pub is_root: bool,
}

impl Position<'_> {
    /// The fields of the default that its schema does not describe.
    pub(in crate::apiserver) fn unknown_fields(self) -> Vec<Fault> {
        // A `format` or an int-or-string admits a list, and nothing describes the objects in that.
        let schema = Schema::Custom(self.schema);
        let has_stray_fields = self.default.kind() == JsonKind::List
            && (!schema.text("format").is_empty() || schema.affirms("x-kubernetes-int-or-string"))
            && keyword_of(schema, "items").is_none()
            && !schema.affirms("x-kubernetes-preserve-unknown-fields")
            && self.default.descendants().any(|value| value.members().next().is_some());
        Field::all_faults_of(self.default, |field| {
            if has_stray_fields {
                field.invalid("is a list of objects, but its schema has no items");
            }
            prune::report(field, self.place(), |_| ());
        })
    }

    fn place(&self) -> Place<'_> {
        let schema = Schema::Custom(self.schema);
        if self.is_root { Place::root(schema) } else { Place::of(schema) }
    }
}

impl Defaults {
    pub(in crate::apiserver) fn of(definition: Json<'_>, version: KubernetesVersion) -> Self {
        let account = Account::new(Allowance::Full);
        account.end_at(Instant::now() + DEFAULT_TIMEOUT);
        let definition = Definition::new(StoredObject::new(definition.to_document()), "");
        Self { definition, version, account }
    }

    /// What the keywords of the schema refuse in the default.
    pub(in crate::apiserver) fn invalid_values(&self, at: Position<'_>) -> Vec<Fault> {
        let meter = &Meter::new(&self.account, BUDGET);
        // 1.34 already knows the formats of 1.35, and withholds them only from objects.
        let version = if self.version == KubernetesVersion(34) {
            KubernetesVersion(35)
        } else {
            self.version
        };
        let judge = values::Judge { meter, version, is_default: true };
        let mut faults = Field::all_faults_of(at.default, |field| {
            values::check(field, Schema::Custom(at.schema), None, judge);
            if at.is_root {
                values::check_embedded(field);
            }
        });
        faults.extend(without_unknown_fields(at.default, |field| {
            prune::report(field, at.place(), strict::check_metadata);
        }));
        faults
    }

    /// The rules that the default breaks, either as an unchanged value or as a new one.
    pub(in crate::apiserver) fn broken_rules(
        &self,
        at: Position<'_>,
        notes: &mut Vec<Note>,
    ) -> Vec<Fault> {
        let schema = Schema::Custom(at.schema);
        let mut faults = Vec::new();
        for old in [Some(at.default), None] {
            let meter = &Meter::new(&self.account, BUDGET);
            let definition = &self.definition;
            faults.extend(rules::faults_of_part(definition, at.default, old, schema, meter, notes));
        }
        faults
    }

    /// What is wrong with an embedded resource that has only this default. `steps` lead to it from
    /// the resource, and begin with `apiVersion`, `kind` or `metadata`. `None` is a list's item.
    pub(in crate::apiserver) fn invalid_identity(
        default: Json<'_>,
        steps: &[Option<&str>],
    ) -> Vec<Fault> {
        let Some((Some(member), inner)) = steps.split_first() else { return Vec::new() };
        let wrap = |value, step: &Option<&str>| match *step {
            Some(name) => json!({name: value}),
            None => json!([value]),
        };
        let mut resource = json!({"apiVersion": "v1", "kind": "Resource"});
        resource[member] = inner.iter().rfold(default.to_tree().unwrap_or_default(), wrap);
        let Ok(resource) = Document::parse(resource.to_string()) else { return Vec::new() };
        without_unknown_fields(resource.root(), |resource| {
            strict::check_metadata(resource.get("metadata"));
            values::check_embedded(resource);
        })
    }
}

/// In the metadata of a default, the API server minds the types but no unknown field.
fn without_unknown_fields(value: Json<'_>, check: impl FnOnce(Field<'_>)) -> Vec<Fault> {
    let ((), mut faults) = Field::faults_of(value, check);
    faults.retain(|fault| fault.detail.cause != Cause::UnknownField);
    faults
}

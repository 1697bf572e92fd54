//! The entries of a rule's `context`, which give names to values.

mod api_path;
mod lookup;

use doorward_jmespath::{Error, Root, Value};
use doorward_object::field::{FaultKind, Field};
use doorward_object::kubernetes::Check;

use super::read::Reader;
use super::scope::{Scope, dotted};
use super::template::{Query, Template};
use lookup::Lookup;

pub(super) struct Entry {
    /// Its name, which dots may part.
    pub path: Vec<String>,
    source: Source,
    query: Option<Query>,
    default: Option<Template>,
}

enum Source {
    /// The query runs over all other names.
    Scope,
    Value(Template),
    Lookup(Lookup),
}

impl Entry {
    pub(super) fn read_all(list: Field<'_>, reader: &mut Reader<'_>) -> Vec<Self> {
        list.set_items().map(|field| Self::read(field, reader)).collect()
    }

    fn read(field: Field<'_>, reader: &mut Reader<'_>) -> Self {
        const SOURCES: [&str; 5] =
            ["variable", "configMap", "apiCall", "imageRegistry", "globalReference"];
        field.allow_only(&[&["name"][..], &SOURCES].concat());
        Check::Req.apply(field.get("name"));
        if SOURCES.iter().filter(|source| field.get(source).is_set()).count() != 1 {
            field
                .fault(FaultKind::Required, "needs exactly one of variable, configMap and apiCall");
        }
        reader
            .refuse(field.get("imageRegistry"), "calls no registry; leave this policy to Kyverno");
        reader.refuse(
            field.get("globalReference"),
            "has no GlobalContextEntry; read the objects with an apiCall",
        );
        let (options, source) = if let Some(call) = field.get("apiCall").if_set() {
            (call, Source::Lookup(Lookup::of_call(call, reader)))
        } else if let Some(map) = field.get("configMap").if_set() {
            (map, Source::Lookup(Lookup::of_config_map(map, reader)))
        } else {
            let variable = field.get("variable").allow_only(&["value", "jmesPath", "default"]);
            let value =
                variable.get("value").if_set().map(|value| Template::read(value, reader.outline));
            (variable, value.map_or(Source::Scope, Source::Value))
        };
        Self {
            path: dotted(&field.get("name").text()),
            source,
            query: Query::read(options.get("jmesPath"), reader.outline),
            default: options
                .get("default")
                .if_set()
                .map(|default| Template::read(default, reader.outline)),
        }
    }

    /// Returns `None` for a lookup in a test that has no objects to look in.
    pub(super) fn load<'a>(&self, scope: Scope<'_, 'a>) -> Result<Option<Value<'a>>, Error> {
        let default = self.default.as_ref().map(|default| default.fill(scope)).transpose()?;
        let default = default.filter(|default| !default.is_null());
        let searched = |value: Value<'a>| match &self.query {
            Some(query) => query.search(Root::Value(value), scope),
            None => Ok(value),
        };
        let result = match &self.source {
            Source::Lookup(_) if scope.run().test.is_some_and(|test| !test.has_cluster) => {
                return Ok(None);
            }
            Source::Lookup(lookup) => {
                return match (lookup.find(scope), default) {
                    (Err(Error::Failed(_)), Some(default)) => Ok(Some(default)),
                    (found, _) => {
                        found.and_then(searched).map(Some).map_err(|error| self.blamed(error))
                    }
                };
            }
            Source::Value(value) => {
                searched(value.fill(scope).map_err(|error| self.blamed(error))?)
            }
            Source::Scope => match self.query.as_ref().map(|query| query.evaluate(scope)) {
                None | Some(Ok(Value::Null)) => Ok(default.clone().unwrap_or_default()),
                Some(result) => result,
            },
        };
        match (result, default) {
            (Err(Error::Failed(_) | Error::MissingKey(_)), Some(default)) => Ok(Some(default)),
            (Err(error), _) => Err(self.blamed(error)),
            (Ok(Value::Null), _) => {
                Err(self.blamed(Error::Failed("it is null; give it a default".to_owned())))
            }
            (Ok(value), _) => Ok(Some(value)),
        }
    }

    fn blamed(&self, error: Error) -> Error {
        match error {
            Error::Failed(problem) => {
                Error::Failed(format!("the context entry {}: {problem}", self.path.join(".")))
            }
            other => other,
        }
    }
}

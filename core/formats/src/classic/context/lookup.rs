//! The entries `configMap` and `apiCall`, which read the engine's state.

use std::sync::Arc;

use doorward_engine::state::{Query, StoredObject};
use doorward_jmespath::{Error, Value};
use doorward_object::field::{Fault, Field};
use doorward_object::kubernetes::Check;
use doorward_object::kubernetes::names::{PATH_SEGMENT, is_label, is_subdomain};
use doorward_object::schema::{Kind, Resource, TypeName, Watched};
use indexmap::IndexMap;

use super::api_path::ApiPath;
use crate::classic::read::Reader;
use crate::classic::run::Run;
use crate::classic::scope::Scope;
use crate::classic::template::Template;

/// It stands for a variable in a path, and no name can have it.
const VARIABLE: &str = "\u{0}";

pub(super) enum Lookup {
    ConfigMap { resource: Box<Resource>, namespace: Template, name: Template },
    Call(Template),
}

fn failed(problem: &str) -> Error {
    Error::Failed(problem.to_owned())
}

impl Lookup {
    pub(super) fn of_config_map(field: Field<'_>, reader: &mut Reader<'_>) -> Self {
        field.allow_only(&["name", "namespace"]);
        Check::Req.apply(field.get("name"));
        let name = Template::read(field.get("name"), reader.outline);
        let namespace = match field.get("namespace").text().is_empty() {
            true => Template::Constant(reader.namespace.unwrap_or("default").to_owned().into()),
            false => Template::read(field.get("namespace"), reader.outline),
        };
        let known = |part: &Template| part.constant().and_then(Value::as_str).map(String::from);
        let only = known(&namespace).or(reader.namespace.map(String::from));
        if reader.namespace.is_some_and(|own| only.as_deref() != Some(own)) {
            field.get("namespace").invalid("a Policy may read only its own namespace");
        }
        let all = Resource::built_in("", "ConfigMap");
        // One ConfigMap is cheap to watch, and all of them are not.
        let resource = match (only, known(&name)) {
            (namespace @ Some(_), name @ Some(_)) => all.watching(Watched { namespace, name }),
            (namespace, _) => all.only_in(namespace),
        };
        reader.reads.push(resource.clone());
        Self::ConfigMap { resource: Box::new(resource), namespace, name }
    }

    pub(super) fn of_call(field: Field<'_>, reader: &mut Reader<'_>) -> Self {
        field.allow_only(&["urlPath", "method", "data", "service", "jmesPath", "default"]);
        let url = Template::read(field.get("urlPath"), reader.outline);
        let sketch = url.sketch(VARIABLE);
        if field.get("service").is_set() {
            reader.refuse(
                field.get("service"),
                "calls no outside service; leave this policy to Kyverno",
            );
        } else if !matches!(&*field.get("method").text(), "" | "GET") {
            reader.refuse(field.get("method"), "only reads objects; leave this policy to Kyverno");
        } else if sketch.is_empty() {
            field.get("urlPath").report_missing();
        } else {
            declare(&sketch, field.get("urlPath"), reader);
        }
        Self::Call(url)
    }

    /// An error that a `default` may cover is [`Error::Failed`].
    pub(super) fn find<'a>(&self, scope: Scope<'_, 'a>) -> Result<Value<'a>, Error> {
        let run = scope.run();
        run.require_source()?;
        match self {
            Self::Call(url) => call(&url.text(scope)?, run),
            Self::ConfigMap { resource, namespace, name } => {
                let (namespace, name) = (namespace.text(scope)?, name.text(scope)?);
                check_place(Some(&namespace), Some(&name), run)?;
                let found =
                    objects(&Query::all(resource).in_namespace(&namespace).named(&name), run)?;
                let map = found
                    .first()
                    .map(|map| run.keep(map.clone()))
                    .ok_or_else(|| missing(resource, run))?;
                let parts = ["data", "metadata"]
                    .map(|key| (Arc::from(key), map.get(key).map(Value::from).unwrap_or_default()));
                Ok(IndexMap::from(parts).into())
            }
        }
    }
}

/// Notes what a path reads, so that the right permission follows from it.
fn declare(sketch: &str, field: Field<'_>, reader: &mut Reader<'_>) {
    let path = ApiPath::parse(sketch);
    let is_known = |path: &ApiPath<'_>| {
        ![path.of.group, path.of.version, path.of.kind].concat().contains(VARIABLE)
    };
    let Some(path) = path.filter(is_known) else {
        let is_plain = !sketch.contains(VARIABLE)
            || sketch.starts_with("/api/v1/namespaces/") && ApiPath::parse(sketch).is_none();
        if is_plain {
            return reader.refuse(field, "only gets and lists resources, with a labelSelector or a fieldSelector; leave this policy to Kyverno");
        }
        reader.reads_anything = true;
        return reader.outline.warn(field, "the resource of a lookup is computed, so no permission follows from it; grant Doorward list on each resource that it may name, by hand");
    };
    let written = path.namespace.filter(|namespace| !namespace.contains(VARIABLE));
    if reader.namespace.is_some_and(|own| {
        path.namespace.is_none() || written.is_some_and(|written| written != own)
    }) {
        field.invalid("a Policy may read only its own namespace");
    }
    let kind = Kind::built_in_by_any_name(path.of)
        .unwrap_or_else(|| Kind::new(TypeName { kind: "", ..path.of }, path.of.kind, true));
    reader.reads.push(kind.resource.only_in(written.or(reader.namespace).map(String::from)));
}

/// The parts may come from the object under review, and they become parts of a URL.
fn check_place(namespace: Option<&str>, name: Option<&str>, run: &Run<'_>) -> Result<(), Error> {
    if run.policy.code.namespace.as_deref().is_some_and(|own| namespace != Some(own)) {
        Err(failed("a Policy may read only its own namespace"))
    } else if namespace.is_some_and(|namespace| !is_label(namespace))
        || name.is_some_and(|name| !PATH_SEGMENT.accepts(name))
    {
        Err(failed("the namespace or the name to look up is not valid"))
    } else {
        Ok(())
    }
}

fn call<'a>(url: &str, run: &Run<'a>) -> Result<Value<'a>, Error> {
    run.meter.add_effort(50 + 2 * url.len())?;
    run.meter.ensure_room(64 * url.len())?;
    let is_named = |path: &ApiPath<'_>| {
        (path.of.group.is_empty() || is_subdomain(path.of.group))
            && is_label(path.of.version)
            && is_label(path.of.kind)
    };
    let path = ApiPath::parse(url)
        .filter(is_named)
        .ok_or_else(|| failed("the urlPath is no get or list of a resource"))?;
    let selector = path.selector().ok_or_else(|| failed("the labelSelector is not valid"))?;
    if !path.has_valid_fields() {
        return Err(failed("the fieldSelector is not valid"));
    }
    check_place(path.namespace, path.name, run)?;
    let lookups = &run.context.host.lookups;
    let kind = match Kind::built_in_by_any_name(path.of) {
        None => lookups.kind(path.of).map_err(|fault| stopped(fault, run))?,
        built_in => built_in,
    };
    let found = match &kind {
        Some(kind) if !kind.is_namespaced && !kind.is_guessed && path.namespace.is_some() => {
            return Err(failed("the urlPath has a namespace, and the resource has none"));
        }
        Some(kind) => {
            let all = Query::all(&kind.resource).selecting(&selector);
            let query = path.namespace.map_or(all, |namespace| all.in_namespace(namespace));
            objects(
                &path.name.map_or(query, |name| {
                    query.in_namespace(path.namespace.unwrap_or_default()).named(name)
                }),
                run,
            )?
        }
        None if lookups.knows_every_kind() || Kind::is_built_in_group(path.of.group) => {
            return Err(failed("the cluster does not serve the resource"));
        }
        // State from files has no trace of a custom resource that has no objects yet.
        None => {
            run.context.note_missing_state("custom resources");
            Vec::new()
        }
    };
    run.meter.add_effort(found.len() * (4 + url.len() / 8))?;
    run.meter.hold(found.len() * 2 * size_of::<Value<'_>>())?;
    let mut items = found
        .into_iter()
        .filter(|object| path.selects(object.json()))
        .map(|object| Value::from(run.keep(object)));
    if path.name.is_some() {
        return items.next().ok_or_else(|| missing(path.of.kind, run));
    }
    let list = [
        ("apiVersion", path.of.api_version().into()),
        ("kind", format!("{}List", kind.as_ref().map_or("", |kind| kind.resource.kind())).into()),
        ("metadata", IndexMap::new().into()),
        ("items", Vec::from_iter(items).into()),
    ];
    Ok(IndexMap::from(list.map(|(key, value): (_, Value<'a>)| (Arc::from(key), value))).into())
}

fn objects(query: &Query<'_>, run: &Run<'_>) -> Result<Vec<StoredObject>, Error> {
    let resource = query.resource();
    let lookups = &run.context.host.lookups;
    let found = if resource.watched().is_some() && query.name().is_some() {
        lookups.find_recent(query)
    } else {
        lookups.find(query)
    };
    let found = found.map_err(|fault| stopped(fault, run))?;
    run.context.note_missing_state(resource);
    if resource.is_secrets() {
        run.secrets_found.borrow_mut().extend_from_slice(&found);
    }
    Ok(found)
}

fn missing(resource: impl std::fmt::Display, run: &Run<'_>) -> Error {
    let host = &run.context.host;
    if host.is_deployed && !host.lookups.knows_cluster() {
        run.context.lacks_state(format_args!(
            "a rule that needs one of the cluster's {resource} is not judged"
        ));
    }
    Error::Failed(format!("the object is not among the {resource}"))
}

/// A `default` covers what the API server has answered, but not a lookup that Doorward has not finished.
fn stopped(fault: Fault, run: &Run<'_>) -> Error {
    if fault.detail.is_unjudged { run.interrupt(fault) } else { Error::Failed(fault.to_string()) }
}

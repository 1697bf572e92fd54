//! Runs a policy's `mutations`, each on the result of the one before.

use doorward_cel::{Error, Evaluator, Meter};
use doorward_engine::policy::Context;
use doorward_engine::secret;
use doorward_engine::state::{Query, StoredObject};
use doorward_object::field::{Edits, Fault, Trace};
use doorward_object::json::{Document, Json, JsonKind};
use doorward_object::schema::{Resource, Schema, TypeName, Watched};
use typed_arena::Arena;

use super::session::{Miss, Session};
use super::validate;
use crate::cel_policy::patch::apply::Atomic;
use crate::cel_policy::patch::{PatchError, apply, json_patch};
use crate::cel_policy::{CelPolicy, Mutation};

enum Failure {
    Expression(Error),
    Lookup(Fault),
}

impl From<PatchError> for Failure {
    fn from(error: PatchError) -> Self {
        Self::Expression(match error {
            PatchError::Refused { message, discreet } => Error::revealing(message, discreet),
            PatchError::Exhausted(what) => what.into(),
        })
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Expression(error)
    }
}

pub(crate) fn run(
    policy: &CelPolicy,
    context: &Context<'_>,
    edits: &mut Edits<'_>,
) -> Result<(), Fault> {
    let mut changed: Option<Document<'static>> = None;
    let mut secrets = Vec::new();
    policy.each_use(context, context.request().object, |session| {
        let run = if policy.format.mutates_as_one { all_or_none } else { one_by_one };
        let miss = run(session, &mut changed).err();
        secrets.extend(session.params.filter(|_| session.has_secret_params()).cloned());
        secrets.append(&mut session.secrets_found.borrow_mut());
        miss
    });
    let Some(changed) = changed else { return Ok(()) };
    edits.change_to(changed)?;
    if !secrets.is_empty() {
        secret::hide_values_of(secrets.iter().map(StoredObject::json), edits.changed_mut());
    }
    Ok(())
}

/// Each mutation has its own variables, and its result is decoded before the next one sees it.
fn one_by_one<'a>(
    session: &Session<'a>,
    changed: &mut Option<Document<'static>>,
) -> Result<(), Miss<'a>> {
    let context = session.context;
    if !session.is_due(changed.as_ref().map(Document::root).or(context.host.object))? {
        return Ok(());
    }
    for (place, mutation) in session.policy.mutations.iter().enumerate() {
        let Some(object) = changed.as_ref().map(Document::root).or(context.host.object) else {
            break;
        };
        let meter = &session.meter();
        let new =
            mutated(session, &mut session.evaluator(Some(object), meter), meter, mutation, object);
        let new =
            new.and_then(|new| new.map(|patched| decoded(context, object, patched)).transpose());
        match reported(session, place, object, new) {
            Ok(new) => *changed = new.or(changed.take()),
            Err(()) if session.policy.ignores_errors && !context.host.account.is_outgrown() => {}
            Err(()) => break,
        }
    }
    Ok(())
}

/// A variable keeps the value of its first use, and an error undoes the earlier mutations too.
fn all_or_none<'a>(
    session: &Session<'a>,
    changed: &mut Option<Document<'static>>,
) -> Result<(), Miss<'a>> {
    let Some(mut object) = session.context.host.object else { return Ok(()) };
    if !session.applies_exceptions(Some(object))? {
        return Ok(());
    }
    // Variables may borrow from any version of the object, so all versions stay.
    let versions = Arena::<Document<'static>>::with_capacity(session.policy.mutations.len());
    let meter = &session.meter();
    let mut evaluator = session.evaluator(Some(object), meter);
    if !session.meets_conditions(&mut evaluator)? {
        return Ok(());
    }
    for (place, mutation) in session.policy.mutations.iter().enumerate() {
        meter.renew(session.policy.format.budget);
        let new = mutated(session, &mut evaluator, meter, mutation, object).and_then(|new| {
            // The latest version is not counted, as in `mutated`.
            let is_superseded = new.is_some() && versions.len() > 0;
            meter.keep(if is_superseded {
                object.raw().len() + object.index_bytes()
            } else {
                0
            })?;
            Ok(new)
        });
        let Ok(new) = reported(session, place, object, new) else { return Ok(()) };
        if let Some(new) = new {
            object = versions.alloc(new).root();
            evaluator.replace_object(object);
        }
    }
    if validate::annotate(session, &mut evaluator) {
        *changed = versions.into_vec().pop();
    }
    Ok(())
}

/// Reports the result of the mutation with the index `place`.
fn reported(
    session: &Session<'_>,
    place: usize,
    old: Json<'_>,
    result: Result<Option<Document<'static>>, Failure>,
) -> Result<Option<Document<'static>>, ()> {
    let new = result.map_err(|failure| match failure {
        Failure::Expression(error) => {
            session.fail(format_args!("mutations[{place}]"), &error, None)
        }
        Failure::Lookup(fault) => session.misconfigured(&fault),
    })?;
    if session.context.host.report.explains
        && new.as_ref().is_some_and(|new| !new.root().same_as(old))
    {
        session.trace(Trace::Applied(place));
    }
    Ok(new)
}

/// Applies one mutation. Returns `None` if it is a JSON patch that is empty or whose `test` fails.
fn mutated<'s>(
    session: &Session<'_>,
    evaluator: &mut Evaluator<'s>,
    meter: &Meter<'_>,
    mutation: &'s Mutation,
    object: Json<'_>,
) -> Result<Option<Document<'static>>, Failure> {
    match mutation {
        Mutation::JsonPatch(expression) => {
            let operations = evaluator.evaluate(expression)?.to_document(None, meter)?;
            let Some(text) = json_patch::apply(object, operations.root(), &meter.work)? else {
                return Ok(None);
            };
            charge_for_result(session, meter, object, text.len(), Document::index_bytes(&text))?;
            let new = Document::parse(text).map_err(Error::new)?;
            if new.root().kind() != JsonKind::Object {
                return Err(Error::new("the result is no object").into());
            }
            Ok(Some(new))
        }
        Mutation::ApplyConfiguration(expression) => {
            let patch = evaluator.evaluate(expression)?.to_document(Some("Object"), meter)?;
            let request = session.context.request();
            let patch = patch.root();
            let part = |name| request.json().find_str(&["kind", name]).unwrap_or_default();
            let of =
                TypeName { group: &part("group"), version: &part("version"), kind: &part("kind") };
            let built_in = Schema::built_in(of);
            let needs_definition =
                built_in.is_none() && patch.members().any(|(name, _)| name != "metadata");
            let definition = if needs_definition { definition(session.context)? } else { None };
            let schema =
                built_in.or_else(|| Schema::defined_by(definition.as_ref()?.json(), of.version));
            let host = &session.context.host;
            // Without its CRD, any list would pass for atomic, and lose the items that it should keep.
            let has_types = schema.is_some() || host.lookups.is_made_up();
            let atomic = match session.policy.replaces_atomic && has_types {
                true => Atomic::Replaced,
                false => Atomic::Refused,
            };
            let new = apply::merge(object, patch, schema, atomic, host.version, &meter.work)?;
            charge_for_result(
                session,
                meter,
                object,
                new.root().raw().len(),
                new.root().index_bytes(),
            )?;
            Ok(Some(new))
        }
    }
}

/// A new object is indexed, compared with the old one, and kept. Only its growth counts as memory,
/// because the size of a review already has its own limit.
fn charge_for_result(
    session: &Session<'_>,
    meter: &Meter<'_>,
    object: Json<'_>,
    text_bytes: usize,
    index_bytes: usize,
) -> Result<(), Error> {
    meter.add_effort(text_bytes / 16 + index_bytes / 8)?;
    let sent = session.context.request().object.unwrap_or(object);
    meter.ensure_room(
        (text_bytes + index_bytes).saturating_sub(sent.raw().len() + sent.index_bytes()),
    )
}

fn decoded(
    context: &Context<'_>,
    old: Json<'_>,
    new: Document<'static>,
) -> Result<Document<'static>, Failure> {
    let Some(decoder) = context.host.decoder else { return Ok(new) };
    let decoded = decoder.decode(old, new.root()).map_err(|fault| {
        Error::revealing(
            format!("the result cannot be decoded: {fault}"),
            "the result cannot be decoded".to_owned(),
        )
    })?;
    Ok(decoded.unwrap_or(new))
}

/// Looks up the CRD of the request's resource.
fn definition(context: &Context<'_>) -> Result<Option<StoredObject>, Failure> {
    let name = format!("{}.{}", context.request().resource(), context.request().api_group());
    let resource =
        Resource::definitions().watching(Watched { namespace: None, name: Some(name.clone()) });
    let found = context.host.lookups.find_recent(&Query::all(&resource).named(&name));
    Ok(found.map_err(Failure::Lookup)?.pop())
}

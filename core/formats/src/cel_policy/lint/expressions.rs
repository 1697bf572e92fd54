//! Runs the type checker on a policy's expressions, and sums up its notes.

use std::collections::HashSet;

use doorward_cel::Budget;
use doorward_cel::check::{self, Inferred, Note, Pass, Place, Role, Scope};
use doorward_engine::policy::Phase;
use doorward_object::field::{Fault, FaultKind};
use doorward_object::text::{self, SourceError};
use indexmap::{IndexMap, IndexSet};

use super::requests::{self, Request};
use crate::cel_policy::CelPolicy;
use crate::cel_policy::examine::severity_of;
use crate::cel_policy::read::{Outline, Written};
use crate::diagnostic::Diagnostics;
use crate::ledger::Depth;
use crate::{Cluster, Severity};

/// The most errors in the expressions of one policy that are listed, and likewise warnings.
const MAX_LISTED: usize = 100;

/// One pass over all expressions of a policy.
struct Checked {
    /// The notes of each expression.
    notes: Vec<Vec<Note>>,
    /// Whether a condition is false, so that nothing else is evaluated.
    is_ruled_out: bool,
    /// The expression at which the budget ran out. It and the later ones have no notes.
    stopped_at: Option<usize>,
}

/// Returns the effort of the checks against schemas. These only warn, and depend on the CRDs that
/// are known, so they have a budget of their own that refuses no policy.
pub(super) fn check(
    policy: &CelPolicy,
    outline: &Outline,
    cluster: Cluster<'_>,
    depth: Depth,
    diagnostics: &mut Diagnostics,
) -> u64 {
    let all = &outline.expressions;
    let at_apply = run(policy, all, Pass::Apply(cluster.release), &outline.budget);
    if let Some(last) = at_apply.stopped_at {
        outline.has_room_after(|| all[last].field.clone());
    }
    let mut refused = IndexMap::new();
    for note in at_apply.notes.iter().flatten() {
        if let Note::Fault(at, problem) = note {
            refused.entry(at).or_insert_with(|| problem.to_string());
        }
    }
    if policy.format.is_native {
        add_native_errors(outline, &refused, diagnostics);
    } else {
        // The other engines check types too, but Doorward runs any of their policies that compiles.
        let compiling = refused.iter().filter(|(at, _)| all[at.expression].failure.is_none());
        let warnings = compiling.map(|(at, problem)| fault_at(all, at, problem));
        diagnostics.add_all(Severity::Warning, warnings.take(MAX_LISTED));
    }
    if depth == Depth::Errors || at_apply.stopped_at.is_some() {
        return 0;
    }
    let unused = unused_variables(all, &at_apply);
    let budget = Budget::default();
    let warnings = against_schemas(policy, all, &unused, cluster, &budget).unwrap_or_else(|| {
        let problem = "the policy is too large to be checked against the schema of each kind";
        diagnostics.add(Severity::Warning, Fault::new(FaultKind::Invalid, ["spec"], problem));
        Vec::new()
    });
    let new = warnings.iter().filter(|(at, _)| !refused.contains_key(at)).take(MAX_LISTED);
    diagnostics.add_all(Severity::Warning, new.map(|(at, problem)| fault_at(all, at, problem)));
    // An expression that cannot be parsed may well use the variable.
    if all.iter().all(|written| written.syntax.is_some()) {
        diagnostics.add_all(
            Severity::Warning,
            unused.iter().take(MAX_LISTED).map(|&place| {
                let Written { name, field, .. } = &all[place];
                Fault::new(
                    FaultKind::Invalid,
                    field.beside("name"),
                    format_args!("the variable {name} is never used"),
                )
            }),
        );
    }
    budget.effort()
}

/// Adds what the API server's type checker has `refused`, and what only Doorward cannot compile.
fn add_native_errors(
    outline: &Outline,
    refused: &IndexMap<&Place, String>,
    diagnostics: &mut Diagnostics,
) {
    let all = &outline.expressions;
    let mut errors = Vec::from_iter(refused.iter().map(|(at, problem)| {
        let compiles = all[at.expression].failure.is_none();
        (if compiles { Severity::RefusedByApiServer } else { Severity::Invalid }, at, problem)
    }));
    // The limit must not cut off the only error that keeps the policy from loading.
    errors.sort_by_key(|(severity, ..)| *severity);
    for (severity, at, problem) in errors.into_iter().take(MAX_LISTED) {
        diagnostics.add(severity, fault_at(all, at, problem));
    }
    let with_errors = HashSet::<usize>::from_iter(refused.keys().map(|at| at.expression));
    let unsupported =
        outline.faults.iter().filter(|fault| severity_of(fault) == Severity::Unsupported);
    let unsupported = HashSet::<_>::from_iter(unsupported.map(Fault::field));
    for (place, written) in all.iter().enumerate() {
        let Some(SourceError { offset, problem }) = &written.failure else { continue };
        // The type checker describes this failure better, unless mending its errors would not help.
        if with_errors.contains(&place) && !unsupported.contains(&written.field) {
            continue;
        }
        let severity =
            if written.syntax.is_none() { Severity::Invalid } else { Severity::Unsupported };
        let at = Place { expression: place, token: *offset..offset + 1 };
        diagnostics.add(severity, fault_at(all, &at, problem));
    }
}

/// Adds an error for each expression that does not compile.
pub(crate) fn add_failures(outline: &Outline, diagnostics: &mut Diagnostics) {
    let mut faults = Vec::from_iter(&outline.faults);
    faults.sort_by_key(|fault| severity_of(fault));
    for fault in faults.into_iter().take(MAX_LISTED) {
        let written = outline.expressions.iter().find(|written| written.field == *fault.field());
        let at_token = match written {
            Some(Written {
                failure: Some(SourceError { offset, problem }), syntax, field, ..
            }) => {
                let token =
                    syntax.as_ref().map_or(*offset..offset + 1, |syntax| syntax.token_at(*offset));
                Fault::new(fault.kind(), field.clone(), problem).at_token(Some(token))
            }
            // The fault is in a copy that autogen has rewritten, so it has no token in the file.
            _ => fault.clone(),
        };
        diagnostics.add(severity_of(fault), at_token);
    }
}

fn fault_at(all: &[Written], at: &Place, problem: &str) -> Fault {
    Fault::new(FaultKind::Invalid, all[at.expression].field.clone(), problem)
        .at_token(Some(at.token.clone()))
}

/// The variables come first in `all`, so a variable's index is also that of its expression.
fn run<'s>(policy: &CelPolicy, all: &'s [Written], pass: Pass<'s>, budget: &Budget) -> Checked {
    let mut variables = Vec::new();
    let mut notes = Vec::new();
    let mut is_ruled_out = false;
    let mut always_holds = false;
    for (place, written) in all.iter().enumerate() {
        // A message is evaluated only if its validation, which comes just before it, is false.
        if written.role == Role::Message && always_holds {
            notes.push(Vec::new());
            continue;
        }
        let scope = Scope {
            pass,
            role: written.role,
            dialect: policy.format.dialect,
            has_params: policy.param_kind.is_some()
                || written.role == Role::Variable && policy.format.variables_see_params,
            has_variables: written.has_variables,
            has_namespace: written.role != Role::Condition || policy.format.conditions_see_cluster,
            can_mutate: matches!(written.role, Role::JsonPatch | Role::ApplyConfiguration)
                || policy.phase == Phase::Mutate && !policy.format.is_native,
            replaces_atomic: policy.replaces_atomic,
            variables: &variables,
            compiles: written.failure.is_none(),
            budget,
        };
        let (result, own) = match &written.syntax {
            Some(syntax) => check::check(syntax, place, scope),
            None => (Inferred::faulty(), Vec::new()),
        };
        if budget.excess().is_some() {
            notes.resize_with(all.len(), Vec::new);
            return Checked { notes, is_ruled_out, stopped_at: Some(place) };
        }
        notes.push(own);
        match written.role {
            Role::Variable => variables.push((written.name.as_str(), result)),
            Role::Condition => is_ruled_out |= result.truth() == Some(false),
            Role::Validation => {
                always_holds = matches!(pass, Pass::Request(_)) && result.truth() == Some(true)
            }
            _ => {}
        }
    }
    Checked { notes, is_ruled_out, stopped_at: None }
}

fn unused_variables(all: &[Written], checked: &Checked) -> Vec<usize> {
    let uses = checked.notes.iter().flatten();
    let used = HashSet::<_>::from_iter(uses.filter_map(|note| match note {
        Note::Uses(place) => Some(*place),
        _ => None,
    }));
    (0..all.len())
        .filter(|place| {
            all[*place].role == Role::Variable && !all[*place].is_given && !used.contains(place)
        })
        .collect()
}

/// The notes of the expressions that such a request evaluates. Variables are lazy, so a variable
/// counts only where it is used.
fn reached(
    policy: &CelPolicy,
    all: &[Written],
    unused: &[usize],
    request: &Request<'_>,
    budget: &Budget,
) -> Vec<Note> {
    let Checked { mut notes, is_ruled_out, .. } =
        run(policy, all, Pass::Request(&request.types), budget);
    if is_ruled_out {
        // The condition that is false hides the errors of the others.
        let conditions =
            notes.into_iter().zip(all).filter(|(_, written)| written.role == Role::Condition);
        return conditions
            .flat_map(|(notes, _)| notes)
            .filter(|note| !matches!(note, Note::Fault(..)))
            .collect();
    }
    let mut pending =
        Vec::from_iter((0..all.len()).rev().filter(|place| all[*place].role != Role::Variable));
    let mut reached = Vec::new();
    while let Some(place) = pending.pop() {
        for note in std::mem::take(&mut notes[place]) {
            match note {
                Note::Uses(variable) => pending.push(variable),
                other => reached.push(other),
            }
        }
    }
    // An unused variable may be meant for any of the kinds, so only a field that none has counts.
    let of_unused = unused.iter().flat_map(|&place| std::mem::take(&mut notes[place]));
    reached.extend(of_unused.map(|note| match note {
        Note::Fault(at, problem) => {
            Note::Absent { at, problem, field: String::new(), is_elsewhere: false }
        }
        other => other,
    }));
    reached
}

/// Returns `None` if the budget runs out.
fn against_schemas(
    policy: &CelPolicy,
    all: &[Written],
    unused: &[usize],
    cluster: Cluster<'_>,
    budget: &Budget,
) -> Option<Vec<(Place, String)>> {
    let mut requests = requests::of(policy, cluster, budget).ok()?;
    let notes_for = |requests: &[Request<'_>]| {
        let each = requests.iter().map(|request| {
            let notes = reached(policy, all, unused, request, budget);
            budget.add_effort(all.len()).ok().map(|()| notes)
        });
        each.collect::<Option<Vec<_>>>()
    };
    let mut notes = notes_for(&requests)?;
    let kind_tests = kind_tests(&notes);
    let is_suspect =
        |note: &Note| matches!(note, Note::Fault(..) | Note::Absent { is_elsewhere: true, .. });
    if !kind_tests.is_empty() && notes.iter().flatten().any(is_suspect) {
        budget.hold(2 * requests.len() * kind_tests.len() * size_of::<Place>()).ok()?;
        for request in &mut requests {
            request.types.kind_tests.clone_from(&kind_tests);
        }
        notes = notes_for(&requests)?;
    }
    let found = found_in(&notes);
    // Each place gets one problem, preferably one with advice, and the list of the kinds that have
    // a problem there.
    let mut faults = IndexMap::<_, (_, IndexSet<_>)>::new();
    for (request, own) in requests.iter().zip(&notes) {
        // The policy knows where the field is if it reads the field, or if the same expression looks
        // into the template.
        let knows = |name: &str, test: &Place| {
            own.iter().any(|note| match note {
                Note::Found(at, field) => {
                    field == name || at.expression == test.expression && field.ends_with("emplate")
                }
                _ => false,
            })
        };
        for note in own {
            if let Note::Absent { is_elsewhere: true, .. } = note {
                budget.add_effort(own.len()).ok()?;
            }
            let (at, problem) = match note {
                Note::Fault(at, problem) => (at, problem),
                // Such a test quietly lets a kind pass that has the field in its template.
                Note::Absent { at, problem, field, is_elsewhere: true }
                    if !knows(field, at) && all[at.expression].role != Role::Condition =>
                {
                    (at, problem)
                }
                Note::Absent { at, problem, .. }
                    if !found.contains(at) && !kind_tests.contains(at) =>
                {
                    (at, problem)
                }
                _ => continue,
            };
            let (shown, kinds) = faults.entry(at).or_insert((problem, IndexSet::new()));
            kinds.insert(request.kind.as_str());
            if !shown.has_advice() && problem.has_advice() {
                *shown = problem;
            }
        }
    }
    let kinds = HashSet::<_>::from_iter(requests.iter().map(|request| &request.kind)).len();
    let described = faults.into_iter().map(|(at, (problem, some))| match some.len() < kinds {
        true => (at.clone(), format!("for {}: {problem}", text::one_of(some))),
        false => (at.clone(), problem.to_string()),
    });
    Some(described.collect())
}

fn found_in(notes: &[Vec<Note>]) -> HashSet<&Place> {
    let places = notes.iter().flatten().filter_map(|note| match note {
        Note::Found(at, _) => Some(at),
        _ => None,
    });
    places.collect()
}

/// The presence tests of a field that some of the kinds have, and others do not.
fn kind_tests(notes: &[Vec<Note>]) -> HashSet<Place> {
    let mut absent =
        HashSet::<_>::from_iter(notes.iter().flatten().filter_map(|note| match note {
            Note::Absent { at, .. } => Some(at.clone()),
            _ => None,
        }));
    if !absent.is_empty() {
        let found = found_in(notes);
        absent.retain(|at| found.contains(at));
    }
    absent
}

//! Lints the documents of Kyverno and of Gatekeeper. No API server checks these, so an error is
//! what keeps Doorward from loading one.

use std::collections::{BTreeMap, HashSet};

use doorward_engine::policy::Rule;
use doorward_engine::state::StoredObject;
use doorward_object::field::{Fault, FaultKind, Field};
use doorward_object::schema::TypeName;
use doorward_object::source::Object;

use super::{Cluster, Depth, Remarks, expressions};
use crate::cel_policy::read::{self, Outline, Read, Reader};
use crate::cel_policy::set::reference_to;
use crate::gatekeeper::{self, Doubt, EnforcementPoint, Joined};

/// What the documents of one input know of each other.
#[derive(Default)]
pub struct Foreign {
    /// The first template of each kind.
    templates: BTreeMap<String, StoredObject>,
    /// The kinds of the templates that have an error.
    broken: HashSet<String>,
    /// The kind and the name of each policy of Kyverno, as an exception names it.
    policies: HashSet<[String; 2]>,
}

/// The result of linting one document.
pub struct Linted {
    /// Its errors and warnings.
    pub remarks: Remarks,
    /// Whether Doorward would run the document, or `None` if there is nothing in it to run.
    pub runs: Option<bool>,
}

fn reader_of(of: TypeName<'_>) -> Option<&'static Reader> {
    read::find_reader(of).filter(|it| !it.format.is_native)
}

impl Foreign {
    /// Takes note of a document that others may refer to.
    pub fn foresee(&mut self, object: &Object<'_>, cluster: Cluster<'_>) {
        match reader_of(object.type_name()).map(|it| &it.read) {
            Some(Read::Policy(_)) => _ = self.policies.insert(reference_to(object)),
            Some(Read::Template(_)) => {
                let kind = gatekeeper::kind_of(object.json).into_owned();
                self.templates.entry(kind).or_insert_with(|| StoredObject::copy_of(object.json));
                if let Some(Ok(it)) = self.lint(object, cluster)
                    && !it.remarks.errors.is_empty()
                {
                    self.broken.insert(gatekeeper::kind_of(object.json).into_owned());
                }
            }
            _ => {}
        }
    }

    /// Returns `None` if the object is of neither engine.
    pub fn lint(
        &self,
        object: &Object<'_>,
        cluster: Cluster<'_>,
    ) -> Option<std::io::Result<Linted>> {
        let reader = reader_of(object.type_name())?;
        Some(doorward_cel::with_room_to_parse(|| self.read(reader, object, cluster)))
    }

    /// The faults of the template's expressions are reported at the template.
    fn join<'a>(
        &'a self,
        constraint: &Object<'a>,
        cluster: Cluster<'_>,
    ) -> Result<Joined<'a>, Vec<Fault>> {
        let Some(template) = self.templates.get(&*constraint.kind).map(StoredObject::json) else {
            let all = self.templates.values().map(StoredObject::json);
            return Err(vec![gatekeeper::no_template(&constraint.kind, all)]);
        };
        gatekeeper::code_of(template).ok_or_else(|| vec![gatekeeper::no_cel()])?;
        let joined = Joined::new(constraint.json, template, cluster, EnforcementPoint::Admission);
        joined.parameters(cluster).map(|_| joined)
    }

    fn read(&self, reader: &Reader, object: &Object<'_>, cluster: Cluster<'_>) -> Linted {
        let mut outline = match Outline::of(object.json) {
            Ok(outline) => outline,
            Err(excess) => {
                let remarks = Remarks { errors: vec![excess], warnings: Vec::new() };
                return Linted { remarks, runs: Some(false) };
            }
        };
        let mut runs = Some(true);
        let (policy, errors) = Field::faults_of(object.json, |root| {
            (reader.essence)(root);
            match reader.read {
                Read::Policy(read) => return Some(read(root, reader.phase, &mut outline)),
                Read::Template(read) => {
                    return read(root, &mut outline).map(|template| template.code);
                }
                Read::Exception(read) => {
                    let references = root.get("spec").get("policyRefs").set_items();
                    for (field, meant) in references.zip(read(root, &mut outline).policies) {
                        if !self.policies.contains(&meant) {
                            outline.warn(
                                field,
                                format_args!("the input has no {} of this name", meant[0]),
                            );
                        }
                    }
                }
                Read::Constraint(check) => check(root),
                Read::Refused(advice) => read::refuse_kind(root, advice),
                Read::Needless(check) => {
                    check(root);
                    runs = None;
                }
                Read::Binding(_) => {}
            }
            None
        });
        let mut remarks = Remarks { errors, warnings: Vec::new() };
        remarks.add(reader, object.json, policy.as_ref(), &outline, cluster, Depth::Warnings);
        expressions::add_failures(&outline, &mut remarks);
        remarks.errors.extend(outline.excess().cloned());
        let mut idle = policy.as_ref().and_then(|policy| policy.idle);
        let mut has_wildcard = false;
        match reader.read {
            Read::Template(_) if policy.is_none() && remarks.errors.is_empty() => {
                let problem = format_args!("the template {}", gatekeeper::ONLY_REGO);
                remarks.warnings.push(Fault::new(FaultKind::Refused, ["spec", "targets"], problem));
                runs = Some(false);
            }
            Read::Constraint(_) => {
                let wanted = [Doubt::Misspelt, Doubt::Guessed];
                remarks.warnings.extend(gatekeeper::doubts(object.json, cluster, &wanted));
                match self.join(object, cluster) {
                    Ok(joined) => {
                        idle = joined.idle();
                        has_wildcard = joined.rules.iter().any(Rule::has_any_resource);
                    }
                    Err(faults) => remarks.errors.extend(faults),
                }
                runs = Some(!self.broken.contains(&*object.kind));
            }
            _ => {}
        }
        if remarks.errors.is_empty() {
            let mut warn = |problem: &str| {
                remarks.warnings.push(Fault::new(FaultKind::Invalid, ["metadata", "name"], problem))
            };
            if let Some(why) = idle {
                warn(&format!("the policy {why}, so it does nothing"));
                runs = Some(false);
            } else if has_wildcard {
                warn(
                    "the constraint names no kind, so a webhook for it needs registration.allow_wildcards",
                );
            }
        }
        Linted { runs: if remarks.errors.is_empty() { runs } else { Some(false) }, remarks }
    }
}

//! `match` and `exclude`.

mod kinds;
mod labels;

use std::collections::BTreeSet;

use doorward_engine::policy::Rule;
use doorward_jmespath::{Error, wildcard_matches};
use doorward_object::field::{FaultKind, Field};
use doorward_object::kubernetes::names::LABEL;
use doorward_object::review::Operation;
use doorward_object::schema::{Kind, TypeName};
use doorward_object::work::{Exhausted, Meter};

pub(super) use kinds::KindSelector;
pub(super) use labels::Selector;

use super::run::{Run, View, Writer};
use crate::Cluster;
use crate::cel_policy::read::parts::{strings, word};

/// A block without filters selects nothing.
#[derive(Default)]
pub(super) struct Block {
    filters: Vec<Filter>,
    needs_all: bool,
}

/// Every part that is given must hold, and one entry of each list is enough.
struct Filter {
    operations: Vec<Operation>,
    kinds: Vec<KindSelector>,
    name: Vec<String>,
    names: Vec<String>,
    namespaces: Vec<String>,
    annotations: Option<Selector>,
    labels: Option<Selector>,
    namespace_labels: Option<Selector>,
    users: Vec<String>,
    groups: Vec<String>,
    roles: Vec<String>,
    cluster_roles: Vec<String>,
}

/// What a block is for. The three differ in small ways.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Usage {
    Match,
    Exclude,
    Exception,
}

const FILTER_KEYS: [&str; 4] = ["resources", "subjects", "roles", "clusterRoles"];

impl Block {
    pub(super) fn read(field: Field<'_>) -> Self {
        field.allow_only(&[&["any", "all"][..], &FILTER_KEYS].concat());
        let [any, all] = ["any", "all"].map(|list| {
            Vec::from_iter(
                field.get(list).set_items().map(|item| Filter::read(item.allow_only(&FILTER_KEYS))),
            )
        });
        let bare = Some(Filter::read(field)).filter(|bare| !bare.is_empty());
        if [!any.is_empty(), !all.is_empty(), bare.is_some()]
            .iter()
            .filter(|is_given| **is_given)
            .count()
            > 1
        {
            field.fault(
                FaultKind::Forbidden,
                "may have only one of any, all and a filter of its own",
            );
        }
        Self {
            needs_all: !all.is_empty(),
            filters: any.into_iter().chain(all).chain(bare).collect(),
        }
    }

    pub(super) fn selects(
        &self,
        run: &Run<'_>,
        view: View<'_>,
        usage: Usage,
    ) -> Result<bool, Error> {
        for filter in &self.filters {
            if filter.selects(run, view, usage)? != self.needs_all {
                return Ok(!self.needs_all);
            }
        }
        Ok(self.needs_all)
    }

    pub(super) fn kinds(&self) -> impl Iterator<Item = &KindSelector> + Clone {
        self.filters.iter().flat_map(|filter| &filter.kinds)
    }

    pub(super) fn has_roles(&self) -> bool {
        self.filters
            .iter()
            .any(|filter| !filter.roles.is_empty() || !filter.cluster_roles.is_empty())
    }

    /// An upper bound on what [`Self::rules`] gives.
    pub(super) fn most_rules(&self) -> usize {
        2 * self.kinds().count()
            * (1 + self.filters.iter().filter(|filter| filter.kinds.is_empty()).count())
    }

    /// The rules of a webhook that gets all that the block can select, among the `possible` operations.
    pub(super) fn rules(&self, possible: &[Operation], cluster: Cluster<'_>) -> Vec<Rule> {
        let mut rules = Vec::new();
        for filter in
            self.filters.iter().filter(|filter| !self.needs_all || !filter.kinds.is_empty())
        {
            let deciding =
                if self.needs_all { &self.filters[..] } else { std::slice::from_ref(filter) };
            let is_taken = |operation: &Operation| {
                deciding.iter().all(|filter| {
                    filter.operations.is_empty() || filter.operations.contains(operation)
                })
            };
            for kind in self.kinds().filter(|_| filter.kinds.is_empty()).chain(&filter.kinds) {
                // Only a subresource is connected to.
                let can_occur = |operation: &Operation| {
                    *operation != Operation::Connect || !kind.subresource.is_empty()
                };
                rules.extend(kind.rules(
                    &Vec::from_iter(possible.iter().copied().filter(is_taken).filter(can_occur)),
                    cluster,
                ));
            }
        }
        rules
    }

    /// The only namespaces in which the block selects anything, if it names them all.
    pub(super) fn only_namespaces(&self) -> Option<BTreeSet<&str>> {
        let mut each = self.filters.iter().map(|filter| {
            let is_plain = !filter.namespaces.is_empty()
                && filter.namespaces.iter().all(|name| LABEL.accepts(name));
            is_plain.then(|| BTreeSet::from_iter(filter.namespaces.iter().map(String::as_str)))
        });
        if self.needs_all {
            each.find_map(|names| names)
        } else {
            each.try_fold(BTreeSet::new(), |all, names| Some(&all | &names?))
        }
    }

    /// The namespaces in which the block selects everything.
    pub(super) fn whole_namespaces(&self) -> BTreeSet<&str> {
        let whole = self
            .filters
            .iter()
            .filter(|filter| (!self.needs_all || self.filters.len() == 1) && filter.parts() == 1);
        whole
            .flat_map(|filter| &filter.namespaces)
            .map(String::as_str)
            .filter(|name| LABEL.accepts(name))
            .collect()
    }
}

impl Filter {
    fn read(field: Field<'_>) -> Self {
        const KEYS: [&str; 8] = [
            "kinds",
            "name",
            "names",
            "namespaces",
            "annotations",
            "selector",
            "namespaceSelector",
            "operations",
        ];
        let resources = field.get("resources").allow_only(&KEYS);
        let kinds = resources.get("kinds").set_items().filter_map(|kind| {
            let parsed = KindSelector::parse(&kind.text());
            if parsed.is_none() {
                kind.invalid("must be a kind such as Pod, apps/v1/Deployment or Pod/exec");
            }
            parsed
        });
        let operations = resources.get("operations").set_items().filter_map(|operation| {
            let name = word(operation, &["CREATE", "UPDATE", "DELETE", "CONNECT"], None);
            Operation::ALL.into_iter().find(|known| known.as_str() == name)
        });
        let mut users = Vec::new();
        let mut groups = Vec::new();
        for subject in field.get("subjects").set_items() {
            let name = subject
                .allow_only(&["kind", "name", "namespace", "apiGroup"])
                .get("name")
                .text()
                .into_owned();
            match word(subject.get("kind"), &["User", "Group", "ServiceAccount"], None) {
                "User" => users.push(name),
                "Group" => groups.push(name),
                _ => users.push(format!(
                    "system:serviceaccount:{}:{name}",
                    subject.get("namespace").text()
                )),
            }
        }
        let annotations = resources.get("annotations");
        Self {
            operations: operations.collect(),
            kinds: kinds.collect(),
            name: Vec::from_iter(
                resources.get("name").as_str().filter(|name| !name.is_empty()).map(String::from),
            ),
            names: strings(resources.get("names")),
            namespaces: strings(resources.get("namespaces")),
            annotations: annotations.entries().next().map(|_| Selector::of_entries(annotations)),
            labels: Selector::read(resources.get("selector")),
            namespace_labels: Selector::read(resources.get("namespaceSelector")),
            users,
            groups,
            roles: strings(field.get("roles")),
            cluster_roles: strings(field.get("clusterRoles")),
        }
    }

    /// How many parts are given.
    fn parts(&self) -> usize {
        let lists = [
            &self.name,
            &self.names,
            &self.namespaces,
            &self.users,
            &self.groups,
            &self.roles,
            &self.cluster_roles,
        ]
        .map(Vec::len);
        let selectors =
            [&self.annotations, &self.labels, &self.namespace_labels].into_iter().flatten().count();
        selectors
            + lists
                .into_iter()
                .chain([self.operations.len(), self.kinds.len()])
                .filter(|&length| length > 0)
                .count()
    }

    fn is_empty(&self) -> bool {
        self.parts() == 0
    }

    /// What needs a lookup comes last.
    fn selects(&self, run: &Run<'_>, view: View<'_>, usage: Usage) -> Result<bool, Error> {
        let Run { meter, context, .. } = run;
        let request = context.request();
        meter.add_effort(4)?;
        let has_operation = self.operations.is_empty()
            || view.operation.is_some_and(|operation| self.operations.contains(&operation));
        if self.is_empty()
            || !(has_operation || usage == Usage::Exception)
            || !self.has_kind(run)?
        {
            return Ok(false);
        }
        let object = view.subject();
        let name_at = |key| {
            object
                .and_then(|object| object.find_str(&["metadata", key]))
                .filter(|name| !name.is_empty())
        };
        let name = || name_at("name").or_else(|| name_at("generateName")).unwrap_or_default();
        for names in [&self.name, &self.names] {
            if !names.is_empty() && !is_among(names, &name(), meter)? {
                return Ok(false);
            }
        }
        let namespace = || if request.is_for_namespace() { name() } else { request.namespace() };
        if !self.namespaces.is_empty() && !is_among(&self.namespaces, &namespace(), meter)? {
            return Ok(false);
        }
        for (selector, map) in [(&self.annotations, "annotations"), (&self.labels, "labels")] {
            if selector.as_ref().map(|selector| selector.matches(object, map, meter)).transpose()?
                == Some(false)
            {
                return Ok(false);
            }
        }
        let is_in_namespace = match &self.namespace_labels {
            None => true,
            Some(_) if request.is_for_namespace() => usage == Usage::Exception,
            Some(selector) => selector.matches(run.namespace()?, "labels", meter)?,
        };
        Ok(is_in_namespace && self.has_user(run, view, usage)?)
    }

    fn has_kind(&self, run: &Run<'_>) -> Result<bool, Error> {
        let request = run.context.request();
        let own = request.kind();
        let plural = TypeName {
            group: request.api_group(),
            version: request.version(),
            kind: request.resource(),
        };
        let parent = match request.subresource() {
            "" | "status" => None,
            _ if self.kinds.is_empty() => None,
            _ => match Kind::built_in_by_any_name(plural) {
                None => {
                    run.context.host.lookups.kind(plural).map_err(|fault| run.interrupt(fault))?
                }
                built_in => built_in,
            },
        };
        let of = TypeName {
            kind: parent.as_ref().map_or(&own, |parent| parent.resource.kind()),
            ..plural
        };
        for kind in &self.kinds {
            if kind.matches(of, request.subresource(), run.meter)? {
                return Ok(true);
            }
        }
        Ok(self.kinds.is_empty())
    }

    fn has_user(&self, run: &Run<'_>, view: View<'_>, usage: Usage) -> Result<bool, Error> {
        let has_subjects = !self.users.is_empty() || !self.groups.is_empty();
        let has_roles = !self.roles.is_empty() || !self.cluster_roles.is_empty();
        match view.writer {
            Writer::Sender => {}
            Writer::Unstated if usage == Usage::Match => return Ok(true),
            Writer::Stranger | Writer::Unstated => return Ok(!has_subjects && !has_roles),
        }
        let request = run.context.request();
        let mut is_named = !has_subjects || is_among(&self.users, &request.user(), run.meter)?;
        for group in request.user_groups().filter(|_| !self.groups.is_empty()) {
            is_named = is_named || is_among(&self.groups, &group, run.meter)?;
        }
        if !is_named || !has_roles {
            return Ok(is_named);
        }
        // With no bindings to read, nobody has a role. That lifts no rule, but it would match none.
        if usage == Usage::Match {
            run.require_source()?;
        }
        let held = run.roles()?;
        let has_one = |wanted: &[String], held: &BTreeSet<String>| {
            wanted.is_empty() || wanted.iter().any(|role| held.contains(role))
        };
        Ok(has_one(&self.roles, &held.in_namespaces)
            && has_one(&self.cluster_roles, &held.of_cluster))
    }
}

/// Whether one of the wildcards matches the text.
pub(super) fn is_among(
    patterns: &[String],
    text: &str,
    meter: &Meter<'_>,
) -> Result<bool, Exhausted> {
    for pattern in patterns {
        meter.add_effort(1)?;
        if wildcard_matches(pattern, text, meter)? {
            return Ok(true);
        }
    }
    Ok(false)
}

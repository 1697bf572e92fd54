//! Files of policies and bindings.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;

use super::{Binding, DocumentPolicy, read};
use crate::cel;
use crate::manifest::{self, File, Object};
use crate::policy::{Field, Phase};
use crate::schema::Kind;
use crate::settings::SetupError;
use crate::source::{SourceError, Sourced};
use crate::text::{self, Position};

const GROUP: &str = "admissionregistration.k8s.io";
const VERSIONS: [&str; 3] = ["v1", "v1beta1", "v1alpha1"];

/// Each kind, with its phase and whether it is a binding.
const KINDS: [(&str, Phase, bool); 4] = [
    ("ValidatingAdmissionPolicy", Phase::Validate, false),
    ("ValidatingAdmissionPolicyBinding", Phase::Validate, true),
    ("MutatingAdmissionPolicy", Phase::Mutate, false),
    ("MutatingAdmissionPolicyBinding", Phase::Mutate, true),
];

#[derive(Default)]
pub(crate) struct Loaded {
    /// In the order of their names.
    pub policies: Vec<DocumentPolicy>,
    pub warnings: Vec<String>,
}

/// Each document with the place where it was written.
#[derive(Default)]
struct Gathered {
    files: HashSet<PathBuf>,
    policies: BTreeMap<String, (DocumentPolicy, String)>,
    /// By name, each with the name of its policy.
    bindings: BTreeMap<(String, Phase), (Binding, String, String)>,
}

/// `reserved` are the names that no document may have.
pub(crate) fn load(paths: &[PathBuf], reserved: &[&str]) -> Result<Loaded, SetupError> {
    if paths.is_empty() {
        return Ok(Loaded::default());
    }
    let mut gathered = Gathered::default();
    let gather = || {
        manifest::each_object(paths, |file, document, object| {
            gathered.add(file, document, object, reserved)
        })
    };
    cel::with_room_to_parse(gather).map_err(|error| {
        SetupError::new(format_args!("cannot start a thread to compile policies: {error}"))
    })??;
    let is_idle =
        |path: &&PathBuf| path.is_dir() && !gathered.files.iter().any(|it| it.starts_with(path));
    let idle = paths
        .iter()
        .filter(is_idle)
        .map(|path| format!("{}: the folder holds no policy", path.display()));
    let warnings = idle.collect();
    Ok(gathered.bind(warnings))
}

impl Gathered {
    fn add(
        &mut self,
        file: &File,
        document: &Sourced,
        object: &Object<'_>,
        reserved: &[&str],
    ) -> Result<(), SourceError> {
        self.files.insert(file.path.clone());
        let start = document.span_of(object.json).start;
        let (phase, is_binding) =
            kind_of(object).map_err(|problem| SourceError::new(start, problem))?;
        let name = object.json.find_str(&["metadata", "name"]).unwrap_or_default().into_owned();
        let place =
            format!("{}: {}", file.path.display(), Position::of(file.text.as_bytes(), start));
        let (earlier, faults) = Field::faults_of(object.json, |root| {
            read::envelope(root);
            if is_binding {
                let (binding, policy) = read::binding(root, phase);
                self.bindings.insert((name.clone(), phase), (binding, policy, place)).map(|it| it.2)
            } else {
                self.policies
                    .insert(name.clone(), (read::policy(root, phase), place))
                    .map(|it| it.1)
            }
        });
        let subject = format!("{} {}", object.kind, text::quoted(&name));
        if let Some(fault) = faults.first() {
            let more = if faults.len() > 1 {
                format!(" (and {} more)", faults.len() - 1)
            } else {
                String::new()
            };
            let at = document.span_at(object.json, fault.field()).start;
            return Err(SourceError::new(at, format!("{subject}: {fault}{more}")));
        }
        let problem = match earlier {
            Some(earlier) => format!("the name is already used at {earlier}"),
            None if !is_binding && reserved.contains(&&*name) => {
                "the name is taken by Doorward itself".to_owned()
            }
            None => return Ok(()),
        };
        Err(SourceError::new(start, format!("{subject}: {problem}")))
    }

    fn bind(mut self, mut warnings: Vec<String>) -> Loaded {
        for ((name, phase), (binding, policy, place)) in self.bindings {
            match self.policies.get_mut(&policy).filter(|(policy, _)| policy.phase == phase) {
                Some((policy, _)) => policy.bindings.push(binding),
                None => {
                    let unknown =
                        text::unknown("policy", &policy, self.policies.keys().map(String::as_str));
                    warnings.push(format!("{place}: the binding {name} does nothing: {unknown}"));
                }
            }
        }
        for (name, (_, place)) in self.policies.iter().filter(|(_, it)| it.0.bindings.is_empty()) {
            warnings.push(format!("{place}: the policy {name} has no binding, so it does nothing"));
        }
        for (name, (policy, place)) in &self.policies {
            for rule in policy.matchings().flat_map(|it| &it.rules).map(|it| &it.rule) {
                let pairs = rule
                    .api_groups
                    .iter()
                    .flat_map(|group| rule.resources.iter().map(move |it| (group, it)));
                warnings.extend(pairs.filter_map(|(group, given)| {
                    let meant = Kind::resource_meant_by(group, given)?;
                    Some(format!(
                        "{place}: the policy {name} never matches {given}; the resource is {meant}"
                    ))
                }));
            }
        }
        Loaded {
            policies: self.policies.into_values().map(|(policy, _)| policy).collect(),
            warnings: warnings
                .iter()
                .map(|warning| text::printable(warning).into_owned())
                .collect(),
        }
    }
}

fn kind_of(object: &Object<'_>) -> Result<(Phase, bool), String> {
    let of = object.type_name();
    match KINDS.into_iter().find(|(kind, ..)| *kind == of.kind) {
        Some((_, phase, is_binding)) if of.group == GROUP && VERSIONS.contains(&of.version) => {
            Ok((phase, is_binding))
        }
        Some(_) => {
            Err(format!("the apiVersion of a {} is {GROUP} in {}", of.kind, text::one_of(VERSIONS)))
        }
        None if of.group == GROUP => {
            Err(text::unknown("kind", of.kind, KINDS.map(|(kind, ..)| kind)))
        }
        None => Err(format!(
            "{} is neither a policy nor a binding; params belong in the cluster, or in --state",
            text::quoted(of.kind)
        )),
    }
}

//! Turns the loader's diagnostics into findings, for `doorward lint`.
//!
//! A document of Kubernetes' own kinds first goes through the simulator, so that its errors are the
//! same as those of `check`.

mod config_map;
mod wanted;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use doorward_engine::settings::{PolicyConfigMaps, Settings, SetupError, Validation};
use doorward_engine::state::{Query, StoredObject};
use doorward_engine::{DEFAULT_TIMEOUT, Engine, Verdict};
use doorward_formats::{
    Cache, Cluster, Diagnostic, DocumentInfo, FoundConfigMap, LoadOptions, Purpose,
    REPEATED_CONFIG_MAP, Role, Severity, SourceText, Standing, UnitId, at_name, is_for_loader,
    load_with,
};
use doorward_object::field::Fault;
use doorward_object::schema::{BuiltIn, Kind, KubernetesVersion, Resource, TypeName};
use doorward_object::source::{Object, SourceDocument, objects};
use doorward_object::text::{self, Position};
use indexmap::IndexMap;

use super::{Scenario, Simulator};
use crate::apiserver::{Admission, FindingSource, ManifestError, Note, cluster};

/// What the policies would run under.
pub struct LintOptions<'a> {
    /// The names that no policy may have.
    pub reserved: &'a [&'a str],
    /// The ConfigMaps that a server follows, if that is known.
    pub followed: Option<&'a PolicyConfigMaps>,
    /// Checks the settings of the policy of a name, given whether it is a loaded one.
    pub check_settings: &'a CheckSettings<'a>,
}

type CheckSettings<'a> = dyn Fn(&Settings, &str, bool) -> Result<(), SetupError> + Sync + 'a;

impl LintOptions<'_> {
    /// Whether a document has an object that matters to a linter. The others need not be kept.
    pub fn needs(&self, document: &SourceDocument) -> bool {
        objects_of(document).any(|object| {
            is_for_loader(object.type_name())
                || is_definition(&object)
                || self.config_map(&object).is_some()
        })
    }

    /// Returns `None` unless the object is a ConfigMap that `--policies` would load.
    fn config_map(&self, object: &Object<'_>) -> Option<FoundConfigMap> {
        FoundConfigMap::of(object, self.followed)
            .filter(|found| found.standing != Standing::Unrelated)
    }

    /// The files whose ConfigMaps are linted. A repository has ConfigMaps of many tools, so a file needs
    /// one that is certainly of policies.
    fn files_with_config_maps<'a>(&self, inputs: &[LintInput<'a>]) -> HashSet<&'a Path> {
        let has_one = |input: &&LintInput<'_>| {
            let objects = input.documents.iter().flat_map(|document| objects_of(document));
            objects
                .filter_map(|object| self.config_map(&object))
                .any(|found| found.standing == Standing::Certain)
        };
        inputs.iter().filter(has_one).map(|input| input.file).collect()
    }
}

/// Checks a set of policy documents.
pub struct Linter<'e> {
    simulator: Simulator<'e>,
    settings: &'e Settings,
    /// The CRDs, by name.
    definitions: IndexMap<String, StoredObject>,
    catalogued: Vec<StoredObject>,
    /// Why the CRDs of the cluster are not known, until a finding has said so.
    note: Option<String>,
}

/// A part of a file, with the documents that were parsed from it.
pub struct LintInput<'a> {
    /// The file.
    pub file: &'a Path,
    /// The text of this part.
    pub text: &'a str,
    /// The position in the file at which the text begins.
    pub start: Position,
    /// The documents of the text.
    pub documents: Vec<&'a SourceDocument>,
}

/// The findings about one object.
pub struct Linted<'a> {
    /// The index of the input that has the object.
    pub input: usize,
    /// The document that has the object.
    pub document: &'a SourceDocument,
    /// The object.
    pub object: Object<'a>,
    /// Its findings, or why it cannot be checked.
    pub admission: Result<Admission, ManifestError>,
    /// Whether Doorward would run it, or `None` if there is nothing in it to run.
    pub would_run: Option<bool>,
    /// Whether it is of a kind that only another engine has.
    pub is_foreign: bool,
}

/// An object that has been given to the loader.
struct Added<'a> {
    input: usize,
    document: &'a SourceDocument,
    object: Object<'a>,
    content: Content,
}

enum Content {
    Document(Arc<DocumentInfo>),
    ConfigMap(FoundConfigMap),
}

fn is_definition(object: &Object<'_>) -> bool {
    let of = object.type_name();
    let definitions = Resource::definitions();
    of.group == definitions.group()
        && of.kind == definitions.kind()
        && !object.is_definition_fragment()
}

fn objects_of(document: &SourceDocument) -> impl Iterator<Item = Object<'_>> {
    objects(document.root()).into_iter().flatten()
}

fn objects_in<'a>(inputs: &[LintInput<'a>]) -> impl Iterator<Item = Object<'a>> {
    inputs.iter().flat_map(|input| &input.documents).flat_map(|document| objects_of(document))
}

impl<'e> Linter<'e> {
    /// The engine supplies the source of state, whose CRDs give the schemas of custom kinds.
    pub fn new(engine: &'e Engine, settings: &'e Settings) -> Self {
        let scenario = Scenario { validation: Validation::Strict, ..Scenario::default() };
        let simulator = Simulator::new(engine, settings, scenario);
        let mut linter = Self {
            simulator,
            settings,
            definitions: IndexMap::new(),
            catalogued: Vec::new(),
            note: None,
        };
        let Some(state) = engine.state() else { return linter };
        let all = Resource::definitions();
        match state.find(&Query::all(&all), Instant::now() + DEFAULT_TIMEOUT) {
            Ok(found) => linter.add_definitions(found),
            Err(cause) => {
                let note =
                    format!("custom kinds are not checked, because {all} cannot be read: {cause}");
                linter.note = Some(text::printable(&note).into_owned());
            }
        }
        linter
    }

    /// The kinds that the policies name and that have no known CRD, each as its `apiVersion` and kind.
    pub fn kinds_without_schema(&self, inputs: &[LintInput<'_>]) -> BTreeSet<(String, String)> {
        let policies = objects_in(inputs).filter(|object| is_for_loader(object.type_name()));
        let mut kinds =
            BTreeSet::from_iter(policies.flat_map(|policy| wanted::kinds_named_in(policy.json)));
        let of_state = self.definitions.values().map(StoredObject::json);
        let of_input = objects_in(inputs).filter(is_definition).map(|object| object.json);
        let defined = HashSet::<_>::from_iter(of_state.chain(of_input).filter_map(|definition| {
            let kind = definition.find_str(&["spec", "names", "kind"])?.to_lowercase();
            Some((definition.find_str(&["spec", "group"])?.into_owned(), kind))
        }));
        kinds.retain(|(api_version, kind)| {
            let of = TypeName::new(api_version, kind);
            Kind::built_in(of).is_none()
                && !defined.contains(&(of.group.to_owned(), kind.to_lowercase()))
        });
        kinds
    }

    /// Adds what a [`Catalog`](crate::Catalog) has for those kinds.
    #[must_use]
    pub fn with_catalogued(self, catalogued: Vec<StoredObject>) -> Self {
        Self { catalogued, ..self }
    }

    /// Checks each object that is meant as a policy, or as a part of one. It fails only if it
    /// cannot start a thread.
    pub fn lint<'a>(
        mut self,
        inputs: &[LintInput<'a>],
        given: &LintOptions<'_>,
    ) -> io::Result<Vec<Linted<'a>>> {
        let own = objects_in(inputs).filter(is_definition);
        self.add_definitions(own.map(|object| StoredObject::copy_of(object.json)));
        let definitions = Vec::from_iter(self.definitions.values().cloned());
        let catalogued = &std::mem::take(&mut self.catalogued);
        let cluster =
            Cluster { catalogued, ..cluster(self.simulator.release().version, &definitions) };
        let options = LoadOptions { purpose: Purpose::Lint, cluster, reserved: given.reserved };
        let with_config_maps = given.files_with_config_maps(inputs);
        let mut added = Vec::new();
        let loaded = load_with(options, &mut Cache::default(), |loader| {
            for (index, input) in inputs.iter().enumerate() {
                let unit = UnitId::File(input.file.into());
                let mut text = SourceText::new(unit, input.file, input.text, input.start);
                for &document in &input.documents {
                    for object in objects_of(document) {
                        let content = if is_for_loader(object.type_name()) {
                            Content::Document(loader.add(&mut text, document, &object))
                        } else if with_config_maps.contains(input.file)
                            && let Some(mut found) = given.config_map(&object)
                        {
                            // Two ConfigMaps of one name must not get each other's findings.
                            found.unit.id = UnitId::ConfigMap(
                                format!("{} ({})", found.unit.name(), added.len()).into(),
                            );
                            loader.add_unit(&found.unit);
                            Content::ConfigMap(found)
                        } else {
                            continue;
                        };
                        added.push(Added { input: index, document, object, content });
                    }
                }
            }
        })?;
        let mut by_document = vec![Vec::new(); loaded.documents.len()];
        let mut by_unit: HashMap<&UnitId, Vec<&Diagnostic>> = HashMap::new();
        for diagnostic in &loaded.diagnostics {
            by_unit.entry(&diagnostic.unit).or_default().push(diagnostic);
            if let Some(info) = &diagnostic.document {
                by_document[info.index].push(diagnostic);
            }
        }
        let units = added.iter().filter_map(|added| match &added.content {
            Content::ConfigMap(found) => Some(&found.unit),
            Content::Document(_) => None,
        });
        let mut in_settings = config_map::check_settings(units, &self, given, &loaded);
        let mut names = HashSet::new();
        let mut all = Vec::new();
        for Added { input, document, object, content } in added {
            let admission = Ok(without_findings(&object));
            let mut linted =
                Linted { input, document, object, admission, would_run: None, is_foreign: false };
            match content {
                Content::Document(info) => {
                    self.conclude(
                        &mut linted,
                        &info,
                        &by_document[info.index],
                        loaded.idle.contains(&info.index),
                    );
                }
                Content::ConfigMap(found) => {
                    let mut admission = without_findings(&linted.object);
                    let mut faults = in_settings.remove(&found.unit.id).unwrap_or_default();
                    if !names.insert((inputs[input].file, admission.name.clone())) {
                        faults.push((Verdict::Denied, at_name(REPEATED_CONFIG_MAP)));
                    }
                    let diagnostics = by_unit.remove(&found.unit.id).unwrap_or_default();
                    faults.extend(config_map::faults_of(&found, diagnostics));
                    for (verdict, fault) in &faults {
                        admission.add_finding(FindingSource::Lint, *verdict, fault, None);
                    }
                    linted.admission = Ok(admission);
                }
            }
            all.push(linted);
        }
        Ok(all)
    }

    /// A later CRD replaces an earlier one of its name.
    fn add_definitions(&mut self, definitions: impl IntoIterator<Item = StoredObject>) {
        for definition in definitions {
            self.definitions.insert(definition.name().into_owned(), definition);
        }
    }

    fn conclude(
        &mut self,
        linted: &mut Linted<'_>,
        info: &DocumentInfo,
        diagnostics: &[&Diagnostic],
        is_idle: bool,
    ) {
        linted.is_foreign = info.pattern.is_some_and(|pattern| !pattern.is_native);
        linted.admission = match info.pattern {
            Some(_) if linted.is_foreign => Ok(findings_of_foreign(&linted.object, diagnostics)),
            Some(_) => self.findings_of_native(linted.document, &linted.object, diagnostics),
            None => self.findings_of_misnamed(&linted.object, diagnostics),
        };
        let has_error = diagnostics.iter().any(|diagnostic| diagnostic.severity.is_unloadable())
            || linted.admission.as_ref().is_ok_and(Admission::is_denied);
        let is_needless = info.pattern.is_some_and(|pattern| pattern.role == Role::Needless);
        linted.would_run = (has_error || !is_needless).then_some(!has_error && !is_idle);
    }

    /// What the simulated API server says of an object.
    fn simulate(&mut self, object: &Object<'_>) -> Result<Admission, ManifestError> {
        let mut admission = self.simulator.judge(object)?.admission;
        let release = self.simulator.release().version;
        // A cluster that is too old for the kind leaves the policy to Doorward.
        let is_for_doorward = BuiltIn::find(object.type_name())
            .and_then(|kind| kind.lifetime.since)
            .is_some_and(|since| release < since && since <= KubernetesVersion::DEFAULT);
        admission
            .findings
            .retain(|finding| finding.source == FindingSource::ApiServer && !is_for_doorward);
        admission.notes.extend(self.note.take().map(Note::general));
        Ok(admission)
    }

    /// An error is what the API server refuses. A team may apply to the API server what Doorward
    /// cannot load, so that is a warning.
    fn findings_of_native(
        &mut self,
        document: &SourceDocument,
        object: &Object<'_>,
        diagnostics: &[&Diagnostic],
    ) -> Result<Admission, ManifestError> {
        let mut admission = self.simulate(object)?;
        // The loader says better what is wrong with an expression that YAML has cut short.
        let tagged = Vec::from_iter(document.tagged_in(object.json).map(|(field, _)| field));
        admission.findings.retain(|finding| !tagged.contains(&finding.field));
        let mut errors = Vec::new();
        let mut warnings = Vec::new();
        for Diagnostic { severity, fault, .. } in diagnostics {
            match severity {
                Severity::Invalid | Severity::RefusedByApiServer => errors.push(fault.clone()),
                Severity::Warning => warnings.push(fault.clone()),
                Severity::Unsupported => {
                    let problem =
                        format_args!("only the API server can load this: {}", fault.message());
                    let warning = Fault::new(fault.kind(), fault.field().clone(), problem);
                    warnings.push(warning.at_token(fault.detail.token.clone()));
                }
            }
        }
        admission.refuse_all_new(&errors, None, Validation::Strict);
        for warning in &warnings {
            admission.add_finding(FindingSource::Lint, Verdict::Warned, warning, None);
        }
        Ok(self.simulator.without_repeated_notes(admission))
    }

    /// The API server's own word on a misspelt type comes first.
    fn findings_of_misnamed(
        &mut self,
        object: &Object<'_>,
        diagnostics: &[&Diagnostic],
    ) -> Result<Admission, ManifestError> {
        let mut admission = self.simulate(object)?;
        if admission.is_denied() {
            admission.notes.clear();
            return Ok(admission);
        }
        for diagnostic in diagnostics {
            admission.object_to_kind(&diagnostic.fault, Some(Validation::Strict));
        }
        Ok(self.simulator.without_repeated_notes(admission))
    }
}

fn without_findings(object: &Object<'_>) -> Admission {
    let metadata =
        |name| object.json.find_str(&["metadata", name]).unwrap_or_default().into_owned();
    Admission {
        api_version: object.api_version.to_string(),
        ..Admission::named(object.kind.to_string(), metadata("namespace"), metadata("name"))
    }
}

/// No API server checks another engine's document, so an error is what keeps Doorward from loading it.
fn findings_of_foreign(object: &Object<'_>, diagnostics: &[&Diagnostic]) -> Admission {
    let mut admission = without_findings(object);
    for diagnostic in diagnostics {
        let is_warning = diagnostic.severity == Severity::Warning;
        let verdict = if is_warning { Verdict::Warned } else { Verdict::Denied };
        admission.add_finding(FindingSource::Lint, verdict, &diagnostic.fault, None);
    }
    admission
}

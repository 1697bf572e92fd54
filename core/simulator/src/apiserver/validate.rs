//! The API server's own verdict on an object that mutation has finished with.

use doorward_engine::Verdict;
use doorward_engine::settings::Validation;
use doorward_formats::refusals_by_api_server;
use doorward_object::field::{Cause, Fault, FaultKind, Field, Mode};
use doorward_object::json::{FieldPath, Json};
use doorward_object::kubernetes::objects;
use doorward_object::kubernetes::pod_security::{self, Standard};
use doorward_object::review::Operation;
use doorward_object::text;

use super::findings::{ChildOrigin, FindingSource};
use super::{
    Admission, ApiServer, Decoded, Note, PluginLookups, Write, cluster, definition, strict,
};

impl ApiServer<'_> {
    /// Reports what strict decoding refuses in a manifest. An unknown field that `is_dropped` gets only
    /// a warning.
    pub(crate) fn check_decoding(
        &self,
        manifest: &Decoded<'_>,
        is_dropped: impl Fn(&FieldPath) -> bool,
        admission: &mut Admission,
    ) {
        for fault in
            strict::faults(manifest.json, manifest.served, Some(self.version.nearest_described()))
        {
            if fault.detail.cause == Cause::UnknownField && is_dropped(fault.field()) {
                admission.add_finding(FindingSource::ApiServer, Verdict::Warned, &fault, None);
            } else {
                admission.refuse(FindingSource::ApiServer, &fault, None, self.validation);
            }
        }
    }

    /// Validates the object, and runs the plugins that validate. `old` is the stored object, if the
    /// rules for an update apply.
    pub(super) fn validate(
        &self,
        write: &Write<'_>,
        object: Json<'_>,
        old: Option<Json<'_>>,
        made: Option<&ChildOrigin>,
        admission: &mut Admission,
    ) {
        let served = write.served;
        let definition = served.definition();
        let mut faults = Field::all_faults_of(object, |root| {
            objects::validate(
                served.kind.type_name(),
                definition.is_some(),
                root,
                old,
                self.version,
            );
        });
        if let Some(definition) = definition {
            faults.extend(definition.validate(object, old, self.version, &mut admission.notes));
        }
        if served.kind.type_name() == definition::TYPE {
            faults.extend(definition::faults(object, old, self.version, &mut admission.notes));
        }
        match refusals_by_api_server(served.kind.type_name(), object, cluster(self.version, &[])) {
            Ok(refusals) => faults.extend(refusals),
            Err(error) => {
                admission.notes.push(Note::general(format!("a policy is not validated: {error}")))
            }
        }
        // Any fault of a workload itself would only be repeated for what its controller makes.
        if made.is_none() || !admission.is_refused {
            self.report_invalid(&faults, made, admission);
        }
        let Some(cluster) = self.plugin_lookups else { return };
        let ((), faults) = Field::faults_of(object, |root| {
            if write.operation == Operation::Create {
                cluster.validate(root, served);
            }
        });
        let (denials, invalid): (Vec<_>, _) =
            faults.into_iter().partition(|fault| fault.kind() == FaultKind::Refused);
        admission.refuse_all_new(&denials, made, self.validation);
        self.report_invalid(&invalid, made, admission);
        if served.is("", "Namespace") {
            let faults_of = |namespace| Field::faults_of(namespace, pod_security::check_labels).1;
            let earlier = old.map(faults_of).unwrap_or_default();
            for fault in faults_of(object).iter().filter(|fault| !earlier.contains(fault)) {
                admission.refuse(FindingSource::PodSecurity, fault, made, self.validation);
            }
        } else if served.is("", "Pod")
            && old.is_none_or(|old| pod_security::is_significant_update(object, old))
        {
            self.check_pod_security(object, cluster, made, admission);
        }
    }

    /// The API server takes a workload even if what its controller makes is not valid, so that is
    /// only a warning.
    fn report_invalid(
        &self,
        faults: &[Fault],
        made: Option<&ChildOrigin>,
        admission: &mut Admission,
    ) {
        if made.is_none() {
            return admission.refuse_all_new(faults, made, self.validation);
        }
        let was_refused = admission.is_refused;
        admission.refuse_all_new(faults, made, Validation::Warn);
        admission.is_refused = was_refused;
    }

    fn check_pod_security(
        &self,
        pod: Json<'_>,
        cluster: &PluginLookups<'_>,
        made: Option<&ChildOrigin>,
        admission: &mut Admission,
    ) {
        let Some(namespace) = cluster.namespace(&admission.namespace) else { return };
        let mut standards = Standard::default().of_namespace(namespace.json());
        // Kubernetes would enforce the strictest level for a label that it cannot read, but no
        // cluster takes such a Namespace: the label is a mistake, or a variable that is filled in
        // later.
        if pod_security::has_unreadable_level(namespace.json()) {
            standards.retain(|(mode, _)| *mode != Mode::Enforce);
            admission.notes.push(Note::general(format!(
                "Pod Security is not enforced in {}, because its level is not known",
                text::quoted(&admission.namespace)
            )));
        }
        for (mode, fault) in pod_security::faults(pod, &standards, self.version) {
            match mode {
                // Decoding has already reported a value of the wrong type.
                _ if fault.kind() == FaultKind::Unreadable => {}
                Mode::Enforce => {
                    admission.refuse(FindingSource::PodSecurity, &fault, made, self.validation)
                }
                Mode::Warn => {
                    admission.add_finding(FindingSource::PodSecurity, Verdict::Warned, &fault, made)
                }
                Mode::Audit => admission.add_finding(
                    FindingSource::PodSecurity,
                    Verdict::Audited,
                    &fault,
                    made,
                ),
            }
        }
    }
}

//! What the API server takes, but what cannot work. In each case, `«` and `»` enclose the token that
//! must be marked, and a case without them must be clean.

use doorward_e2e::fixtures::{list, policy};
use doorward_e2e::process::doorward;
use doorward_e2e::recorded;
use serde_json::{Value, json};

/// A rule for each word, which is written as `group/version/resource:OPERATION,...`.
fn rules(written: &str) -> Value {
    Value::from_iter(written.split(' ').map(|word| {
        let (target, operations) = word.split_once(':').unwrap_or((word, "CREATE"));
        let [group, version, resource] = target.splitn(3, '/').collect::<Vec<_>>()[..] else { panic!("{word}") };
        let operations = Vec::from_iter(operations.split(','));
        json!({"apiGroups": [group], "apiVersions": [version], "resources": [resource], "operations": operations})
    }))
}

const POD: &str = "/v1/pods";
const WORKLOADS: &str = "/v1/pods apps/v1/deployments batch/v1/cronjobs";
const WIDGET: &str = "example.test/v1/widgets";

fn widgets() -> Value {
    let part = json!({"type": "object", "properties": {"weight": {"type": "number"}, "port": {"x-kubernetes-int-or-string": true}}});
    let spec = json!({"type": "object", "properties": {
        "colour": {"type": "string"}, "parts": {"type": "array", "items": part},
        "free": {"type": "object", "x-kubernetes-preserve-unknown-fields": true},
    }});
    let version = json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "widgets.example.test"},
        "spec": {"group": "example.test", "scope": "Namespaced", "names": {"kind": "Widget", "plural": "widgets"}, "versions": [version]},
    })
}

/// Lints each spec with its rules. The only finding must be at the marked token, and say `said`.
fn assert_findings(cases: impl IntoIterator<Item = (&'static str, Value, &'static str)>) {
    let (mut input, mut expected) = (String::new(), Vec::new());
    for (case, (written, mut spec, said)) in cases.into_iter().enumerate() {
        spec["matchConstraints"]["resourceRules"] = rules(written);
        let binding = json!({"paramRef": {"name": "a", "parameterNotFoundAction": "Deny"}});
        let line = list(policy(&format!("p{case}"), spec, binding)).to_string();
        let column = line.find('«').map(|start| line[..start].chars().count() + 1);
        input += &format!("{}\n", line.replace(['«', '»'], ""));
        expected.push((column, said, line));
    }
    // The CRD comes last, and counts all the same.
    let ran = doorward(&["lint", "-", "--output", "json"], format!("{input}{}", widgets()));
    let report: Value = serde_json::from_str(&ran.out).unwrap();
    let wrong =
        Vec::from_iter(expected.iter().enumerate().filter_map(|(case, (column, said, line))| {
            let found = Vec::from_iter(
                report["findings"].as_array().unwrap().iter().filter(|it| it["line"] == case + 1),
            );
            let is_right = match (&found[..], column) {
                // A marked string is marked with its quote.
                ([only], Some(column)) => {
                    let is_there = only["column"] == *column
                        || only["column"] == column - 1 && line.contains("\"«");
                    is_there
                        && only["severity"] == "warning"
                        && only["message"].as_str().unwrap().contains(said)
                }
                (found, column) => found.is_empty() && column.is_none(),
            };
            let found = Vec::from_iter(
                found.iter().map(|it| format!("{} {}", it["column"], it["message"])),
            );
            (!is_right).then(|| {
                format!(
                    "{:.300}\n  {column:?} {said}: {found:?}",
                    &line[line.find("\"spec\"").unwrap()..]
                )
            })
        }));
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert_eq!(ran.code, 0, "{}", ran.err);
}

fn validating(expression: &str) -> Value {
    json!({"validations": [{"expression": expression}]})
}

fn assert_validations(cases: &[(&'static str, &str, &'static str)]) {
    assert_findings(
        cases.iter().map(|(rules, expression, said)| (*rules, validating(expression), *said)),
    );
}

#[test]
#[rustfmt::skip]
fn a_field_or_a_type_that_the_kind_does_not_have_is_a_warning() {
    assert_validations(&[
        (POD, "!has(object.spec.«hostPid»)", "PodSpec has no field \"hostPid\"; the nearest is \"hostPID\""),
        (POD, "'é' != '' && object.spec.?securityContext.?«runAsRoot».orValue(1) == 1", "no field"),
        (POD, "object.spec.containers.all(c, c.?securityContext.orValue({}).?«privilegd».orValue(false) == false)", "privileged"),
        (POD, "object.spec.containers.all(c, c.securityContext.privileged «!=» 'true')", "cannot compare bool with string"),
        (POD, "object.spec.containers.all(c, «'ALL'» in c.securityContext.capabilities)", "Capabilities has no field"),
        (POD, "object.spec[«'hostNetwrok'»] == true", "hostNetwork"),
        (POD, "object.spec.containers.«image» == 'a'", "a loop such as all"),
        (POD, "object.spec.?hostPID.«orValue»('false') != 'true'", "optional<bool>.orValue(string)"),
        (POD, "object.spec.«nodeName» && true", "expected bool, found string"),
        (POD, "object.metadata.labels «!=» null && 'a' in object.metadata.labels", "use has(object.metadata.labels)"),
        (POD, "object.spec.containers.all(c, c.livenessProbe «!=» null)", "use has(c.livenessProbe)"),
        (POD, "object.metadata.labels['team'] «!=» null", "write key in map"),
        ("/v1/namespaces", "namespaceObject.«metadata».name != ''", "in no namespace"),
        (POD, "object.spec.securityContext != null && has(object.metadata.labels) && object.metadata.labels != null", ""),
        (POD, "object.metadata.creationTimestamp «<» timestamp(1)", "read it with timestamp"),
        (POD, "'%d'.format([object.metadata.«name»]) != ''", "%d cannot format string"),
        (POD, "namespaceObject.metadata.«UID» != ''", "the nearest is \"uid\""),
        (POD, "(object.spec.containers + object.spec.ephemeralContainers).all(c, has(c.targetContainerName) || has(c.«imag»))", "image"),
        (POD, "size(object.spec.securityContext) > 0 && object.spec.priority == 1.0 && object.metadata.?labels.orValue([]).all(k, k != '')", ""),
        (POD, "dyn(object.spec).fieldOfALaterRelease == 1", ""),
        ("apps/v1/deployments", "size(object.spec.«containers») > 0", "it is at template.spec.containers"),
        ("apps/v1/deployments/scale:UPDATE", "object.spec.replicas < 5 && object.spec.«paused» == true", "ScaleSpec"),
        ("/v1/pods/exec:CONNECT", "object.«metadata».name != ''", "PodExecOptions has no field"),
        ("*/*/*", "object.spec.anything == 1 && has(object.metadata.«lables»)", "labels"),
        (WIDGET, "object.spec.«color» == 'red'", "colour"),
        (WIDGET, "object.spec.parts.all(p, p.weight * 2.0 < 5 && p.port in [1] && p.port != 'http') && object.spec.free.a.b == object.metadata.name", ""),
        (WIDGET, "object.spec.parts.all(p, p.port «==» true)", "int or string"),
    ]);
}

#[test]
#[rustfmt::skip]
fn quantities_and_literals_must_be_able_to_convert() {
    assert_validations(&[
        (POD, "object.spec.containers.all(c, c.resources.limits.memory «<=» '1Gi')", "spelling of quantities"),
        (POD, "object.spec.containers.all(c, c.resources.limits.cpu «<=» 2)", "isLessThan"),
        (POD, "object.spec.containers.all(c, c.resources.limits.cpu == '1' || c.resources.limits.cpu.endsWith('m'))", ""),
        (POD, "quantity(object.spec.overhead.memory).isLessThan(quantity(«'1GB'»))", "is not a quantity"),
        (POD, "cidr(«'10.0.0.0'»).containsIP(object.status.podIP)", "10.0.0.0"),
        (POD, "cidr(object.metadata.name).containsIP(«'10.0.0'»)", "10.0.0"),
        (POD, "semver(«'1.2'»).major() == 1", "1.2"),
        (POD, "object.spec.containers.all(c, has(c.resources.limits.«memroy») || has(c.resources.limits.gpu))", "the nearest is \"memory\""),
        (POD, "isQuantity('1GB') || !isIP('x')", ""),
    ]);
}

#[test]
#[rustfmt::skip]
fn only_what_a_kind_and_an_operation_can_reach_is_checked() {
    assert_validations(&[
        (WORKLOADS, "object.kind == 'Pod' || size(object.spec.«template».spec.containers) > 0", "for CronJob: CronJobSpec has no field"),
        (WORKLOADS, "object.kind != 'Pod' || size(object.spec.containers) > 0", ""),
        (WORKLOADS, "size(object.spec.containers) > 0 || !(object.kind in ['Pod'])", ""),
        (WORKLOADS, "request.resource.resource != 'pods' || size(object.spec.containers) > 0", ""),
        (WORKLOADS, "!request.kind.kind.endsWith('Job') || object.spec.schedule != ''", ""),
        (WORKLOADS, "['Job', 'Deployment'].all(k, object.kind != k) || object.spec.template.spec.hostPID != true", ""),
        (WORKLOADS, "['Job', 'Deployment'].all(k, object.kind != k) || object.spec.template.spec.«hostPid» != true", "for Deployment: "),
        (WORKLOADS, "size((has(object.spec.template) ? object.spec.template.spec : has(object.spec.jobTemplate) ? object.spec.jobTemplate.spec.template.spec : object.spec).containers) > 0", ""),
        ("/v1/pods apps/v1/deployments", "size(object.spec.?template.spec.orValue(object.spec).containers) > 0", ""),
        ("/v1/pods apps/v1/deployments", "size(object.spec.?template.spec.containers.orValue(object.spec.containers)) > 0", ""),
        (WORKLOADS, "!has(object.spec.replicas) || object.spec.replicas < 5", ""),
        (WORKLOADS, "!has(object.spec.«replica»)", "no field"),
        (WORKLOADS, "!has(object.spec.«hostNetwork»)", "for Deployment or CronJob: "),
        ("/v1/pods apps/v1/deployments", "has(object.spec.containers) ? !has(object.spec.hostIPC) : !has(object.spec.template.spec.hostIPC)", ""),
        ("/v1/pods apps/v1/deployments", "has(object.spec.template) || !has(object.spec.hostIPC)", ""),
        (WORKLOADS, "object.kind != «'deployment'» || false", "the nearest is \"Deployment\""),
        (WORKLOADS, "object.kind == 'Job' || request.resource.resource in [«'pod'»]", "pods"),
        (POD, "request.operation != «'Create'»", "CREATE"),
        ("/v1/pods/*", "request.?subResource.orValue('') != 'binding' || object.target.name != ''", ""),
        ("/v1/pods other.test/v1/things", "!has(object.spec.ofThings)", ""),
        ("/v1/pods:CREATE,UPDATE", "object.spec == oldObject.«spec»", "oldObject is null on CREATE"),
        ("/v1/pods:CREATE,UPDATE", "oldObject == null || object.spec == oldObject.spec", ""),
        ("/v1/pods:CREATE,UPDATE", "request.operation != 'UPDATE' || object.spec == oldObject.spec", ""),
        ("/v1/pods:CREATE,UPDATE", "!has(oldObject.spec) || object.spec == oldObject.spec", ""),
        ("/v1/pods:*", "object.«metadata».name != ''", "object is null on DELETE"),
        ("/v1/pods:*", "(object == null ? oldObject : object).metadata.name != ''", ""),
        ("/v1/pods /v1/pods/exec:CONNECT", "request.?subResource.orValue('') == 'exec' ? size(object.command) > 0 : has(object.spec.nodeName)", ""),
    ]);
}

#[test]
#[rustfmt::skip]
fn variables_conditions_messages_annotations_and_params_are_followed() {
    let with = |list: &str, items: Value, expression: &str| {
        let mut spec = validating(expression);
        spec[list] = items;
        spec
    };
    let variable = |expression: &str| json!([{"name": "it", "expression": expression}]);
    let widget = json!({"apiVersion": "example.test/v1", "kind": "Widget"});
    assert_findings([
        (POD, with("variables", variable("object.spec.?containers"), "variables.it.value().all(c, has(c.«imag»))"), "image"),
        (POD, with("variables", json!([{"«name»": "it", "expression": "1"}]), "true"), "never used"),
        (WORKLOADS, with("variables", variable("object.spec.containers"), "object.kind != 'Pod' || size(variables.it) > 0"), ""),
        (WORKLOADS, with("variables", variable("object.spec.«containers»"), "size(variables.it) > 0"), "for Deployment or CronJob"),
        (WORKLOADS, with("variables", variable("object.kind == 'Pod' ? object.spec.containers : []"), "variables.it.all(c, has(c.«envs»))"), "for Pod: "),
        (WORKLOADS, with("variables", variable("object.kind == 'Pod'"), "!variables.it || size(object.spec.containers) > 0"), ""),
        (WORKLOADS, with("matchConditions", variable("object.kind == 'Pod'"), "size(object.spec.containers) > 0"), ""),
        (WORKLOADS, with("matchConditions", variable("has(object.spec.schedule)"), "object.spec.jobTemplate.spec.parallelism < 5"), ""),
        (WORKLOADS, json!({"validations": [{"expression": "object.kind != 'Pod' || object.spec.hostPID != true", "messageExpression": "'on ' + object.spec.nodeName"}]}), ""),
        (POD, json!({"validations": [{"expression": "false", "messageExpression": "'priority ' «+» object.spec.priority"}]}), "string(...)"),
        (POD, with("auditAnnotations", json!([{"key": "a", "valueExpression": "string(object.«statuss»)"}]), "true"), "status"),
        (POD, with("paramKind", widget.clone(), "params == null || params.spec.«color» == ''"), "colour"),
        (POD, with("paramKind", widget, "params.spec.colour == object.metadata.name"), ""),
        (POD, with("matchConditions", variable("namespaceObject.«metadata».name != ''"), "true"), "null in matchConditions"),
        (POD, with("paramKind", json!({"apiVersion": "v1", "«kind»": "Configmap"}), "true"), "the nearest is \"ConfigMap\""),
        (POD, validating("«authorizer».path('/').check('get').allowed()"), "only the API server can load this"),
    ]);
}

#[test]
#[rustfmt::skip]
fn the_paths_and_values_of_mutations_are_checked() {
    let cases = [
        ("[JSONPatch{op: 'add', path: «'/spec/hostnam'», value: 'a'}]", "hostname"),
        ("[JSONPatch{op: 'add', path: «'/metadata/labels/a.test/b'», value: 'a'}]", "write / as ~1"),
        ("[JSONPatch{op: 'add', path: «'spec/hostname'», value: 'a'}]", "begins with /"),
        ("[JSONPatch{op: «'set'», path: '/spec/hostname', value: 'a'}]", "is none of add"),
        ("[«JSONPatch»{op: 'move', path: '/spec/hostname'}]", "has no from"),
        ("[JSONPatch{op: 'remove', path: «'/spec/containers/-'»}]", "one can only add"),
        ("[JSONPatch{op: 'add', path: «'/spec/containers/image'», value: 'a'}]", "takes an index"),
        ("[JSONPatch{op: 'add', path: '/metadata/labels/' + jsonpatch.escapeKey('a/b'), value: «true»}]", "takes string, not bool"),
        ("[JSONPatch{op: 'add', path: '/spec/tolerations/-', value: {'key': 'a', «'operater'»: 'Exists'}}]", "operator"),
        ("object.spec.containers.transformList(i, c, JSONPatch{op: 'add', path: '/spec/containers/' + string(i) «+» '/imag', value: c.image})", "image"),
        ("object.spec.containers.transformList(i, c, JSONPatch{op: 'add', path: '/spec/containers/' + string(i) + '/resources/limits', value: {'cpu': 1}})", ""),
        ("[JSONPatch{op: 'add', path: '/spec/tolerations', value: [Object.any{key: 'a'}]}, JSONPatch{op: 'remove', path: object.metadata.name}]", ""),
        ("Object{spec: Object.spec{«hostnam»: 'a'}}", "hostname"),
        ("Object{spec: Object.spec{priority: «'1'»}}", "takes int, not string"),
        ("Object{spec: «Object.metadata»{}}", "stands where Object.spec must"),
        ("Object{spec: Object.spec{tolerations: «[»]}}", "takes a JSONPatch"),
        ("Object{spec: Object.spec{containers: [«Object.spec.containers»{image: 'a'}]}}", "has no name"),
        ("Object{spec: Object.spec{containers: object.spec.containers.map(c, Object.spec.containers{name: c.name, «imagePolicy»: 'a'})}}", "imagePullPolicy"),
        ("Object{spec: Object.spec{overhead: {'memory': «'1GB'»}}}", "not a quantity"),
        ("Object{metadata: Object.metadata{labels: has(object.spec.priority) ? {'a': object.spec.«priority»} : {}}}", "takes string, not int"),
        ("Object{metadata: Object.metadata{labels: {'a': object.kind}}, spec: Object.spec{containers: [Object.spec.containers{name: 'a', ports: [Object.spec.containers.ports{containerPort: 1}]}]}}", ""),
    ];
    assert_findings(cases.map(|(expression, said)| (POD, recorded::mutating(expression), said)));
}

#[test]
#[rustfmt::skip]
fn a_rule_that_can_match_nothing_is_a_warning() {
    let cases = [
        ("«core»/v1/pods", "the core group is \"\""),
        ("«app»/v1/deployments", "the nearest is \"apps\""),
        ("«rbac.authorisation.k8s.io»/v1/roles", "rbac.authorization.k8s.io"),
        ("/v1/«Pod»", "the resource is pods"),
        ("/v1/«deployments»", "in the group \"apps\""),
        ("/v1/«configmap»", "the resource is configmaps"),
        ("networking.k8s.io/v1/«ingreses»", "the nearest resource is ingresses"),
        ("apps/v1beta1/«deployments»", "it is served as apps/v1"),
        ("policy/*/«podsecuritypolicies»", "does not have it"),
        ("/v1/«pods/exec»:CREATE", "its operation is CONNECT"),
        ("/v1/«pods/log»:*", "a subresource that reaches admission"),
        ("/v1/«pods»:CONNECT", "its operation is CREATE, UPDATE or DELETE"),
        ("example.test/v1/«widget»", "the resource is widgets"),
        ("example.test/v2/«widgets»", "it is served as example.test/v1"),
        ("example.test/v1/gadgets */*/pods /v1/pods/*:* apps/*/* */*/*/scale:UPDATE", ""),
    ];
    assert_findings(cases.map(|(rules, said)| (rules, validating("true"), said)));
}

image:
  # Where your cluster pulls the image from. docs/guides/install.md says how to get it there.
  repository: doorward
  # Empty means the chart's appVersion.
  tag: ""
  # Set a digest, such as sha256:..., to pin the image.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

replicas: 2

# The content of doorward.yaml. The chart itself sets the source of state, policy_files, and the names
# of the release's own objects.
# `enable` is required. It lists the built-in policies that run, and [] is none.
config:
  workload_warnings: true

# Policies in any format, and their bindings. Each item is a document, or YAML text with any number
# of them:
#   --set-file 'policies[0]=examples/policies/no-latest-tag.yaml'
policies: []

# By default the server registers its own webhooks. If it must write none, give the output of
# `doorward webhooks --rbac --namespace NAMESPACE` here. See docs/registration.md.
#   --set-file registration=webhooks.yaml
registration: ""

rbac:
  # The permissions for the params and lookups of your policies, as rules of a role with the verbs
  # get, list and watch. A rule with a `namespace` counts only there. `doorward webhooks --rbac`
  # prints what policies need.
  rules: []

# One more pod, which audits the cluster for the metric doorward_violations, and with
# config.policy_reports for PolicyReports.
audit:
  enabled: false
  intervalSeconds: 300
  # Further resources to list, as {apiGroups, resources}. It can already list pods, workloads,
  # Services, Ingresses, claims and Namespaces, Kubernetes' own policies, and what the built-in
  # policies match. For the params of Kubernetes' policies, also give `verbs: [list, watch]`.
  rules: []
  # Empty means the same as `resources`.
  resources: {}

webhooks:
  # Set this to false to run Doorward without the API server calling it.
  enabled: true
  # The name of the two webhook configurations. Empty means the Deployment's name.
  # The API server calls mutating webhooks in the order of these names.
  name: ""
  # Annotations for both webhook configurations.
  # On AKS, set admissions.enforcer/disabled: "true". See docs/install.md.
  annotations: {}

# Before `helm upgrade` changes anything, one trial pod must start with the new values.
upgradeTrial: true

certificate:
  # managed: the server makes and renews its own CA and certificate.
  # cert-manager: cert-manager issues and renews the certificate.
  # existing: you keep tls.crt and tls.key in the Secret `existingSecret`.
  source: managed
  # The issuer that cert-manager uses. Empty means a CA that the chart sets up.
  issuerRef: {}
  existingSecret: ""
  # The CA of the existing Secret, in PEM. Empty means the Secret's ca.crt.
  caBundle: ""

service:
  port: 443
ports:
  # On a private GKE cluster, use 10250, which the firewall lets through. Do not use 10250 with
  # hostNetwork or on Fargate, where the kubelet has that port.
  webhook: 8443
  admin: 8081

log:
  format: json
  level: info
shutdownDelaySeconds: 5

# docs/performance.md has the measurements behind these requests and limits.
resources:
  requests:
    cpu: 50m
    memory: 32Mi
  limits:
    memory: 256Mi

serviceMonitor:
  enabled: false
  labels: {}
  interval: 15s

# The alerts in alerts.yaml, for Prometheus Operator.
prometheusRule:
  enabled: false
  labels: {}

# dashboard.json in a ConfigMap, with the labels that Grafana's sidecar looks for.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"

# `replicas` is then the least number of pods. It needs Kubernetes 1.23.
autoscaling:
  enabled: false
  maxReplicas: 6
  cpuPerPod: 500m

# Who may connect to each port, as peers of a NetworkPolicy. Empty means anyone.
networkPolicy:
  enabled: false
  # These must include every API server, or else the writes that Doorward covers fail.
  webhookFrom: []
  adminFrom: []

fullnameOverride: ""
# Empty means a class of the chart's own, which outranks every ordinary pod.
priorityClassName: ""
# Set this if the API server cannot reach pod addresses. The pods then violate the restricted Pod
# Security level.
hostNetwork: false
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

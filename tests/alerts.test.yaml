# Tests of the chart's alerts, for `promtool test rules`. Prometheus scrapes every 15 seconds.
rule_files: [../deploy/helm/doorward/alerts.yaml]
evaluation_interval: 15s
tests:
- name: one replica goes, and later the other
  interval: 15s
  input_series:
  - {series: 'doorward_ready{pod="a"}', values: 1x7 stale}
  - {series: 'doorward_ready{pod="b"}', values: 1x19 stale}
  alert_rule_test:
  - {alertname: DoorwardDown, eval_time: 4m45s}
  - alertname: DoorwardDown
    eval_time: 5m45s
    exp_alerts: &down
    - exp_labels: {severity: critical}
      exp_annotations: {summary: "No replica of Doorward is ready, so the writes that it guards fail"}

- name: a replica that runs but is not ready is no help
  interval: 15s
  input_series:
  - {series: 'doorward_ready{pod="a"}', values: 0x9}
  alert_rule_test:
  - {alertname: DoorwardDown, eval_time: 1m, exp_alerts: *down}

- name: one failed call passes, and a run of them does not
  interval: 15s
  input_series:
  - series: 'apiserver_admission_webhook_rejection_count{name="cel.validate.managed.doorward", error_type="calling_webhook_error"}'
    values: 0 1x18 2+5x20
  - series: 'apiserver_admission_webhook_rejection_count{name="cel.validate.managed.doorward", error_type="no_error"}'
    values: 0+9x40
  alert_rule_test:
  - {alertname: DoorwardCallsFail, eval_time: 1m15s}
  - {alertname: DoorwardCallsFail, eval_time: 4m}
  - alertname: DoorwardCallsFail
    eval_time: 6m15s
    exp_alerts:
    - exp_labels: {severity: critical, name: cel.validate.managed.doorward}
      exp_annotations: {summary: The API server refuses writes because it cannot call cel.validate.managed.doorward}

- name: one change reaches both replicas, and the next only one
  interval: 15s
  input_series:
  - {series: 'doorward_policies_digest{of="config_maps", job="doorward", pod="a"}', values: 1x3 2x15 3x20}
  - {series: 'doorward_policies_digest{of="config_maps", job="doorward", pod="b"}', values: 1x5 2x40}
  - {series: 'doorward_policies_digest{of="config_maps", job="another-release", pod="c"}', values: 9x40}
  alert_rule_test:
  - {alertname: DoorwardReplicasDisagree, eval_time: 1m15s}
  - {alertname: DoorwardReplicasDisagree, eval_time: 4m}
  - alertname: DoorwardReplicasDisagree
    eval_time: 6m
    exp_alerts:
    - exp_labels: {severity: critical, job: doorward}
      exp_annotations: {summary: "Replicas of Doorward run different ConfigMaps or objects, so a write's verdict depends on chance"}

- name: a rollout changes a policy, and gets stuck
  interval: 15s
  input_series:
  - {series: 'doorward_policies_digest{of="all", job="doorward", pod="old"}', values: 1x40}
  - {series: 'doorward_policies_digest{of="all", job="doorward", pod="new"}', values: 2x40}
  alert_rule_test:
  - {alertname: DoorwardReplicasDisagree, eval_time: 3m}
  - {alertname: DoorwardRevisionsDisagree, eval_time: 3m}
  - alertname: DoorwardRevisionsDisagree
    eval_time: 6m
    exp_alerts:
    - exp_labels: {severity: critical, job: doorward}
      exp_annotations: {summary: Replicas of Doorward have run different policies or settings for longer than a rollout takes}

- name: one policy goes, and another only changes its mode
  interval: 15s
  input_series:
  - {series: 'doorward_ready{job="doorward"}', values: 1x200}
  - {series: 'doorward_policy_in_force{job="doorward", policy="gone", mode="enforce"}', values: 1x79 stale}
  - {series: 'doorward_policy_in_force{job="doorward", policy="kept", mode="audit"}', values: 1x79 stale}
  - {series: 'doorward_policy_in_force{job="doorward", policy="kept", mode="warn"}', values: _x80 1x120}
  alert_rule_test:
  - {alertname: DoorwardPolicyRemoved, eval_time: 19m}
  - alertname: DoorwardPolicyRemoved
    eval_time: 21m
    exp_alerts:
    - exp_labels: {severity: warning, job: doorward, policy: gone}
      exp_annotations: {summary: The policy gone is no longer in force}
  - {alertname: DoorwardPolicyRemoved, eval_time: 40m}

- name: the audit runs for half an hour, and then stalls
  interval: 1m
  input_series:
  - {series: doorward_audit_interval_seconds, values: 300x60}
  - {series: doorward_audit_timestamp_seconds, values: 0+60x29 1800x30}
  alert_rule_test:
  - {alertname: DoorwardAuditStalled, eval_time: 39m}
  - alertname: DoorwardAuditStalled
    eval_time: 51m
    exp_alerts:
    - exp_labels: {severity: warning}
      exp_annotations: {summary: "No audit has ended for two intervals, so the counts of violations are old or missing"}

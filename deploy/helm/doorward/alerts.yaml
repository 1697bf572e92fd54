# Prometheus rules. docs/metrics.md says what each alert means.
groups:
- name: doorward
  interval: 15s
  rules:
  - alert: DoorwardDown
    expr: absent(doorward_ready == 1)
    for: 30s
    labels: {severity: critical}
    annotations:
      summary: No replica of Doorward is ready, so the writes that it guards fail
  - alert: DoorwardCallsFail
    # This also catches a fault in the network, the certificate or the token.
    expr: >-
      sum by (name) (
        increase(apiserver_admission_webhook_rejection_count{name=~".+[.]doorward", error_type="calling_webhook_error"}[1m])
      ) > 0
    for: 1m
    labels: {severity: critical}
    annotations:
      summary: The API server refuses writes because it cannot call {{ $labels.name }}
  - alert: DoorwardReplicasDisagree
    expr: >-
      count by (namespace, job) (
        max by (namespace, job, of) (doorward_policies_digest{of=~"config_maps|objects"})
        != min by (namespace, job, of) (doorward_policies_digest{of=~"config_maps|objects"})
      )
    for: 45s
    labels: {severity: critical}
    annotations:
      summary: Replicas of Doorward run different ConfigMaps or objects, so a write's verdict depends on chance
  - alert: DoorwardRevisionsDisagree
    # They do so in every rollout that changes a policy, so this waits for one that is stuck.
    expr: >-
      max by (namespace, job) (doorward_policies_digest{of="all"})
      != min by (namespace, job) (doorward_policies_digest{of="all"})
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: Replicas of Doorward have run different policies or settings for longer than a rollout takes
  - alert: DoorwardPolicyRemoved
    expr: >-
      max by (namespace, job, policy) (doorward_policy_in_force offset 15m)
      unless max by (namespace, job, policy) (doorward_policy_in_force)
      and on (namespace, job) doorward_ready == 1
    labels: {severity: warning}
    annotations:
      summary: The policy {{ $labels.policy }} is no longer in force
  - alert: DoorwardPolicyErrors
    expr: sum by (policy) (rate(doorward_policy_errors_total[5m])) > 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: The policy {{ $labels.policy }} fails to reach a verdict
  - alert: DoorwardOverloaded
    expr: rate(doorward_refused_requests_total{code="429"}[5m]) > 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: Doorward turns reviews away for lack of memory or threads
  - alert: DoorwardReloadFailed
    expr: doorward_last_reload_successful == 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: The {{ $labels.subject }} on disk is not the one in force
  - alert: DoorwardCertificateExpires
    expr: doorward_certificate_expiry_timestamp_seconds - time() < 14 * 86400
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: The certificate expires within two weeks
  - alert: DoorwardWatchDown
    expr: doorward_state_watch_age_seconds > 30
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: The watch on {{ $labels.resource }} is down
  - alert: DoorwardWatchKeepsFailing
    expr: increase(doorward_state_watch_failures_total[5m]) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: The watch on {{ $labels.resource }} keeps failing
  - alert: DoorwardConfigMapBroken
    expr: min by (config_map) (doorward_policy_config_map_loaded) == 0
    for: 1m
    labels: {severity: warning}
    annotations:
      summary: The stored version of the ConfigMap {{ $labels.config_map }} is not in force
  - alert: DoorwardPolicyObjectBroken
    # What Doorward cannot run at all may rightly stay with its own engine. A tenant gets an Event.
    expr: >-
      min by (kind, object_name) (
        doorward_policy_object_loaded{state=~"invalid|last_good", kind!~"Policy|Namespaced.+"}
      ) == 0
    for: 1m
    labels: {severity: warning}
    annotations:
      summary: The stored version of the {{ $labels.kind }} {{ $labels.object_name }} is not in force
  - alert: DoorwardPolicyObjectsNotCurrent
    expr: doorward_policy_objects_current == 0 or doorward_policy_objects_recorded == 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: The cluster's policy objects cannot be read, or their last good versions cannot be recorded
  - alert: DoorwardReportsNotCurrent
    expr: doorward_policy_reports_current == 0
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: The PolicyReports cannot be written
  - alert: DoorwardNotRegistered
    expr: min by (phase) (doorward_registration_current) == 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: The API server may not call Doorward for all of its policies
  - alert: DoorwardLastGoodNotRecorded
    expr: doorward_last_good_recorded == 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: A new replica would not find the last good versions of the ConfigMaps
  - alert: DoorwardSecretNotCurrent
    expr: doorward_secret_current == 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: The Secret with Doorward's keys is gone, or cannot be renewed
# Leave this group out if no standing audit runs. The chart does so by itself.
- name: doorward-audit
  rules:
  - alert: DoorwardAuditStalled
    expr: absent(time() - doorward_audit_timestamp_seconds < 2 * doorward_audit_interval_seconds)
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: No audit has ended for two intervals, so the counts of violations are old or missing
  - alert: DoorwardAuditIncomplete
    expr: doorward_audit_complete == 0
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: The audit cannot read all that the policies match

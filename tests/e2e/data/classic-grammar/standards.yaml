# podSecurity with exclusions, in the rule and in an exception.
standards-setting: ["%plain-setting%"]
standards:
  - objects: [{apiVersion: v1, kind: Pod, metadata: {namespace: shop}, spec: "%pod%"}, "%workload%"]
    autogen: Deployment
    "?exception":
      exceptions: [{policyName: "%id%", ruleNames: [r1]}]
      match: "%on-pods%"
      podSecurity: ["%exclusion%", "?%restricted-exclusion%"]
    spec: {rules: [{name: r1, match: "%on-pods%", validate: {podSecurity: "%standard%"}}]}
standard:
  - {level: "%any-level%", version: "%version%"}
  - {level: baseline, version: "%version%", exclude: ["%exclusion%", "?%exclusion%", "?%exclusion%"]}
  - {level: restricted, version: "%version%", exclude: ["%restricted-exclusion%", "?%restricted-exclusion%", "?%exclusion%"]}
level: [baseline, restricted]
any-level: [baseline, restricted, privileged]
version: [latest, latest, v1.19, v1.22, v1.24, v1.29, v1.32]
images: [["*"], ["*"], ["r.test/*"]]
exclusion:
  - {controlName: "%pod-control%"}
  - {controlName: "%container-control%", images: "%images%"}
  - {controlName: "%container-control%", images: "%images%"}
  - {controlName: Capabilities, images: "%images%", restrictedField: "spec.containers[*].securityContext.capabilities.add", values: [SYS_ADMIN, "?NET_*"]}
  - {controlName: Host Ports, images: "%images%", restrictedField: "spec.containers[*].ports[*].hostPort", values: ["8*", "?1"]}
  - {controlName: Host Namespaces, restrictedField: spec.hostPID, values: ["true"]}
  - {controlName: HostPath Volumes, restrictedField: "spec.volumes[*].hostPath", values: ["/a*"]}
  - {controlName: Seccomp, restrictedField: spec.securityContext.seccompProfile.type, values: [Unconfined]}
  - {controlName: SELinux, images: "%images%", restrictedField: "spec.containers[*].securityContext.seLinuxOptions.type", values: ["%word%", "?spc_t"]}
  - {controlName: Sysctls, restrictedField: "spec.securityContext.sysctls[*].name", values: ["%word%", "?kernel.*"]}
restricted-exclusion:
  - {controlName: "%either-control%", "?images": "%images%"}
  - {controlName: "%either-control%", "?images": "%images%"}
  - {controlName: Privilege Escalation, images: "%images%"}
  - {controlName: Capabilities, images: "%images%"}
  - {controlName: Volume Types}
  - {controlName: Volume Types, restrictedField: "spec.volumes[*].nfs", values: ["%word%"]}
  - {controlName: Capabilities, images: "%images%", restrictedField: "spec.containers[*].securityContext.capabilities.drop", values: ["%word%"]}
  - {controlName: Running as Non-root, images: "%images%", restrictedField: "spec.containers[*].securityContext.runAsNonRoot", values: ["false"]}
  - {controlName: Running as Non-root user, restrictedField: spec.securityContext.runAsUser, values: ["0"]}
pod-control: [AppArmor, Host Namespaces, HostPath Volumes, Sysctls, Seccomp, SELinux]
container-control: [Capabilities, Host Ports, Privileged Containers, Seccomp, SELinux, /proc Mount Type, HostProcess]
either-control: [Seccomp, Running as Non-root, Running as Non-root user]

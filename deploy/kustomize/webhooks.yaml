---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: doorward
rules:
- apiGroups:
  - admissionregistration.k8s.io
  resourceNames:
  - doorward
  resources:
  - mutatingwebhookconfigurations
  verbs:
  - list
  - watch
  - update
- apiGroups:
  - admissionregistration.k8s.io
  resourceNames:
  - doorward
  resources:
  - validatingwebhookconfigurations
  verbs:
  - list
  - watch
  - update
- apiGroups:
  - kubedirector.hpe.com
  resources:
  - kubedirectorapps
  verbs:
  - list
- apiGroups:
  - kubedirector.hpe.com
  resources:
  - kubedirectorclusters
  verbs:
  - list
- apiGroups:
  - policy.kruise.io
  resources:
  - podunavailablebudgets
  verbs:
  - list
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: doorward
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: doorward
subjects:
- kind: ServiceAccount
  name: doorward
  namespace: doorward
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: doorward
  namespace: doorward
rules:
- apiGroups:
  - ""
  resourceNames:
  - doorward-identity
  resources:
  - secrets
  verbs:
  - list
  - watch
  - update
- apiGroups:
  - apps
  resourceNames:
  - doorward
  resources:
  - deployments
  verbs:
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: doorward
  namespace: doorward
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: doorward
subjects:
- kind: ServiceAccount
  name: doorward
  namespace: doorward
---
apiVersion: v1
kind: Secret
metadata:
  name: doorward-identity
  namespace: doorward
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  labels:
    app.kubernetes.io/name: doorward
  name: doorward
webhooks:
- admissionReviewVersions:
  - v1
  - v1beta1
  clientConfig:
    service:
      name: doorward
      namespace: doorward
      path: /mutate/anchor
      port: 443
  failurePolicy: Ignore
  name: anchor.mutate.managed.doorward
  namespaceSelector: {}
  objectSelector: {}
  reinvocationPolicy: Never
  sideEffects: None
  timeoutSeconds: 5
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  labels:
    app.kubernetes.io/name: doorward
  name: doorward
webhooks:
- admissionReviewVersions:
  - v1
  - v1beta1
  clientConfig:
    service:
      name: doorward
      namespace: doorward
      path: /validate/anchor
      port: 443
  failurePolicy: Ignore
  name: anchor.validate.managed.doorward
  namespaceSelector: {}
  objectSelector: {}
  sideEffects: None
  timeoutSeconds: 5

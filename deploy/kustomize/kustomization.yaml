# Doorward in the namespace doorward. Set `enable` in doorward.yaml, and name your image in an overlay.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: doorward
resources:
- namespace.yaml
- server.yaml
# The output of: doorward webhooks --rbac --config doorward.yaml
- webhooks.yaml
configMapGenerator:
- name: doorward-config
  files: [doorward.yaml]
  options:
    annotations:
      # Once it is outdated, Argo CD keeps it until the new pods are ready.
      argocd.argoproj.io/sync-options: PruneLast=true

apiVersion: v1
kind: Namespace
metadata:
  name: doorward
  labels:
    pod-security.kubernetes.io/enforce: restricted

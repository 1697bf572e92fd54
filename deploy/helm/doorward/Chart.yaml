apiVersion: v2
name: doorward
description: A Kubernetes admission webhook with built-in policies and your own in CEL
type: application
version: 0.1.0
appVersion: 0.1.0
# Webhooks leave namespaces out by a label that the API server sets from 1.21 on.
kubeVersion: ">=1.21.0-0"

apiVersion: v1
kind: Namespace
metadata:
  name: shop
  labels: {pod-security.kubernetes.io/enforce: baseline}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: prices, namespace: shop}
date: {currency: EUR}
---
apiVersion: v1
kind: Pod
metadata: {name: probe, namespace: shop}
spec:
  hostPID: true
  containers:
  - {name: probe, image: 'probe:1', resources: {limits: {cpu: 1}}}
---
apiVersion: v1
kind: Pod
metadata: {name: web, namespace: shop}
spec:
  hostNetwork: true
  containers:
  - {name: front, image: 'front:latest'}
  - {name: proxy, image: 'proxy:1'}

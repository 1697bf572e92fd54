# A lasting CA, so that renewing the server's certificate never changes the webhooks' caBundle.
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: doorward-ca}
spec:
  isCA: true
  commonName: doorward-ca
  duration: 87600h
  secretName: doorward-ca
  privateKey: {algorithm: ECDSA, rotationPolicy: Never}
  issuerRef: {name: doorward-root}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: doorward
  labels:
    app.kubernetes.io/name: doorward
spec:
  dnsNames: [doorward.doorward.svc]
  secretName: doorward-tls
  privateKey: {algorithm: ECDSA}
  issuerRef:
    name: doorward
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: doorward-root}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: doorward
  labels:
    app.kubernetes.io/name: doorward
spec:
  ca: {secretName: doorward-ca}

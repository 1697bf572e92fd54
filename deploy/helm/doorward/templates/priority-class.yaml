{{- if not .Values.priorityClassName }}
# This is the highest value below the system's own classes, which GKE allows only in kube-system.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: {{ include "doorward.priorityClass" . }}
  labels: {{- include "doorward.labels" . | nindent 4 }}
value: 1000000000
description: Writes to the cluster wait for Doorward, so its pods must not wait for room.
{{- end }}

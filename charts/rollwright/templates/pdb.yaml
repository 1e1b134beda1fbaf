{{- if .Values.pdb.enabled }}
{{- $min := include "rollwright.amount" .Values.pdb.minAvailable }}
{{- $max := include "rollwright.amount" .Values.pdb.maxUnavailable }}
{{- if and $min $max }}
{{- fail "set only one of pdb.minAvailable and pdb.maxUnavailable" }}
{{- end }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "rollwright.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "rollwright.labels" . | nindent 4 }}
spec:
  {{- if $min }}
  minAvailable: {{ $min }}
  {{- else }}
  maxUnavailable: {{ $max | default "1" }}
  {{- end }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "rollwright.selector" . | nindent 6 }}
{{- end }}

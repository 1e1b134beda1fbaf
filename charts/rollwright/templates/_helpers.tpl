{{- define "rollwright.name" -}}
{{- contains "rollwright" .Release.Name | ternary .Release.Name (printf "%s-rollwright" .Release.Name) | trunc 55 | trimSuffix "-" -}}
{{- end -}}

{{/* Cluster-scoped names carry the namespace, so that releases of one name can coexist. */}}
{{- define "rollwright.clusterName" -}}
{{ .Release.Namespace }}-{{ include "rollwright.name" . }}
{{- end -}}

{{- define "rollwright.selector" -}}
app.kubernetes.io/name: rollwright
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "rollwright.labels" -}}
{{ include "rollwright.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{/* A budget's count or percentage as YAML, or nothing when it is unset. A test for truth would lose 0. */}}
{{- define "rollwright.amount" -}}
{{- if or (kindIs "invalid" .) (eq (toString .) "") -}}
{{- else if hasSuffix "%" (toString .) -}}
{{ quote . }}
{{- else -}}
{{ int . }}
{{- end -}}
{{- end -}}

{{/* Grants the manager a role. Takes the root context, the role's kind and name, and a namespace or "" for all. */}}
{{- define "rollwright.binding" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if .namespace }}RoleBinding{{ else }}ClusterRoleBinding{{ end }}
metadata:
  name: {{ .name }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "rollwright.labels" .root | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ .kind }}
  name: {{ .name }}
subjects:
  - kind: ServiceAccount
    name: {{ include "rollwright.name" .root }}
    namespace: {{ .root.Release.Namespace | quote }}
{{- end -}}

{{- if or .Values.webhook.enabled .Values.metrics.enabled }}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "rollwright.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "rollwright.labels" . | nindent 4 }}
spec:
  selector: {{- include "rollwright.selector" . | nindent 4 }}
  ports:
    {{- if .Values.webhook.enabled }}
    - { name: webhook, port: 443, targetPort: webhook }
    {{- end }}
    {{- if .Values.metrics.enabled }}
    - { name: metrics, port: 8443, targetPort: metrics }
    {{- end }}
{{- end }}

apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "rollwright.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "rollwright.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicaCount }}
  selector:
    matchLabels: {{- include "rollwright.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "rollwright.labels" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "rollwright.name" . }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "rollwright.selector" . | nindent 14 }}
      {{- range $field := list "imagePullSecrets" "priorityClassName" "nodeSelector" "affinity" "tolerations" }}
      {{- with get $.Values $field }}
      {{ $field }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      containers:
        - name: manager
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - run
            - --system-namespace={{ .Release.Namespace }}
            - --log-level={{ .Values.logLevel }}
            - --health-addr=:9440
            {{- if .Values.metrics.enabled }}
            - --metrics-addr=:8443
            {{- end }}
            {{- if .Values.webhook.enabled }}
            - --webhook-addr=:9443
            - --webhook-service={{ include "rollwright.name" . }}
            {{- end }}
            {{- with .Values.watchNamespace }}
            - {{ printf "--namespace=%s" . | quote }}
            {{- end }}
            {{- with .Values.watchFilter }}
            - {{ printf "--watch-filter=%s" . | quote }}
            {{- end }}
            {{- if .Values.extensionClientSecret }}
            - --runtime-extension-client-cert-file=/etc/rollwright/extension-client/tls.crt
            - --runtime-extension-client-key-file=/etc/rollwright/extension-client/tls.key
            {{- end }}
          ports:
            - { name: health, containerPort: 9440 }
            {{- if .Values.metrics.enabled }}
            - { name: metrics, containerPort: 8443 }
            {{- end }}
            {{- if .Values.webhook.enabled }}
            - { name: webhook, containerPort: 9443 }
            {{- end }}
          readinessProbe:
            httpGet: { path: /readyz, port: health }
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /healthz, port: health }
            timeoutSeconds: 5
            failureThreshold: 6
          resources: {{ .Values.resources | default dict | toJson }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
      {{- with .Values.extensionClientSecret }}
          volumeMounts:
            - { name: extension-client, mountPath: /etc/rollwright/extension-client, readOnly: true }
      volumes:
        - name: extension-client
          secret:
            secretName: {{ quote . }}
      {{- end }}

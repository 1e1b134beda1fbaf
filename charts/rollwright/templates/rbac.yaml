{{- $name := include "rollwright.name" . }}
{{- $prefix := include "rollwright.clusterName" . }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "rollwright.labels" . | nindent 4 }}
---
# The fleet: granted in every namespace, or in watchNamespace alone.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $prefix }}-fleet
  labels: {{- include "rollwright.labels" . | nindent 4 }}
rules:
  # Providers bring their own kinds to these groups, so the kinds cannot be listed.
  - apiGroups:
      - cluster.x-k8s.io
      - infrastructure.cluster.x-k8s.io
      - bootstrap.cluster.x-k8s.io
      - controlplane.cluster.x-k8s.io
      - addons.cluster.x-k8s.io
    resources: ["*"]
    verbs: [get, list, watch, create, patch, update, delete]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
---
{{ include "rollwright.binding" (dict "root" . "kind" "ClusterRole" "name" (print $prefix "-fleet") "namespace" .Values.watchNamespace) }}
---
# Providers in other API groups add their rights here, with the labels that upstream's managers honour.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $prefix }}-providers
  labels: {{- include "rollwright.labels" . | nindent 4 }}
aggregationRule:
  clusterRoleSelectors:
    - matchLabels:
        cluster.x-k8s.io/aggregate-to-manager: "true"
    - matchLabels:
        kubeadm.controlplane.cluster.x-k8s.io/aggregate-to-manager: "true"
---
{{ include "rollwright.binding" (dict "root" . "kind" "ClusterRole" "name" (print $prefix "-providers") "namespace" .Values.watchNamespace) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $prefix }}-cluster
  labels: {{- include "rollwright.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  - apiGroups: [runtime.cluster.x-k8s.io]
    resources: [extensionconfigs, extensionconfigs/status]
    verbs: [get, list, watch, patch]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, create]
  # The manager stands by while one of upstream's holds its lease, while upstream is installed, and after a handback.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames:
      - controller-leader-election-capi
      - kubeadm-control-plane-manager-leader-election-capi
      - kubeadm-bootstrap-manager-leader-election-capi
      - rollwright-handed-back
    verbs: [list, watch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [capi-validating-webhook-configuration]
    verbs: [list, watch]
  {{- if .Values.webhook.enabled }}
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames:
      - clusters.cluster.x-k8s.io
      - clusterclasses.cluster.x-k8s.io
      - machines.cluster.x-k8s.io
      - machinesets.cluster.x-k8s.io
      - machinedeployments.cluster.x-k8s.io
      - machinepools.cluster.x-k8s.io
      - machinedrainrules.cluster.x-k8s.io
      - machinehealthchecks.cluster.x-k8s.io
      - kubeadmconfigs.bootstrap.cluster.x-k8s.io
      - kubeadmconfigtemplates.bootstrap.cluster.x-k8s.io
      - kubeadmcontrolplanes.controlplane.cluster.x-k8s.io
      - kubeadmcontrolplanetemplates.controlplane.cluster.x-k8s.io
      - extensionconfigs.runtime.cluster.x-k8s.io
      - clusterresourcesets.addons.cluster.x-k8s.io
      - clusterresourcesetbindings.addons.cluster.x-k8s.io
      - ipaddresses.ipam.cluster.x-k8s.io
      - ipaddressclaims.ipam.cluster.x-k8s.io
    verbs: [patch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [rollwright]
    verbs: [get, create, patch]
  {{- end }}
  {{- if .Values.metrics.enabled }}
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  {{- end }}
---
{{ include "rollwright.binding" (dict "root" . "kind" "ClusterRole" "name" (print $prefix "-cluster") "namespace" "") }}
---
# Its own lease, and its webhook's certificate.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "rollwright.labels" . | nindent 4 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, patch]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, create, patch]
---
{{ include "rollwright.binding" (dict "root" . "kind" "Role" "name" $name "namespace" .Release.Namespace) }}
{{- if .Values.metrics.enabled }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $prefix }}-metrics-reader
  labels: {{- include "rollwright.labels" . | nindent 4 }}
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
{{- end }}

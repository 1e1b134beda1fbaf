# No image is published. Build one from the Dockerfile, push it, and name it here.
image:
  repository: rollwright
  # The default is the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# One replica leads. The others serve the webhook and stand by.
replicaCount: 2

# Set one of the two fields, to a count or a percentage. 0 is kept, and null and "" mean unset.
# With neither, maxUnavailable is 1.
pdb:
  enabled: true
  minAvailable: null
  maxUnavailable: null

# Manage one namespace only, with no rights over machines or Secrets in the others.
watchNamespace: ""
# Manage only objects whose cluster.x-k8s.io/watch-filter label has this value.
watchFilter: ""
logLevel: info

# v1beta1 conversion and validation. Where several releases share a cluster, enable it in just one.
webhook:
  enabled: true

# HTTPS on port 8443. A scraper needs the ClusterRole whose name ends in -metrics-reader.
metrics:
  enabled: true

# A TLS Secret in the release's namespace, presented to extensions whose ExtensionConfig names none.
extensionClientSecret: ""

resources:
  requests:
    cpu: 100m
    memory: 256Mi
priorityClassName: ""
podAnnotations: {}
podLabels: {}
nodeSelector: {}
affinity: {}
tolerations:
  - key: node-role.kubernetes.io/control-plane
    effect: NoSchedule

# A cluster with a hosted control plane. The sandbox's provider plays every Sandbox kind.
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: demo
  namespace: default
spec:
  infrastructureRef:
    apiGroup: infrastructure.cluster.x-k8s.io
    kind: SandboxCluster
    name: demo
  controlPlaneRef:
    apiGroup: controlplane.cluster.x-k8s.io
    kind: SandboxControlPlane
    name: demo
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: SandboxCluster
metadata:
  name: demo
  namespace: default
spec: {}
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: SandboxControlPlane
metadata:
  name: demo
  namespace: default
spec:
  version: v1.34.1

# A second cluster for the sandbox, whose control plane is three machines with a simulated etcd.
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: stacked
  namespace: default
spec:
  infrastructureRef:
    apiGroup: infrastructure.cluster.x-k8s.io
    kind: SandboxCluster
    name: stacked
  controlPlaneRef:
    apiGroup: controlplane.cluster.x-k8s.io
    kind: KubeadmControlPlane
    name: stacked
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: SandboxCluster
metadata:
  name: stacked
  namespace: default
spec: {}
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlane
metadata:
  name: stacked
  namespace: default
spec:
  replicas: 3
  version: v1.34.0
  machineTemplate:
    spec:
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: SandboxMachineTemplate
        name: stacked
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: SandboxMachineTemplate
metadata:
  name: stacked
  namespace: default
spec:
  template:
    spec:
      image: linux-1

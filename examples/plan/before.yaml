# A cluster as it runs today, with a hosted control plane and three worker pools.
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: shop
spec:
  infrastructureRef: { apiGroup: infrastructure.cluster.x-k8s.io, kind: AWSManagedCluster, name: shop }
  controlPlaneRef: { apiGroup: controlplane.cluster.x-k8s.io, kind: AWSManagedControlPlane, name: shop }
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSManagedCluster
metadata:
  name: shop
spec: {}
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: AWSManagedControlPlane
metadata:
  name: shop
spec:
  region: eu-west-1
  version: v1.33.5
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: web
spec:
  clusterName: shop
  replicas: 12
  rollout:
    strategy:
      type: RollingUpdate
      rollingUpdate: { maxSurge: 25%, maxUnavailable: 0 }
  template:
    metadata:
      labels:
        node.cluster.x-k8s.io/pool: web
    spec:
      clusterName: shop
      version: v1.33.4
      bootstrap:
        configRef: { apiGroup: bootstrap.cluster.x-k8s.io, kind: KubeadmConfigTemplate, name: worker }
      infrastructureRef: { apiGroup: infrastructure.cluster.x-k8s.io, kind: AWSMachineTemplate, name: general }
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: db
spec:
  clusterName: shop
  replicas: 3
  rollout:
    strategy:
      type: RollingUpdate
      rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
  template:
    metadata:
      labels:
        node.cluster.x-k8s.io/pool: db
    spec:
      clusterName: shop
      version: v1.33.4
      bootstrap:
        configRef: { apiGroup: bootstrap.cluster.x-k8s.io, kind: KubeadmConfigTemplate, name: worker }
      infrastructureRef: { apiGroup: infrastructure.cluster.x-k8s.io, kind: AWSMachineTemplate, name: storage }
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: batch
spec:
  clusterName: shop
  replicas: 6
  rollout:
    strategy:
      type: RollingUpdate
      rollingUpdate: { maxSurge: 1, maxUnavailable: 2 }
  template:
    metadata:
      labels:
        node.cluster.x-k8s.io/pool: batch
    spec:
      clusterName: shop
      version: v1.33.4
      bootstrap:
        configRef: { apiGroup: bootstrap.cluster.x-k8s.io, kind: KubeadmConfigTemplate, name: worker }
      infrastructureRef: { apiGroup: infrastructure.cluster.x-k8s.io, kind: AWSMachineTemplate, name: general }
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSMachineTemplate
metadata:
  name: general
spec:
  template:
    spec:
      instanceType: m6i.xlarge
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSMachineTemplate
metadata:
  name: storage
spec:
  template:
    spec:
      instanceType: i4i.2xlarge
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata:
  name: worker
spec:
  template:
    spec:
      users:
        - name: ops
          sshAuthorizedKeys: ["ssh-ed25519 AAAA-example-old-key"]

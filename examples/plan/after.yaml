# The change, applied over before.yaml.
---
# A new instance type: no rule covers that, so these machines are replaced.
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
      infrastructureRef: { apiGroup: infrastructure.cluster.x-k8s.io, kind: AWSMachineTemplate, name: general-m7i }
---
# A kubelet patch: updated in place, each machine drained first, with one spare.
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
      version: v1.33.5
      bootstrap:
        configRef: { apiGroup: bootstrap.cluster.x-k8s.io, kind: KubeadmConfigTemplate, name: worker }
      infrastructureRef: { apiGroup: infrastructure.cluster.x-k8s.io, kind: AWSMachineTemplate, name: storage }
---
# A new SSH key: updated in place with no drain and no spare.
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
        configRef: { apiGroup: bootstrap.cluster.x-k8s.io, kind: KubeadmConfigTemplate, name: worker-new-key }
      infrastructureRef: { apiGroup: infrastructure.cluster.x-k8s.io, kind: AWSMachineTemplate, name: general }
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSMachineTemplate
metadata:
  name: general-m7i
spec:
  template:
    spec:
      instanceType: m7i.xlarge
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata:
  name: worker-new-key
spec:
  template:
    spec:
      users:
        - name: ops
          sshAuthorizedKeys: ["ssh-ed25519 AAAA-example-new-key"]

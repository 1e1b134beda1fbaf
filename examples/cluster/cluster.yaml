# A whole cluster for the sandbox: three control-plane machines, six workers and a health check.
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: { name: shop, namespace: default }
spec:
  infrastructureRef: { apiGroup: infrastructure.cluster.x-k8s.io, kind: SandboxCluster, name: shop }
  controlPlaneRef: { apiGroup: controlplane.cluster.x-k8s.io, kind: KubeadmControlPlane, name: shop }
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: SandboxCluster
metadata: { name: shop, namespace: default }
spec:
  failureDomains:
    - { name: zone-a, controlPlane: true }
    - { name: zone-b, controlPlane: true }
    - { name: zone-c, controlPlane: true }
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: SandboxMachineTemplate
metadata: { name: shop, namespace: default }
spec:
  template:
    spec: { image: linux-1 }
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlane
metadata: { name: shop, namespace: default }
spec:
  replicas: 3
  version: v1.33.4
  machineTemplate:
    spec:
      infrastructureRef: { apiGroup: infrastructure.cluster.x-k8s.io, kind: SandboxMachineTemplate, name: shop }
  rollout:
    before: { certificatesExpiryDays: 30 }
  remediation: { maxRetry: 3, retryPeriodSeconds: 120 }
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata: { name: shop-workers, namespace: default }
spec:
  template:
    spec:
      users: [{ name: ops }]
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata: { name: shop-workers, namespace: default }
spec:
  clusterName: shop
  replicas: 6
  selector:
    matchLabels: { pool: shop-workers }
  rollout:
    strategy:
      type: RollingUpdate
      rollingUpdate: { maxSurge: 2, maxUnavailable: 0 }
  template:
    metadata:
      labels: { pool: shop-workers }
    spec:
      clusterName: shop
      version: v1.33.4
      bootstrap:
        configRef: { apiGroup: bootstrap.cluster.x-k8s.io, kind: KubeadmConfigTemplate, name: shop-workers }
      infrastructureRef: { apiGroup: infrastructure.cluster.x-k8s.io, kind: SandboxMachineTemplate, name: shop }
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineHealthCheck
metadata: { name: shop, namespace: default }
spec:
  clusterName: shop
  selector:
    matchLabels: { cluster.x-k8s.io/cluster-name: shop }
  checks:
    unhealthyNodeConditions:
      - { type: Ready, status: Unknown, timeoutSeconds: 300 }
      - { type: Ready, status: "False", timeoutSeconds: 300 }
  remediation:
    triggerIf: { unhealthyLessThanOrEqualTo: 40% }

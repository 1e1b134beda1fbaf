# A class for the sandbox's simulated provider. Swap the Sandbox* kinds for your own provider's.
apiVersion: cluster.x-k8s.io/v1beta2
kind: ClusterClass
metadata:
  name: standard
spec:
  # With this list, a Cluster can ask for several minor versions at once.
  kubernetesVersions: [v1.32.8, v1.33.4, v1.34.1]
  infrastructure:
    templateRef: { apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: SandboxClusterTemplate, name: standard }
  controlPlane:
    templateRef:
      { apiVersion: controlplane.cluster.x-k8s.io/v1beta2, kind: KubeadmControlPlaneTemplate, name: standard }
    machineInfrastructure:
      templateRef: { apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: SandboxMachineTemplate, name: standard }
  workers:
    machineDeployments:
      - class: worker
        bootstrap:
          templateRef: { apiVersion: bootstrap.cluster.x-k8s.io/v1beta2, kind: KubeadmConfigTemplate, name: standard }
        infrastructure:
          templateRef:
            { apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: SandboxMachineTemplate, name: standard }
        rollout:
          strategy:
            type: RollingUpdate
            rollingUpdate: { maxSurge: 50%, maxUnavailable: 0 }
        healthCheck:
          checks:
            unhealthyNodeConditions:
              - { type: Ready, status: Unknown, timeoutSeconds: 300 }
          remediation:
            maxInFlight: 1
  variables:
    - name: workerSize
      required: true
      schema:
        openAPIV3Schema: { type: string, enum: [small, medium, large], default: small }
  patches:
    - name: size
      definitions:
        - selector:
            apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
            kind: SandboxMachineTemplate
            matchResources:
              machineDeploymentClass: { names: [worker] }
          jsonPatches:
            - { op: add, path: /spec/template/spec/size, valueFrom: { variable: workerSize } }
            - op: add
              path: /spec/template/spec/image
              valueFrom:
                template: node-{{ .builtin.machineDeployment.version | trimPrefix "v" }}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: SandboxClusterTemplate
metadata:
  name: standard
spec:
  template:
    spec: {}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: SandboxMachineTemplate
metadata:
  name: standard
spec:
  template:
    spec:
      size: small
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlaneTemplate
metadata:
  name: standard
spec:
  template:
    spec:
      kubeadmConfigSpec:
        ntp: { enabled: true }
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata:
  name: standard
spec:
  template:
    spec:
      ntp: { enabled: true }

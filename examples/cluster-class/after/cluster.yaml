apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: shop
spec:
  topology:
    classRef:
      name: standard
    version: v1.34.1
    controlPlane:
      replicas: 3
    workers:
      machineDeployments:
        - { name: web, class: worker, replicas: 4 }
        - { name: batch, class: worker, replicas: 2 }
    variables:
      - { name: workerSize, value: large }

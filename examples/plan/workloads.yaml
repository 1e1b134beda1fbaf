# What runs in the cluster. Set postgres's minAvailable to 3 to see a blocked plan.
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: storefront, namespace: shop }
spec:
  replicas: 36
  selector:
    matchLabels: { app: storefront }
  template:
    metadata:
      labels: { app: storefront }
    spec:
      nodeSelector: { node.cluster.x-k8s.io/pool: web }
      containers:
        - name: storefront
          image: example.com/storefront:1
          resources:
            requests: { cpu: 500m, memory: 1Gi }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { name: storefront, namespace: shop }
spec:
  maxUnavailable: 10%
  selector:
    matchLabels: { app: storefront }
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: checkout, namespace: shop }
spec:
  replicas: 12
  selector:
    matchLabels: { app: checkout }
  template:
    metadata:
      labels: { app: checkout }
    spec:
      nodeSelector: { node.cluster.x-k8s.io/pool: web }
      containers:
        - name: checkout
          image: example.com/checkout:1
          resources:
            requests: { cpu: 500m, memory: 1Gi }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { name: checkout, namespace: shop }
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: checkout }
---
apiVersion: apps/v1
kind: StatefulSet
metadata: { name: postgres, namespace: shop }
spec:
  replicas: 3
  selector:
    matchLabels: { app: postgres }
  template:
    metadata:
      labels: { app: postgres }
    spec:
      nodeSelector: { node.cluster.x-k8s.io/pool: db }
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: { app: postgres }
      containers:
        - name: postgres
          image: example.com/postgres:1
          resources:
            requests: { cpu: 500m, memory: 1Gi }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { name: postgres, namespace: shop }
spec:
  minAvailable: 2
  selector:
    matchLabels: { app: postgres }
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: reports, namespace: shop }
spec:
  replicas: 12
  selector:
    matchLabels: { app: reports }
  template:
    metadata:
      labels: { app: reports }
    spec:
      nodeSelector: { node.cluster.x-k8s.io/pool: batch }
      containers:
        - name: reports
          image: example.com/reports:1
          resources:
            requests: { cpu: 500m, memory: 1Gi }

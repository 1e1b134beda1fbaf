apiVersion: v2
name: rollwright
description: Runs Kubernetes node rollouts inside an availability budget, in place of Cluster API's managers.
type: application
version: 0.1.0
appVersion: 0.1.0

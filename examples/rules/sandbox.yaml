# For `rollwright sandbox --rules` and `rollwright plan --rules`. Neither runs a command, so these name none.
kind: InPlaceRules
rules:
  - name: users
    paths: [bootstrapConfig.spec.users]
    affectsAvailability: false
  - name: kubelet
    paths: [machine.spec.version]

# Which changes can be made on a running machine. `plan` reads the paths and never runs the commands.
kind: InPlaceRules
rules:
  - name: ssh-keys
    paths: [bootstrapConfig.spec.users]
    affectsAvailability: false
    run: [./sync-users.sh]
  - name: kubelet
    paths: [machine.spec.version]
    run: [./upgrade-kubelet.sh]

# Updates kubeadm machines over SSH. Put your user, key and known hosts in ssh_config, then:
#   rollwright updater --rules rules.yaml --register
kind: InPlaceRules
rules:
  # This takes on every change to users, and applies only their keys. Removing a user does not shut them out:
  # empty their keys instead. After any other change to users, run `rollwright rollout restart`.
  - name: ssh-keys
    paths: [bootstrapConfig.spec.users]
    affectsAvailability: false
    run: [node, over-ssh.mjs, authorized-keys]
    timeoutSeconds: 60
  - name: kubelet
    paths: [machine.spec.version]
    run: [node, over-ssh.mjs, kubelet]
    timeoutSeconds: 900

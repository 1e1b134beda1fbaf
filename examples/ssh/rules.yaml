# Updates kubeadm machines over SSH. Put your user, key and known hosts in ssh_config, then:
#   rollwright updater --rules rules.yaml --register
kind: InPlaceRules
rules:
  - name: ssh-keys
    paths: [bootstrapConfig.spec.users]
    affectsAvailability: false
    run: [node, over-ssh.mjs, authorized-keys]
    timeoutSeconds: 60
  - name: kubelet
    paths: [machine.spec.version]
    run: [node, over-ssh.mjs, kubelet]
    timeoutSeconds: 900

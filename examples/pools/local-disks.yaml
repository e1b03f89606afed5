# For pods that keep data on their server's own disks. A server stays for as long as a local volume is on it,
# and a roll-out skips it. ../workloads/local-storage.yaml, with this pool's name, lets a new claim buy a server.
apiVersion: autoscaling.cherryservers.com/v1alpha1
kind: CherryNodePool
metadata:
  name: databases
spec:
  maxSize: 6
  plans: [amd-ryzen-9950x]
  regions: [LT-Siauliai]
  # In GB. The rest of the disk is left for your CSI driver's volume group.
  osPartitionSize: 100
  # Set this to true only where the volumes are scratch space.
  deleteLocalVolumes: false
  taints:
    - {key: databases, effect: NoSchedule}
  bootstrap:
    kubeadm: {}

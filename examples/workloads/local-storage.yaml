# Lets a new claim on a node-local CSI driver, such as TopoLVM or OpenEBS LVM, buy a server.
#
# Such a driver reports the free space of each node that exists, and the scheduler puts a pod only where its claim fits.
# A server that has not been bought yet has no report. This object is that report: it matches only the autoscaler's
# templates, never a real node. Set the class, the pool, and the space that a new server of the pool has.
apiVersion: storage.k8s.io/v1
kind: CSIStorageCapacity
metadata:
  name: new-workers
  namespace: kube-system
storageClassName: local-lvm
capacity: 800Gi
nodeTopology:
  matchLabels:
    cluster-autoscaler.kubernetes.io/template-node: "true"
    pool: workers

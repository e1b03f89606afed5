# Keeps pods off a new node until Cilium's agent runs there. Cilium's operator then lifts the taint.
apiVersion: autoscaling.cherryservers.com/v1alpha1
kind: CherryNodePool
metadata:
  name: cilium
spec:
  maxSize: 10
  plans: [amd-ryzen-9950x]
  regions: [LT-Siauliai]
  startupTaints:
    - {key: node.cilium.io/agent-not-ready, value: "true", effect: NoExecute}
  bootstrap:
    kubeadm: {}

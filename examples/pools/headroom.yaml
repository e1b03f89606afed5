# Buys ahead of demand and learns its daily pattern, so that fewer pods wait for a server. An idle pool still goes to zero.
apiVersion: autoscaling.cherryservers.com/v1alpha1
kind: CherryNodePool
metadata:
  name: ci
spec:
  maxSize: 40
  plans: [amd-ryzen-9950x]
  regions: [LT-Siauliai, NL-Amsterdam]
  headroom: Fast
  # Headroom gives way to this cap.
  maxHourlySpend: "15.00"
  bootstrap:
    kubeadm: {}

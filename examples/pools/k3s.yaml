# Set apiServerEndpoint to one of your k3s servers, or to their load balancer.
apiVersion: autoscaling.cherryservers.com/v1alpha1
kind: CherryNodePool
metadata:
  name: k3s
spec:
  maxSize: 10
  plans: [amd-ryzen-9950x]
  regions: [LT-Siauliai]
  bootstrap:
    apiServerEndpoint: 192.0.2.10:6443
    k3s: {}

# Set apiServerEndpoint to one of your RKE2 servers, or to their load balancer.
apiVersion: autoscaling.cherryservers.com/v1alpha1
kind: CherryNodePool
metadata:
  name: rke2
spec:
  maxSize: 10
  plans: [amd-ryzen-9950x]
  regions: [LT-Siauliai]
  bootstrap:
    apiServerEndpoint: 192.0.2.10:9345
    rke2: {}

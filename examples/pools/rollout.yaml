# Replaces servers that differ from these settings or are a month old. Each new server is Ready before an old one is drained.
apiVersion: autoscaling.cherryservers.com/v1alpha1
kind: CherryNodePool
metadata:
  name: services
spec:
  maxSize: 30
  plans: [amd-ryzen-9950x]
  regions: [LT-Siauliai, NL-Amsterdam]
  disruption:
    # Fallback moves a server back to Lithuania once that has stock again.
    replaceOn: [Drifted, Fallback]
    expireAfter: 720h
    reboot: true
    # The tightest active budget holds: a fifth of the pool at once, and none in office hours.
    budgets:
      - nodes: "20%"
      - {nodes: "0", schedule: "0 8 * * mon-fri", duration: 10h, timeZone: Europe/Vilnius}
  bootstrap:
    kubeadm: {}

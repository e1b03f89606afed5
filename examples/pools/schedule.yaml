# Has six servers Ready from 09:00 to 19:00 on working days, and none at other times unless pods need them.
apiVersion: autoscaling.cherryservers.com/v1alpha1
kind: CherryNodePool
metadata:
  name: office
spec:
  maxSize: 20
  plans: [amd-ryzen-9950x]
  regions: [LT-Siauliai, NL-Amsterdam]
  schedules:
    - {schedule: "0 9 * * mon-fri", duration: 10h, timeZone: Europe/Vilnius, minSize: 6}
  bootstrap:
    kubeadm: {}

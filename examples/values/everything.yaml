# Lay this over minimal.yaml. It needs the CRDs of the Prometheus Operator and of the autoscaler core.
replicaCount: 2
maxHourlySpend: "25.00"
provisioningRequests: {enabled: true}
capacityBuffers: {enabled: true}
capacityQuotas: {enabled: true}
serviceMonitor:
  enabled: true
  selector: {release: prometheus}
prometheusRule:
  enabled: true
  additionalLabels: {release: prometheus}
grafanaDashboard: {enabled: true}
expanderPriorities:
  20: ["^workers/.*/LT-Siauliai/"]
  10: [".*"]
extraArgs:
  v: 2

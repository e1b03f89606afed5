apiVersion: v2
name: cherry-autoscaler
description: The Kubernetes cluster autoscaler for Cherry Servers
type: application
version: 0.3.0
appVersion: "0.3.0"
keywords: [autoscaling, bare-metal, cherry-servers]

# A Job that no scale-down or roll-out evicts. Its server stays until the Job ends. A spot server can still be taken back.
apiVersion: batch/v1
kind: Job
metadata:
  name: report
spec:
  template:
    metadata:
      # It goes on the pod, not on the Job.
      annotations:
        cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
    spec:
      restartPolicy: Never
      nodeSelector:
        autoscaling.cherryservers.com/market: on-demand
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, "3600"]
          resources:
            requests: {cpu: "4"}

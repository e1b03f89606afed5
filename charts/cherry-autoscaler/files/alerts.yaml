groups:
  - name: cherry-autoscaler
    rules:
      - alert: CherryAutoscalerDown
        expr: absent(cherry_autoscaler_inventory_age_seconds)
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: No autoscaler is leading, so nothing is bought or given back.
      - alert: CherryInventoryStale
        expr: max(cherry_autoscaler_inventory_age_seconds) > 600
        labels: {severity: critical}
        annotations:
          summary: Servers have not been listed for 10 minutes. The API is down or the key is rejected.
      - alert: CherryPoolStopped
        expr: max by (pool) (cherry_autoscaler_pool_blocked{reason="JoinFailures"}) > 0
        labels: {severity: critical}
        annotations:
          summary: Pool {{ $labels.pool }} has stopped buying, because its servers do not join.
      - alert: CherryPoolCannotBuy
        expr: max by (pool) (cherry_autoscaler_pool_blocked{reason=~"OutOfStock|OrderRefused|NotInCatalogue|InvalidSpec|AwaitingTrial|ClusterUnhealthy"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Pool {{ $labels.pool }} has been unable to buy for 30 minutes. Its CanBuy condition says why.
      - alert: CherryDeleteStuck
        expr: sum by (pool) (cherry_autoscaler_servers{phase=~"Deleting|Failed|Reclaimed"}) > 0 and sum by (pool) (increase(cherry_autoscaler_deletes_total{result="failed"}[10m])) > 0
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: Deletes in pool {{ $labels.pool }} keep failing, and the servers still cost money.
      - alert: CherryUnmanagedServers
        expr: max(cherry_autoscaler_orphans) > 0 or sum(cherry_autoscaler_servers{phase="Unjoined"}) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Servers with this cluster's tag cost money and will not be deleted. `autoscaler status` lists them.
      - alert: CherryServersKept
        expr: max by (pool, reason) (cherry_autoscaler_kept_servers) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Pool {{ $labels.pool }} keeps {{ $value }} servers that are not seen to do any work, for the reason {{ $labels.reason }}.
          description: >-
            The pool's kept servers cost
            {{ with printf "max by (currency) (cherry_autoscaler_kept_hourly_spend{pool=%q})" $labels.pool | query }}{{ . | first | value }} {{ . | first | label "currency" }}{{ end }}
            an hour, and the first has been kept for
            {{ with printf "max(cherry_autoscaler_kept_age_seconds{pool=%q})" $labels.pool | query }}{{ . | first | value | humanizeDuration }}{{ end }}.
            `autoscaler status` says how to let each one go.
      - alert: CherrySpendNearCap
        expr: max(cherry_autoscaler_hourly_spend / cherry_autoscaler_hourly_spend_limit) > 0.9
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The cluster spends over 90% of its hourly cap.
      - alert: CherryMonthNearLimit
        expr: max(cherry_autoscaler_month_projected_spend / cherry_autoscaler_month_spend_limit) > 0.8
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The month is projected to cost {{ $value | humanizePercentage }} of --max-monthly-spend. At 100%, pools buy only up to their minimums.
      - alert: CherryCreditLow
        expr: min(cherry_autoscaler_credit_hours_left) < 72
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The team's credit lasts another {{ $value | printf "%.0f" }} hours. Hourly servers run only while it lasts.
      - alert: CherryCreditAlmostGone
        expr: min(cherry_autoscaler_credit_hours_left) < 12
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The team's credit lasts less than 12 hours. Top it up, or the hourly servers may be stopped.
      - alert: CherryRolloutStopped
        expr: max by (pool) (cherry_autoscaler_rollout_stopped) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The roll-out in pool {{ $labels.pool }} has stopped, because a new server failed.
      - alert: CherryRolloutBlocked
        # A blocked drain may be given up and tried again, so the time is summed.
        expr: sum_over_time((max by (pool) (cherry_autoscaler_replacing_servers{stage="Blocked"}) > bool 0)[3h:1m]) > 60 and max by (pool) (cherry_autoscaler_replacing_servers) > 0
        labels: {severity: warning}
        annotations:
          summary: The roll-out in pool {{ $labels.pool }} has been blocked for over an hour of the last three. `autoscaler status` says by what.
      - alert: CherryAPIThrottled
        expr: sum(rate(cherry_autoscaler_api_throttled_total[10m])) > 0.05
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Other clients behind this address use up the API's rate limit. Lower --cherry-api-rate.

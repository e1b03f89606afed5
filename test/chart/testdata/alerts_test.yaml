rule_files: [../../../charts/cherry-autoscaler/files/alerts.yaml]
tests:
  - name: a healthy cluster at its limits raises nothing
    interval: 1m
    input_series:
      - {series: cherry_autoscaler_inventory_age_seconds, values: 20x120}
      - {series: 'cherry_autoscaler_pool_blocked{pool="a",reason="AtMaxSize"}', values: 1x120}
      - {series: 'cherry_autoscaler_servers{pool="a",phase="Deleting"}', values: 1x120}
      - {series: 'cherry_autoscaler_servers{pool="a",phase="Unjoined"}', values: 0x120}
      - {series: 'cherry_autoscaler_deletes_total{pool="a",result="failed"}', values: 3x120}
      - {series: cherry_autoscaler_orphans, values: 0x120}
      - {series: 'cherry_autoscaler_kept_servers{pool="a",reason="Cordoned"}', values: 0x100 1x20}
      - {series: 'cherry_autoscaler_hourly_spend{currency="EUR"}', values: 8x120}
      - {series: 'cherry_autoscaler_hourly_spend_limit{currency="EUR"}', values: 10x120}
      - {series: cherry_autoscaler_api_throttled_total, values: 0+1x120}
      - {series: 'cherry_autoscaler_month_projected_spend{currency="EUR"}', values: 790x120}
      - {series: 'cherry_autoscaler_month_spend_limit{currency="EUR"}', values: 1000x120}
      - {series: 'cherry_autoscaler_credit_hours_left', values: 73x120}
      - {series: 'cherry_autoscaler_rollout_stopped{pool="a"}', values: 0x120}
      - {series: 'cherry_autoscaler_replacing_servers{pool="a",stage="Blocked"}', values: 0x70 1x50}
      - {series: 'cherry_autoscaler_replacing_servers{pool="a",stage="Waiting"}', values: 5x120}
      - {series: 'cherry_autoscaler_replacing_servers{pool="finished",stage="Blocked"}', values: 1x100 0x20}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"} or ALERTS{alertname!="CherryServersKept"}', eval_time: 2h, exp_samples: []}
  - name: each kind of trouble raises its alert
    interval: 1m
    input_series:
      - {series: cherry_autoscaler_inventory_age_seconds, values: 0+60x120}
      - {series: 'cherry_autoscaler_pool_blocked{pool="a",reason="JoinFailures"}', values: 1x120}
      - {series: 'cherry_autoscaler_pool_blocked{pool="b",reason="OutOfStock"}', values: 1x120}
      - {series: 'cherry_autoscaler_servers{pool="a",phase="Failed"}', values: 1x120}
      - {series: 'cherry_autoscaler_deletes_total{pool="a",result="failed"}', values: 0+0.2x120}
      - {series: cherry_autoscaler_orphans, values: 2x120}
      - {series: 'cherry_autoscaler_kept_servers{pool="a",reason="MayBeInUse"}', values: 1x120}
      - {series: 'cherry_autoscaler_hourly_spend{currency="EUR"}', values: 9.5x120}
      - {series: 'cherry_autoscaler_hourly_spend_limit{currency="EUR"}', values: 10x120}
      - {series: cherry_autoscaler_api_throttled_total, values: 0+10x120}
      - {series: 'cherry_autoscaler_month_projected_spend{currency="EUR"}', values: 810x120}
      - {series: 'cherry_autoscaler_month_spend_limit{currency="EUR"}', values: 1000x120}
      - {series: 'cherry_autoscaler_credit_hours_left', values: 11x120}
      - {series: 'cherry_autoscaler_rollout_stopped{pool="a"}', values: 1x120}
      - {series: 'cherry_autoscaler_replacing_servers{pool="b",stage="Blocked"}', values: 1x40 0x30 1x50}
    promql_expr_test:
      - expr: count by (alertname, pool) (ALERTS{alertstate="firing"})
        eval_time: 2h
        exp_samples:
          - {labels: '{alertname="CherryInventoryStale"}', value: 1}
          - {labels: '{alertname="CherryPoolStopped",pool="a"}', value: 1}
          - {labels: '{alertname="CherryPoolCannotBuy",pool="b"}', value: 1}
          - {labels: '{alertname="CherryDeleteStuck",pool="a"}', value: 1}
          - {labels: '{alertname="CherryUnmanagedServers"}', value: 1}
          - {labels: '{alertname="CherryServersKept",pool="a"}', value: 1}
          - {labels: '{alertname="CherrySpendNearCap"}', value: 1}
          - {labels: '{alertname="CherryAPIThrottled"}', value: 1}
          - {labels: '{alertname="CherryMonthNearLimit"}', value: 1}
          - {labels: '{alertname="CherryCreditLow"}', value: 1}
          - {labels: '{alertname="CherryCreditAlmostGone"}', value: 1}
          - {labels: '{alertname="CherryRolloutStopped",pool="a"}', value: 1}
          - {labels: '{alertname="CherryRolloutBlocked",pool="b"}', value: 1}
  - name: a kept server is shown with its reason, cost and age
    interval: 1m
    input_series:
      - {series: 'cherry_autoscaler_kept_servers{pool="a",reason="LocalVolume"}', values: 2x60}
      - {series: 'cherry_autoscaler_kept_hourly_spend{pool="a",currency="EUR"}', values: 1.5x60}
      - {series: 'cherry_autoscaler_kept_age_seconds{pool="a"}', values: 0+60x60}
    alert_rule_test:
      - alertname: CherryServersKept
        eval_time: 1h
        exp_alerts:
          - exp_labels: {pool: a, reason: LocalVolume, severity: warning}
            exp_annotations:
              summary: Pool a keeps 2 servers that are not seen to do any work, for the reason LocalVolume.
              description: >-
                The pool's kept servers cost 1.5 EUR an hour, and the first has been kept for 1h 0m 0s.
                `autoscaler status` says how to let each one go.
  - name: money is warned of early, with its figures
    interval: 1m
    input_series:
      - {series: 'cherry_autoscaler_month_projected_spend{currency="EUR"}', values: 850x60}
      - {series: 'cherry_autoscaler_month_spend_limit{currency="EUR"}', values: 1000x60}
      - {series: 'cherry_autoscaler_credit_hours_left', values: 48.2x60}
    alert_rule_test:
      - alertname: CherryMonthNearLimit
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The month is projected to cost 85% of --max-monthly-spend. At 100%, pools buy only up to their minimums.
      - alertname: CherryCreditLow
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The team's credit lasts another 48 hours. Hourly servers run only while it lasts.
      - {alertname: CherryCreditAlmostGone, eval_time: 1h, exp_alerts: []}
  - name: no leader
    interval: 1m
    input_series:
      - {series: cherry_autoscaler_inventory_age_seconds, values: 20x10}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="CherryAutoscalerDown"}', value: 1}

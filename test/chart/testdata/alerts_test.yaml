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
  - name: no leader
    interval: 1m
    input_series:
      - {series: cherry_autoscaler_inventory_age_seconds, values: 20x10}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="CherryAutoscalerDown"}', value: 1}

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
      - {series: 'cherry_autoscaler_hourly_spend{currency="EUR"}', values: 8x120}
      - {series: 'cherry_autoscaler_hourly_spend_limit{currency="EUR"}', values: 10x120}
      - {series: cherry_autoscaler_api_throttled_total, values: 0+1x120}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 2h, exp_samples: []}
  - name: each kind of trouble raises its alert
    interval: 1m
    input_series:
      - {series: cherry_autoscaler_inventory_age_seconds, values: 0+60x120}
      - {series: 'cherry_autoscaler_pool_blocked{pool="a",reason="JoinFailures"}', values: 1x120}
      - {series: 'cherry_autoscaler_pool_blocked{pool="b",reason="OutOfStock"}', values: 1x120}
      - {series: 'cherry_autoscaler_servers{pool="a",phase="Failed"}', values: 1x120}
      - {series: 'cherry_autoscaler_deletes_total{pool="a",result="failed"}', values: 0+0.2x120}
      - {series: cherry_autoscaler_orphans, values: 2x120}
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
          - {labels: '{alertname="CherrySpendNearCap"}', value: 1}
          - {labels: '{alertname="CherryAPIThrottled"}', value: 1}
  - name: no leader
    interval: 1m
    input_series:
      - {series: cherry_autoscaler_inventory_age_seconds, values: 20x10}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="CherryAutoscalerDown"}', value: 1}

# For `promtool test rules`: each rule is silent on a healthy site, and fires on its own fault.
rule_files: [../../etc/alerts.yaml]
evaluation_interval: 5m
tests:
  - name: a healthy site
    interval: 5m
    input_series:
      - {series: 'up{job="drydock"}', values: 1x100}
      - {series: drydock_orchestrators, values: 1x100}
      - {series: 'drydock_nodes{state="Deployed"}', values: 40x100}
      - {series: 'drydock_nodes{state="Failed deployment"}', values: 0x100}
      - {series: 'drydock_queue_depth{status="running"}', values: 3x100}
      - {series: drydock_step_duration_seconds_count, values: 0+1x100}
      - {series: 'drydock_driver_errors_total{kind="passing",pool="node"}', values: 0+9x100}
      - {series: 'drydock_webhook_delay_seconds{receiver="chat"}', values: 2x100}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 8h, exp_samples: []}
  - name: every fault at once
    interval: 5m
    input_series:
      - {series: 'up{job="drydock"}', values: 0x100}
      - {series: drydock_orchestrators, values: 0x100}
      - {series: 'drydock_nodes{state="Failed deployment"}', values: 2x100}
      - {series: 'drydock_queue_depth{status="running"}', values: 3x100}
      - {series: 'drydock_driver_errors_total{kind="final",pool="node"}', values: 0+9x100}
      - {series: 'drydock_webhook_delay_seconds{receiver="chat"}', values: 0+300x100}
    promql_expr_test:
      - expr: count(count by (alertname) (ALERTS{alertstate="firing"}))
        eval_time: 8h
        exp_samples: [{value: 6}]

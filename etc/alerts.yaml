# Example alert rules for Prometheus. They expect Drydock's processes under the job "drydock", and one site.
# Every process reports the same numbers from the database, so the rules take the maximum and not the sum.
groups:
  - name: drydock
    rules:
      - alert: DrydockDown
        expr: absent(up{job="drydock"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No Drydock process serves its metrics. The service or its database is down, or the token has expired.

      - alert: DrydockHasNoOrchestrator
        expr: max(drydock_orchestrators) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No orchestrator is running, so no task moves and no webhook is sent.

      - alert: DrydockNodesFailed
        expr: max by (state) (drydock_nodes{state=~"Failed.*|Unknown"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: '{{ $value }} node(s) are in the state {{ $labels.state }}. `drydock node list` names them.'

      - alert: DrydockTasksStalled
        # A long erasure ends no step either, so allow for your largest disks.
        expr: >-
          max(drydock_queue_depth{status="running"}) > 0
          unless sum(increase(drydock_step_duration_seconds_count[1h])) > 0
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: Tasks are running, but no step has ended for hours.

      - alert: DrydockDriverErrors
        expr: sum by (pool) (increase(drydock_driver_errors_total{kind="final"}[30m])) > 10
        labels: {severity: warning}
        annotations:
          summary: Many steps in the pool {{ $labels.pool }} have failed in the last half hour.

      - alert: DrydockWebhookBehind
        expr: max by (receiver) (drydock_webhook_delay_seconds) > 600
        labels: {severity: warning}
        annotations:
          summary: The receiver {{ $labels.receiver }} is over ten minutes behind. The service's log says why.

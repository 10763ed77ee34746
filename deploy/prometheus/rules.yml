# Prometheus rules for pinhold. docs/metrics.md describes each metric and alert.
groups:
  - name: pinhold-ratios
    rules:
      - record: job:pinhold_verified_tools:ratio
        expr: sum by (job) (pinhold_tools{state="verified"}) / sum by (job) (pinhold_tools)
      - record: job:pinhold_confined_tools:ratio
        expr: |
          sum by (job) (pinhold_tools * ignoring (state) group_left pinhold_server_confined)
            / sum by (job) (pinhold_tools)
      - record: server:pinhold_policy_blocks:ratio_rate5m
        expr: |
          sum by (job, server) (rate(pinhold_policy_decisions_total{decision=~"deny|error"}[5m]))
            / sum by (job, server) (rate(pinhold_policy_decisions_total[5m]))
      - record: server:pinhold_refusals:ratio_rate5m
        expr: |
          sum by (job, server) (rate(pinhold_calls_total{outcome="refused"}[5m]))
            / sum by (job, server) (rate(pinhold_calls_total[5m]))

  - name: pinhold-alerts
    rules:
      - alert: PinholdToolDrifted
        expr: max by (job, server) (pinhold_tools{state="drifted"}) > 0
        labels:
          severity: critical
        annotations:
          summary: "A tool of {{ $labels.server }} differs from its pin"
          description: Read the change on the console's Drift page, or run `pinhold audit`.

      - alert: PinholdToolShadowed
        expr: max by (job, server) (pinhold_tools{state="shadowing"}) > 0
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.server }} offers a look-alike of a pinned tool"
          description: Read it on the console's Drift page, or run `pinhold audit`.

      - alert: PinholdToolsUnreviewed
        expr: max by (job, server) (pinhold_tools{state="unpinned"}) > 0
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.server }} offers tools that nobody has reviewed"
          description: Review them with `pinhold pin`.

      - alert: PinholdServerUnchecked
        expr: min by (job, server) (pinhold_server_up) == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.server }} cannot be compared with its pins"
          description: Its calls are refused after `watch.max_age`. `pinhold status` gives the cause.

      - alert: PinholdPolicyFailing
        expr: sum by (job, server) (increase(pinhold_policy_decisions_total{decision="error"}[10m])) > 0
        labels:
          severity: warning
        annotations:
          summary: "The policy fails on calls to {{ $labels.server }}"
          description: Those calls are denied. `pinhold log` gives the error.

      - alert: PinholdManyRefusals
        expr: |
          server:pinhold_refusals:ratio_rate5m > 0.25
            and sum by (job, server) (increase(pinhold_calls_total{outcome="refused"}[5m])) > 10
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Over a quarter of the calls to {{ $labels.server }} are refused"
          description: An agent may be misled, or a rule too strict. `pinhold log` gives the reasons.

      - alert: PinholdApprovalsWaiting
        expr: max by (job) (pinhold_pending_approvals) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The approval queue has not been empty for 15 minutes
          description: Check that approvers are being notified, and see `pinhold approvals list`.

# Run with `promtool test rules rules.test.yml`.
rule_files:
  - rules.yml

tests:
  - name: drift alerts at once, and only for the server that drifted
    interval: 1m
    input_series:
      - series: pinhold_tools{job="pinhold", server="crm", state="drifted"}
        values: 0 0 1 1 0
      - series: pinhold_tools{job="pinhold", server="crm", state="verified"}
        values: 4 4 3 3 4
      - series: pinhold_tools{job="pinhold", server="files", state="drifted"}
        values: 0 0 0 0 0
      - series: pinhold_tools{job="pinhold", server="notes", state="verified"}
        values: 0 0 0 0 4
      - series: pinhold_server_confined{job="pinhold", server="notes"}
        values: 1x4
    alert_rule_test:
      - { eval_time: 1m, alertname: PinholdToolDrifted, exp_alerts: [] }
      - eval_time: 2m
        alertname: PinholdToolDrifted
        exp_alerts:
          - exp_labels: { job: pinhold, server: crm, severity: critical }
            exp_annotations:
              summary: A tool of crm differs from its pin
              description: Read the change on the console's Drift page, or run `pinhold audit`.
      - { eval_time: 4m, alertname: PinholdToolDrifted, exp_alerts: [] }
    promql_expr_test:
      - expr: job:pinhold_verified_tools:ratio
        eval_time: 3m
        exp_samples:
          - { labels: 'job:pinhold_verified_tools:ratio{job="pinhold"}', value: 0.75 }
      - expr: job:pinhold_confined_tools:ratio
        eval_time: 4m
        exp_samples:
          - { labels: 'job:pinhold_confined_tools:ratio{job="pinhold"}', value: 0.5 }

  - name: one failed check and a few refusals raise no alarm
    interval: 1m
    input_series:
      - series: pinhold_server_up{job="pinhold", server="crm"}
        values: 1 0 1x30
      - series: pinhold_calls_total{job="pinhold", server="crm", outcome="refused"}
        values: 0+1x30
    alert_rule_test:
      - { eval_time: 7m, alertname: PinholdServerUnchecked, exp_alerts: [] }
      - { eval_time: 25m, alertname: PinholdManyRefusals, exp_alerts: [] }

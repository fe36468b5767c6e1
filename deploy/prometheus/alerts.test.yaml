# promtool test rules alerts.test.yaml
# Each alert is shown quiet, and then firing once for two replicas.
rule_files: [alerts.yaml]
evaluation_interval: 1m

tests:
  - name: a replica that stops answering
    interval: 1m
    input_series:
      - { series: 'up{job="propylon",instance="a"}', values: 1 0 1 0 0 0 }
      - { series: 'up{job="other",instance="b"}', values: 0+0x5 }
    alert_rule_test:
      - { alertname: PropylonDown, eval_time: 4m }
      - alertname: PropylonDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: critical, job: propylon, instance: a }
            exp_annotations: { summary: Propylon at a does not answer. }

  - name: a full disk, and a database that is gone
    interval: 1m
    input_series:
      - { series: 'propylon_audit_writable{instance="a"}', values: 1 0 0 1 1 1 }
      - { series: 'propylon_store_up{instance="a"}', values: 1 1 1 1 0 0 }
    alert_rule_test:
      - { alertname: PropylonCannotRecord, eval_time: 1m }
      - alertname: PropylonCannotRecord
        eval_time: 2m
        exp_alerts: &cannot_record
          - exp_labels: { severity: critical, instance: a }
            exp_annotations:
              { summary: "Propylon at a cannot use its database, so it refuses calls. Is the disk full?" }
      - { alertname: PropylonCannotRecord, eval_time: 3m }
      - { alertname: PropylonCannotRecord, eval_time: 5m, exp_alerts: *cannot_record }

  - name: an unknown outcome, until it is settled
    interval: 1m
    input_series:
      - { series: 'propylon_open_writes{state="unknown",instance="a"}', values: 0 2 0 }
      - { series: 'propylon_open_writes{state="unknown",instance="b"}', values: 0 2 0 }
      - { series: 'propylon_open_writes{state="pending",instance="a"}', values: 5 5 5 }
    alert_rule_test:
      - { alertname: PropylonUnknownOutcome, eval_time: 0m }
      - alertname: PropylonUnknownOutcome
        eval_time: 1m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: "Writes that may or may not have happened: 2. Find out, then run `propylon approvals settle`."
      - { alertname: PropylonUnknownOutcome, eval_time: 2m }

  - name: a request that nobody decides
    interval: 1m
    input_series:
      - { series: 'propylon_oldest_approval_age_seconds{instance="a"}', values: 0+60x20 }
      - { series: 'propylon_oldest_approval_age_seconds{instance="b"}', values: 0+60x20 }
    alert_rule_test:
      - { alertname: PropylonApprovalWaiting, eval_time: 15m }
      - alertname: PropylonApprovalWaiting
        eval_time: 16m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: "A request has waited 16m 0s for a decision. See `propylon approvals list`." }

  - name: a server that one replica cannot reach, and one that only restarts
    interval: 1m
    input_series:
      - { series: 'propylon_dependency_up{kind="server",name="pages",instance="a"}', values: 1 0+0x6 }
      - { series: 'propylon_dependency_up{kind="server",name="pages",instance="b"}', values: 1+0x7 }
      - { series: 'propylon_dependency_up{kind="server",name="ops",instance="a"}', values: 1 0 0 1 1 0 0 0 }
    alert_rule_test:
      - { alertname: PropylonDependencyDown, eval_time: 5m }
      - alertname: PropylonDependencyDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning, kind: server, name: pages }
            exp_annotations: { summary: "The server pages is down. `propylon check` says why." }

  - name: an anchor that takes nothing, beside one that keeps up
    interval: 1m
    input_series:
      - { series: 'propylon_anchor_interval_seconds{instance="a"}', values: 120+0x15 }
      - { series: 'propylon_anchor_interval_seconds{instance="b"}', values: 120+0x15 }
      - { series: 'propylon_anchor_lag_seconds{anchor="0",kind="file",instance="a"}', values: 110+0x15 }
      - { series: 'propylon_anchor_lag_seconds{anchor="1",kind="url",instance="a"}', values: 0+60x15 }
      - { series: 'propylon_anchor_lag_seconds{anchor="1",kind="url",instance="b"}', values: 0+60x15 }
    alert_rule_test:
      - { alertname: PropylonAnchorStale, eval_time: 11m }
      - alertname: PropylonAnchorStale
        eval_time: 12m
        exp_alerts:
          - exp_labels: { severity: warning, anchor: "1", kind: url }
            exp_annotations: { summary: "audit.anchors[1] is 12m 0s behind the log." }

  - name: a day's budget running out
    interval: 1m
    input_series:
      - { series: 'propylon_day_spend_usd{caller="chat",instance="a"}', values: 3 4.5 0 }
      - { series: 'propylon_day_spend_usd{caller="chat",instance="b"}', values: 3 4.5 0 }
      - { series: 'propylon_day_limit_usd{caller="chat",instance="a"}', values: 5 5 5 }
      - { series: 'propylon_day_spend_usd{caller="unlimited",instance="a"}', values: 90 90 90 }
    alert_rule_test:
      - { alertname: PropylonBudgetNearlySpent, eval_time: 0m }
      - alertname: PropylonBudgetNearlySpent
        eval_time: 1m
        exp_alerts:
          - exp_labels: { severity: warning, caller: chat }
            exp_annotations: { summary: "chat has spent 90% of today's budget." }
      - { alertname: PropylonBudgetNearlySpent, eval_time: 2m }

  - name: spending that is fast only when the replicas are added up
    interval: 1m
    input_series:
      - { series: 'propylon_spend_usd_total{caller="phone",kind="model",instance="a"}', values: 0+0.1x70 }
      - { series: 'propylon_spend_usd_total{caller="phone",kind="tool",instance="b"}', values: 0+0.1x70 }
    alert_rule_test:
      - { alertname: PropylonSpendingFast, eval_time: 30m }
      - alertname: PropylonSpendingFast
        eval_time: 70m
        exp_alerts:
          - exp_labels: { severity: warning, caller: phone }
            exp_annotations: { summary: phone has spent $12 in an hour. }

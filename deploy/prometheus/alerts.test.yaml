# Cases for `promtool test rules`. ./test-alerts runs them, with the `spec` of alerts.yaml as rules.yaml.
rule_files: [rules.yaml]
tests:
  - name: one replica is enough, and none is not
    interval: 1m
    input_series:
      - {series: 'up{job="cmmc", pod="a"}', values: 0x30}
      - {series: 'up{job="cmmc", pod="b"}', values: 1x10 0x20}
      - {series: 'up{job="other"}', values: 1x30}
    alert_rule_test:
      - {eval_time: 14m, alertname: CmmcDown}
      - eval_time: 17m
        alertname: CmmcDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No cmmc replica answers, so no target follows its sources.
              description: Read the pods' events and logs.
              runbook_url: docs/runbook.md#cmmcdown

  - name: a handover is quiet, and a Lease that stays unheld is not
    interval: 1m
    input_series:
      - {series: 'leader_election_master_status{job="cmmc", pod="a"}', values: 1x4 0x25}
      - {series: 'leader_election_master_status{job="cmmc", pod="b"}', values: 0x5 1x9 0x14}
      - {series: 'leader_election_master_status{job="other"}', values: 1x30}
    alert_rule_test:
      - {eval_time: 5m, alertname: CmmcNoLeader}
      - {eval_time: 15m, alertname: CmmcNoLeader}
      - eval_time: 22m
        alertname: CmmcNoLeader
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No cmmc replica holds the Lease, so no target follows its sources.
              description: The pods' logs name the holder or the missing right.
              runbook_url: docs/runbook.md#cmmcnoleader

  - name: only the silent watch is reported
    interval: 1m
    input_series:
      - {series: 'cmmc_watch_age_seconds{job="cmmc", pod="a", resource="configmaps"}', values: 0+60x20}
      - {series: 'cmmc_watch_age_seconds{job="cmmc", pod="b", resource="configmaps"}', values: 30x20}
    alert_rule_test:
      - {eval_time: 9m, alertname: CmmcWatchStale}
      - eval_time: 12m
        alertname: CmmcWatchStale
        exp_alerts:
          - exp_labels: {severity: warning, pod: a, resource: configmaps}
            exp_annotations:
              summary: a hears nothing about configmaps.
              description: Check its rights, and its path to the API server.
              runbook_url: docs/runbook.md#cmmcwatchstale

  - name: one failure is quiet, and lasting failures are not
    interval: 1m
    input_series:
      - {series: 'controller_runtime_reconcile_errors_total{job="cmmc", controller="mergetarget"}', values: 0+1x20}
      - {series: 'controller_runtime_reconcile_errors_total{job="cmmc", controller="mergesource"}', values: 0 1x20}
      - {series: 'controller_runtime_reconcile_errors_total{job="other", controller="pod"}', values: 0+1x20}
      - {series: 'cmmc_target_writes_total{job="cmmc", namespace="p", name="a", result="error"}', values: 0+1x20}
      - {series: 'cmmc_target_writes_total{job="cmmc", namespace="p", name="b", result="error"}', values: 0 1x20}
      - {series: 'cmmc_target_writes_total{job="cmmc", namespace="p", name="b", result="conflict"}', values: 0+1x20}
    alert_rule_test:
      - eval_time: 17m
        alertname: CmmcReconcileErrors
        exp_alerts:
          - exp_labels: {severity: warning, controller: mergetarget}
            exp_annotations:
              summary: Reconciles of mergetarget keep failing.
              description: The leader's log names the resource and the cause.
              runbook_url: docs/runbook.md#cmmcreconcileerrors
      - eval_time: 17m
        alertname: CmmcWritesFailing
        exp_alerts:
          - exp_labels: {severity: critical, namespace: p, name: a}
            exp_annotations:
              summary: The target of p/a cannot be written.
              description: Run kubectl cmmc status p/a
              runbook_url: docs/runbook.md#cmmcwritesfailing

  - name: a resource that is not ready is one alert across a change of leader
    interval: 1m
    input_series:
      - series: cmmc_resource_condition{job="cmmc", pod="a", kind="MergeTarget", namespace="p", name="a", type="Ready", status="True"}
        values: 0x9 stale
      - series: cmmc_resource_condition{job="cmmc", pod="b", kind="MergeTarget", namespace="p", name="a", type="Ready", status="True"}
        values: _x10 0x10
      - series: cmmc_resource_condition{job="cmmc", pod="a", kind="MergeTarget", namespace="p", name="b", type="Ready", status="True"}
        values: 1x20
      - series: cmmc_resource_condition{job="cmmc", pod="a", kind="MergeTarget", namespace="p", name="b", type="Ready", status="False"}
        values: 0x20
    alert_rule_test:
      - {eval_time: 14m, alertname: CmmcResourceNotReady}
      - eval_time: 16m
        alertname: CmmcResourceNotReady
        exp_alerts:
          - exp_labels: {severity: warning, kind: MergeTarget, namespace: p, name: a}
            exp_annotations:
              summary: MergeTarget p/a is not ready.
              description: Its Ready condition gives the cause.
              runbook_url: docs/runbook.md#cmmcresourcenotready

  - name: held keys and rejected fragments are reported until they are mended
    interval: 1m
    input_series:
      - {series: 'cmmc_keys_held{job="cmmc", namespace="p", name="a"}', values: 2x10 0x10}
      - {series: 'cmmc_fragments_rejected{job="cmmc", namespace="p", name="a", key="k", reason="Rule"}', values: 3x17 stale}
    alert_rule_test:
      - eval_time: 6m
        alertname: CmmcKeyHeld
        exp_alerts:
          - exp_labels: {severity: warning, namespace: p, name: a}
            exp_annotations:
              summary: "p/a has 2 held key(s): even removals do not arrive."
              description: Run kubectl cmmc status p/a
              runbook_url: docs/runbook.md#cmmckeyheld
      - {eval_time: 12m, alertname: CmmcKeyHeld}
      - eval_time: 16m
        alertname: CmmcFragmentRejected
        exp_alerts:
          - exp_labels: {severity: info, namespace: p, name: a, key: k, reason: Rule}
            exp_annotations:
              summary: p/a rejects 3 fragment(s) of k.
              description: Run kubectl cmmc sources p/a --problems
              runbook_url: docs/runbook.md#cmmcfragmentrejected
      - {eval_time: 19m, alertname: CmmcFragmentRejected}

  - name: only what is near its limit is reported
    interval: 1m
    input_series:
      - {series: 'cmmc_target_bytes{job="cmmc", namespace="p", name="a"}', values: 983040x20}
      - {series: 'cmmc_target_bytes{job="cmmc", namespace="p", name="b"}', values: 940000x20}
      - {series: 'cmmc_ledger_bytes{job="cmmc", namespace="p", name="a"}', values: 209000x20}
      - {series: 'cmmc_ledger_bytes{job="cmmc", namespace="p", name="b"}', values: 229376x20}
    alert_rule_test:
      - eval_time: 16m
        alertname: CmmcTargetNearlyFull
        exp_alerts:
          - exp_labels: {severity: warning, namespace: p, name: a}
            exp_annotations:
              summary: The target of p/a is 93.75% full.
              description: Spread the data over several targets.
              runbook_url: docs/runbook.md#cmmctargetnearlyfull
      - eval_time: 16m
        alertname: CmmcLedgerNearlyFull
        exp_alerts:
          - exp_labels: {severity: warning, namespace: p, name: b}
            exp_annotations:
              summary: The ledger of p/b is 87.5% full.
              description: Spread the fragments over several targets.
              runbook_url: docs/runbook.md#cmmcledgernearlyfull

  - name: a target near a limit is a warning, and a namespace near its quota is only information
    interval: 1m
    input_series:
      - {series: 'cmmc_limit_used_ratio{job="cmmc", namespace="p", name="a", limit="targetBytes"}', values: 0.8x20}
      - {series: 'cmmc_limit_used_ratio{job="cmmc", namespace="p", name="a", limit="keys"}', values: 0.79x20}
      - series: cmmc_limit_used_ratio{job="cmmc", namespace="p", name="a", limit="maxBytes", source_namespace="x"}
        values: 0.8x20
      - series: cmmc_limit_used_ratio{job="cmmc", namespace="p", name="a", limit="maxBytes", source_namespace="y"}
        values: 0.79x20
    alert_rule_test:
      - {eval_time: 14m, alertname: CmmcTargetNearLimit}
      - eval_time: 16m
        alertname: CmmcTargetNearLimit
        exp_alerts:
          - exp_labels: {severity: warning, namespace: p, name: a, limit: targetBytes}
            exp_annotations:
              summary: p/a uses 80% of its targetBytes.
              description: Run kubectl cmmc sources p/a --by-namespace
              runbook_url: docs/runbook.md#cmmctargetnearlimit
      - eval_time: 16m
        alertname: CmmcNamespaceNearQuota
        exp_alerts:
          - exp_labels: {severity: info, namespace: p, name: a, limit: maxBytes, source_namespace: x}
            exp_annotations:
              summary: x uses 80% of its maxBytes in p/a.
              description: Tell that team, or raise the MergeTarget's perNamespace.
              runbook_url: docs/runbook.md#cmmcnamespacenearquota

  - name: an outsider and a team over its quota raise no alert
    interval: 1m
    input_series:
      - {series: 'up{job="cmmc"}', values: 1x20}
      - {series: 'cmmc_fragments_rejected{job="cmmc", namespace="p", name="a", key="k", reason="NotAllowed"}', values: 9x20}
      - {series: 'cmmc_fragments_rejected{job="cmmc", namespace="p", name="a", key="k", reason="Quota"}', values: 9x20}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 20m, exp_samples: []}

  - name: a pin that stays, and revisions that are refused, are warnings
    interval: 1m
    input_series:
      - {series: 'cmmc_fragments_pinned{job="cmmc", namespace="p", name="a"}', values: 2x20}
      - {series: 'cmmc_fragments_pinned{job="cmmc", namespace="p", name="b"}', values: 0x20}
      - {series: 'cmmc_validator_unavailable{job="cmmc", namespace="p", name="a"}', values: 1x3 0x17}
      - {series: 'cmmc_validator_unavailable{job="cmmc", namespace="p", name="b"}', values: 1x20}
      - {series: 'cmmc_history_failing{job="cmmc", namespace="p", name="a"}', values: 0x20}
      - {series: 'cmmc_history_failing{job="cmmc", namespace="p", name="b"}', values: 1x20}
    alert_rule_test:
      - {eval_time: 14m, alertname: CmmcSourcePinned}
      - eval_time: 16m
        alertname: CmmcSourcePinned
        exp_alerts:
          - exp_labels: {severity: warning, namespace: p, name: a}
            exp_annotations:
              summary: "p/a pins 2 fragment(s): even their removals do not arrive."
              description: Run kubectl cmmc status p/a
              runbook_url: docs/runbook.md#cmmcsourcepinned
      - eval_time: 6m
        alertname: CmmcValidatorUnavailable
        exp_alerts:
          - exp_labels: {severity: warning, namespace: p, name: b}
            exp_annotations:
              summary: "The validator of p/b gives no verdict: even removals do not arrive."
              description: Run kubectl cmmc status p/b
              runbook_url: docs/runbook.md#cmmcvalidatorunavailable
      - eval_time: 16m
        alertname: CmmcHistoryFailing
        exp_alerts:
          - exp_labels: {severity: warning, namespace: p, name: b}
            exp_annotations:
              summary: Changes of p/b are not recorded, so they cannot be undone.
              description: Run kubectl cmmc check
              runbook_url: docs/runbook.md#cmmchistoryfailing

apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: alerts
  namespace: system
  labels:
    app.kubernetes.io/name: cmmc
spec:
  groups:
    - name: cmmc-controller
      rules:
        - alert: CmmcDown
          expr: absent(up{job="cmmc"} == 1)
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: No cmmc replica answers, so no target follows its sources.
            description: Read the pods' events and logs.
            runbook_url: docs/runbook.md#cmmcdown
        - alert: CmmcNoLeader
          expr: max(leader_election_master_status{job="cmmc"}) == 0
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: No cmmc replica holds the Lease, so no target follows its sources.
            description: The pods' logs name the holder or the missing right.
            runbook_url: docs/runbook.md#cmmcnoleader
        - alert: CmmcWatchStale
          expr: max by (pod, resource) (cmmc_watch_age_seconds{job="cmmc"}) > 300
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.pod }} hears nothing about {{ $labels.resource }}."
            description: Check its rights, and its path to the API server.
            runbook_url: docs/runbook.md#cmmcwatchstale
        - alert: CmmcReconcileErrors
          expr: sum by (controller) (rate(controller_runtime_reconcile_errors_total{job="cmmc"}[10m])) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: Reconciles of {{ $labels.controller }} keep failing.
            description: The leader's log names the resource and the cause.
            runbook_url: docs/runbook.md#cmmcreconcileerrors
    # Each rule drops the pod, so that a change of leader does not make a new alert.
    - name: cmmc-resources
      rules:
        - alert: CmmcResourceNotReady
          expr: max by (kind, namespace, name) (cmmc_resource_condition{job="cmmc", type="Ready", status="True"}) == 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} is not ready."
            description: Its Ready condition gives the cause.
            runbook_url: docs/runbook.md#cmmcresourcenotready
        - alert: CmmcKeyHeld
          expr: max by (namespace, name) (cmmc_keys_held{job="cmmc"}) > 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.namespace }}/{{ $labels.name }} has {{ $value }} held key(s): even removals do not arrive."
            description: Run kubectl cmmc status {{ $labels.namespace }}/{{ $labels.name }}
            runbook_url: docs/runbook.md#cmmckeyheld
        - alert: CmmcSourcePinned
          expr: max by (namespace, name) (cmmc_fragments_pinned{job="cmmc"}) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.namespace }}/{{ $labels.name }} pins {{ $value }} fragment(s): even their removals do not arrive."
            description: Run kubectl cmmc status {{ $labels.namespace }}/{{ $labels.name }}
            runbook_url: docs/runbook.md#cmmcsourcepinned
        - alert: CmmcHistoryFailing
          expr: max by (namespace, name) (cmmc_history_failing{job="cmmc"}) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: Changes of {{ $labels.namespace }}/{{ $labels.name }} are not recorded, so they cannot be undone.
            description: Run kubectl cmmc check
            runbook_url: docs/runbook.md#cmmchistoryfailing
        - alert: CmmcValidatorUnavailable
          expr: max by (namespace, name) (cmmc_validator_unavailable{job="cmmc"}) > 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: "The validator of {{ $labels.namespace }}/{{ $labels.name }} gives no verdict: even removals do not arrive."
            description: Run kubectl cmmc status {{ $labels.namespace }}/{{ $labels.name }}
            runbook_url: docs/runbook.md#cmmcvalidatorunavailable
        # An outsider, or a team over its quota, is the target's limits at work, and nothing for its owner to mend.
        - alert: CmmcFragmentRejected
          expr: max by (namespace, name, key, reason) (cmmc_fragments_rejected{job="cmmc", reason!~"NotAllowed|Quota"}) > 0
          for: 15m
          labels: {severity: info}
          annotations:
            summary: "{{ $labels.namespace }}/{{ $labels.name }} rejects {{ $value }} fragment(s) of {{ $labels.key }}."
            description: Run kubectl cmmc sources {{ $labels.namespace }}/{{ $labels.name }} --problems
            runbook_url: docs/runbook.md#cmmcfragmentrejected
        - alert: CmmcWritesFailing
          expr: sum by (namespace, name) (rate(cmmc_target_writes_total{job="cmmc", result="error"}[10m])) > 0
          for: 15m
          labels: {severity: critical}
          annotations:
            summary: The target of {{ $labels.namespace }}/{{ $labels.name }} cannot be written.
            description: Run kubectl cmmc status {{ $labels.namespace }}/{{ $labels.name }}
            runbook_url: docs/runbook.md#cmmcwritesfailing
        - alert: CmmcTargetNearlyFull
          expr: max by (namespace, name) (cmmc_target_bytes{job="cmmc"}) / 1048576 > 0.9
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: The target of {{ $labels.namespace }}/{{ $labels.name }} is {{ $value | humanizePercentage }} full.
            description: Spread the data over several targets.
            runbook_url: docs/runbook.md#cmmctargetnearlyfull
        - alert: CmmcLedgerNearlyFull
          expr: max by (namespace, name) (cmmc_ledger_bytes{job="cmmc"}) / 262144 > 0.8
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: The ledger of {{ $labels.namespace }}/{{ $labels.name }} is {{ $value | humanizePercentage }} full.
            description: Spread the fragments over several targets.
            runbook_url: docs/runbook.md#cmmcledgernearlyfull
        - alert: CmmcTargetNearLimit
          expr: max by (namespace, name, limit) (cmmc_limit_used_ratio{job="cmmc", source_namespace=""}) >= 0.8
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.namespace }}/{{ $labels.name }} uses {{ $value | humanizePercentage }} of its {{ $labels.limit }}."
            description: Run kubectl cmmc sources {{ $labels.namespace }}/{{ $labels.name }} --by-namespace
            runbook_url: docs/runbook.md#cmmctargetnearlimit
        # Any team can cause this one, and only that team is hurt, so it must not page.
        - alert: CmmcNamespaceNearQuota
          expr: max by (namespace, name, limit, source_namespace) (cmmc_limit_used_ratio{job="cmmc", source_namespace!=""}) >= 0.8
          for: 15m
          labels: {severity: info}
          annotations:
            summary: "{{ $labels.source_namespace }} uses {{ $value | humanizePercentage }} of its {{ $labels.limit }} in {{ $labels.namespace }}/{{ $labels.name }}."
            description: Tell that team, or raise the MergeTarget's perNamespace.
            runbook_url: docs/runbook.md#cmmcnamespacenearquota

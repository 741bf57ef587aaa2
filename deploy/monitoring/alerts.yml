# Prometheus alerts for tempod; add this file to rule_files. They expect a scrape job named tempod.
# None is critical: without tempod, engines go on serving by their own split.
groups:
  - name: tempod
    rules:
      - alert: TempodDown
        # A web server that answers with none of tempod's metrics is down too.
        expr: up{job="tempod"} unless on (job, instance) tempod_build_info
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "tempod at {{ $labels.instance }} does not answer"
          description: "Run `tempoctl doctor` there."

      - alert: TempodGroupUnhealthy
        expr: max without (health) (tempod_group_health{health=~"stalled|incomplete|silent"}) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Group {{ $labels.group }} is stalled, incomplete or has silent layers"
          description: "`tempoctl doctor` names the cause."

      - alert: TempodTablesStale
        expr: |
          tempod_group_table_age_seconds > 60
          and rate(tempod_group_steps_recorded_total[1m]) > 0
          and tempod_group_frozen == 0
          unless ignoring (mode) tempod_group_mode{mode="off"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Group {{ $labels.group }} steps, but its tables are not refreshed"
          description: "Read tempod's log, and give it more CPU."

      - alert: TempodRankLagging
        expr: |
          min without (rank) (tempod_rank_applied_version) < tempod_group_table_version offset 1m
          and rate(tempod_group_steps_recorded_total[1m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A rank of group {{ $labels.group }} is over a minute behind the tables"
          description: "`tempoctl status --ranks` shows which."

      - alert: TempodFallbacks
        # A restart of tempod costs each rank one.
        expr: increase(tempod_group_fallbacks_total[15m]) > 3 * tempod_group_ranks
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Ranks of group {{ $labels.group }} keep losing their tables"
          description: "Give tempod more CPU, check the network, or raise lease_ms."

      - alert: TempodStepsDropped
        expr: |
          rate(tempod_group_steps_dropped_total[5m])
          > 0.05 * (rate(tempod_group_steps_dropped_total[5m]) + rate(tempod_group_steps_recorded_total[5m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over 5% of the steps of group {{ $labels.group }} are dropped"
          description: "Look for a rank with fewer steps in `tempoctl status --ranks`."

      - alert: TempodModelledLoss
        expr: |
          tempod_group_modelled_gain_ratio < -0.01
          and tempod_group_ranks_applying > 0
          and tempod_group_experiment_running == 0
          and rate(tempod_group_steps_recorded_total[5m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The tables of group {{ $labels.group }} are modelled as slower than its baseline"
          description: "`tempoctl policy default` uses a table only where it gains."

      - alert: TempodSameStepLatched
        expr: tempod_group_same_step{state="latched"} == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "The ranks of group {{ $labels.group }} hold the same tokens, but routed them differently"
          description: "The group keeps tables until its engine restarts. See `tempoctl doctor`."

      - alert: TempodRefusing
        expr: increase(tempod_refusals_total[5m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "tempod at {{ $labels.instance }} keeps refusing a client or a request"
          description: "`tempoctl doctor` shows the reasons."

      - alert: TempodLeftPaused
        expr: tempod_group_frozen == 1 or tempod_group_experiment_running == 1
        for: 6h
        labels: {severity: info}
        annotations:
          summary: "Group {{ $labels.group }} has been frozen or in an experiment for 6 hours"
          description: "Run `tempoctl resume`, or stop the experiment."

      - alert: TempodNameShared
        expr: tempod_group_launches > 1
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "Several engines are named {{ $labels.group }}, and metrics show only one"
          description: "Give each engine its own TEMPOD_GROUP."

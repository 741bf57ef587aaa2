# For `promtool test rules`. In each test, group "bad" must fire its alert, and its near misses must not.
rule_files: [../../deploy/monitoring/alerts.yml]
evaluation_interval: 30s
tests:
  - name: down, or answering with no metrics
    interval: 1m
    input_series:
      - {series: 'up{job="tempod",instance="down"}', values: 0x10}
      - {series: 'up{job="tempod",instance="empty"}', values: 1x10}
      - {series: 'up{job="tempod",instance="well"}', values: 1x10}
      - {series: 'tempod_build_info{job="tempod",instance="well",version="1"}', values: 1x10}
      - {series: 'up{job="other",instance="down"}', values: 0x10}
    promql_expr_test:
      - expr: count by (instance, job) (ALERTS{alertname="TempodDown",alertstate="firing"})
        eval_time: 6m
        exp_samples:
          - {labels: '{job="tempod",instance="down"}', value: 1}
          - {labels: '{job="tempod",instance="empty"}', value: 1}

  - name: unhealthy, also while passing from one bad health to another
    interval: 1m
    input_series:
      - {series: 'tempod_group_health{group="bad",health="stalled"}', values: 1x5 0x10}
      - {series: 'tempod_group_health{group="bad",health="incomplete"}', values: 0x5 1x10}
      - {series: 'tempod_group_health{group="starting",health="incomplete"}', values: 0x5 1x10}
      - {series: 'tempod_group_health{group="quiet",health="idle"}', values: 1x15}
    alert_rule_test:
      - alertname: TempodGroupUnhealthy
        eval_time: 11m
        exp_alerts:
          - exp_labels: {group: bad, severity: warning}
            exp_annotations:
              summary: Group bad is stalled, incomplete or has silent layers
              description: "`tempoctl doctor` names the cause."

  - name: stale tables, unless idle, frozen or off
    interval: 30s
    input_series:
      - {series: 'tempod_group_table_age_seconds{group="bad"}', values: 0+30x30}
      - {series: 'tempod_group_steps_recorded_total{group="bad"}', values: 0+9x30}
      - {series: 'tempod_group_frozen{group="bad"}', values: 0x30}
      - {series: 'tempod_group_mode{group="bad",mode="off"}', values: 0x30}
      - {series: 'tempod_group_table_age_seconds{group="fresh"}', values: 1x30}
      - {series: 'tempod_group_steps_recorded_total{group="fresh"}', values: 0+9x30}
      - {series: 'tempod_group_frozen{group="fresh"}', values: 0x30}
      - {series: 'tempod_group_table_age_seconds{group="idle"}', values: 0+30x30}
      - {series: 'tempod_group_steps_recorded_total{group="idle"}', values: 9x30}
      - {series: 'tempod_group_frozen{group="idle"}', values: 0x30}
      - {series: 'tempod_group_table_age_seconds{group="frozen"}', values: 0+30x30}
      - {series: 'tempod_group_steps_recorded_total{group="frozen"}', values: 0+9x30}
      - {series: 'tempod_group_frozen{group="frozen"}', values: 1x30}
      - {series: 'tempod_group_table_age_seconds{group="off"}', values: 0+30x30}
      - {series: 'tempod_group_steps_recorded_total{group="off"}', values: 0+9x30}
      - {series: 'tempod_group_frozen{group="off"}', values: 0x30}
      - {series: 'tempod_group_mode{group="off",mode="off"}', values: 1x30}
    promql_expr_test:
      - &only_bad_fires
        expr: count by (alertname, group) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="TempodTablesStale",group="bad"}', value: 1}]

  - name: a rank that stands still, and not one that is a little behind, or idle
    interval: 30s
    input_series:
      - {series: 'tempod_group_table_version{group="bad"}', values: 100+100x30}
      - {series: 'tempod_group_steps_recorded_total{group="bad"}', values: 0+9x30}
      - {series: 'tempod_rank_applied_version{group="bad",rank="0"}', values: 90+100x30}
      - {series: 'tempod_rank_applied_version{group="bad",rank="1"}', values: 90x30}
      - {series: 'tempod_group_table_version{group="close"}', values: 100+100x30}
      - {series: 'tempod_group_steps_recorded_total{group="close"}', values: 0+9x30}
      - {series: 'tempod_rank_applied_version{group="close",rank="0"}', values: 90+100x30}
      - {series: 'tempod_group_table_version{group="idle"}', values: 100x30}
      - {series: 'tempod_group_steps_recorded_total{group="idle"}', values: 9x30}
      - {series: 'tempod_rank_applied_version{group="idle",rank="0"}', values: 90x30}
    promql_expr_test:
      - <<: *only_bad_fires
        exp_samples: [{labels: '{alertname="TempodRankLagging",group="bad"}', value: 1}]

  - name: repeated fallbacks, and not those of one restart
    interval: 1m
    input_series:
      - {series: 'tempod_group_fallbacks_total{group="bad"}', values: 0+8x15}
      - {series: 'tempod_group_ranks{group="bad"}', values: 8x15}
      - {series: 'tempod_group_fallbacks_total{group="restarted"}', values: 0x3 8x12}
      - {series: 'tempod_group_ranks{group="restarted"}', values: 8x15}
    promql_expr_test:
      - <<: *only_bad_fires
        exp_samples: [{labels: '{alertname="TempodFallbacks",group="bad"}', value: 1}]

  - name: many dropped steps, and not a few, or none of none
    interval: 1m
    input_series:
      - {series: 'tempod_group_steps_dropped_total{group="bad"}', values: 0+6x15}
      - {series: 'tempod_group_steps_recorded_total{group="bad"}', values: 0+94x15}
      - {series: 'tempod_group_steps_dropped_total{group="few"}', values: 0+4x15}
      - {series: 'tempod_group_steps_recorded_total{group="few"}', values: 0+96x15}
      - {series: 'tempod_group_steps_dropped_total{group="idle"}', values: 5x15}
      - {series: 'tempod_group_steps_recorded_total{group="idle"}', values: 5x15}
    promql_expr_test:
      - <<: *only_bad_fires
        exp_samples: [{labels: '{alertname="TempodStepsDropped",group="bad"}', value: 1}]

  - name: a modelled loss, unless no rank applies it or it is an experiment's
    interval: 1m
    input_series:
      - {series: 'tempod_group_modelled_gain_ratio{group="bad"}', values: -0.05x20}
      - {series: 'tempod_group_ranks_applying{group="bad"}', values: 8x20}
      - {series: 'tempod_group_experiment_running{group="bad"}', values: 0x20}
      - {series: 'tempod_group_steps_recorded_total{group="bad"}', values: 0+9x20}
      - {series: 'tempod_group_modelled_gain_ratio{group="shadow"}', values: -0.05x20}
      - {series: 'tempod_group_ranks_applying{group="shadow"}', values: 0x20}
      - {series: 'tempod_group_experiment_running{group="shadow"}', values: 0x20}
      - {series: 'tempod_group_steps_recorded_total{group="shadow"}', values: 0+9x20}
      - {series: 'tempod_group_modelled_gain_ratio{group="trial"}', values: -0.05x20}
      - {series: 'tempod_group_ranks_applying{group="trial"}', values: 8x20}
      - {series: 'tempod_group_experiment_running{group="trial"}', values: 1x20}
      - {series: 'tempod_group_steps_recorded_total{group="trial"}', values: 0+9x20}
    promql_expr_test:
      - <<: *only_bad_fires
        eval_time: 20m
        exp_samples: [{labels: '{alertname="TempodModelledLoss",group="bad"}', value: 1}]

  - name: refusals that go on, and not one
    interval: 1m
    input_series:
      - {series: 'tempod_refusals_total{instance="bad"}', values: 0+1x20}
      - {series: 'tempod_refusals_total{instance="once"}', values: 0 1x19}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{alertname="TempodRefusing",instance="bad"}', value: 1}]

  - name: frozen or in an experiment for hours
    interval: 5m
    input_series:
      - {series: 'tempod_group_frozen{group="bad"}', values: 1x80}
      - {series: 'tempod_group_frozen{group="forgotten"}', values: 0x80}
      - {series: 'tempod_group_experiment_running{group="forgotten"}', values: 1x80}
      - {series: 'tempod_group_frozen{group="resumed"}', values: 1x40 0x40}
    promql_expr_test:
      - <<: *only_bad_fires
        eval_time: 370m
        exp_samples:
          - {labels: '{alertname="TempodLeftPaused",group="bad"}', value: 1}
          - {labels: '{alertname="TempodLeftPaused",group="forgotten"}', value: 1}

  - name: a name that stays shared, and not a replacement
    interval: 1m
    input_series:
      - {series: 'tempod_group_launches{group="bad"}', values: 2x35}
      - {series: 'tempod_group_launches{group="replaced"}', values: 2x10 1x25}
    promql_expr_test:
      - <<: *only_bad_fires
        eval_time: 35m
        exp_samples: [{labels: '{alertname="TempodNameShared",group="bad"}', value: 1}]

  - name: ranks that have differed, and not ranks on probation
    interval: 1m
    input_series:
      - {series: 'tempod_group_same_step{group="bad",state="latched"}', values: 0x2 1x5}
      - {series: 'tempod_group_same_step{group="new",state="latched"}', values: 0x8}
      - {series: 'tempod_group_same_step{group="new",state="probation"}', values: 1x8}
    promql_expr_test:
      - <<: *only_bad_fires
        eval_time: 6m
        exp_samples: [{labels: '{alertname="TempodSameStepLatched",group="bad"}', value: 1}]

# Tests config/prometheus/alerts.yml with `promtool test rules`. Each check lists every alert that is firing, so
# it also proves that no other is. In the store tests, the collector on instance "a" sees every store, and the
# collector on "b" sees only the totals.
rule_files: [../../../config/prometheus/alerts.yml]
evaluation_interval: 1m

tests:
  - name: a daemon that stays down fires, and a restart does not
    interval: 1m
    input_series:
      - {series: 'jostle_up{instance="a"}', values: 1 0 0 0 1}
      - {series: 'jostle_up{instance="b"}', values: 1 0 1 1 1}
    promql_expr_test:
      - expr: &firing sum without (severity, alertstate) (ALERTS{alertstate="firing"})
        eval_time: 1m
        exp_samples: []
      - expr: *firing
        eval_time: 3m
        exp_samples:
          - {labels: '{alertname="JostleDown", instance="a"}', value: 1}
      - expr: *firing
        eval_time: 4m
        exp_samples: []

  - name: metrics that stop changing fire
    interval: 1m
    input_series:
      - {series: 'jostle_up{instance="a"}', values: 1x20}
      - {series: 'jostle_uptime_seconds{instance="a"}', values: 0+60x5 300x14}
      - {series: 'jostle_up{instance="b"}', values: 1x20}
      - {series: 'jostle_uptime_seconds{instance="b"}', values: 0+60x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 6m
        exp_samples: []
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="JostleMetricsStale", instance="a"}', value: 1}

  - name: a capacity fires before a user has used the default share of it
    interval: 1m
    input_series:
      - {series: 'jostle_capacity_used{instance="a", resource="stores"}', values: 72x9}
      - {series: 'jostle_capacity_limit{instance="a", resource="stores"}', values: 100x9}
      - {series: 'jostle_capacity_used{instance="a", resource="agents"}', values: 69x9}
      - {series: 'jostle_capacity_limit{instance="a", resource="agents"}', values: 100x9}
      - {series: 'jostle_capacity_used{instance="a", resource="hits"}', values: 0x9}
      - {series: 'jostle_capacity_limit{instance="a", resource="hits"}', values: 0x9}
      - {series: 'jostle_level_used_bytes{instance="a"}', values: 95x9}
      - {series: 'jostle_level_limit_bytes{instance="a"}', values: 100x9}
      - {series: 'jostle_level_used_bytes{instance="b"}', values: 5x9}
      - {series: 'jostle_level_limit_bytes{instance="b"}', values: 100x9}
    promql_expr_test:
      - expr: *firing
        eval_time: 4m
        exp_samples: []
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="JostleCapacityNearlyUsed", instance="a", resource="stores"}', value: 1}
          - {labels: '{alertname="JostleCapacityNearlyUsed", instance="a", resource="levels"}', value: 1}

  - name: a damaged store fires once, and not as unwritable too
    interval: 1m
    input_series:
      - {series: 'jostle_store_damaged{instance="a", name="land"}', values: 0 1 1 1 0 0}
      - {series: 'jostle_store_damaged{instance="a", name="sea"}', values: 0x5}
      - {series: 'jostle_stores_damaged{instance="a"}', values: 0 1 1 1 0 0}
      - {series: 'jostle_stores_damaged{instance="b"}', values: 0 1 1 1 0 0}
      - {series: 'jostle_store_incomplete{instance="a", name="land"}', values: 0x5}
      - {series: 'jostle_store_incomplete{instance="a", name="sea"}', values: 0x5}
      - {series: 'jostle_stores_incomplete{instance="a"}', values: 0x5}
      - {series: 'jostle_stores_incomplete{instance="b"}', values: 0x5}
      - {series: 'jostle_store_unwritable{instance="a", name="land"}', values: 0 1 1 1 0 0}
      - {series: 'jostle_store_unwritable{instance="a", name="sea"}', values: 0x5}
      - {series: 'jostle_stores_unwritable{instance="a"}', values: 0 1 1 1 0 0}
      - {series: 'jostle_stores_unwritable{instance="b"}', values: 0 1 1 1 0 0}
    promql_expr_test:
      - expr: *firing
        eval_time: 0m
        exp_samples: []
      - expr: *firing
        eval_time: 3m
        exp_samples:
          - {labels: '{alertname="JostleStoreDamaged", instance="a", name="land"}', value: 1}
          - {labels: '{alertname="JostleStoreDamaged", instance="b"}', value: 1}
      - expr: *firing
        eval_time: 4m
        exp_samples: []
    alert_rule_test:
      - alertname: JostleStoreDamaged
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, name: land}
            exp_annotations:
              summary: A store named "land" on a is damaged.
              description: &damaged >-
                Part of its file cannot be read, and it refuses commits. `jostlectl status`, as root, gives
                the reason. Run `jostlectl store check NAME`, which clears the flag if it passes. Otherwise run
                `jostlectl store restore NAME FILE` with a backup.
          - exp_labels: {severity: critical, instance: b}
            exp_annotations: {summary: A store on b is damaged., description: *damaged}

  - name: an incomplete store fires once, and not as unwritable too
    interval: 1m
    input_series:
      - {series: 'jostle_store_damaged{instance="a", name="land"}', values: 0x5}
      - {series: 'jostle_store_damaged{instance="a", name="sea"}', values: 0x5}
      - {series: 'jostle_stores_damaged{instance="a"}', values: 0x5}
      - {series: 'jostle_stores_damaged{instance="b"}', values: 0x5}
      - {series: 'jostle_store_incomplete{instance="a", name="land"}', values: 0 1 1 1 0 0}
      - {series: 'jostle_store_incomplete{instance="a", name="sea"}', values: 0x5}
      - {series: 'jostle_stores_incomplete{instance="a"}', values: 0 1 1 1 0 0}
      - {series: 'jostle_stores_incomplete{instance="b"}', values: 0 1 1 1 0 0}
      - {series: 'jostle_store_unwritable{instance="a", name="land"}', values: 0 1 1 1 0 0}
      - {series: 'jostle_store_unwritable{instance="a", name="sea"}', values: 0x5}
      - {series: 'jostle_stores_unwritable{instance="a"}', values: 0 1 1 1 0 0}
      - {series: 'jostle_stores_unwritable{instance="b"}', values: 0 1 1 1 0 0}
    promql_expr_test:
      - expr: *firing
        eval_time: 0m
        exp_samples: []
      - expr: *firing
        eval_time: 3m
        exp_samples:
          - {labels: '{alertname="JostleStoreIncomplete", instance="a", name="land"}', value: 1}
          - {labels: '{alertname="JostleStoreIncomplete", instance="b"}', value: 1}
      - expr: *firing
        eval_time: 4m
        exp_samples: []

  - name: a store that stays unwritable fires
    interval: 1m
    input_series:
      - {series: 'jostle_store_damaged{instance="a", name="land"}', values: 0x5}
      - {series: 'jostle_store_damaged{instance="a", name="sea"}', values: 0x5}
      - {series: 'jostle_stores_damaged{instance="a"}', values: 0x5}
      - {series: 'jostle_stores_damaged{instance="b"}', values: 0x5}
      - {series: 'jostle_store_incomplete{instance="a", name="land"}', values: 0x5}
      - {series: 'jostle_store_incomplete{instance="a", name="sea"}', values: 0x5}
      - {series: 'jostle_stores_incomplete{instance="a"}', values: 0x5}
      - {series: 'jostle_stores_incomplete{instance="b"}', values: 0x5}
      - {series: 'jostle_store_unwritable{instance="a", name="land"}', values: 0 1 1 1 0 0}
      - {series: 'jostle_store_unwritable{instance="a", name="sea"}', values: 0x5}
      - {series: 'jostle_stores_unwritable{instance="a"}', values: 0 1 1 1 0 0}
      - {series: 'jostle_stores_unwritable{instance="b"}', values: 0 1 1 1 0 0}
    promql_expr_test:
      - expr: *firing
        eval_time: 1m
        exp_samples: []
      - expr: *firing
        eval_time: 3m
        exp_samples:
          - {labels: '{alertname="JostleStoreUnwritable", instance="a", name="land"}', value: 1}
          - {labels: '{alertname="JostleStoreUnwritable", instance="b"}', value: 1}
      - expr: *firing
        eval_time: 4m
        exp_samples: []

  - name: a store fires for as long as it is marked as recovered
    interval: 1m
    input_series:
      - {series: 'jostle_store_recovered{instance="a", name="land"}', values: 0 1 1 1 0 0}
      - {series: 'jostle_store_recovered{instance="a", name="sea"}', values: 0x5}
      - {series: 'jostle_stores_recovered{instance="a"}', values: 0 1 1 1 0 0}
      - {series: 'jostle_stores_recovered{instance="b"}', values: 0 1 1 1 0 0}
    promql_expr_test:
      - expr: *firing
        eval_time: 0m
        exp_samples: []
      - expr: *firing
        eval_time: 1m
        exp_samples:
          - {labels: '{alertname="JostleStoreRecovered", instance="a", name="land"}', value: 1}
          - {labels: '{alertname="JostleStoreRecovered", instance="b"}', value: 1}
      - expr: *firing
        eval_time: 4m
        exp_samples: []

  - name: a recovery fires for an hour, even if no scrape saw the flag
    interval: 1m
    input_series:
      - {series: 'jostle_store_recoveries{instance="a", name="land"}', values: 2 2 stale _ 3x70}
      - {series: 'jostle_store_recoveries{instance="a", name="sea"}', values: 5x74}
      - {series: 'jostle_stores_recoveries{instance="a"}', values: 2 2 stale _ 3x70}
      - {series: 'jostle_stores_recoveries{instance="b"}', values: 2 2 stale _ 3x70}
    promql_expr_test:
      - expr: *firing
        eval_time: 1m
        exp_samples: []
      - expr: *firing
        eval_time: 4m
        exp_samples:
          - {labels: '{alertname="JostleStoreRecovered", instance="a", name="land"}', value: 1}
          - {labels: '{alertname="JostleStoreRecovered", instance="b"}', value: 1}
      - expr: *firing
        eval_time: 55m
        exp_samples:
          - {labels: '{alertname="JostleStoreRecovered", instance="a", name="land"}', value: 1}
          - {labels: '{alertname="JostleStoreRecovered", instance="b"}', value: 1}
      - expr: *firing
        eval_time: 65m
        exp_samples: []

  - name: a restore that lowers the count of recoveries does not fire
    interval: 1m
    input_series:
      - {series: 'jostle_store_recoveries{instance="a", name="land"}', values: 3 3 1 1}
      - {series: 'jostle_store_recoveries{instance="a", name="sea"}', values: 5x3}
      - {series: 'jostle_stores_recoveries{instance="a"}', values: 3 3 1 1}
      - {series: 'jostle_stores_recoveries{instance="b"}', values: 3 3 1 1}
    promql_expr_test:
      - expr: *firing
        eval_time: 3m
        exp_samples: []

  - name: commits that stay unsaved fire, and one slow save does not
    interval: 1m
    input_series:
      - {series: 'jostle_store_unsaved_age_seconds{instance="a", name="land"}', values: 15 0.2 30 90 150 0}
      - {series: 'jostle_store_unsaved_age_seconds{instance="a", name="sea"}', values: 0.3x5}
      - {series: 'jostle_stores_unsaved_age_seconds{instance="a"}', values: 15 0.2 30 90 150 0}
      - {series: 'jostle_stores_unsaved_age_seconds{instance="b"}', values: 15 0.2 30 90 150 0}
    promql_expr_test:
      - expr: *firing
        eval_time: 0m
        exp_samples: []
      - expr: *firing
        eval_time: 1m
        exp_samples: []
      - expr: *firing
        eval_time: 4m
        exp_samples:
          - {labels: '{alertname="JostleStoreUnsavedCommits", instance="a", name="land"}', value: 1}
          - {labels: '{alertname="JostleStoreUnsavedCommits", instance="b"}', value: 1}
      - expr: *firing
        eval_time: 5m
        exp_samples: []

  - name: lasting conflicts fire
    interval: 1m
    input_series:
      - {series: 'jostle_store_conflicts_total{instance="a", name="land"}', values: 0+120x20}
      - {series: 'jostle_store_conflicts_total{instance="a", name="sea"}', values: 0+30x20}
      - {series: 'jostle_stores_conflicts_total{instance="a"}', values: 0+120x20}
      - {series: 'jostle_stores_conflicts_total{instance="b"}', values: 0+120x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples: []
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="JostleStoreConflicts", instance="a", name="land"}', value: 1}
          - {labels: '{alertname="JostleStoreConflicts", instance="b"}', value: 1}

  - name: deleting a store is not mistaken for conflicts
    interval: 1m
    input_series:
      - {series: 'jostle_stores_conflicts_total{instance="a"}', values: 90000x5 50000x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 8m
        exp_samples: []
      - expr: *firing
        eval_time: 17m
        exp_samples: []

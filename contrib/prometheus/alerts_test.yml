rule_files: [alerts.yml]
tests:
  - name: stalls
    interval: 1m
    input_series:
      - {series: 'winnow_write_stall_seconds_total{store="stalled"}', values: 0+12x30}
      - {series: 'winnow_write_stall_seconds_total{store="busy"}', values: 0+3x30}
    promql_expr_test:
      - expr: count by (alertname, store) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="WinnowWriteStalls", store="stalled"}', value: 1}

  - name: errors
    interval: 1m
    input_series:
      - {series: 'winnow_background_errors_total{store="failing"}', values: 0+0x10 1+1x20}
      - {series: 'winnow_healthy{store="failing"}', values: 1+0x10 0+0x20}
      - {series: 'winnow_background_errors_total{store="recovered"}', values: 0 3+0x30}
      - {series: 'winnow_healthy{store="recovered"}', values: 1 0 1+0x30}
    promql_expr_test:
      - expr: count by (alertname, store) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="WinnowBackgroundErrors", store="failing"}', value: 1}
          - {labels: '{alertname="WinnowUnhealthy", store="failing"}', value: 1}

  # Level 1 is at three times its rate. Level 2 is at its rate, and level 3 has too few lookups to tell.
  - name: false positives
    interval: 1m
    input_series:
      - {series: 'winnow_filter_false_positives_total{level="1"}', values: 0+30x40}
      - {series: 'winnow_filter_skips_total{level="1"}', values: 0+970x40}
      - {series: 'winnow_filter_expected_false_positive_ratio{level="1"}', values: 0.01+0x40}
      - {series: 'winnow_filter_false_positives_total{level="2"}', values: 0+30x40}
      - {series: 'winnow_filter_skips_total{level="2"}', values: 0+970x40}
      - {series: 'winnow_filter_expected_false_positive_ratio{level="2"}', values: 0.03+0x40}
      - {series: 'winnow_filter_false_positives_total{level="3"}', values: 0+1x40}
      - {series: 'winnow_filter_skips_total{level="3"}', values: 0+1x40}
      - {series: 'winnow_filter_expected_false_positive_ratio{level="3"}', values: 0.01+0x40}
    promql_expr_test:
      - expr: count by (alertname, level) (ALERTS{alertstate="firing"})
        eval_time: 35m
        exp_samples:
          - {labels: '{alertname="WinnowFalsePositivesAboveExpected", level="1"}', value: 1}

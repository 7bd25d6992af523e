# Example rules. The thresholds are starting points. To check a change:
#
#   promtool test rules alerts_test.yml
groups:
  - name: winnow
    rules:
      - alert: WinnowWriteStalls
        expr: rate(winnow_write_stall_seconds_total[5m]) > 0.1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Writes are held back more than a tenth of the time. Compaction is not keeping up.

      - alert: WinnowBackgroundErrors
        expr: increase(winnow_background_errors_total[10m]) > 0
        labels:
          severity: warning
        annotations:
          summary: Background work has failed. The store's logger has the cause.

      - alert: WinnowUnhealthy
        expr: winnow_healthy == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: An error has held back the store for five minutes. Check for a full or failing disk.

      # Each level has its own expected rate, which moves as tables come and go. The last
      # clause keeps chance from firing the alert when there are few lookups.
      - alert: WinnowFalsePositivesAboveExpected
        expr: |
          rate(winnow_filter_false_positives_total[15m])
            / (rate(winnow_filter_false_positives_total[15m]) + rate(winnow_filter_skips_total[15m]))
            > 2 * (max_over_time(winnow_filter_expected_false_positive_ratio[15m]) > 0)
          and increase(winnow_filter_false_positives_total[15m]) > 100
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Filters pass absent keys at over twice the expected rate. If outsiders choose keys, set Filter.Keyed.

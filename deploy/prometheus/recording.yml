groups:
  - name: mimolink-recording
    rules:
      # Errors are averaged over samples and replicas first: a mean of dB values would be rosier.
      # Each `> 0` leaves an idle series with no value, where it would otherwise be NaN.
      - record: codec:mimolink_nmse_db:rate1m
        expr: |
          10 * log10(
            sum by (codec) (rate(mimolink_nmse_ratio_total[1m]))
            / (sum by (codec) (rate(mimolink_nmse_samples_total[1m])) > 0)
          )

      # At the BS, so that it covers the same reports as the NMSE.
      - record: codec:mimolink_bits_per_sample:rate1m
        expr: |
          sum by (codec) (rate(mimolink_feedback_bits_total{job="bs"}[1m]))
          / (sum by (codec) (rate(mimolink_batch_size_sum{job="bs"}[1m])) > 0)

      # The samples that a default model either sent or gave up, and two shares of them.
      - record: codec:mimolink_tried_samples:rate1m
        expr: |
          sum by (codec) (rate(mimolink_fallbacks_total[1m]))
          + sum by (codec) (rate(mimolink_batch_size_sum{job="ue"}[1m])) > 0

      - record: codec:mimolink_drifted_share:rate1m
        expr: sum by (codec) (rate(mimolink_drifted_total[1m])) / codec:mimolink_tried_samples:rate1m

      - record: codec:mimolink_fallback_share:rate1m
        expr: sum by (codec) (rate(mimolink_fallbacks_total[1m])) / codec:mimolink_tried_samples:rate1m

      - record: job_method:mimolink_request_duration_seconds:p99_1m
        expr: |
          histogram_quantile(0.99,
            sum by (job, method, le) (rate(mimolink_request_duration_seconds_bucket[1m]))
          ) > 0

      # A client's own mistakes, and its cancelling, are no failure of the service.
      - record: job:mimolink_failure_share:rate1m
        expr: |
          sum by (job) (
            rate(mimolink_requests_total{status!~"OK|INVALID_ARGUMENT|NOT_FOUND|CANCELLED"}[1m])
          )
          / (sum by (job) (rate(mimolink_requests_total[1m])) > 0)

      # The model's validated NMSE, at its reports' bits and noise. An untrained codec has none.
      - record: codec:mimolink_validated_db:rate1m
        expr: |
          10 * log10(
            (sum by (codec) (rate(mimolink_validated_error_total[1m])) > 0)
            / sum by (codec) (rate(mimolink_nmse_samples_total[1m]))
          )

      # The same two for precoders, as the mean of 1 - SGCS.
      - record: codec:mimolink_sgcs_loss:rate1m
        expr: |
          sum by (codec) (rate(mimolink_sgcs_loss_total[1m]))
          / (sum by (codec) (rate(mimolink_sgcs_samples_total[1m])) > 0)

      - record: codec:mimolink_validated_sgcs_loss:rate1m
        expr: |
          (sum by (codec) (rate(mimolink_validated_sgcs_loss_total[1m])) > 0)
          / sum by (codec) (rate(mimolink_sgcs_samples_total[1m]))

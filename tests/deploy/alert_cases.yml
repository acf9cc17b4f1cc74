# For `promtool test rules`. Each case also holds series that must stay quiet.
rule_files: [../../deploy/prometheus/recording.yml, ../../deploy/prometheus/alerts.yml]
evaluation_interval: 30s
group_eval_order: [mimolink-recording, mimolink-alerts]

tests:
  - name: NMSE is a ratio over all replicas, then dB, and an idle codec has none
    interval: 30s
    input_series:
      # −20 dB and about −7 dB: the mean of their dB values would be −13.6.
      - {series: 'mimolink_nmse_ratio_total{codec="a", instance="1"}', values: 0+1x10}
      - {series: 'mimolink_nmse_samples_total{codec="a", instance="1"}', values: 0+100x10}
      - {series: 'mimolink_nmse_ratio_total{codec="a", instance="2"}', values: 0+19x10}
      - {series: 'mimolink_nmse_samples_total{codec="a", instance="2"}', values: 0+100x10}
      - {series: 'mimolink_nmse_ratio_total{codec="idle"}', values: 5+0x10}
      - {series: 'mimolink_nmse_samples_total{codec="idle"}', values: 50+0x10}
    promql_expr_test:
      - expr: round(100 * codec:mimolink_nmse_db:rate1m)
        eval_time: 4m
        exp_samples: [{labels: '{codec="a"}', value: -1000}]

  - name: a replica that does not answer, and a service that has left DNS
    interval: 30s
    input_series:
      - {series: 'up{job="ue", instance="1"}', values: 1+0x12}
      - {series: 'up{job="ue", instance="2"}', values: 1+0x3 0+0x8}
      - {series: 'up{job="bs", instance="3"}', values: 1+0x3 stale}
    alert_rule_test:
      - {alertname: MimolinkServiceDown, eval_time: 2m30s, exp_alerts: []}
      - alertname: MimolinkServiceDown
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical, job: ue, instance: "2"}
            exp_annotations: {summary: A ue service does not answer.}
          - exp_labels: {severity: critical, job: bs}
            exp_annotations: {summary: A bs service does not answer.}

  - name: the service's failures count, and the client's mistakes do not
    interval: 30s
    input_series:
      - {series: 'mimolink_requests_total{job="ue", status="OK"}', values: 0+98x10}
      - {series: 'mimolink_requests_total{job="ue", status="UNAVAILABLE"}', values: 0+1x10}
      - {series: 'mimolink_requests_total{job="ue", status="INTERNAL"}', values: 0+1x10}
      - {series: 'mimolink_requests_total{job="bs", status="OK"}', values: 0+150x10}
      - {series: 'mimolink_requests_total{job="bs", status="INVALID_ARGUMENT"}', values: 0+50x10}
      - {series: 'mimolink_requests_total{job="bs", status="INTERNAL"}', values: 0+1x10}
    alert_rule_test:
      - alertname: MimolinkRequestsFailing
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical, job: ue}
            exp_annotations: {summary: 2% of requests fail at the ue.}

  - name: slow CSI, beside quick CSI and slow images
    interval: 30s
    input_series:
      - series: 'mimolink_request_duration_seconds_bucket{method="FeedbackCsi", le="0.04"}'
        values: 0+98x20
      - series: 'mimolink_request_duration_seconds_bucket{method="FeedbackCsi", le="0.06"}'
        values: 0+100x20
      - series: 'mimolink_request_duration_seconds_bucket{method="FeedbackCsi", le="+Inf"}'
        values: 0+100x20
      - series: 'mimolink_request_duration_seconds_bucket{method="DecodeCsi", le="0.04"}'
        values: 0+100x20
      - series: 'mimolink_request_duration_seconds_bucket{method="DecodeCsi", le="+Inf"}'
        values: 0+100x20
      - series: 'mimolink_request_duration_seconds_bucket{method="SendImage", le="10"}'
        values: 0+100x20
      - series: 'mimolink_request_duration_seconds_bucket{method="SendImage", le="+Inf"}'
        values: 0+100x20
    alert_rule_test:
      - {alertname: MimolinkCsiSlow, eval_time: 4m, exp_alerts: []}
      - alertname: MimolinkCsiSlow
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: warning, method: FeedbackCsi}
            exp_annotations: {summary: The p99 of FeedbackCsi is 50ms.}

  - name: drift, beside a model within its margin, one given fewer bits, and an untrained codec
    interval: 30s
    input_series:
      - {series: 'mimolink_validated_error_total{codec="drifts"}', values: 0+1x24}
      - {series: 'mimolink_nmse_ratio_total{codec="drifts"}', values: 0+1x4 14+10x19}
      - {series: 'mimolink_nmse_samples_total{codec="drifts"}', values: 0+100x24}

      - {series: 'mimolink_validated_error_total{codec="fine"}', values: 0+1x24}
      - {series: 'mimolink_nmse_ratio_total{codec="fine"}', values: 0+3x24}
      - {series: 'mimolink_nmse_samples_total{codec="fine"}', values: 0+100x24}

      - {series: 'mimolink_validated_error_total{codec="cut"}', values: 0+1x4 14+10x19}
      - {series: 'mimolink_nmse_ratio_total{codec="cut"}', values: 0+1x4 14+10x19}
      - {series: 'mimolink_nmse_samples_total{codec="cut"}', values: 0+100x24}

      - {series: 'mimolink_nmse_ratio_total{codec="paths"}', values: 0+50x24}
      - {series: 'mimolink_nmse_samples_total{codec="paths"}', values: 0+100x24}
    alert_rule_test:
      - {alertname: MimolinkNmseDrift, eval_time: 6m, exp_alerts: []}
      - alertname: MimolinkNmseDrift
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, codec: drifts}
            exp_annotations: {summary: drifts is 10.0 dB worse than validated.}

  - name: precoders that drift, beside ones within their margin
    interval: 30s
    input_series:
      - {series: 'mimolink_validated_sgcs_loss_total{codec="drifts"}', values: 0+10x24}
      - {series: 'mimolink_sgcs_loss_total{codec="drifts"}', values: 0+30x24}
      - {series: 'mimolink_sgcs_samples_total{codec="drifts"}', values: 0+100x24}
      - {series: 'mimolink_validated_sgcs_loss_total{codec="fine"}', values: 0+10x24}
      - {series: 'mimolink_sgcs_loss_total{codec="fine"}', values: 0+15x24}
      - {series: 'mimolink_sgcs_samples_total{codec="fine"}', values: 0+100x24}
    alert_rule_test:
      - alertname: MimolinkSgcsDrift
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, codec: drifts}
            exp_annotations: {summary: drifts loses 3.0 times the SGCS validated.}

  - name: fallbacks of drifted samples, beside those of familiar ones
    interval: 30s
    input_series:
      - {series: 'mimolink_fallbacks_total{job="ue", codec="often"}', values: 0+15x20}
      - {series: 'mimolink_batch_size_sum{job="ue", codec="often"}', values: 0+85x20}
      - {series: 'mimolink_batch_size_sum{job="bs", codec="often"}', values: 0+100x20}
      - {series: 'mimolink_fallbacks_total{job="ue", codec="rarely"}', values: 0+80x20}
      - {series: 'mimolink_drifted_total{job="ue", codec="rarely"}', values: 0+5x20}
      - {series: 'mimolink_drifted_total{job="ue", codec="often"}', values: 0+15x20}
      - {series: 'mimolink_batch_size_sum{job="ue", codec="rarely"}', values: 0+20x20}
    alert_rule_test:
      - alertname: MimolinkFallingBack
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: warning, codec: often}
            exp_annotations: {summary: 15% of samples have drifted from often.}

  - name: CUDA wanted but absent
    interval: 30s
    input_series:
      - {series: 'mimolink_device_info{job="bs", device="cpu", wanted="cuda"}', values: 1+0x6}
      - {series: 'mimolink_device_info{job="ue", device="cuda", wanted="cuda"}', values: 1+0x6}
      - {series: 'mimolink_device_info{job="ue", device="cpu", wanted="cpu"}', values: 1+0x6}
    alert_rule_test:
      - alertname: MimolinkCudaAbsent
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, job: bs, device: cpu, wanted: cuda}
            exp_annotations: {summary: "A bs service was installed for CUDA, but runs on the CPU."}

  - name: a refused model is reported for a while
    interval: 30s
    input_series:
      - {series: 'mimolink_model_reload_failures_total{job="bs"}', values: 0+0x3 1+0x40}
      - {series: 'mimolink_model_reload_failures_total{job="ue"}', values: 0+0x44}
    alert_rule_test:
      - alertname: MimolinkModelRefused
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, job: bs}
            exp_annotations: {summary: A bs service refused a changed model folder.}
      - {alertname: MimolinkModelRefused, eval_time: 20m, exp_alerts: []}

groups:
  - name: mimolink-alerts
    rules:
      # A replica that has stopped leaves DNS, and then has no `up` at all.
      - alert: MimolinkServiceDown
        expr: up{job=~"ue|bs"} == 0 or absent(up{job="ue"}) or absent(up{job="bs"})
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "A {{ $labels.job }} service does not answer."

      - alert: MimolinkRequestsFailing
        expr: job:mimolink_failure_share:rate1m > 0.01
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests fail at the {{ $labels.job }}."

      # Two reporting periods of 20 ms. An image's time depends on its size, so it has no limit.
      - alert: MimolinkCsiSlow
        expr: job_method:mimolink_request_duration_seconds:p99_1m{method=~".*Csi"} > 0.04
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The p99 of {{ $labels.method }} is {{ $value | humanizeDuration }}."

      - alert: MimolinkNmseDrift
        expr: codec:mimolink_nmse_db:rate1m - codec:mimolink_validated_db:rate1m > 6
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.codec }} is {{ $value | printf "%.1f" }} dB worse than validated.'

      - alert: MimolinkSgcsDrift
        expr: codec:mimolink_sgcs_loss:rate1m / codec:mimolink_validated_sgcs_loss:rate1m > 2
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.codec }} loses {{ $value | printf "%.1f" }} times the SGCS validated.'

      - alert: MimolinkFallingBack
        expr: codec:mimolink_drifted_share:rate1m > 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of samples have drifted from {{ $labels.codec }}."

      - alert: MimolinkCudaAbsent
        expr: mimolink_device_info{wanted="cuda", device!="cuda"} == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "A {{ $labels.job }} service was installed for CUDA, but runs on the CPU."

      - alert: MimolinkModelRefused
        expr: increase(mimolink_model_reload_failures_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A {{ $labels.job }} service refused a changed model folder."

# For `promtool test rules`. Each series has healthy values for 20 minutes, and failing values afterward.
rule_files: [../../config/alerts.yml]

tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="facestream"}', values: 1x20 0x30}
      - {series: facestream_workers, values: 2x20 0x30}
      - {series: facestream_history_writable, values: 1x20 0x30}
      - {series: 'facestream_camera_online{camera="door"}', values: 1x20 0x30}
      - {series: 'facestream_camera_online{camera="yard"}', values: 1x20 0 1 0 1 0 1 0 1x22}
      - {series: 'facestream_event_latency_seconds_bucket{le="0.6"}', values: 0+10x20 200x30}
      - {series: 'facestream_event_latency_seconds_bucket{le="1.0"}', values: 0+10x51}
      - {series: 'facestream_event_latency_seconds_bucket{le="+Inf"}', values: 0+10x51}
      - {series: 'facestream_frames_analysed_total{camera="door"}', values: 0+360x51}
      - {series: 'facestream_drops_total{reason="late_frame"}', values: 0+5x20 100+100x30}
      - {series: 'facestream_drops_total{reason="superseded"}', values: 0+500x51}
      - {series: 'facestream_output_up{output="mqtt"}', values: 1x20 0x30}
      - {series: 'facestream_alerts_dropped_total{output="mqtt", reason="expired"}', values: 0x40 1x10}
      - {series: 'facestream_alerts_dropped_total{output="mqtt", reason="filtered"}', values: 0+1x51}
      - {series: 'facestream_spoofs_total{camera="door"}', values: 0x40 1x10}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 20m, exp_samples: []}
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 21m, exp_samples: []}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 45m
        exp_samples:
          - {labels: '{alertname="FacestreamDown"}', value: 1}
          - {labels: '{alertname="FacestreamNoWorkers"}', value: 1}
          - {labels: '{alertname="FacestreamHistoryNotStored"}', value: 1}
          - {labels: '{alertname="FacestreamCameraOffline"}', value: 1}
          - {labels: '{alertname="FacestreamCameraFlapping"}', value: 1}
          - {labels: '{alertname="FacestreamSlow"}', value: 1}
          - {labels: '{alertname="FacestreamOverloaded"}', value: 1}
          - {labels: '{alertname="FacestreamOutputFailing"}', value: 1}
          - {labels: '{alertname="FacestreamAlertsDropped"}', value: 1}
          - {labels: '{alertname="FacestreamSpoofAttempt"}', value: 1}
    alert_rule_test:
      - alertname: FacestreamCameraOffline
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, camera: door}
            exp_annotations: {summary: Camera door is offline}

  - name: the facestream job is absent
    interval: 1m
    input_series:
      - {series: 'up{job="other"}', values: 1x10}
    alert_rule_test:
      - alertname: FacestreamDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, job: facestream}
            exp_annotations: {summary: facestream does not respond}

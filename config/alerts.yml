groups:
  - name: facestream
    rules:
      - alert: FacestreamDown
        expr: up{job="facestream"} == 0 or absent(up{job="facestream"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: facestream does not respond

      - alert: FacestreamNoWorkers
        expr: facestream_workers == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No worker is connected, so no one is recognised

      - alert: FacestreamHistoryNotStored
        expr: facestream_history_writable == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Events cannot be stored; is the disk full?

      - alert: FacestreamCameraOffline
        expr: facestream_camera_online == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Camera {{ $labels.camera }} is offline

      - alert: FacestreamCameraFlapping
        expr: changes(facestream_camera_online[30m]) >= 6
        labels: {severity: warning}
        annotations:
          summary: Camera {{ $labels.camera }} disconnects repeatedly

      - alert: FacestreamSlow
        expr: >
          histogram_quantile(0.95,
            sum by (job, instance, le) (rate(facestream_event_latency_seconds_bucket[5m]))) > 0.6
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The p95 event latency exceeds 0.6 s; lower fps, or add workers

      - alert: FacestreamOverloaded
        expr: >
          sum by (job, instance) (rate(facestream_drops_total{reason=~"late_frame|overloaded"}[5m]))
            > 0.1 * sum by (job, instance) (rate(facestream_frames_analysed_total[5m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: CPU overload is causing drops; lower fps, or use smaller streams

      - alert: FacestreamOutputFailing
        expr: facestream_output_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Events are not reaching {{ $labels.output }}

      - alert: FacestreamAlertsDropped
        expr: increase(facestream_alerts_dropped_total{reason!~"filtered|not_live"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.output }} dropped an alert ({{ $labels.reason }})'

      - alert: FacestreamSpoofAttempt
        expr: increase(facestream_spoofs_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: A photo or a screen was shown to camera {{ $labels.camera }}

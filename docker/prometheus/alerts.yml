# For one Emberwatch service, scraped under a job whose name starts with "emberwatch".
groups:
  - name: emberwatch-blind
    rules:
      - alert: EmberwatchNoWorkerProgress
        expr: absent(emberwatch_progress_age_seconds{part="worker"} < 30)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No worker is making progress, so no fire would be reported.
      - alert: EmberwatchWorkerStalled
        expr: emberwatch_progress_age_seconds{part="worker"} > 30
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A worker is running but stuck, so its sites are not watched.
      - alert: EmberwatchNoReadings
        expr: sum(rate(emberwatch_scored_readings_total[6m])) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No reading has been scored for 6 minutes.
      - alert: EmberwatchSourceStalled
        expr: |
          max by (part) (emberwatch_progress_age_seconds{part=~"mqtt-.*"}) > 30
            or count by (part) (count_over_time(emberwatch_progress_age_seconds{part=~"mqtt-.*"}[1d]))
              unless count by (part) (emberwatch_progress_age_seconds)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: An MQTT broker's messages are not reaching Kafka, or no process carries them any more.
      - alert: EmberwatchAlarmsLate
        expr: |
          sum(increase(emberwatch_alarm_delay_seconds_bucket{le="+Inf"}[10m]))
            - sum(increase(emberwatch_alarm_delay_seconds_bucket{le="10.0"}[10m])) > 0.5
        labels: {severity: critical}
        annotations:
          summary: An alarm left more than 10 seconds after its reading arrived.
      - alert: EmberwatchWorkersBehind
        expr: sum(emberwatch_lag_messages{part="worker"}) > 10000
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The workers do not keep up with their input.
      - alert: EmberwatchProcessDown
        expr: up{job=~"emberwatch.*"} == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: A worker or a sink does not answer.

  - name: emberwatch-detection
    rules:
      # The second half of these expressions catches what a process counted before its first scrape.
      - alert: EmberwatchSeriousFault
        expr: |
          sum by (kind) (
            increase(emberwatch_fault_events_total{change="raised", kind=~"dead-gateway|quiet-site|too-many-.*|input-.*|.*-failed"}[15m]) > 0
            or (
              emberwatch_fault_events_total{change="raised", kind=~"dead-gateway|quiet-site|too-many-.*|input-.*|.*-failed"} > 0
              unless emberwatch_fault_events_total offset 15m
            )
          )
        labels: {severity: critical}
        annotations:
          summary: A fault that affects many rooms was raised. The console says where.
      - alert: EmberwatchRejects
        expr: sum(rate(emberwatch_rejects_total[10m])) > 0.01 * sum(rate(emberwatch_readings_total[10m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: More than one message is rejected for every 100 readings. The rejects topic says why.
      - alert: EmberwatchModelsDisagree
        expr: |
          sum by (models) (rate(emberwatch_model_conflict_sum[15m]))
            / sum by (models) (rate(emberwatch_model_conflict_count[15m])) > 0.2
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The models contradict each other, so the readings may be unlike those they were trained on.
      - alert: EmberwatchSensorDrift
        expr: sum(increase(emberwatch_fault_events_total{change="raised", kind="drift"}[1h])) > 0
        labels: {severity: info}
        annotations:
          summary: A sensor has drifted nearly as far as can be compensated, and needs cleaning or replacing.

  - name: emberwatch-delivery
    rules:
      - alert: EmberwatchWebhookStalled
        expr: max by (part) (emberwatch_progress_age_seconds{part=~"webhook-.*"}) > 30
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Events are not reaching a webhook receiver.
      - alert: EmberwatchContactStalled
        expr: max by (part) (emberwatch_progress_age_seconds{part=~"notify|contact-.*"}) > 30
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Messages are not reaching a contact.
      - alert: EmberwatchWebhookStopped
        expr: sum by (part) (emberwatch_sink_outcomes_total{outcome="gone"}) > 0
        labels: {severity: critical}
        annotations:
          summary: A receiver answered 410 Gone, and gets nothing more until the sink restarts.
      - alert: EmberwatchInfluxStalled
        expr: max by (part) (emberwatch_progress_age_seconds{part="influx"}) > 30
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Nothing is reaching InfluxDB. Kafka keeps the readings for it for a limited time.
      - alert: EmberwatchWebhookGone
        expr: |
          count by (part) (count_over_time(emberwatch_progress_age_seconds{part=~"webhook-.*"}[1d]))
            unless count by (part) (emberwatch_progress_age_seconds)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No process is serving a webhook receiver that had one within the last day.
      - alert: EmberwatchNotifyGone
        expr: |
          count(count_over_time(emberwatch_progress_age_seconds{part="notify"}[1d]))
            unless count(emberwatch_progress_age_seconds{part="notify"})
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No process is telling the contacts, though one was within the last day.
      - alert: EmberwatchSinkLostData
        expr: |
          sum by (part, outcome) (
            increase(emberwatch_sink_outcomes_total{outcome=~"refused|unreadable|expired"}[15m]) > 0
            or (
              emberwatch_sink_outcomes_total{outcome=~"refused|unreadable|expired"} > 0
              unless emberwatch_sink_outcomes_total offset 15m
            )
          )
        labels: {severity: warning}
        annotations:
          summary: A sink has left something out. Its log says what.

# Alerts about the service itself. Send them by another way than the sinks use: they tell when a sink has stopped.
route:
  receiver: on-call
  group_by: [alertname]
  group_wait: 10s
  repeat_interval: 1d
  routes:
    - matchers: ['severity = critical']
      repeat_interval: 1h
    - matchers: ['severity = info']
      receiver: nobody

inhibit_rules:
  - source_matchers: ['alertname = EmberwatchNoWorkerProgress']
    target_matchers: ['alertname =~ Emberwatch(WorkerStalled|NoReadings|WorkersBehind)']

receivers:
  - name: nobody
  - name: on-call  # it tells nobody until you fill this in
    # email_configs:
    #   - to: on-call@example.org
    #     from: emberwatch@example.org
    #     smarthost: mail.example.org:587
    #     send_resolved: true

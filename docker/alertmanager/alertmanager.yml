# Alerts about the service itself. They go through a process of their own, since they tell when a sink has stopped.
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
  - name: on-call
    webhook_configs:
      - url: http://alert-sink:9106/alerts  # which sends to EMBERWATCH_ON_CALL_URL

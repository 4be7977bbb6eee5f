global:
  scrape_interval: 10s
  evaluation_interval: 10s

rule_files: [alerts.yml]

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

scrape_configs:
  - job_name: emberwatch
    static_configs:
      - targets: ["worker:9101", "influx-sink:9102", "notify-sink:9104"]
    dns_sd_configs:  # these containers are optional, so they are scraped only while their names exist
      - {names: [webhook-sink], type: A, port: 9103}
      - {names: [mqtt-source], type: A, port: 9105}

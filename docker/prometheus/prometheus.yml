global:
  scrape_interval: 10s
  evaluation_interval: 10s

rule_files: [alerts.yml]

# Alerts only show on Prometheus's own page until it is given an Alertmanager.
# alerting:
#   alertmanagers:
#     - static_configs:
#         - targets: ["alertmanager.example:9093"]

scrape_configs:
  - job_name: emberwatch
    static_configs:
      - targets: ["worker:9101", "influx-sink:9102"]
    dns_sd_configs:  # this container is optional, so it is scraped only while its name exists
      - {names: [webhook-sink], type: A, port: 9103}

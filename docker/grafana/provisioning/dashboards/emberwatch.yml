apiVersion: 1
providers:
  - name: emberwatch
    options:
      path: /etc/grafana/provisioning/dashboards

apiVersion: 1
datasources:
  - name: Emberwatch
    uid: emberwatch
    type: influxdb
    access: proxy
    url: http://influxdb:8086
    jsonData:
      dbName: emberwatch  # InfluxDB 2.7 offers each bucket to InfluxQL under its own name
      httpHeaderName1: Authorization
    secureJsonData:
      httpHeaderValue1: Token $__file{/run/influx/token}

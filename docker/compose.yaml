# Emberwatch on one machine. docs/docker.md says how to make the secrets in .env.
name: emberwatch

x-service: &service
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local  # rotates, where the default fills the disk

x-emberwatch: &emberwatch
  <<: *service
  build:
    context: ..
    dockerfile: docker/Dockerfile
  init: true
  read_only: true
  cap_drop: [ALL]
  tmpfs: [/tmp]
  stop_grace_period: 30s
  volumes:
    - &settings ./emberwatch.toml:/etc/emberwatch.toml:ro
    - &kernels kernels:/var/cache/emberwatch
  depends_on:
    kafka:
      condition: service_healthy

x-config: &config
  EMBERWATCH_CONFIG: /etc/emberwatch.toml

x-probe: &probe
  interval: 10s
  timeout: 5s
  retries: 3
  start_period: 2m

x-get: &get import sys, urllib.request; urllib.request.urlopen(sys.argv[1], timeout=4)

services:
  kafka:
    <<: *service
    image: apache/kafka:4.2.1
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    stop_grace_period: 1m
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: CONTAINERS://:29092,HOST://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: CONTAINERS://kafka:29092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: CONTAINERS:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: CONTAINERS
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"  # Emberwatch creates them, each with its own settings
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_OFFSETS_RETENTION_MINUTES: 525600  # a sink that was stopped keeps its place for a year
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
    healthcheck:
      <<: *probe
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:29092"]
      interval: 30s  # each check starts a JVM
      timeout: 20s

  worker:
    <<: *emberwatch
    command: [worker]
    environment: *config
    healthcheck:
      <<: *probe
      test: [CMD, python, -c, *get, "http://127.0.0.1:9101/health"]

  console:
    <<: *emberwatch
    command: [console, --host, 0.0.0.0, --port, "8080"]
    ports: ["127.0.0.1:8080:8080"]
    volumes: [*settings, *kernels, "accounts:/var/lib/emberwatch"]
    environment:
      <<: *config
      EMBERWATCH_ACCOUNTS: /var/lib/emberwatch/accounts.json
      EMBERWATCH_CONSOLE_TOKEN: ${EMBERWATCH_CONSOLE_TOKEN:?set it in docker/.env}
    healthcheck:
      <<: *probe
      test: [CMD, python, -c, *get, "http://127.0.0.1:8080/health"]

  influx-sink:
    <<: *emberwatch
    entrypoint: [sh, -c, 'EMBERWATCH_INFLUX_TOKEN=$$(cat /run/influx/token) exec emberwatch "$$@"', sh]
    command: [sink, influx]
    environment: *config
    volumes: [*settings, *kernels, "influx-write-token:/run/influx:ro"]
    depends_on: &tokens
      influx-tokens:
        condition: service_completed_successfully
    healthcheck:
      <<: *probe
      test: [CMD, python, -c, *get, "http://127.0.0.1:9102/health"]

  webhook-sink:
    <<: *emberwatch
    profiles: [webhooks]
    command: [sink, webhook]
    environment: *config
    depends_on: {}  # it tells of a Kafka that does not start
    env_file:
      - path: webhooks.env
        required: false
    healthcheck:
      <<: *probe
      test: [CMD, python, -c, *get, "http://127.0.0.1:9103/health"]

  notify-sink:
    <<: *emberwatch
    command: [sink, notify]
    environment: &on-call
      <<: *config
      EMBERWATCH_ON_CALL_URL: ${EMBERWATCH_ON_CALL_URL:?set it in docker/.env, to the Apprise address of whoever is on call}
    depends_on: {}
    env_file:
      - path: contacts.env
        required: false
    healthcheck:
      <<: *probe
      test: [CMD, python, -c, *get, "http://127.0.0.1:9104/health"]

  alert-sink:
    <<: *emberwatch
    command: [sink, alerts, --port, "9106"]
    environment: *on-call
    depends_on: {}
    healthcheck:
      <<: *probe
      test: [CMD, python, -c, *get, "http://127.0.0.1:9106/health"]

  mqtt-source:
    <<: *emberwatch
    profiles: [mqtt]
    command: [source, mqtt]
    environment: *config
    depends_on: {}  # it holds messages while Kafka starts
    env_file:
      - path: mqtt.env
        required: false
    healthcheck:
      <<: *probe
      test: [CMD, python, -c, *get, "http://127.0.0.1:9105/health"]

  influxdb:
    <<: *service
    image: influxdb:2.7
    ports: ["127.0.0.1:8086:8086"]
    volumes:
      - influxdb:/var/lib/influxdb2
      - influxdb-settings:/etc/influxdb2
    environment:
      DOCKER_INFLUXDB_INIT_MODE: setup
      DOCKER_INFLUXDB_INIT_USERNAME: admin
      DOCKER_INFLUXDB_INIT_PASSWORD: ${INFLUXDB_PASSWORD:?set it in docker/.env}
      DOCKER_INFLUXDB_INIT_ORG: emberwatch
      DOCKER_INFLUXDB_INIT_BUCKET: emberwatch
      DOCKER_INFLUXDB_INIT_RETENTION: 52w
      INFLUXD_REPORTING_DISABLED: "true"
    healthcheck:
      <<: *probe
      test: [CMD, influx, ping]

  influx-tokens:
    <<: *service
    image: influxdb:2.7
    restart: "no"
    entrypoint: [sh, /make-tokens.sh]
    environment:
      INFLUX_HOST: http://influxdb:8086
      INFLUX_CONFIGS_PATH: /etc/influxdb2/influx-configs
    volumes:
      - ./influxdb/make-tokens.sh:/make-tokens.sh:ro
      - influxdb-settings:/etc/influxdb2:ro
      - influx-write-token:/tokens/write
      - influx-read-token:/tokens/read
    depends_on:
      influxdb:
        condition: service_healthy

  grafana:
    <<: *service
    image: grafana/grafana:11.6.0
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - influx-read-token:/run/influx:ro
      - grafana:/var/lib/grafana
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set it in docker/.env}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/provisioning/dashboards/emberwatch.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    depends_on: *tokens
    healthcheck:
      <<: *probe
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:3000/api/health"]

  alertmanager:
    <<: *service
    image: prom/alertmanager:v0.28.1
    command:
      - --config.file=/etc/alertmanager/alertmanager.yml
      - --storage.path=/alertmanager
      - --cluster.listen-address=
    ports: ["127.0.0.1:9093:9093"]
    volumes:
      - ./alertmanager:/etc/alertmanager:ro
      - alertmanager:/alertmanager
    healthcheck:
      <<: *probe
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:9093/-/ready"]

  prometheus:
    <<: *service
    image: prom/prometheus:v3.5.0
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=90d
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    healthcheck:
      <<: *probe
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:9090/-/ready"]

volumes:
  kafka:
  kernels:
  accounts:
  influxdb:
  influxdb-settings:
  influx-write-token:
  influx-read-token:
  grafana:
  alertmanager:
  prometheus:

# docker compose up: the link, some traffic, and a dashboard at http://127.0.0.1:3000.
# docs/deployment.md covers CUDA, scaling and the trainer.
name: mimolink

x-image: &image
  build:
    context: .
    dockerfile: deploy/Dockerfile
    args: {EXTRAS: cpu}
  pull_policy: build # so that `up` follows the sources, and a switch to or from CUDA
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-service: &service
  <<: *image
  restart: unless-stopped
  stop_grace_period: 30s # a service drains for up to 25 s
  volumes: ["./models:/app/models:ro"]

x-health: &health
  interval: 10s
  timeout: 8s
  retries: 3
  start_period: 3m # on a CPU that the image was not built for, the codecs are compiled again

services:
  ue:
    <<: *service
    command: [python, -m, ue_service]
    environment:
      MIMOLINK_PORT: 50051
      MIMOLINK_METRICS_PORT: 9464
      MIMOLINK_MODELS: /app/models
      MIMOLINK_BS: dns:///bs:50052 # every replica
    depends_on: [bs] # so that the UE stops first, and can finish its calls
    ports: ["127.0.0.1:${UE_PORT:-50051}:50051"]
    healthcheck:
      <<: *health
      test: [CMD, mimolink, health, "127.0.0.1:50051"]

  bs:
    <<: *service
    command: [python, -m, bs_service]
    environment:
      MIMOLINK_PORT: 50052
      MIMOLINK_METRICS_PORT: 9465
      MIMOLINK_MODELS: /app/models
    ports: ["127.0.0.1:${BS_PORT:-}:50052"] # any free port by default, so that --scale works
    healthcheck:
      <<: *health
      test: [CMD, mimolink, health, "127.0.0.1:50052"]

  traffic:
    <<: *image
    restart: unless-stopped
    command: [mimolink, traffic, --ue, "ue:50051", --scenario, "${SCENARIO:-indoor}"]
    depends_on:
      ue: {condition: service_healthy}
      bs: {condition: service_healthy}

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.size=1GB
      - --web.listen-address=0.0.0.0:9090
    volumes: ["./deploy/prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    ports: ["127.0.0.1:${PROMETHEUS_PORT:-9090}:9090"]
    healthcheck:
      <<: *health
      test: [CMD, promtool, query, instant, "http://127.0.0.1:9090", "1"]

  grafana:
    image: grafana/grafana:12.1.1
    restart: unless-stopped
    environment:
      # Anyone who reaches the port may look, and there is no account to guess the password of.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/mimolink.json
      # Each of these would call out.
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_PLUGINS_PUBLIC_KEY_RETRIEVAL_DISABLED: "true"
      GF_SECURITY_DISABLE_GRAVATAR: "true"
    volumes:
      - ./deploy/grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./deploy/grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
    ports: ["127.0.0.1:${GRAFANA_PORT:-3000}:3000"]
    depends_on: [prometheus]
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]

  # docker compose run --rm trainer csi --data data/mine.npy --out models/mine
  trainer:
    <<: *image
    profiles: [trainer]
    build:
      context: .
      dockerfile: deploy/Dockerfile
      args: {EXTRAS: train}
    # Root only until the entry point has become the owner of ./models.
    user: "0:0"
    tmpfs: ["/tmp:exec"] # --compile loads what it builds there
    cap_add: [SETUID, SETGID]
    entrypoint: [entrypoint, python, -m, trainer]
    command: [csi, --preset, transnet-indoor-64, --out, models/example]
    volumes: ["./models:/app/models", "./data:/app/data:ro"]

volumes:
  prometheus:

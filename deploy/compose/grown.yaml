# Runs the service and three workers, each with its own data directory, together with PostgreSQL and Temporal:
#   WIKIFLOW_TOKEN=… GITHUB_TOKEN=… POSTGRES_PASSWORD=… docker compose -f deploy/compose/grown.yaml up
name: wikiflow-grown

x-wikiflow: &wikiflow
  build: {context: ../.., dockerfile: deploy/Dockerfile}
  restart: unless-stopped
  stop_grace_period: 5m # allows running jobs to finish before shutdown
  depends_on:
    postgres: {condition: service_healthy}
    temporal: {condition: service_started}
  environment:
    TEMPORAL_ADDRESS: temporal:7233
    WIKIFLOW_STORE: postgres://wikiflow@postgres/wikiflow
    PGPASSWORD: ${POSTGRES_PASSWORD:?choose one}
    WIKIFLOW_TOKEN: ${WIKIFLOW_TOKEN:?choose the operator's token, of at least 16 characters}
    GITHUB_TOKEN: ${GITHUB_TOKEN:?see docs/forge.md}
  # The data directory is the image's anonymous volume, so each container gets a separate one.
  volumes:
    - ../kubernetes/config.yaml:/etc/wikiflow/config.yaml:ro

services:
  serve:
    <<: *wikiflow
    ports: ["127.0.0.1:8080:8080"]
  worker:
    <<: *wikiflow
    command: [worker, --listen, ":8080"]
    deploy: {replicas: 3}

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: wikiflow
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose one}
    healthcheck: {test: [CMD, pg_isready, -h, 127.0.0.1, -U, wikiflow], interval: 2s, retries: 60}
    volumes: [postgres:/var/lib/postgresql/data]

  # Temporal's development server loses its state on restart. This is safe, because wikiflow keeps all pending work in
  # PostgreSQL. To use your own Temporal cluster, change TEMPORAL_ADDRESS above.
  temporal:
    image: temporalio/temporal:1.7.0
    restart: unless-stopped
    command: [server, start-dev, --ip, 0.0.0.0]
    ports: ["127.0.0.1:8233:8233"]

volumes:
  postgres:

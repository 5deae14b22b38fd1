# Runs wikiflow in one container, with the embedded Temporal server and a SQLite store:
#   WIKIFLOW_TOKEN=… docker compose -f deploy/compose/small.yaml up
name: wikiflow
services:
  wikiflow:
    build: {context: ../.., dockerfile: deploy/Dockerfile}
    restart: unless-stopped
    stop_grace_period: 5m # allows running jobs to finish before shutdown
    ports: ["127.0.0.1:8080:8080"]
    environment:
      WIKIFLOW_TOKEN: ${WIKIFLOW_TOKEN:?choose the operator's token, of at least 16 characters}
    volumes:
      - ../config.yaml:/etc/wikiflow/config.yaml:ro
      - data:/var/lib/wikiflow
volumes:
  data:

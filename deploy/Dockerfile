# Run from the repository root: docker build -f deploy/Dockerfile -t wikiflow .
FROM --platform=$BUILDPLATFORM golang:1.27.5-trixie AS build
ARG TARGETARCH
ARG VERSION=dev
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    GOARCH=$TARGETARCH make build VERSION=$VERSION

# The service needs git to serve clone requests if no forge is configured.
FROM debian:13-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates git && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 wikiflow && install -d -o wikiflow -m 700 /var/lib/wikiflow
COPY --from=build /src/bin/wikiflow /usr/local/bin/
# These variables make --config default to /etc/wikiflow/config.yaml and --data to /var/lib/wikiflow.
ENV XDG_CONFIG_HOME=/etc XDG_DATA_HOME=/var/lib
USER 10001
VOLUME /var/lib/wikiflow
EXPOSE 8080
ENTRYPOINT ["wikiflow"]
CMD ["serve", "--listen", ":8080"]

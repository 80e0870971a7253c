# Not built by this project's tests, which have no Docker engine. From the repository's root:
#   docker build -f deploy/docker/Dockerfile -t eightway .
FROM swift:6.3-bookworm AS build
RUN apt-get update && apt-get install -y --no-install-recommends make
WORKDIR /src
COPY . .
RUN make deb

FROM debian:bookworm-slim
RUN --mount=from=build,source=/src/.build/deb,target=/deb \
    apt-get update \
    && apt-get install -y --no-install-recommends /deb/*.deb \
    && rm -rf /var/lib/apt/lists/* \
    && sed -i 's/^discovery: true/discovery: false/' /etc/eightway/relay.yaml
USER eightway
VOLUME /var/lib/eightway
EXPOSE 7808 7808/udp
HEALTHCHECK CMD ["bash", "-c", "exec 3<>/dev/tcp/127.0.0.1/7809 && printf 'GET /healthz HTTP/1.0\\r\\nHost: localhost\\r\\n\\r\\n' >&3 && grep -qx ok <&3"]
ENTRYPOINT ["eightway"]
CMD ["serve", "--config", "/etc/eightway/relay.yaml"]

# Two linked relays, on ports 7808 and 7818. docs/deployment.md says how to make the link key.
x-relay: &relay
  build: {context: ../.., dockerfile: deploy/docker/Dockerfile}
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  secrets: [links.key]

services:
  hall-a:
    <<: *relay
    ports: ["7808:7808", "7808:7808/udp"]
    volumes: ["./hall-a.yaml:/etc/eightway/relay.yaml:ro", "hall-a:/var/lib/eightway"]
  hall-b:
    <<: *relay
    ports: ["7818:7808", "7818:7808/udp"]
    volumes: ["./hall-b.yaml:/etc/eightway/relay.yaml:ro", "hall-b:/var/lib/eightway"]

volumes:
  hall-a:
  hall-b:

secrets:
  links.key: {file: ./secrets/links.key}

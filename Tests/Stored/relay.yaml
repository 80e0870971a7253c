# Every setting of version 0.1. Never change it: later versions must still read it.
# The keys in this folder are public, and guard nothing.
name: hall-a
listen: "[::]:7808"
state_dir: .
discovery: true
tls: {cert_file: cert.pem, key_file: relay.key}
admin: {listen: "127.0.0.1:7809", token_file: admin.key}
web: {listen: "[::]:7810", tls: {cert_file: cert.pem, key_file: relay.key}, hosts: [hall.example], origins: ["https://app.example"]}
log: {level: info, format: json}
services:
  chat-app: {key_file: [chat.key], mesh_size: 8, when_full: spill, grace: 30s, patience: 2s}
  kiosk: {open: true, when_full: refuse}
bridges:
  - {from: chat-app/teachers, to: "chat-app/class-*", topics: [announce], both_ways: false}
links: {key_file: links.key, discover: true, connect: ["hall-b.local:7808"]}
backbone: {nats: ["tls://nats.example:4222"], credentials_file: site.creds, ca_file: cert.pem}
limits:
  peers: 10000
  memory: 512MiB
  handshakes: 4096
  handshake_timeout: 10s
  connections_per_address: 10000
  sessions_per_peer: 64
  joins_per_second: 1000
  info_updates_per_second: 10

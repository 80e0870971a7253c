# The middle box of the chain that chain-a.yaml starts. It is on both subnets. It does not serve
# chat-app and so holds none of its peers, but it still carries their traffic.

name: chain-b
state_dir: state

services:
  kiosk: {open: true}

links:
  key_file: links.key
  discover: false
  connect: ["10.0.2.3:7808"]  # chain-c

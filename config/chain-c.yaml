# The last box of the chain that chain-a.yaml starts. It dials nobody: a link works both ways.

name: chain-c
state_dir: state

services:
  chat-app: {open: true}

links:
  key_file: links.key
  discover: false

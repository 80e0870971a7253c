# Boxes on one network, such as one in each room. Every box has this same file and the same key,
# and they find each other through Avahi. docs/links.md says more.
#
#   eightway keygen config/links.key      # once; then copy it to every box
#   eightway serve --config config/two-rooms.yaml

state_dir: state

services:
  chat-app: {open: true}

links:
  key_file: links.key  # Whoever has this key is fully trusted, so give it to relays only.
  discover: true

# The first box of a chain across subnets: a dials b, and b dials c. Discovery does not cross
# routers, so the links are given by address. Put in your own; docs/links.md says more.
#
#   eightway keygen config/links.key      # once; then copy it to every box
#   eightway serve --config config/chain-a.yaml

name: chain-a
state_dir: state

services:
  chat-app: {open: true}

links:
  key_file: links.key
  discover: false
  connect: ["10.0.1.2:7808"]  # chain-b. A host name works too.

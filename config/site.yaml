# One site of a fleet. It needs no open port towards the others: it connects out to NATS, and links
# through that to each relay that has one of its services. See docs/scaling.md.
#   eightway keygen config/links.key    # once; copy it to every box
#   eightway keygen config/crew.key
state_dir: state
services:
  crew: {key_file: crew.key}
links: {key_file: links.key}
backbone:
  nats: ["tls://nats-1.example:4222", "tls://nats-2.example:4222"]
  # credentials_file: site.creds
  # ca_file: nats-ca.pem    # unless the system trusts the servers' certificates

# A closed service for a team whose connections come and go.
#
#   eightway keygen config/team.key       # then give each peer a copy
#   eightway serve --config config/field-team.yaml
#   eightway peer field/north --key-file config/team.key

name: van-1
state_dir: state

services:
  field:
    # To change keys, list both, as in [team.key, next.key], until every peer has the new one.
    key_file: team.key
    grace: 10m     # Seats and messages wait this long for someone out of range.
    patience: 5s   # Under heavy traffic, the others wait this long for one who has stalled.

bridges:
  - {from: field/base, to: "field/*", both_ways: true}

limits:
  peers: 200
  memory: 128MiB

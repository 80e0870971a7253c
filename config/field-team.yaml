# A closed service for a team whose connections come and go. docs/field-team.md sets up two boxes.
#
#   cd config && umask 077
#   eightway keygen team.key        # it stays on the boxes
#   eightway serve --config field-team.yaml
#   eightway pass field --config field-team.yaml --role lead --session '*' --name Ana > ana.pass
#   eightway pass field --config field-team.yaml --role member --session north --name Ben \
#     --expires 14d > ben.pass
#   eightway peer field/north --key-file ben.pass

name: van-1
state_dir: state

services:
  field:
    # To change keys, list both, as in [next.key, team.key], until everyone has a new pass.
    key_file: team.key
    grace: 10m     # Seats and messages wait this long for someone out of range.
    patience: 5s   # Under heavy traffic, the others wait this long for one who has stalled.
    keep: {for: 14d, size: 4GiB}   # Whoever is away for longer reads it later.
    roles:
      lead: {moderate: true}       # Can ban the pass on a lost device.
      member: {bytes_per_second: 1MB}
      observer: {topics: [], files: false, private: false}

bridges:
  - {from: field/base, to: "field/*", both_ways: true}

# With a second van, give it this file with its own name, and both a key from `eightway keygen`:
# links: {key_file: links.key}

limits:
  peers: 200
  memory: 128MiB

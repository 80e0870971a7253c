# A school: the teachers' announcements reach every class, and the classes do not hear each other.
#
#   eightway serve --config config/classroom.yaml
#   eightway peer chat-app/class-3a --name Jun
#   eightway peer chat-app/teachers --name "Ms Park" --topic announce

name: hall-a
state_dir: state

# Only the services listed here are served.
services:
  chat-app:
    open: true         # Anyone on the network may join. See field-team.yaml for a closed service.
    mesh_size: 8       # A class of 30 spills into four meshes, and still hears as one.
    grace: 2m          # A tablet that sleeps keeps its seat, and its messages, for this long.
  quiz:
    open: true
    mesh_size: 4
    when_full: refuse  # Each session is one team, and a fifth player is turned away.

bridges:
  - from: chat-app/teachers
    to: "chat-app/class-*"
    topics: [announce]

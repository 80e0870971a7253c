# A school: each pupil has a printed pass for one class, and the teachers' announcements reach all.
# docs/school.md sets up a box like this. For an open relay, see relay.yaml.
#
#   cd config && umask 077
#   eightway keygen school.key      # it stays on the boxes
#   eightway serve --config classroom.yaml
#   eightway pass school --config classroom.yaml --role teacher --session teachers '*' \
#     --name 'Ms Park' --sheet park.html > park.pass
#   eightway pass school --config classroom.yaml --role pupil --session class-3a \
#     --names 3a.txt --sheet 3a.html > 3a.passes
#
# Print the two sheets and cut them up. docs/join-page.md goes through a lesson.

name: hall-a
state_dir: state
web: true          # The join page, which the QR codes lead to.

# Only the services listed here are served.
services:
  school:
    key_file: school.key
    mesh_size: 8   # A class of 30 spills into four meshes, and still hears as one.
    grace: 2m      # A tablet that sleeps keeps its seat, and its messages, for this long.
    keep: {topics: [chat, announce], for: 30d, size: 2GiB}
    roles:
      teacher: {moderate: true}
      pupil: {topics: [chat], messages_per_second: 5, bytes_per_second: 2MB, private: false}
      guest: {topics: [], files: false, private: false}   # Only listens.

bridges:
  - from: school/teachers
    to: "school/class-*"
    topics: [announce]

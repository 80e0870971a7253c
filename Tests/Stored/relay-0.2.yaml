# Every setting that version 0.2 added. Never change it: later versions must still read it.
state_dir: .
web: {root: store-1/files}
services:
  school:
    key_file: chat.key
    keep: {topics: [chat, ""], for: 7d, size: 1GiB, files: false}
    roles:
      teacher: {moderate: true}
      pupil: {topics: [chat], messages_per_second: 5, bytes_per_second: 2MB, files: true, private: false}
  kiosk: {open: true, keep: true}
links: {key_file: links.key}
backbone: {nats: "nats://site:a%2Fb@nats.example"}

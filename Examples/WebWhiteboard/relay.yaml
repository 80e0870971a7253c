# A shared whiteboard that the box serves itself. docs/web-app.md explains how.
#
#   eightway serve --config relay.yaml
#   eightway invite board --config relay.yaml --app

web: {root: site}
services:
  board:
    open: true
    keep: {topics: [strokes, photos], for: 1d}

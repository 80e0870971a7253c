name: CI
on: [push, pull_request]
jobs:
  linux:
    # arm64 is for the Raspberry Pi. That job has not been run.
    strategy:
      fail-fast: false
      matrix: {runner: [ubuntu-latest, ubuntu-24.04-arm]}
    runs-on: ${{ matrix.runner }}
    container: {image: "swift:6.3-bookworm", options: --privileged}
    steps:
      - run: apt-get update && apt-get install -y make git
      - uses: actions/checkout@v4
        with: {fetch-depth: 0}
      - run: git config --global --add safe.directory "$PWD" && .ci/run
  # The only build of Sources/EightwayApple. It has not been seen to pass.
  apple:
    runs-on: macos-latest
    steps:
      - uses: actions/checkout@v4
      - uses: maxim-lobanov/setup-xcode@v1
        with: {xcode-version: latest-stable}
      - run: swift build
      - run: xcodebuild -scheme EightwayMultipeer -destination generic/platform=iOS build

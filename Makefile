BUILD_PACKAGES = pkg-config libuv1-dev libssl-dev libavahi-client-dev libyaml-dev
RUN_PACKAGES = avahi-daemon
TEST_PACKAGES = $(RUN_PACKAGES) avahi-utils dbus iproute2 nftables libfaketime git openssl \
	python3-pytest python3-zeroconf python3-cryptography

CONFIG = config/relay.yaml
PREFIX = /usr/local
SEEDS = 20000
SECONDS = 600
SWIFT_SOURCES = Package.swift Sources Tests

.PHONY: build run install test lint format simulate soak fuzz sanitize test-packages

build:
	@scripts/install-packages $(BUILD_PACKAGES)
	swift build -c release --product eightway

run: build
	@scripts/install-packages $(RUN_PACKAGES)
	.build/release/eightway serve --config $(CONFIG)

# Needs `make build` first, which should not run as root.
install:
	install -D .build/release/eightway $(DESTDIR)$(PREFIX)/bin/eightway

test-packages:
	@scripts/install-packages $(BUILD_PACKAGES) $(TEST_PACKAGES)

test: test-packages build
	swift test -Xswiftc -warnings-as-errors
	Tests/EndToEnd/run

lint: .build/lint/bin/ruff
	@scripts/install-packages shellcheck
	swift format lint --strict --recursive $(SWIFT_SOURCES)
	.build/lint/bin/ruff check Tests
	.build/lint/bin/ruff format --check Tests
	shellcheck .ci/run scripts/* Tests/EndToEnd/run

format: .build/lint/bin/ruff
	swift format --in-place --recursive $(SWIFT_SOURCES)
	.build/lint/bin/ruff format Tests

.build/lint/bin/ruff:
	@scripts/install-packages python3-venv
	/usr/bin/python3 -m venv .build/lint
	.build/lint/bin/pip install --quiet 'ruff==0.17.8'

simulate: test-packages
	SEEDS=$(SEEDS) swift test -c release --scratch-path .build/simulate --filter RandomRunTests

soak: test-packages build
	SOAK_PEERS=100 SOAK_SECONDS=300 Tests/EndToEnd/run -s test_links.py

fuzz:
	scripts/fuzz $(SECONDS)

# XCTest's own leaks would fail the run, and no test here uses it.
sanitize: test-packages
	SEEDS=20 swift test --sanitize address --disable-xctest --scratch-path .build/asan
	EIGHTWAY=$(CURDIR)/.build/asan/debug/eightway Tests/EndToEnd/run -m 'not release'

BUILD_PACKAGES = pkg-config libuv1-dev libssl-dev libavahi-client-dev libyaml-dev \
	libwebsockets-dev libwebsockets-evlib-uv libqrencode-dev libnats-dev libsqlite3-dev
RUN_PACKAGES = avahi-daemon
DEB_PACKAGES = debhelper dpkg-dev build-essential python3
TEST_PACKAGES = $(RUN_PACKAGES) avahi-utils dbus iproute2 nftables libfaketime git openssl \
	python3-pytest python3-zeroconf python3-cryptography \
	chromium chromium-driver python3-selenium fonts-dejavu-core \
	$(DEB_PACKAGES) lintian man-db systemd docker-compose zsh fish zbar-tools \
	python3-pip python3-wheel python3-setuptools \
	webkit2gtk-driver xvfb glib-networking libnss3-tools dnsmasq-base unzip curl \
	node-ws procps sqlite3 $(if $(shell command -v npm),,npm)

CONFIG = config/relay.yaml
PREFIX = /usr/local
# The tests, which are debug builds, keep the checks of exclusive access.
RELEASE = swift build -c release --static-swift-stdlib -Xswiftc -enforce-exclusivity=unchecked
SWIFT_TEST = swift test -Xswiftc -warnings-as-errors
RUNS = 3
SEEDS = 5000
GUEST_SEEDS = 300
SECONDS = 600
SWIFT_SOURCES = Package.swift Sources Tests Examples
PYTHON_SOURCES = Tests deploy clients/python
PAGE = Sources/EightwayWeb/Page
# A Node.js that is not Debian's does not look where Debian puts modules.
NODE = NODE_PATH=/usr/share/nodejs node

.PHONY: build run install deb test quick lint api apple format simulator simulate mutants soak endure fuzz sanitize test-packages \
	build-packages service compat bench bench-keeping bench-roles bench-scale bench-load bench-links bench-nearby generator

build-packages:
	@scripts/check-swift
	@scripts/install-packages $(BUILD_PACKAGES)

build: build-packages
	$(RELEASE) --product eightway

run: build
	@scripts/install-packages $(RUN_PACKAGES)
	.build/release/eightway serve --config $(CONFIG)

# Needs `make build` first, which should not run as root.
install:
	install -D .build/release/eightway $(DESTDIR)$(PREFIX)/bin/eightway

deb: build
	@scripts/install-packages $(DEB_PACKAGES)
	deploy/build-deb

test-packages: build-packages
	@scripts/install-packages $(TEST_PACKAGES)
	@scripts/unpack-program nats-server nats-server
	@scripts/unpack-program promtool promtool prometheus
	@scripts/unpack-program nginx nginx nginx-light

test: test-packages build
	$(SWIFT_TEST)
	$(MAKE) simulate SEEDS=300 GUEST_SEEDS=30
	Tests/EndToEnd/run

compat: test-packages build
	program=$$(scripts/released program) && \
		Tests/EndToEnd/run -q -s --released="$$program" test_released_clients.py compat.py

# The package under a real systemd, in a container. It needs root.
service: test-packages build
	@scripts/install-packages debootstrap systemd-container
	program=$$(scripts/released program) && scripts/make-guest && \
		Tests/EndToEnd/run -q --released="$$program" service.py

# For everyday work.
quick: build-packages
	$(SWIFT_TEST)

lint: .build/lint/bin/ruff
	@scripts/check-swift
	@scripts/install-packages shellcheck eslint node-typescript mypy python3-zeroconf python3-cryptography
	swift format lint --strict --recursive $(SWIFT_SOURCES)
	.build/lint/bin/ruff check $(PYTHON_SOURCES)
	.build/lint/bin/ruff format --check $(PYTHON_SOURCES)
	/usr/bin/mypy --strict --cache-dir .build/mypy deploy/*.py clients/python/src clients/python/examples \
		Tests/Simulator/python
	shellcheck .ci/run scripts/* Tests/EndToEnd/run deploy/build-deb deploy/debian/post*
	$(NODE) /usr/bin/eslint --format unix Sources/EightwayWeb Examples clients/js Tests/Simulator/javascript
	$(NODE) /usr/bin/tsc --strict --checkJs --allowJs --noEmit --target es2020 $(PAGE)/*.js
	$(NODE) /usr/bin/tsc -p clients/js

format: .build/lint/bin/ruff
	swift format --in-place --recursive $(SWIFT_SOURCES)
	.build/lint/bin/ruff format $(PYTHON_SOURCES)

.build/lint/bin/ruff:
	@scripts/install-packages python3-venv
	/usr/bin/python3 -m venv .build/lint
	.build/lint/bin/pip install --quiet 'ruff==0.17.8'

api: build-packages
	@scripts/install-packages python3-zeroconf python3-cryptography
	scripts/check-api

# The code for Apple's systems, on stand-ins for their frameworks. The rest of the debug build is shared.
apple: test-packages build
	APPLE_STAND_INS=1 $(SWIFT_TEST) --filter ClientTests
	APPLE_PROGRAMS=$(CURDIR)/.build/debug Tests/EndToEnd/run --apple
	scripts/check-ios

simulator: build-packages
	$(RELEASE) --product EightwaySimulator

simulate: test-packages simulator
	SEEDS=$(SEEDS) .build/release/EightwaySimulator
	SEEDS=$(GUEST_SEEDS) CLIENT=python .build/release/EightwaySimulator
	SEEDS=$(GUEST_SEEDS) CLIENT=javascript .build/release/EightwaySimulator

mutants: build-packages
	@scripts/install-packages python3
	/usr/bin/python3 -B Tests/Mutants/run.py $(RELEASE)

soak: test-packages build
	SOAK_PEERS=100 SOAK_SECONDS=300 Tests/EndToEnd/run -s test_links.py
	FLEET_RELAYS=50 FLEET_SECONDS=60 FLEET_P99=1s Tests/EndToEnd/run -s test_backbone.py -k fleet
	for count in 12 25; do \
		FLEET_RELAYS=$$count FLEET_SECONDS=20 Tests/EndToEnd/run -s test_backbone.py -k idle || exit; done
	KEEP_PEERS=30 KEEP_SECONDS=600 Tests/EndToEnd/run -s test_keeping_soak.py

endure: test-packages build
	ENDURE_SECONDS=1200 Tests/EndToEnd/run -s test_operation.py -k churn

generator: build
	@scripts/install-packages python3 iproute2 openssl gcc libmosquitto1 libdlt2 libwrap0
	@scripts/unpack-program nats-server nats-server
	@scripts/unpack-program mosquitto mosquitto
	$(RELEASE) --product EightwayGenerator

bench: generator
	scripts/isolated python3 -B Tests/Benchmarks/compare.py $(RUNS) $(WORKLOADS)
	$(if $(WORKLOADS),,$(MAKE) bench-keeping bench-roles)

bench-keeping: generator
	scripts/isolated python3 -B Tests/Benchmarks/keeping.py $(RUNS)

bench-roles: generator
	scripts/isolated python3 -B Tests/Benchmarks/roles.py

bench-scale: generator
	scripts/isolated python3 -B Tests/Benchmarks/scale.py $(WORKLOADS)

bench-load: test-packages generator
	scripts/isolated env PYTHONPATH=Tests/EndToEnd EIGHTWAY=$(CURDIR)/.build/release/eightway \
		/usr/bin/python3 -B Tests/Benchmarks/load.py $(WORKLOADS)

# Transfers and chat over impaired links. OPTIONS=--help lists the options, and EIGHTWAY names a
# program to measure in place of a fresh build.
bench-links: test-packages $(if $(EIGHTWAY),,build)
	scripts/isolated env PYTHONPATH=Tests/EndToEnd \
		EIGHTWAY=$(abspath $(or $(EIGHTWAY),.build/release/eightway)) \
		/usr/bin/python3 -B Tests/Benchmarks/links.py $(OPTIONS)

bench-nearby: test-packages build
	Tests/EndToEnd/run -q -s measure_nearby.py test_nearby.py -k "measure or twelve"

fuzz:
	scripts/fuzz $(SECONDS)

# XCTest's own leaks would fail the run, and no test here uses it.
sanitize: test-packages
	swift test --sanitize address --disable-xctest --scratch-path .build/asan
	EIGHTWAY=$(CURDIR)/.build/asan/debug/eightway Tests/EndToEnd/run -m 'not release'

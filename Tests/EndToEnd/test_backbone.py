"""Relays that are linked through a real NATS cluster of three."""

import base64
import binascii
import json
import os
import signal
import time

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ed25519
from harness import EIGHTWAY, UNHURRIED, WATCHED, eventually, make_certificate, run
from wire import dial

PORTS = [4222, 4223, 4224]


def nats(host, port, extra=""):
    routes = [f"nats://127.0.0.1:{other + 2000}" for other in PORTS]
    config = (
        f"listen: 127.0.0.1:{port}\nhttp: 127.0.0.1:{port + 4000}\n"
        f"cluster {{name: c, listen: 127.0.0.1:{port + 2000}, routes: {routes}}}\n"
    )
    (host.folder / f"{port}.conf").write_text(config + extra)
    server = host.start("nats-server", "-c", f"{port}.conf", cwd=host.folder)
    server.logged("Server is ready")
    return server


def site(host, name, services=("chat",), backbone=None):
    run("keygen", host.folder / "links.key")
    backbone = backbone or f"nats: {[f'nats://127.0.0.1:{port}' for port in PORTS]}"
    served = ", ".join(f"{service}: {{open: yes, {UNHURRIED}}}" for service in services)
    config = (
        f"name: {name}\nservices: {{{served}}}\n"
        f"links: {{key_file: links.key}}\nbackbone: {{{backbone}}}"
    )
    return host.relay(WATCHED + config, state=name)


def test_only_relays_with_a_service_in_common_link_and_the_operator_reads_nothing(here):
    nats(here, 4222, "max_payload: 2048")
    with dial("127.0.0.1:4222") as operator:
        operator.sendall(b'CONNECT {"verbose":false}\r\nSUB > 1\r\nPING\r\n')
        eventually(lambda: b"PONG" in operator.recv(4096))
        a, b, other = (
            site(here, "hall-a"),
            site(here, "hall-b", ["chat", "quiz"]),
            site(here, "far", ["maps"]),
        )
        first, second = here.peer("--name", "Minerva", relay=a), here.peer(relay=b)
        first.event("peer", id=second.id)
        first.send(text="confidential " * 10_000)
        assert second.event("message")["text"] == "confidential " * 10_000
        seen = b""
        while len(seen) < 130_000:
            seen += operator.recv(1 << 20)
    assert not any(word in seen for word in [b"confidential", b"Minerva", b"hall-a", b"lobby"])
    assert [len(relay.status["relays"]) for relay in [a, b, other]] == [2, 2, 1]


def test_a_broker_that_is_down_or_frozen_shows_and_leaves_local_peers_alone(here):
    relay = site(here, "alone")
    first, second = here.peer(relay=relay), here.peer(relay=relay)
    first.event("peer", id=second.id)
    relay.logged("warning: no backbone: ")
    assert "eightway_backbone_ok 0" in relay.get("/metrics")[1]
    server = nats(here, 4223)
    eventually(lambda: "problem" not in relay.status["backbone"])
    server.signal(signal.SIGSTOP)
    eventually(lambda: "no backbone" in run("status", "--admin", relay.admin)[1])
    first.send(text="unharmed")
    assert second.event("message") and not second.events("disconnected")
    relay.signal(signal.SIGTERM)
    assert relay.finish() == 0


def test_a_subject_that_is_forbidden_is_reported_and_never_passes_for_healthy(here):
    permissions = 'permissions: {publish: {deny: "eightway.to.>"}}'
    nats(here, 4222, f"authorization {{users: [{{user: me, password: pw, {permissions}}}]}}")
    relay = site(here, "denied", backbone="nats: 'nats://me:pw@127.0.0.1:4222'")
    relay.logged("no backbone: Permissions Violation")
    assert "connected to the backbone" not in relay.log


def nkey(prefix, raw):
    """NATS's text form of a key: a prefix, the bytes and a CRC-16, in base 32."""
    body = bytes(prefix) + raw
    return (
        base64.b32encode(body + binascii.crc_hqx(body, 0).to_bytes(2, "little"))
        .decode()
        .rstrip("=")
    )


def credentials():
    """The server's settings and a user's credentials file, for an operator that is made here."""
    keys = [ed25519.Ed25519PrivateKey.generate() for _ in range(3)]
    raw = serialization.Encoding.Raw, serialization.PublicFormat.Raw
    names = [
        nkey([kind << 3], key.public_key().public_bytes(*raw))
        for kind, key in zip([14, 0, 20], keys, strict=True)
    ]

    def token(subject, issuer, **claims):
        def part(data):
            return base64.urlsafe_b64encode(data).rstrip(b"=")

        body = {"iss": names[issuer], "sub": names[subject], "nats": claims | {"version": 2}}
        signed = b".".join(
            part(json.dumps(p).encode()) for p in [{"typ": "JWT", "alg": "ed25519-nkey"}, body]
        )
        return (signed + b"." + part(keys[issuer].sign(signed))).decode()

    limits = dict.fromkeys(["subs", "data", "payload"], -1)
    account = token(1, 0, type="account", limits=limits | {"conn": -1})
    config = (
        f'operator: "{token(0, 0, type="operator")}"\nresolver: MEMORY\n'
        f'resolver_preload: {{{names[1]}: "{account}"}}\n'
    )
    seed = keys[2].private_bytes(
        raw[0], serialization.PrivateFormat.Raw, serialization.NoEncryption()
    )
    blocks = {
        "NATS USER JWT": token(2, 1, type="user", **limits),
        "USER NKEY SEED": nkey([0x95, 0], seed),
    }
    return config, "".join(
        f"-----BEGIN {name}-----\n{text}\n------END {name}------\n\n"
        for name, text in blocks.items()
    )


def test_tls_and_a_credentials_file_are_used_and_a_mistake_in_either_is_named(here):
    make_certificate(here.folder)
    config, user = credentials()
    (here.folder / "site.creds").write_text(user)
    nats(here, 4222, config + 'tls {cert_file: "cert.pem", key_file: "key.pem"}')
    url = "nats: 'tls://localhost:4222'"
    site(here, "good", backbone=f"{url}, ca_file: cert.pem, credentials_file: site.creds").logged(
        "connected to the backbone"
    )
    site(here, "untrusting", backbone=f"{url}, credentials_file: site.creds").logged(
        "no backbone: .*(SSL|certificate)"
    )
    stranger = site(
        here, "stranger", backbone="nats: 'tls://me:hunter2@localhost:4222', ca_file: cert.pem"
    )
    stranger.logged("no backbone: Auth")
    assert "hunter2" not in stranger.log + stranger.get("/status.json")[1]


def carried(port):
    """How many messages that server has passed on."""
    with dial(f"127.0.0.1:{port + 4000}") as monitor:
        monitor.sendall(b"GET /varz HTTP/1.0\r\n\r\n")
        return json.loads(monitor.makefile("rb").read().partition(b"\r\n\r\n")[2])["out_msgs"]


def fleet(host, count):
    relays = [site(host, f"site{number}") for number in range(count)]
    eventually(lambda: all(relay.status["counts"]["links"] == count - 1 for relay in relays))
    return relays


def test_an_idle_fleet_is_quiet_and_still_notices_a_relay_that_freezes(here):
    """`make soak` runs this with 12, 25 and 50 relays."""
    count, seconds = int(os.getenv("FLEET_RELAYS", "16")), int(os.getenv("FLEET_SECONDS", "3"))
    nats(here, 4222)
    frozen, *others = fleet(here, count)
    # Past the announcements that follow a change.
    time.sleep(6)
    before, start = carried(4222), time.monotonic()
    time.sleep(seconds)
    rate = (carried(4222) - before) / (time.monotonic() - start) / count
    frozen.signal(signal.SIGSTOP)
    start = time.monotonic()
    for relay in others:
        relay.logged('lost the link to "site0"')
    print(f"\n{count} relays: {rate:.1f} messages a second each;", end=" ")
    print(f"all knew of a frozen one in {time.monotonic() - start:.1f} s")
    # Heartbeats on every link would take two messages a second for each other relay.
    assert rate < 14 and all(relay.log.count("lost the link") == 1 for relay in others)
    frozen.signal(signal.SIGCONT)
    eventually(lambda: frozen.status["counts"]["links"] == count - 1 == len(frozen.status["links"]))


def test_a_fleet_loses_nothing_while_nats_nodes_are_killed_in_turn(here):
    """`make soak` runs this with 50 relays and 1,000 peers."""
    count, seconds = int(os.getenv("FLEET_RELAYS", "6")), int(os.getenv("FLEET_SECONDS", "7"))
    servers = [nats(here, port) for port in PORTS]
    relays = fleet(here, count)
    flags = [word for relay in relays for word in ["--relay", relay.address]]
    # One generator for 1,000 peers is itself the limit, and would time its own queue.
    generators = max(1, count // 10)
    peers = 20 * count // generators
    flags += [
        "--peers",
        peers,
        "--sessions",
        peers // 8,
        "--rate",
        1,
        "--duration",
        f"{seconds + 60}s",
    ]
    flags += ["--max-p99", limit] if (limit := os.getenv("FLEET_P99")) else []
    tests = [
        here.start(EIGHTWAY, "bench", "--json", "--service", "chat", *flags)
        for _ in range(generators)
    ]
    eventually(lambda: relays[0].status["totals"]["messages"] > 0, lambda: tests[0].log)
    kills = 0
    # Each relay has the same share of each generator's peers, so one speaks for all.
    while kills < seconds // 2 or relays[0].status["totals"]["messages"] < 20 * (seconds + 1):
        servers[kills % 3].kill()
        time.sleep(1)
        servers[kills % 3] = nats(here, PORTS[kills % 3])
        time.sleep(1)
        kills += 1
        assert all(test.process.poll() is None for test in tests)
    # The last messages meet a kill too, with nothing after them to show their loss.
    servers[kills % 3].kill()
    # They stop together, so that none times the leaving of another's peers.
    for test in tests:
        test.signal(signal.SIGINT)
    statuses = [test.finish() for test in tests]
    reports = [json.loads(test.lines[0]) for test in tests]
    print(f"\n{kills + 1} kills, {max(relay.memory() for relay in relays)} KiB")
    for report in reports:
        keys = ["delivered", "lost", "repeated", "reordered", "latency", "generator"]
        print({key: report[key] for key in keys})
    for status, report in zip(statuses, reports, strict=True):
        assert (status, report["problems"]) == (1, ["the test was stopped early"])
        assert report["delivered"] == 7 * report["sent"]
    assert sum(report["sent"] for report in reports) >= 20 * count * seconds

"""Reloading, draining, systemd's notifications, and running for a long time."""

import os
import random
import signal
import socket
import ssl
import statistics
import subprocess
import time

import pytest
from harness import TIMEOUT, UNHURRIED_CHAT, WATCHED, Process, eventually, make_certificate, run
from wire import connect


def keys(host, *names):
    for name in names:
        run("keygen", host.folder / name)
    return [["--key-file", host.folder / name] for name in names]


def test_a_key_is_rotated_and_only_those_left_on_the_old_one_are_dropped(here):
    old, new = keys(here, "old", "new")
    relay = here.relay(WATCHED + "services: {chat: {key_file: old}}")
    laggard = here.peer(*old, relay=relay)
    laggard.event("joined")
    relay.reload(WATCHED + "services: {chat: {key_file: [old, new]}}")
    first, second = here.peer(*new, relay=relay), here.peer(*new, relay=relay)
    laggard.event("peer", id=first.id)
    first.event("peer", id=second.id)

    relay.reload(WATCHED + "services: {chat: {key_file: new}}")
    laggard.event("error", reason="bad_key")
    first.send(text="still here")
    second.event("message", text="still here")
    assert not first.events("disconnected") + second.events("disconnected")


def test_a_broken_file_changes_nothing_and_is_reported_until_it_is_mended(here):
    relay = here.relay(WATCHED + "services: {chat: {open: yes}}")
    relay.reload(WATCHED + "services:\n  other: {open: yes, mesh_sise: 4}")
    relay.logged(r"error: \S+state.yaml:5: services.other.mesh_sise .*did you mean mesh_size")
    assert here.peer(relay=relay).event("joined")
    assert "eightway_config_ok 0" in relay.get("/metrics")[1]
    assert "state.yaml:5" in run("status", "--admin", relay.admin)[1]

    relay.reload("discovery: no\nadmin: no\nname: renamed\nlimits: {peers: 77}")
    assert relay.status["limits"]["peers"] == 77 and "config_problem" not in relay.status
    assert "name needs a restart" in relay.log and "admin needs a restart" in relay.log
    assert relay.status["needs_restart"] == ["name", "admin"]


def test_a_named_pipe_or_a_damaged_relay_key_fails_the_reload_and_the_check(here):
    relay = here.relay(WATCHED)
    os.mkfifo(here.folder / "pipe")
    relay.reload(WATCHED + "services: {chat: {key_file: pipe}}")
    assert "pipe" in relay.status["config_problem"]

    (here.folder / "state/relay.key").write_text("damaged")
    relay.reload(WATCHED)
    assert "relay.key" in relay.status["config_problem"]
    assert run("check", relay.path)[0] == 1


def test_a_relay_that_is_in_its_own_list_counts_no_link_as_down(here):
    keys(here, "links.key")
    links = "links: {key_file: links.key, connect: ['127.0.0.1:7001']}"
    relay = here.relay(WATCHED + links, listen="127.0.0.1:7001")
    eventually(lambda: relay.status["dials"] == [])


def test_links_are_added_and_removed_by_a_reload(here):
    keys(here, "links.key")
    far = here.relay(WATCHED + "links: {key_file: links.key}", state="far")
    near = here.relay(WATCHED)
    first, second = here.peer(relay=near), here.peer(relay=far)
    near.reload(WATCHED + f"links: {{key_file: links.key, connect: ['{far.address}', '[::1]:1']}}")
    first.event("peer", id=second.id, away=False)
    dials = eventually(lambda: [d for d in near.status["dials"] if "problem" in d])
    assert dials == [{"address": "[::1]:1", "linked": False, "problem": "connection refused"}]

    near.reload(WATCHED + "links: {key_file: links.key}")
    first.event("peer", id=second.id, away=True)
    assert near.status["dials"] == [] and not first.events("disconnected")


def test_a_renewed_certificate_is_presented_to_newcomers_and_disturbs_nobody(here):
    def renew():
        make_certificate(here.folder)
        return ssl.PEM_cert_to_DER_cert((here.folder / "cert.pem").read_text())

    renew()
    config = WATCHED + "tls: {cert_file: cert.pem, key_file: key.pem}\n"
    config += "services: {chat: {key_file: chat.key}}"
    (key,) = keys(here, "chat.key")
    relay = here.relay(config)
    early = here.peer(*key, relay=relay)
    early.event("joined")
    renewed = renew()
    relay.reload(config)
    with connect(relay.address) as connection:
        assert connection.getpeercert(binary_form=True) == renewed
    early.event("peer", id=here.peer(*key, relay=relay).id)
    assert not early.events("disconnected") and relay.status["id"] != relay.id


def test_a_rolling_restart_of_three_boxes_under_load_loses_nothing(here):
    """Each peer is given only its own box, so it moves on where that box sends it."""
    keys(here, "links.key")
    addresses = [f"127.0.0.1:{port}" for port in range(7001, 7004)]

    def start(number):
        links = f"links: {{key_file: links.key, connect: ['{addresses[number - 1]}']}}"
        config = WATCHED + UNHURRIED_CHAT + links
        return here.relay(config, listen=addresses[number], state=f"r{number}")

    def is_meshed():
        return all(relay.status["counts"]["links"] == 2 for relay in relays)

    relays = [start(number) for number in range(3)]
    peers = [here.peer("--wait-for", 5, "--stay", relay=r, kind=Process) for r in relays * 2]
    sent = 0

    def talk():
        nonlocal sent
        for number, peer in enumerate(peers):
            peer.write(b"".join(b"%d %d\n" % (number, sent + line) for line in range(100)))
        sent += 100
        return True

    eventually(lambda: all(peer.log.count(" is here") >= 5 for peer in peers))
    for number in range(3):
        eventually(lambda: talk() and is_meshed())
        relays[number].signal(signal.SIGTERM)
        eventually(lambda n=number: talk() and relays[n].process.poll() is not None)
        assert relays[number].finish() == 0
        # All are talking again before the box is back.
        eventually(lambda: all(len(peer.lines) >= 5 * sent for peer in peers))
        relays[number] = start(number)

    for number, peer in enumerate(peers):
        for other in set(range(6)) - {number}:
            heard = [int(line[2:]) for line in peer.lines if line[0] - ord("0") == other]
            assert heard == list(range(sent))
        assert "reconnected" in peer.log and "may " not in peer.log


def test_a_stopping_relay_withdraws_its_advert_and_a_reload_can_too(lan):
    box, other = lan.hosts(2)
    relay = box.relay("name: hall", listen="[::]:0")
    for change, is_advertised in [
        (lambda: None, True),
        (lambda: relay.reload("name: hall\ndiscovery: no"), False),
        (lambda: relay.reload("name: hall"), True),
        (lambda: relay.signal(signal.SIGTERM), False),
    ]:
        change()
        eventually(lambda wanted=is_advertised: bool(other.adverts("_eightway._tcp")) == wanted)


@pytest.mark.parametrize("path", ["/run/notify", "@notify"])
def test_systemd_is_told_of_each_phase_and_its_credentials_are_read(here, path):
    keys(here, "chat.key")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(path.replace("@", "\0"))
        systemd.settimeout(TIMEOUT)

        def expect(state):
            while not (told := systemd.recv(256).decode()).startswith(state):
                assert told == "WATCHDOG=1"

        here.prefix = ["env", f"NOTIFY_SOCKET={path}", "WATCHDOG_USEC=300000"]
        here.prefix += [f"CREDENTIALS_DIRECTORY={here.folder}"]
        relay = here.relay(
            WATCHED + "services: {chat: {key_file: $CREDENTIALS_DIRECTORY/chat.key}}"
        )
        for state in ["READY=1", "WATCHDOG=1", "WATCHDOG=1"]:
            expect(state)
        relay.signal(signal.SIGHUP)
        expect("RELOADING=1")
        expect("READY=1")
        relay.signal(signal.SIGTERM)
        expect("STOPPING=1")
        assert relay.finish() == 0


@pytest.mark.release
def test_memory_and_descriptors_stay_flat_through_churn_and_reloads(here):
    """`make endure` runs this for 20 minutes."""
    seconds = int(os.getenv("ENDURE_SECONDS", "12"))
    key, _, _ = keys(here, "chat.key", "spare.key", "links.key")
    links = "links: {key_file: links.key, connect: %s}\n"
    service = "services: {chat: {key_file: %s, grace: 2s}}\n"
    bridge = "bridges: [{from: chat/s0, to: 'chat/s*'}]"
    far = here.relay(WATCHED + links % [] + service % "chat.key", state="far")
    base = WATCHED + links % [far.address]
    configs = [base + service % "chat.key", base + service % "[chat.key, spare.key]" + bridge]
    configs.append(base + "services: [broken")
    relay = here.relay(configs[0])
    quiet = dict(kind=Process, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    listener = here.peer(*key, "--stay", path="chat/calm", relay=far, kind=Process)
    talker = here.peer(*key, "--wait-for", 1, path="chat/calm", relay=relay, kind=Process)

    def descriptors():
        return len(os.listdir(f"/proc/{relay.process.pid}/fd"))

    eventually(lambda: "is here" in talker.log and relay.admin)
    chance, crowd, memory, before = random.Random(1), [], [], descriptors()
    began, rounds = time.monotonic(), 0
    # The crowd must be at its full size by the second quarter, however slow the rounds are.
    while time.monotonic() - began < seconds or rounds < 200:
        rounds += 1
        talker.write(b"%d\n" % rounds)
        path, home = f"chat/s{chance.randrange(4)}", chance.choice([relay, relay, far])
        crowd.append(here.peer(*key, path=path, relay=home, **quiet))
        here.started.pop()
        crowd[-1].write((b"x" * chance.choice([60, 1000]) + b"\n") * 50)
        if len(crowd) > 30:
            leaver = crowd.pop(0)
            leaver.signal(chance.choice([signal.SIGKILL, signal.SIGTERM]))
            leaver.finish()
        if rounds % 10 == 0:
            relay.reload(configs[rounds // 10 % 3])
            assert relay.get("/metrics")[0] == 200 and relay.status
            memory.append(relay.memory())
        time.sleep(0.02)
    for peer in crowd:
        peer.kill()

    eventually(lambda: relay.status["counts"]["peers"] == 1 and descriptors() <= before + 1)
    quarters = [
        statistics.median(memory[n * len(memory) // 4 :][: len(memory) // 4]) for n in range(4)
    ]
    print(f"\n{rounds} peers, {len(memory)} reloads; KiB by quarter {quarters}", end="")
    print(f"; descriptors {before} before and {descriptors()} after")
    assert quarters[3] < quarters[1] + 4096
    assert talker.finish() == 0 and "lost the relay" not in talker.log
    eventually(lambda: len(listener.lines) >= rounds)
    assert listener.lines == [b"%d\n" % number for number in range(1, rounds + 1)]

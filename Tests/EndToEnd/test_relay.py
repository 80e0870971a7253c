import signal
import ssl
import subprocess

import pytest
from harness import EIGHTWAY, UNHURRIED_CHAT, Process, eventually, run
from wire import connect


def test_one_listener_takes_ipv4_and_ipv6(here):
    port = here.relay(listen="[::]:0").address.split(":")[-1]
    four, six = (here.peer("--relay", f"{host}:{port}") for host in ["127.0.0.1", "[::1]"])
    four.event("peer", id=six.id)
    four.send(text="across")
    assert six.event("message")["text"] == "across"


def test_only_tls_1_3_is_spoken(here):
    relay = here.relay()
    with connect(relay.address) as connection:
        assert connection.version() == "TLSv1.3"
    with pytest.raises(ssl.SSLError):
        connect(relay.address, newest=ssl.TLSVersion.TLSv1_2)


def test_with_no_file_and_no_avahi_it_serves_and_says_what_is_missing_once(here, tmp_path):
    relay = here.start("env", "-i", f"HOME={tmp_path}", EIGHTWAY, "serve")
    relay.logged("no discovery.*avahi-daemon")
    assert here.peer("--relay", "localhost", path="anything").event("joined")
    relay.signal(signal.SIGINT)
    assert relay.finish() == 0
    assert relay.log.count("avahi") == 1
    assert "listening on [::]:7808" in relay.log and "every service is open" in relay.log
    assert run("id", tmp_path / ".local/state/eightway/relay.key")[1].strip() in relay.log


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGTERM])
def test_a_restart_under_heavy_traffic_loses_nothing(here, stop):
    config = "discovery: no\n" + UNHURRIED_CHAT
    relay = here.relay(config)
    readers = [here.peer("--stay", relay=relay, kind=Process) for _ in range(3)]
    lines = [b"%d %s\n" % (number, b"x" * 500) for number in range(60_000)]
    (here.folder / "lines").write_bytes(b"".join(lines))
    with open(here.folder / "lines") as source:
        # A reader that stands still keeps the sender from finishing before the relay goes.
        sender = here.peer("--wait-for", 4, relay=relay, kind=Process, stdin=source)
    readers[0].logged("you are in")
    readers[0].signal(signal.SIGSTOP)
    readers.append(here.peer("--stay", relay=relay, kind=Process))
    eventually(lambda: len(readers[1].lines) > 1000)
    relay.signal(stop)
    relay.finish()
    readers[0].signal(signal.SIGCONT)
    assert here.relay(config, listen=relay.address).id == relay.id

    assert sender.finish() == 0, sender.log
    assert "lost the relay" in sender.log
    for reader in readers:
        reader.logged(" left\n")
        eventually(lambda reader=reader: len(reader.lines) >= len(lines))
        assert reader.lines == lines


@pytest.mark.release
def test_a_stopped_peer_is_given_up_and_the_relays_memory_stays_bounded(here):
    relay = here.relay("discovery: no\nservices: {chat: {open: yes, grace: 10m}}")
    healthy = here.peer("--stay", relay=relay, kind=Process)
    stuck = here.peer("--name", "stuck", relay=relay)
    sender = here.peer("--wait-for", 2, relay=relay, kind=Process)
    sender.write(b"first\n")
    stuck.event("message")
    stuck.signal(signal.SIGSTOP)
    lines = [b"%d %s\n" % (number, b"x" * 10_000) for number in range(15_000)]
    sender.write(b"".join(lines))
    eventually(lambda: len(healthy.lines) > len(lines))
    stuck.signal(signal.SIGCONT)
    stuck.event("gap")

    assert healthy.lines[1:] == lines
    assert sender.finish() == 1
    assert 'may not have reached "stuck"' in sender.log
    assert relay.memory("VmHWM") < 80_000


def test_the_operators_certificate_is_presented(here):
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=hall -keyout key.pem -out cert.pem"
    subprocess.run(make.split(), cwd=here.folder, check=True, capture_output=True)
    relay = here.relay("discovery: no\ntls: {cert_file: cert.pem, key_file: key.pem}")
    with connect(relay.address) as connection:
        presented = connection.getpeercert(binary_form=True)
    assert presented == ssl.PEM_cert_to_DER_cert((here.folder / "cert.pem").read_text())
    assert here.peer("--relay-id", relay.id, relay=relay).event("joined")

"""Slow, distant and flapping paths. `make bench-links` measures their speed."""

import base64
import filecmp
import json
import os
import random
import signal
import socket
import time

import pytest
from harness import EIGHTWAY, TIMEOUT, eventually, make_certificate
from lan import ip
from sites import Sites, start_peer, start_relay
from test_backbone import nats, site


@pytest.fixture
def sites(tmp_path):
    """Their link is perfect until a test impairs it."""
    with Sites(tmp_path) as sites:
        yield sites


def noise(size, seed=1):
    return base64.b64encode(random.Random(seed).randbytes(size)).decode()[:size]


def meet(*peers):
    eventually(
        lambda: all(peer.events("joined") and len(peer.roster) == len(peers) - 1 for peer in peers),
        lambda: [(peer.events()[-3:], peer.log) for peer in peers],
    )
    return peers


def pair(sites, *flags):
    """A near peer and a far one, which has those flags."""
    return meet(sites.peer(sites.near), sites.peer(sites.far, *flags))


def status(box):
    return json.loads(box.shell(f"{EIGHTWAY} status --json"))


def assert_receives(peer, texts):
    eventually(
        lambda: len(peer.texts) >= len(texts), lambda: f"{len(peer.texts)} of {len(texts)} arrived"
    )
    # pytest takes minutes to show how large texts differ.
    is_intact = peer.texts == texts
    assert is_intact and not peer.events("gap")


def assert_stayed_connected(sites, *peers):
    for relay in sites.relays:
        assert "lost the link" not in relay.log and "no backbone" not in relay.log, relay.log
    assert not [event for peer in peers for event in peer.events("disconnected")]


def test_a_class_hands_in_large_messages_at_once_and_the_relay_reserves_room_for_none(sites):
    sites.serve("peer", extra="limits: {memory: 64MiB}")
    teacher, *pupils = meet(sites.peer(sites.near), *(sites.peer(sites.far) for _ in range(10)))
    essays = {pupil.id: noise(4 << 20, pupil.id) for pupil in pupils}
    sites.link.set(rate=50e6, round_trip=0.02, queue=0.2)
    for pupil in pupils:
        pupil.send(text=essays[pupil.id], to=[teacher.id])
    eventually(lambda: sites.link.carried_to_near > 10 << 20)
    reserved = status(sites.near)["counts"]["input_bytes"]
    eventually(lambda: len(teacher.texts) >= 10, lambda: f"{len(teacher.texts)} arrived")
    is_intact = {event["from"]: event["text"] for event in teacher.events("message")} == essays
    assert is_intact and len(teacher.texts) == 10
    assert_stayed_connected(sites, teacher, *pupils)
    assert sites.link.carried_to_near < 1.3 * 10 * (4 << 20) and reserved < 4 << 20


def test_a_large_message_goes_on_from_where_an_outage_stopped_it(sites):
    sites.serve("peer")
    sender, receiver = pair(sites)
    texts = [noise(3_000_000), "and then chat"]
    sites.link.set(rate=8e6, round_trip=0.05)
    for text in texts:
        sender.send(text=text)
    eventually(lambda: sites.link.carried_to_far > 2_000_000)
    sites.link.set(is_out=True)
    receiver.event("disconnected")
    sites.link.set(is_out=False)
    assert_receives(receiver, texts)
    assert sites.link.carried_to_far < 4_200_000


@pytest.mark.parametrize("fault", [{"is_out": True}, {"rate": 64e3}], ids=["away", "slow"])
def test_a_file_waits_for_one_receiver_while_the_others_get_theirs(sites, fault):
    source = sites.folder / "slides"
    source.write_bytes(random.Random(1).randbytes(20_000_000))
    sites.serve("peer")
    boxes = [sites.far, sites.near, sites.near]
    receivers = [
        sites.peer(box, "--receive-dir", box.folder / str(n)) for n, box in enumerate(boxes)
    ]
    sender, straggler, *others = meet(sites.peer(sites.near), *receivers)
    sites.link.set(rate=100e6, round_trip=0.02)
    sender.send(file=str(source), to=[straggler.id])
    eventually(lambda: sites.link.carried_to_far > 2_000_000)
    sites.link.set(**fault)
    sender.send(file=str(source), to=[other.id for other in others])
    assert all(other.event("file") for other in others)
    # Longer than the default patience.
    time.sleep(3)
    sites.link.set(is_out=False, rate=100e6)
    eventually(lambda: len(sender.events("file_sent") + sender.events("file_failed")) == 3)
    assert not sender.events("file_failed")
    for receiver in receivers:
        assert filecmp.cmp(source, receiver.event("file")["path"], shallow=False)
    assert sites.link.carried_to_far < 1.3 * source.stat().st_size


def test_jitter_is_not_taken_for_a_queue_that_a_file_must_yield_to(sites):
    """A sender that backs off at each rise in delay needs minutes for this file."""
    source = sites.folder / "survey"
    source.write_bytes(random.Random(1).randbytes(8_000_000))
    sites.serve("peer")
    sender, receiver = pair(sites, "--receive-dir", sites.far.folder)
    sites.link.set(rate=20e6, round_trip=0.2, jitter=0.1)
    sender.send(file=str(source))
    assert filecmp.cmp(source, receiver.event("file")["path"], shallow=False)
    assert_stayed_connected(sites, sender, receiver)


def test_a_file_that_is_saved_over_while_it_is_sent_fails_with_that_cause(sites):
    source, inbox = sites.folder / "draft", sites.far.folder / "inbox"
    source.write_bytes(b"1" * 20_000_000)
    sites.serve("peer")
    receiver = sites.peer(sites.far, "--receive-dir", inbox)
    flags = ["--to", receiver.id, "--relay", "127.0.0.1"]
    sites.link.set(rate=50e6)
    sender = sites.near.start(EIGHTWAY, "send", "chat", source, *flags)
    sender.stop_when(lambda: sites.link.carried_to_far > 500_000)
    source.write_bytes(b"2" * 20_000_000)
    sender.signal(signal.SIGCONT)
    assert sender.finish() == 1 and "changed" in sender.log
    assert receiver.event("file_failed") and os.listdir(inbox) == []


@pytest.mark.parametrize("transport", ["tcp", "udp"])
def test_unreliable_messages_beyond_the_rate_of_the_link_are_shed_and_the_rest_are_fresh(
    sites, transport
):
    if transport == "tcp":
        rule = "type filter hook input priority 0; iifname link0 udp dport 7808 drop"
        sites.near.shell(f"nft 'table inet t {{ chain c {{ {rule}; }}; }}'")
    sites.serve("peer")
    sender, receiver = pair(sites)

    def takes_udp():
        sender.send(text="warming up", reliable=False)
        return status(sites.near)["totals"]["datagram_deliveries"] > 0

    eventually(lambda: transport == "tcp" or takes_udp())
    sites.link.set(rate=256e3, round_trip=0.1, queue=0.3)
    began, ticks = time.monotonic(), 240
    for tick in range(1, ticks + 1):
        for _ in range(4):
            sender.send(text=f"{time.monotonic():<1000}", topic="position", reliable=False)
        if tick % 30 == 0:
            sender.send(text=str(time.monotonic()), topic="score")
        time.sleep(max(0, began + tick / 30 - time.monotonic()))

    def ages(topic):
        return [
            e["at"] - float(e["text"]) for e in receiver.events("message") if e["topic"] == topic
        ]

    eventually(lambda: len(ages("score")) == ticks // 30)
    assert max(ages("position")) < 2 and max(ages("score")) < 2
    # The link has room for a quarter of them.
    assert ticks // 4 < len(ages("position")) < 2 * ticks
    assert_stayed_connected(sites, sender, receiver)


def test_a_large_message_crosses_a_slow_backbone_with_no_relink(sites):
    sites.serve("nats")
    sender, receiver = pair(sites)
    sites.link.set(rate=256e3, round_trip=0.2)
    sender.send(text=noise(400_000))
    assert_receives(receiver, [noise(400_000)])
    assert_stayed_connected(sites, sender, receiver)


def test_a_relay_reaches_a_distant_backbone_with_tls(sites):
    sites.link.set(round_trip=0.7)
    sites.serve("nats")
    sites.relays[1].logged("connected to the backbone")
    near, far = pair(sites)
    far.send(text="from afar")
    assert_receives(near, ["from afar"])
    assert "lost the link" not in sites.relays[1].log


def test_a_relay_and_a_peer_connect_over_a_round_trip_of_three_seconds(sites):
    sites.link.set(round_trip=3)
    sites.serve("link")
    near, linked = sites.peer(sites.near), sites.peer(sites.far)
    direct = start_peer(sites.far, relay=sites.link.near_address)
    sites.relays[1].logged("linked to")
    for peer in [linked, direct]:
        near.event("peer", id=peer.id)
    near.send(text="over")
    for peer in [linked, direct]:
        assert_receives(peer, ["over"])
    assert_stayed_connected(sites, near, linked, direct)


def test_a_relay_dials_nats_again_when_the_tls_handshake_stalls(here):
    make_certificate(here.folder)
    with socket.create_server(("127.0.0.1", 4222)) as listener:
        listener.settimeout(TIMEOUT)
        relay = site(here, "van", backbone="nats: 'tls://localhost:4222', ca_file: cert.pem")
        stalled = listener.accept()[0]
    with stalled:
        stalled.settimeout(TIMEOUT)
        stalled.sendall(b'INFO {"tls_required":true,"max_payload":1048576}\r\n')
        assert stalled.recv(1) == b"\x16", "a TLS handshake begins"
        nats(here, 4222, 'tls {cert_file: "cert.pem", key_file: "key.pem"}')
        relay.logged("connected to the backbone")


def test_a_relay_dials_only_the_nats_servers_in_its_config(here):
    listed, unlisted = nats(here, 4222), nats(here, 4223, "debug: true")

    def advertises():
        with socket.create_connection(("127.0.0.1", 4222), TIMEOUT) as connection:
            return b"127.0.0.1:4223" in connection.recv(4096)

    eventually(advertises)
    relay = site(here, "van", backbone="nats: 'nats://127.0.0.1:4222'")
    relay.logged("connected to the backbone")
    listed.kill()
    # Long enough to try every server that it knows.
    time.sleep(3)
    assert "Client connection created" not in unlisted.log
    nats(here, 4222)
    relay.logged("connected to the backbone", 2)


def test_a_link_that_loses_large_packets_delivers_or_the_log_names_the_mtu(sites):
    sites.link.set(round_trip=0.02, largest=1400)
    sites.serve("link")
    near, far = pair(sites)
    texts = [noise(5000), "behind it"]
    for text in texts:
        far.send(text=text)
    dialler = sites.relays[1]
    eventually(lambda: near.texts == texts or "MTU" in dialler.log, lambda: dialler.log)


def test_traffic_takes_two_fast_hops_in_place_of_a_slow_direct_link(sites):
    direct, middle = sites.link, sites.add_box("middle")
    direct.set(rate=256e3, round_trip=0.6)
    first, second = sites.add_link(sites.near, middle, 1), sites.add_link(middle, sites.far, 2)
    sites.relays += [
        start_relay(sites.near),
        start_relay(middle, first.near_address),
        start_relay(sites.far, direct.near_address, second.near_address),
    ]
    for relay in sites.relays:
        relay.logged("linked to", 2)
    sender, receiver = pair(sites)
    texts = []

    def takes_two_hops():
        before = direct.carried_to_far
        texts.append(noise(20_000, len(texts)))
        sender.send(text=texts[-1])
        assert_receives(receiver, texts)
        return direct.carried_to_far - before < 10_000

    eventually(takes_two_hops, lambda: "every message took the direct link")
    for _ in range(10):
        time.sleep(0.2)
        assert takes_two_hops()
    assert_stayed_connected(sites, sender, receiver)


def test_two_groups_with_no_relay_merge_soon_after_their_networks_are_joined(lan):
    hosts = lan.hosts(2)
    ip(f"link set {hosts[1].name} nomaster")
    began = time.monotonic()
    groups = [[host.peer(), host.peer()] for host in hosts]
    for group in groups:
        meet(*group)
    # Avahi doubles the time between its queries, and by now the next is 14 s away.
    time.sleep(max(0, began + 17 - time.monotonic()))
    ip(f"link set {hosts[1].name} master switch")
    joined = time.monotonic()
    speaker, *listeners = meet(*groups[0], *groups[1])
    assert time.monotonic() - joined < 8
    speaker.send(text="together")
    assert all(listener.event("message", text="together") for listener in listeners)

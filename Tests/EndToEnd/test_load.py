"""A real relay under more than it has memory or descriptors for, and what its operator sees."""

import contextlib
import os
import ssl

import pytest
from harness import WATCHED, eventually, run
from wire import attach, dial, encode

JOIN, TRACK, SEND = 0x10, 0x20, 0x22
LIMIT_KIB = 32 << 10


def join(peer, slot, session):
    peer.send(JOIN, slot, bytearray(os.urandom(8)), session, "", "", 0, 0, b"")


def talk(here, relay):
    """Two peers of a service of their own, who have met."""
    first, second = (here.peer(path="calm", relay=relay) for _ in range(2))
    first.event("peer", id=second.id)
    return first, second


@pytest.mark.release
def test_many_seats_that_each_owe_a_little_cannot_pass_the_memory_limit(here):
    relay = here.relay(WATCHED + "limits: {memory: 32MiB}")
    first, second = talk(here, relay)
    before, absent = relay.memory(), bytearray(os.urandom(24))
    with contextlib.ExitStack() as stack:
        for number in range(8):
            peer = stack.enter_context(attach(relay.address))
            with contextlib.suppress(ConnectionError, ssl.SSLError):
                for slot in range(1, 65):
                    join(peer, slot, f"s{number}-{slot}")
                    peer.send(TRACK, slot, 0, absent, 0, 1)
                    for batch in range(1, 5):
                        peer.send(SEND, slot, batch, 0, bytes(encode(0, "t", bytes(62_000))))
        relay.logged("limits.memory")
        first.send(text="x" * 1_000_000)
        second.event("message")
    assert relay.memory("VmHWM") - before < 1.25 * LIMIT_KIB
    assert not first.events("disconnected") + second.events("disconnected")


def test_a_relay_that_runs_out_of_descriptors_says_so_and_goes_on(here):
    here.prefix = ["prlimit", "--nofile=128"]
    relay = here.relay(WATCHED + "limits: {handshake_timeout: 5m}")
    here.prefix = []
    first, second = talk(here, relay)
    with contextlib.ExitStack() as stack:
        for _ in range(70):
            stack.enter_context(dial(relay.address))
        late = here.peer(relay=relay)
        relay.logged(r"descriptors for only 64 connections \(ulimit -n\)")
        for _ in range(300):
            stack.enter_context(dial(relay.address))
        relay.reload(WATCHED + "limits: {handshake_timeout: 4m}")
        first.send(text="unharmed")
        second.event("message", text="unharmed")
    assert late.event("joined") and "not reloaded" not in relay.log


def test_status_and_metrics_show_loop_delay_memory_by_use_and_the_busiest_peer(here):
    relay = here.relay(WATCHED)
    quiet, busy = here.peer(relay=relay), here.peer("--name", "Chatterbox", relay=relay)
    busy.event("peer", id=quiet.id)
    for number in range(2000):
        busy.send(text=str(number))
    quiet.event("message", text="1999")

    status = relay.status
    [entry] = [peer for peer in status["busiest"] if peer["id"] == busy.id]
    assert (entry["name"], entry["service"]) == ("Chatterbox", "chat")
    assert entry["messages_per_second"] > 0 and entry["bytes_per_second"] > 0
    assert status["counts"]["member_bytes"] > 0
    eventually(lambda: relay.status["loop_delay_seconds"] > 0)
    metrics = relay.get("/metrics")[1]
    for series in ["loop_delay_seconds", 'held_bytes{use="members"}']:
        assert float(metrics.split(f"\neightway_{series} ")[1].split()[0]) > 0
    assert 'eightway_busiest_peer_messages_per_second{rank="1"}' in metrics
    assert "Chatterbox" not in metrics
    table = run("status", "--admin", relay.admin)[1]
    assert "loop delay" in table.lower() and table.count("Chatterbox") == 2

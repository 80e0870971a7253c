"""A relay with a cap on its memory meets what it should not, and two honest peers talk on."""

import contextlib
import random
import resource
import socket
import ssl
import subprocess
import threading
import time

import pytest
from harness import TIMEOUT, WATCHED, Process, eventually, run
from wire import attach, connect, dial, frame

# The sanitizer's own mappings would be past the cap.
pytestmark = pytest.mark.release
CAP = ["prlimit", f"--data={192 << 20}"]
LIMITS = "limits: {memory: 64MiB, handshakes: 300, handshake_timeout: 5m}"


@pytest.fixture
def relay(here):
    resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
    here.prefix = CAP
    relay = here.relay(WATCHED + LIMITS)
    here.prefix = []
    first, second = (here.peer(path="chat/honest", relay=relay) for _ in range(2))
    first.event("peer", id=second.id)
    yield relay
    first.send(text="unharmed")
    second.event("message", text="unharmed")
    assert not first.events("disconnected") + second.events("disconnected")
    assert here.peer(path="chat/honest", relay=relay).event("joined")
    print(f"\npeak memory: {relay.memory('VmHWM')} KiB")


@pytest.fixture
def raw_peers():
    """Attaches that many. Ask for it before `relay`, and they stay through its last checks."""
    with contextlib.ExitStack() as stack:
        yield lambda relay, count: [
            stack.enter_context(attach(relay.address)) for _ in range(count)
        ]


def rest(connection):
    """All that the relay says before it closes."""
    said, deadline = b"", time.monotonic() + TIMEOUT
    with connection, contextlib.suppress(ConnectionError, ssl.SSLError):
        while piece := connection.recv(65536):
            said += piece
            assert time.monotonic() < deadline, "the relay never closed the connection"
    return said


def test_garbage_ends_its_own_connection(relay):
    generator = random.Random(1)
    for size in [5, 100, 100_000] * 10:
        for begin in [dial, connect, attach]:
            connection = begin(relay.address)
            with contextlib.suppress(ConnectionError, ssl.SSLError):
                connection.sendall(b"\x7f" + generator.randbytes(size))
            rest(connection)
    assert relay.status["refusals"]["protocol"] == 60
    relay.logged("refused", times=10)
    assert relay.log.count("refused") == 10


def test_truncated_and_oversized_frames_are_refused_with_the_cause(relay):
    for data, cause in [
        (frame(0x22, 1, 1), b"ends in the middle of a field"),
        (b"\xff\xff\xff\xff", b"outside the limit"),
        (frame(0x04, 2, 1, 1, "k", "v" * 300), b"over its limit"),
    ]:
        connection = attach(relay.address)
        connection.sendall(data)
        assert cause in rest(connection)
    with attach(relay.address) as connection:
        connection.sendall(frame(0x22, 1, 1, 0, bytes(1000))[:500])


def test_frames_that_are_never_finished_cannot_fill_the_memory(raw_peers, relay):
    # Each ping then counts as a little more of the frame, so there must be room left for them.
    unfinished = frame(0x22, 1, 1, 0, bytes(4_000_000))[:-10_000]

    def send(peer):
        """The relay stops reading those for which it has no room, so this may never end."""
        with contextlib.suppress(OSError):
            peer.sendall(unfinished)

    peers = raw_peers(relay, 100)
    for peer in peers:
        threading.Thread(target=send, args=[peer], daemon=True).start()
    relay.logged("limits.memory")
    assert relay.status["counts"]["input_bytes"] < 24 << 20
    for peer in peers:
        with contextlib.suppress(OSError):
            socket.socket.shutdown(peer.socket, socket.SHUT_RDWR)


def test_trickling_does_not_extend_a_handshake(relay):
    relay.reload(WATCHED + LIMITS.replace("5m", "2s"))
    with connect(relay.address) as connection:
        connection.sendall(b"\0\0\7\0")
        connection.settimeout(0.1)
        for _ in range(1500):
            with contextlib.suppress(TimeoutError):
                said = connection.recv(1024)
                break
            connection.sendall(b"\1")
    assert b"no handshake within 2s" in said
    relay.reload(WATCHED + LIMITS)


def test_a_flood_of_connections_is_bounded_and_a_newcomer_is_told_why(relay):
    flood = [dial(relay.address) for _ in range(3000)]
    eventually(lambda: relay.status["refusals"]["busy"] == 3000 - 300 - 256)
    newcomer = connect(relay.address)
    newcomer.sendall(frame(0x01, 1, 1, 1, "chat", bytes(65), bytes(32)))
    assert b"300 unfinished handshakes (limits.handshakes)" in rest(newcomer)
    for connection in flood:
        connection.close()


@pytest.mark.parametrize("size", [10_000, 4_000_000])
def test_200_peers_that_never_read_hold_up_nobody(here, raw_peers, relay, size):
    for deaf in raw_peers(relay, 200):
        deaf.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        deaf.send(0x10, 1, bytearray(8), "lobby", "", "", 0, 0, b"")
    eventually(lambda: relay.status["counts"]["peers"] == 202)
    reader = here.peer("--stay", relay=relay, kind=Process)
    reader.logged("you are in")
    lines = [b"%d %s\n" % (number, b"x" * size) for number in range(100_000_000 // size)]
    here.peer(relay=relay, kind=Process).write(b"".join(lines))
    eventually(lambda: len(reader.lines) >= len(lines))
    assert reader.lines == lines


def test_what_cannot_be_used_stops_the_relay_with_the_cause_and_is_left_alone(here):
    relay = here.relay()
    serve = ["serve", "--config", relay.path, "--listen", relay.address]
    message = f"eightway: cannot listen on {relay.address}: address already in use\n"
    assert run(*serve, prefix=CAP) == (1, "", message)

    key = here.folder / "state/relay.key"
    key.write_text("damaged")
    status, _, errors = run(*serve, prefix=CAP)
    assert status == 1 and str(key) in errors and key.read_text() == "damaged"

    subprocess.run(["mount", "-t", "tmpfs", "-o", "ro", "none", key.parent], check=True)
    status, _, errors = run(*serve, prefix=CAP)
    subprocess.run(["umount", key.parent], check=True)
    assert status == 1 and "state_dir" in errors and "Read-only file system" in errors

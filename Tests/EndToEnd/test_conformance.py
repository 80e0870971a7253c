"""One suite for all three clients, each behind the JSON lines of `eightway peer --json`.

The test vectors are checked in each language: TestVectorTests, test_python_core.py, wire.test.js.
"""

import base64
import contextlib
import os
import random
import select
import signal
import socket
import socketserver
import sys
import threading

import pytest
from harness import EIGHTWAY, HOSTILE, REPOSITORY, WATCHED, JSONPeer, eventually, run
from raw_member import ALLOW, DELIVER, RawMember, read_bytes, read_uint

CLIENTS = REPOSITORY / "clients"
COMMANDS = {
    "swift": [EIGHTWAY, "peer"],
    "python": [
        "env",
        f"PYTHONPATH={CLIENTS}/python/src",
        sys.executable,
        "-B",
        CLIENTS / "python/examples/peer.py",
    ],
    "javascript": ["env", "NODE_PATH=/usr/share/nodejs", "node", CLIENTS / "js/examples/peer.js"],
}
# `make apple` adds the Swift client as built for Apple's systems.
if APPLE := os.getenv("APPLE_PROGRAMS"):
    COMMANDS["apple"] = [f"{APPLE}/eightway", "peer"]
SERVICE = "services: {chat: {key_file: chat.key, patience: %s}}\n"
TRANSFERS, RESUME, PACING, KEEPING, PASSES, KNOCKS = 1, 8, 16, 32, 64, 128
GENERATION = 64


class Site:
    """Two linked relays. `peer` starts the client under test, and `swift` one for it to meet."""

    def __init__(self, host, language):
        self.host, self.language, self.extra = host, language, SERVICE % "1m"
        for name in ["chat.key", "links.key"]:
            run("keygen", host.folder / name)

    def relay(self, number=0):
        config = f"web: {{listen: '127.0.0.1:{7100 + number}', tls: false}}\n"
        config += "links: {key_file: links.key, connect: ['127.0.0.1:7000']}\n"
        relay = self.host.relay(
            WATCHED + config + self.extra, listen=f"127.0.0.1:{7000 + number}", state=f"r{number}"
        )
        relay.logged("join page")
        return relay

    def peer(self, *flags, path="chat", relays=(0,), language=None, key="chat.key"):
        language = language or self.language
        for number in relays:
            address = (
                f"ws://127.0.0.1:{7100 + number}/ws"
                if language == "javascript"
                else f"127.0.0.1:{7000 + number}"
            )
            flags += ("--relay", address)
        return self.host.start(
            *COMMANDS[language],
            path,
            "--json",
            "--key-file",
            self.host.folder / key,
            *flags,
            kind=JSONPeer,
        )

    def swift(self, *flags, **options):
        return self.peer(*flags, language="swift", **options)

    def raw(self, features, fields, session="lobby"):
        key = bytes.fromhex((self.host.folder / "chat.key").read_text().removeprefix("ewk1-"))
        return RawMember("127.0.0.1:7000", key, features, fields, session)

    def pair(self, *flags, **options):
        ours, theirs = self.peer(*flags, **options), self.swift(*flags)
        ours.event("peer", id=theirs.id)
        theirs.event("peer", id=ours.id)
        return ours, theirs


@pytest.fixture(params=COMMANDS)
def site(request, here):
    return Site(here, request.param)


def numbers(start, end):
    return [str(number) for number in range(start, end)]


def talk(peers, texts):
    for text in texts:
        for peer in peers:
            peer.send(text=text)


def test_names_info_topics_and_bytes_arrive_as_they_were_sent(site):
    site.relay()
    ours, theirs = site.pair("--name", HOSTILE, "--info", "단계=알")
    large = base64.b64encode(b"\xff" + random.Random(1).randbytes((4 << 20) - 1)).decode()
    for sender, reader in [(ours, theirs), (theirs, ours)]:
        assert reader.event("peer", id=sender.id, name=HOSTILE)["info"] == {"단계": "알"}
        sender.send(info={"stage": "hen"})
        sender.send(text="", topic="주제", to=[reader.id])
        sender.send(base64=large, to="mesh")
        reader.event("message", base64=large)
        assert reader.event("message", topic="주제")["text"] == ""
        assert reader.roster[sender.id]["info"] == {"stage": "hen"}
    assert ours.finish() == 0 and theirs.event("left", reason="left")
    assert {event["session"] for event in ours.events()} == {"lobby"}


def test_a_wrong_key_is_refused_once_and_with_the_reason(site):
    relay = site.relay()
    peer = site.peer(key="links.key")
    assert peer.event("error")["reason"] == "bad_key" and peer.finish() == 1
    assert relay.status["refusals"]["bad_key"] == 1


@pytest.mark.parametrize("fault", ["restart", "failover"])
def test_a_relay_that_is_killed_under_traffic_loses_nothing(site, fault):
    first = site.relay()
    relays = (0, 1) if fault == "failover" else (0,)
    ours = site.peer(relays=relays)
    # Seated before the second relay starts, which could otherwise win the race of the dials.
    ours.event("joined")
    if fault == "failover":
        site.relay(1).logged("linked to")
    peers = ours, site.swift(relays=relays[-1:])
    eventually(lambda: all(peer.roster for peer in peers))
    talk(peers, numbers(0, 300))
    first.kill()
    talk(peers, numbers(300, 600))
    if fault == "restart":
        site.relay()
    for peer in peers:
        peer.event("message", text="599")
        assert peer.texts == numbers(0, 600) and not peer.events("gap") + peer.events("left")
    assert ours.events("disconnected")


@pytest.mark.parametrize("role", ["sender", "stuck"])
def test_a_stuck_reader_holds_up_nobody_and_both_ends_are_told(site, role):
    site.extra = SERVICE % "1s"
    site.relay()
    sender, stuck = site.pair() if role == "sender" else site.pair()[::-1]
    healthy = site.swift()
    sender.event("peer", id=healthy.id)
    stuck.signal(signal.SIGSTOP)
    talk([sender], ["x" * 1_000_000] * 20)
    eventually(lambda: sum(len(line) > 1_000_000 for line in healthy.lines) == 20)
    sender.event("undelivered", to=stuck.id)
    stuck.signal(signal.SIGCONT)
    sender.send(text="last")
    stuck.event("message", text="last")
    assert stuck.events("gap") and stuck.events("gap")[0]["from"] == sender.id


@pytest.mark.parametrize("role", ["sender", "stuck"])
def test_a_file_only_pauses_while_its_reader_is_given_up(site, role):
    site.extra = SERVICE % "1s"
    site.relay()
    folder, content = site.host.folder, random.Random(3).randbytes(1_000_000)
    (folder / "file").write_bytes(content)
    pair = site.pair("--receive-dir", folder / "inbox")
    sender, stuck = pair if role == "sender" else pair[::-1]
    healthy = site.swift()
    sender.event("peer", id=healthy.id)
    stuck.signal(signal.SIGSTOP)
    sender.send(file=str(folder / "file"), to=[stuck.id])
    talk([sender], ["x" * 1_000_000] * 12)
    sender.event("undelivered", to=stuck.id)
    if role == "stuck" or site.language == "swift":
        sender.event("file_progress", waiting="acceptance")
    stuck.signal(signal.SIGCONT)
    assert sender.event("file_sent") and stuck.event("file")
    assert (folder / "inbox/file").read_bytes() == content


def test_a_large_message_goes_in_pieces_only_to_those_that_take_them(site):
    site.relay()
    ours = site.peer()
    with site.raw(RESUME, {}) as able, site.raw(0, {}) as unable:
        eventually(lambda: len(ours.roster) == 2)
        ours.send(text="x" * 100_000)
        batches = []
        for member in [able] * 7 + [unable]:
            frame = member.read_to(DELIVER)
            _lane, _number, batch = read_uint(frame), read_uint(frame), read_bytes(frame)
            batches.append((batch[0], len(batch) // 1000))
    assert batches == [(2, 16)] * 6 + [(2, 4), (0, 100)]


@contextlib.contextmanager
def cutting(port, to, after):
    """A way to another port. It cuts each connection once the client has sent so many bytes."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            client, sent = self.request, 0
            with socket.create_connection(("127.0.0.1", to)) as relay, contextlib.suppress(OSError):
                while sent < after:
                    source = select.select([client, relay], [], [])[0][0]
                    if not (data := source.recv(16_000)):
                        return
                    (relay if source is client else client).sendall(data)
                    sent += len(data) * (source is client)

    class Server(socketserver.ThreadingTCPServer):
        allow_reuse_address = daemon_threads = True

    with Server(("127.0.0.1", port), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield
        finally:
            server.shutdown()


def test_a_sender_that_is_cut_again_and_again_goes_on_while_one_reader_is_stopped(site):
    site.relay()
    port = 7100 if site.language == "javascript" else 7000
    with cutting(port + 1, to=port, after=1_000_000):
        ours, reader, stopped = site.peer(relays=(1,)), site.swift(), site.swift()
        eventually(lambda: len(ours.roster) == 2)
        stopped.signal(signal.SIGSTOP)
        ours.send(text="x" * 3_000_000)
        assert len(reader.event("message")["text"]) == 3_000_000
        stopped.signal(signal.SIGCONT)
        assert len(stopped.event("message")["text"]) == 3_000_000


def test_a_sender_holds_back_when_the_relay_is_short_of_memory(site):
    site.extra += "limits: {memory: 16MiB}"
    site.relay()
    reader, texts = site.swift(), [f"{n}" * 60_000 for n in range(10)]
    fillers = [site.swift(), site.swift()]
    ours, ticker = site.peer(), site.swift()
    eventually(lambda: all(len(peer.roster) == 4 for peer in [ours, ticker, *fillers]))

    def while_short(condition):
        """A shortage ends 10 s after the last batch that the relay stored."""
        eventually(lambda: ticker.send(text="tick", to=[fillers[1].id]) or condition())

    reader.signal(signal.SIGSTOP)
    with site.raw(0, {}, "elsewhere") as watcher:
        for filler in fillers:
            for _ in range(6):
                filler.send(text="x" * 1_000_000, to=[reader.id])
        watcher.read_to(ALLOW)
    # It comes behind the relay's request to hold back.
    fillers[0].send(info={"memory": "short"})
    while_short(lambda: ours.roster[fillers[0].id]["info"] == {"memory": "short"})
    talk([ours], texts)
    ours.send(info={"sent": "all"})
    while_short(lambda: fillers[0].roster[ours.id]["info"] == {"sent": "all"})
    while_short(lambda: fillers[0].texts and ours.roster[reader.id]["away"])
    # No more than fit the largest allowance.
    assert len(fillers[0].texts) <= 4
    reader.signal(signal.SIGCONT)
    eventually(lambda: fillers[0].texts == texts)
    assert not ours.events("disconnected")


def test_a_bridge_carries_only_its_topics(site):
    site.extra += "bridges: [{from: chat/staff, to: chat/lobby, topics: [news]}]"
    site.relay()
    ours, theirs = site.peer(path="chat/staff"), site.swift()
    assert ours.event("peer", id=theirs.id)["home"] == "chat/lobby"
    ours.send(text="private")
    ours.send(text="public", topic="news")
    assert ours.finish() == 0 and theirs.event("left") and theirs.texts == ["public"]


def test_a_member_says_which_topics_reach_it_and_that_follows_a_reload(site):
    site.extra += "bridges: [{from: chat/staff, to: chat/lobby, topics: [news, alerts]}]"
    relay = site.relay()
    ours, colleague, pupil = (
        site.peer(path="chat/staff"),
        site.swift(path="chat/staff"),
        site.peer(),
    )
    assert ours.event("peer", id=colleague.id)["reach"] is None
    assert ours.event("peer", id=pupil.id)["reach"] == ["alerts", "news"]
    assert pupil.event("peer", id=ours.id)["reach"] == []
    relay.reload(relay.path.read_text().split("\n", 1)[1].replace("news, alerts", "news"))
    ours.event("peer", id=pupil.id, reach=["news"])


def test_a_file_for_a_peer_without_transfers_fails_at_once(site):
    site.relay()
    ours, file = site.peer(), site.host.folder / "file"
    file.write_text("notes")
    ours.event("joined")
    with site.raw(features=1 << 32, fields={}) as raw:
        ours.event("peer", id=raw.id)
        ours.send(file=str(file), to=[raw.id])
        failure = ours.event("file_failed", to=raw.id)
        assert failure["reason"] == "unsupported" and "Raw" in failure["message"]
        assert raw.id in ours.roster


def test_it_states_its_features_and_generation_and_skips_those_it_does_not_know(site):
    site.relay()
    ours, theirs = site.pair()
    fields = {GENERATION: b"short", 65: b"", 1 << 40: bytes(256)}
    with site.raw(features=(1 << 53) - 1, fields=fields) as raw:
        record = raw.record_of(ours.id)
        assert record.features == TRANSFERS | RESUME | PACING | KEEPING | PASSES | KNOCKS
        assert record.fields[GENERATION][8:] == b"\x01"
        for peer in (ours, theirs):
            peer.event("peer", id=raw.id)
        talk([ours, theirs], ["hello"])
        for peer in (ours, theirs):
            peer.event("message", text="hello")
            assert not peer.events("disconnected") + peer.events("left")


def test_it_invites_is_invited_and_exchanges_files_in_a_session_that_survives_a_restart(site):
    relay, folder = site.relay(), site.host.folder
    ours = site.peer("--private", "--receive-dir", folder / "ours")
    guest, inviter = (
        site.swift("--private", "--receive-dir", folder / name) for name in ["guest", "inviter"]
    )
    for asker, asked in [(ours, guest), (inviter, ours)]:
        asker.event("found", id=asked.id)
        asker.send(invite=asked.id, context="join")
        asked.send(accept=asked.event("invitation", context="join")["number"])
    eventually(lambda: len(ours.roster) == len(guest.roster) == 2)
    relay.kill()
    content = random.Random(2).randbytes(5_000_000)
    (folder / "file").write_bytes(content)
    for sender, reader in [(ours, guest), (guest, ours)]:
        sender.send(file=str(folder / "file"), name="../up", to=[reader.id])
    site.relay()
    for name, peer in [("ours", ours), ("guest", guest)]:
        assert peer.event("file", name="../up") and peer.event("file_sent")
        assert [path.read_bytes() for path in (folder / name).iterdir()] == [content]

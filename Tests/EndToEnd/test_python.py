"""The Python client, against real relays and the Swift peer."""

import asyncio
import contextlib
import dataclasses
import filecmp
import functools
import hmac
import json
import math
import os
import re
import shutil
import signal
import subprocess
import sys
from unittest import mock

import pytest
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, utils
from harness import EIGHTWAY, REPOSITORY, TIMEOUT, JSONPeer, eventually, run

PACKAGE = REPOSITORY / "clients/python"
sys.path.insert(0, str(PACKAGE / "src"))

import eightway as ew  # noqa: E402
from eightway import _descriptors, _nearby  # noqa: E402
from eightway._core import handshake, names, peer_frames, relay_frames, signals, wire  # noqa: E402
from eightway._core.flow import FLOW  # noqa: E402
from eightway._core.peer_core import PeerCore  # noqa: E402
from eightway._core.send_window import MESSAGES, SendWindow  # noqa: E402
from eightway._core.sender import QueuedSend  # noqa: E402
from eightway._core.session_core import SessionCore  # noqa: E402

PYTHON = ["env", f"PYTHONPATH={PACKAGE / 'src'}", sys.executable, "-B"]
MIB = 1 << 20
PAGE = (REPOSITORY / "docs/protocol.md").read_text().split("## Test vectors")[1]
VECTORS = {
    name: bytes.fromhex(digits)
    for name, digits in re.findall(r"^([a-z-]+): +([0-9a-f ]+(?:\n +[0-9a-f ]+)*)$", PAGE, re.M)
}
MINA = wire.Life(VECTORS["peer-id"].hex(), 7)
EGG = wire.Info(2, 2, (("stage", "egg"),))


def python_peer(host, *arguments, relay=None):
    flags = ["--relay", relay.address] if relay else []
    command = [*PYTHON, PACKAGE / "examples/peer.py", "chat", *flags, *arguments]
    return host.start(*command, kind=JSONPeer)


def decoded(name):
    return relay_frames.decode(VECTORS[name][4:])


def play(story):
    asyncio.run(asyncio.wait_for(story, TIMEOUT))


async def next_event(session, kind):
    async for event in session.events:
        if isinstance(event, kind):
            return event


@contextlib.asynccontextmanager
async def gathering(relay, count=2):
    """Sessions that all see each other, each with its peer's `id`."""
    async with contextlib.AsyncExitStack() as stack:
        sessions = []
        for number in range(count):
            peer = ew.Peer(f"peer {number}")
            session = await peer.join("chat", ew.JoinOptions(relays=[relay.address]))
            session.id = peer.id
            for earlier in sessions:
                await next_event(earlier, ew.Joined)
            sessions.append(await stack.enter_async_context(session))
        yield sessions


@contextlib.contextmanager
def failing(reason):
    with pytest.raises(ew.EightwayError) as caught:
        yield
    assert caught.value.reason == reason


def test_handshake_matches_the_vectors():
    private, key = ec.derive_private_key(1, ec.SECP256R1()), bytes(range(32))
    identity = ew.Identity()
    identity._use(private)
    assert (identity._public_key, identity.id) == (VECTORS["public-key"], MINA.id)

    shake = handshake.Handshake("chat", identity._public_key, key, b"\xaa" * 32, b"\xcc" * 32)
    assert shake.hello == VECTORS["hello"]
    challenge = relay_frames.Challenge(1, b"\xbb" * 32, True)
    proof = wire.Reader(shake.answer(challenge, identity._sign)[5:])
    for signature in (proof.blob(64), VECTORS["signature"]):
        der = utils.encode_dss_signature(*map(int.from_bytes, (signature[:32], signature[32:])))
        signed = shake.transcript("eightway identity")
        private.public_key().verify(der, signed, ec.ECDSA(hashes.SHA256()))
    assert proof.blob(32) == VECTORS["peer-key-proof"]

    shake.check(relay_frames.Welcome(VECTORS["relay-key-proof"], None))
    with failing("bad_key"):
        shake.check(relay_frames.Welcome(VECTORS["peer-key-proof"], None))
    advert = wire.text("eightway advert") + wire.text("chat") + VECTORS["peer-id"]
    advert += wire.text("Mina") + wire.info(EGG._replace(source=1))
    assert hmac.digest(key, advert, "sha256")[:16] == VECTORS["advert-tag"]


def test_frames_match_the_vectors():
    window = SendWindow()
    for text in ("hi", "한"):
        window.add(0, "chat", frozenset([2, 0]), text.encode(), FLOW.window)
    [batch] = window
    assert peer_frames.attach(9, 1, "Mina", EGG)[4:] == VECTORS["attach"][4:] + b"\xf9\x01"
    join = peer_frames.join(1, 7, "lobby", "red", "", False, [], wire.Generation(5, 300))
    assert join[4:] == VECTORS["join"][4:] + bytes.fromhex("01 40 0a 0000000000000005 ac02")
    assert peer_frames.track(1, 0, MINA, 299, True) == VECTORS["track"]
    assert peer_frames.send(1, 300, batch.refs, batch.body) == VECTORS["send"]
    assert peer_frames.ack(4, 300) == VECTORS["ack"]

    r = relay_frames
    assert decoded("welcome") == r.Welcome(b"", r.Terms(8, 30))
    assert decoded("close") == r.Close("bad_key", "no", False)
    record = r.Record(1, None, MINA, "Mina", "chat", "lobby", "red", True, False, EGG)
    assert decoded("member") == record
    assert decoded("joined") == r.Joined(1, "red")
    assert decoded("open") == r.Open(4, 1, MINA, 299, True)
    assert decoded("deliver") == r.Deliver(4, 300, batch.body)
    assert decoded("confirm") == r.Confirm(1, 300)
    assert decoded("left") == r.Left(1, MINA, "timeout", 300, 0)


def seated_core(flow=FLOW):
    core = SessionCore(1, 1, names.join_path("chat"), wire.Generation(1, 1), flow)
    for name in ("member", "joined", "open"):
        core.handle(decoded(name), 0)
    assert [type(event) for event in iter(core.inbox.pop, None)] == [ew.Joined, ew.Seated]
    return core


def member_with(features, *fields, rest=b""):
    listed = wire.array(wire.uint(tag) + wire.blob(value) for tag, value in fields)
    return relay_frames.decode(VECTORS["member"][4:] + wire.uint(features) + listed + rest)


def test_a_record_has_features_and_a_generation_among_fields_that_are_skipped():
    assert (decoded("member").features, decoded("member").generation) == (1, None)
    value = bytes.fromhex("0000000000000005 ac02")
    record = member_with(1 << 52, (3, b""), (64, value + b"more"), (900, bytes(256)), rest=b"\xff")
    assert (record.features, record.generation) == (1 << 52, (5, 300))
    assert member_with(1, (64, value[:-1])).generation is None


@pytest.mark.parametrize(
    "fields",
    [[(65, b""), (64, b"")], [(65, b"")] * 2, [(65, bytes(257))], [(n, b"") for n in range(33)]],
    ids=["descending", "repeated", "too long", "too many"],
)
def test_fields_that_break_a_rule_are_a_protocol_error(fields):
    with failing("protocol"):
        member_with(1, *fields)


def test_a_reach_may_list_as_many_topics_as_the_protocol_allows():
    topics = wire.array(wire.text(str(number)) for number in range(65_536))
    record = relay_frames.decode(b"\x50\x01\x02" + topics + VECTORS["member"][7:])
    assert len(record.reach) == 65_536


def test_a_relays_features_last_as_long_as_its_connection():
    core, terms = PeerCore("Jun", 9), relay_frames.Terms(8, 30)
    core.attach(terms, EGG)
    core.handle(relay_frames.decode(b"\x49" + wire.uint(1 << 52 | 2)), 0)
    assert core.relay_features == 1 << 52 | 2
    core.attach(terms, EGG)
    assert core.relay_features == 0


def test_a_transfer_needs_the_feature_in_the_members_latest_record():
    core = seated_core()
    core.handle(member_with(1 << 32), 0)
    with failing("unsupported"):
        core.open_transfer(MINA, "notes", 5)
    core.handle(member_with(1 << 52 | 1), 0)
    assert core.open_transfer(MINA, "notes", 5).error is None


def mina(life, generation, away=False):
    changes = {"life": MINA._replace(number=life), "away": away}
    generation = generation and wire.Generation(*generation)
    return dataclasses.replace(decoded("member"), generation=generation, **changes)


def fail_over(core, *records):
    core.join()
    for frame in (*records, decoded("joined")):
        core.handle(frame, 0)


@pytest.mark.parametrize(
    ("generation", "away", "is_replaced"),
    [
        pytest.param((5, 1), False, False, id="earlier"),
        pytest.param((5, 3), True, True, id="later and away"),
        pytest.param((6, 1), False, True, id="another lineage"),
        pytest.param((6, 3), True, False, id="another lineage and away"),
        pytest.param(None, False, True, id="no generation"),
        pytest.param(None, True, False, id="no generation and away"),
    ],
)
def test_generations_decide_whether_a_life_replaces_its_missing_twin(generation, away, is_replaced):
    core = seated_core()
    core.handle(mina(7, (5, 2)), 0)
    fail_over(core, mina(8, generation, away))
    core.handle(relay_frames.Open(5, 1, MINA._replace(number=8), 9, False), 0)
    kinds = [type(event) for event in told(core)]
    assert kinds == ([ew.Left, ew.Joined, ew.Gap] if is_replaced else [ew.Changed])
    assert [life.number for life in core.roster.members] == [8 if is_replaced else 7]


def test_a_generation_outlasts_a_relay_that_does_not_pass_it_on():
    core = seated_core()
    core.handle(mina(7, (5, 2)), 0)
    fail_over(core, mina(7, None))
    core.handle(mina(8, (5, 1)), 0)
    assert (list(core.roster.members), core.inbox.pop()) == ([MINA], None)


def test_a_peer_numbers_its_joins_across_services(here):
    options = ew.JoinOptions(relays=[here.relay().address])

    async def story():
        peer, generations = ew.Peer("Mina"), []
        for joiner, path in [(peer, "chat"), (peer, "game"), (ew.Peer("Jun"), "chat")]:
            async with await joiner.join(path, options) as session:
                generations.append(session._driver.core.generation)
        first, second, other = generations
        assert (first.number, second.number, other.number) == (1, 2, 1)
        assert first.lineage == second.lineage != other.lineage

    play(story())


def test_a_peer_that_refuses_has_left_but_is_still_acknowledged():
    core = seated_core()
    core.handle(relay_frames.Deliver(4, 300, b"\x01\x00" + wire.blob(b"\x03")), 0)
    core.handle(relay_frames.Deliver(4, 301, decoded("deliver").batch), 0)
    [left] = iter(core.inbox.pop, None)
    assert (left.member.name, left.reason, core.roster.visible()) == ("Mina", "refused", {})
    assert core.poll().endswith(peer_frames.ack(4, 301))


def told(core):
    return list(iter(core.inbox.pop, None))


def send(core, choose=None):
    core.send_queue.messages.append(QueuedSend(MESSAGES, "", None, b"hi", choose=choose))
    core.poll()


def other(number, **changes):
    life = wire.Life(f"{number:032x}", number)
    return dataclasses.replace(decoded("member"), **{"life": life} | changes)


def test_all_that_was_sent_to_a_peer_that_returns_and_refuses_is_undelivered():
    core = seated_core()
    send(core)
    for frame in (relay_frames.Confirm(1, 1), *map(decoded, ["left", "member", "open"])):
        core.handle(frame, 0)
    from_mina(core, signals.Signal(signals.REFUSE))
    *_, undelivered, left = told(core)
    assert (undelivered.count, left.reason) == (1, "refused")


def test_a_peer_that_has_refused_stays_out_when_it_goes_and_returns():
    core = seated_core()
    from_mina(core, signals.Signal(signals.REFUSE))
    for name in ("left", "member"):
        core.handle(decoded(name), 0)
    assert ([type(event) for event in told(core)], core.roster.visible()) == ([ew.Left], {})


def test_an_invitation_fails_if_the_peer_that_arrives_has_refused():
    core = seated_core()
    from_mina(core, signals.Signal(signals.REFUSE))
    driver, entry = mock.Mock(core=core, until=mock.AsyncMock()), core.roster.connected(MINA.id)
    with failing("refused"):
        play(_nearby._connect(driver, entry.snapshot, math.inf, lambda: entry, lambda: None))


def test_what_is_unconfirmed_when_a_session_ends_is_undelivered():
    core = seated_core()
    send(core)
    core.handle(relay_frames.Ended(1, "replaced", ""), 0)
    assert [(type(event), event.count) for event in told(core)] == [(ew.Undelivered, 1)]


def test_a_missing_member_is_unseated_before_another_is_shown_in_its_seat():
    core = seated_core()
    core.terms = relay_frames.Terms(2, 30)
    fail_over(core, other(1))
    assert [(type(event), event.member.mesh) for event in told(core)] == [
        (ew.Changed, None),
        (ew.Joined, "red"),
    ]
    assert core.mesh_members() == {other(1).life}


def test_a_peer_with_lives_in_two_bridged_sessions_is_addressed_once_and_in_this_one():
    core, own = seated_core(), wire.Life(other(1).life.id, 2)
    for record in (other(1, session="staff"), other(1, life=own)):
        core.handle(record, 0)
    assert core.recipients([own.id], "") == {own}


def test_a_message_that_waits_goes_to_the_mesh_as_it_is_when_there_is_room():
    core = core_with_a_full_window()
    send(core, core.mesh_members)
    for frame in (other(1), relay_frames.Confirm(1, 2)):
        core.handle(frame, 0)
    core.poll()
    assert [batch.refs for batch in core.sender.window] == [{0, 1}]


def core_with_a_full_window():
    core = seated_core()
    for _ in range(2):
        core.send_queue.messages.append(QueuedSend(MESSAGES, "", None, bytes(4 * MIB - 134)))
    core.poll()
    assert core.sender.window.cost == FLOW.window
    return core


def from_mina(core, *sent):
    batch = b"\x01\x00" + b"".join(wire.blob(signals.encode(signal)) for signal in sent)
    core.handle(relay_frames.Deliver(4, core.receiver.highest(MINA) + 1, batch), 0)
    core.poll()


def signals_once_the_window_opens(core):
    core.handle(relay_frames.Confirm(1, 2), 0)
    core.poll()
    sent = []
    for batch in core.sender.window:
        assert batch.refs == {core.sender.tracks[MINA].ref}
        reader = wire.Reader(bytes(batch.body[2:]))
        while reader.remaining:
            sent.append(signals.decode(reader.blob(MIB)))
    return sent


def test_a_files_end_is_kept_however_many_signals_wait():
    core = core_with_a_full_window()
    file = core.open_transfer(MINA, "empty", 0)
    for _ in range(33_000):
        core.transfers.abort(core.open_transfer(MINA, "", None), ew.EightwayError("cancelled", ""))
    core.transfers.end(file, bytes(32))
    sent = signals_once_the_window_opens(core)
    assert (len(sent), sent[-1].kind) == (66_002, signals.END)


def test_credits_do_not_pile_up_for_streams_that_their_writer_has_ended():
    core = core_with_a_full_window()
    for id, last in enumerate([signals.ABORT, signals.END]):
        data = signals.Signal(signals.DATA, id, data=b"x")
        from_mina(core, signals.Signal(signals.OPEN, id), data, signals.Signal(last, id))
    assert signals_once_the_window_opens(core) == []


@pytest.mark.parametrize("last", [signals.OPEN, signals.DATA], ids=["open", "data"])
def test_a_peer_that_provokes_rejects_without_end_is_refused(last):
    core = core_with_a_full_window()
    from_mina(core, *(signals.Signal(signals.OPEN, id, size=1) for id in range(1024 + 65_536)))
    assert MINA in core.roster.visible()
    from_mina(core, signals.Signal(last, 0 if last == signals.DATA else 99_999, data=b"x"))
    *_, left = iter(core.inbox.pop, None)
    assert (left.reason, core.roster.visible()) == ("refused", {})

    core.send_queue.messages.append(QueuedSend(MESSAGES, "", None, b"for everyone"))
    kinds = [signal.kind for signal in signals_once_the_window_opens(core)]
    assert (kinds.count(signals.REFUSE), core.send_queue.provoked) == (1, 0)
    core.handle(decoded("left"), 0)
    assert (core.sender.tracks, core.inbox.pop()) == ({}, None)


CANCELLED = ew.EightwayError("cancelled", "")
OPEN, ABORT, CREDIT, DONE, REJECT = (
    getattr(signals, name) for name in ("OPEN", "ABORT", "CREDIT", "DONE", "REJECT")
)


def signalled(core):
    """The kind and ID of each signal since the last call."""
    core.poll()
    sent = []
    for batch in core.sender.window:
        reader = wire.Reader(bytes(batch.body[2:]))
        while reader.remaining:
            sent.append(signals.decode(reader.blob(MIB)))
    core.sender.window.confirm(core.sender.window.latest)
    return [(signal.kind, signal.id) for signal in sent]


def test_files_past_the_limit_are_offered_in_order_as_others_end_and_streams_at_once():
    core = seated_core(FLOW._replace(offered_files=2))
    files = [core.open_transfer(MINA, "", 0) for _ in range(6)]
    stream = core.open_transfer(MINA, "", None)
    assert signalled(core) == [(OPEN, 1), (OPEN, 2), (OPEN, 7)]
    core.transfers.abort(files[2], CANCELLED)
    core.transfers.abort(stream, CANCELLED)
    from_mina(core, signals.Signal(DONE, 4))
    assert (signalled(core), files[2].error, files[3].done) == ([(ABORT, 7)], CANCELLED, False)
    from_mina(core, signals.Signal(DONE, 2), signals.Signal(REJECT, 1))
    core.transfers.abort(files[3], CANCELLED)
    assert signalled(core) == [(OPEN, 4), (OPEN, 5), (ABORT, 4), (OPEN, 6)]


def offers(core, *sizes):
    from_mina(core, *(signals.Signal(OPEN, id, size=size) for id, size in enumerate(sizes)))
    return told(core)


def test_files_past_the_limit_get_credit_in_the_order_that_they_were_read():
    core = seated_core(FLOW._replace(accepted_files=2))
    incoming = offers(core, *[5] * 6, None)
    for id in (0, 1, 5, 4, 3, 2, 6, 5):
        core.transfers.read(incoming[id])
    assert signalled(core) == [(CREDIT, 0), (CREDIT, 1), (CREDIT, 6)]
    core.transfers.reject(incoming[4], CANCELLED)
    core.transfers.reject(incoming[6], CANCELLED)
    assert signalled(core) == [(REJECT, 4), (REJECT, 6)]
    core.transfers.stored(incoming[0])
    core.transfers.reject(incoming[1], CANCELLED)
    assert signalled(core) == [(DONE, 0), (CREDIT, 5), (REJECT, 1), (CREDIT, 3)]
    from_mina(core, signals.Signal(ABORT, 5))
    assert signalled(core) == [(CREDIT, 2)]


def test_an_empty_file_that_has_ended_needs_no_turn():
    core = seated_core(FLOW._replace(accepted_files=1))
    first, empty, last = incoming = offers(core, 5, 0, 5)
    for file in incoming:
        core.transfers.read(file)
    from_mina(core, signals.Signal(signals.END, empty.id, data=bytes(32)))
    core.transfers.read(empty)
    core.transfers.stored(first)
    core.transfers.stored(empty)
    assert signalled(core) == [(CREDIT, 0), (DONE, 0), (CREDIT, last.id), (DONE, 1)]


def test_an_interruption_fails_the_files_that_wait_without_giving_them_a_turn():
    core = seated_core(FLOW._replace(offered_files=1, accepted_files=1))
    incoming = offers(core, 5, 5)
    for file in incoming:
        core.transfers.read(file)
    outgoing = [core.open_transfer(MINA, "", 5) for _ in range(3)]
    signalled(core)
    core.handle(relay_frames.Open(4, 1, MINA, 999, False), 0)
    assert sorted(signalled(core)) == [(ABORT, 1), (REJECT, 0), (REJECT, 1)]
    assert {file.error.reason for file in incoming + outgoing} == {"undelivered"}


@contextlib.contextmanager
def counting_lines(counts, name):
    """Counts the lines of Python that run: a measure of work that no load on the machine alters."""

    def trace(*_):
        counts[name] = counts.get(name, 0) + 1
        return trace

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        yield
    finally:
        sys.settrace(before)


def assert_linear(work, size):
    small, large = work(size), work(4 * size)
    assert {
        name: large[name] / small[name] for name in small if large[name] > 5 * small[name]
    } == {}


def crowd(size, version=1):
    return [other(n, mesh=f"m{n // 8}", info=EGG._replace(version=version)) for n in range(size)]


def roster_work(size):
    core, counts, records = seated_core(), {}, crowd(size)
    changes = [dataclasses.replace(r, info=wire.Info(2, 9, (("stage", "hen"),))) for r in records]

    def in_turns(frames):
        for frame in frames:
            core.handle(frame, 0)
            core.poll()

    def send_to_each():
        for record in records:
            ids = frozenset([record.life.id])
            pending = QueuedSend(MESSAGES, "", None, b"hi")
            pending.ids, pending.choose = ids, functools.partial(core.recipients, ids, "")
            core.send_queue.messages.append(pending)
            send(core, core.mesh_members)

    with counting_lines(counts, "join"):
        fail_over(core, *records)
    with counting_lines(counts, "restart"):
        fail_over(core)
        in_turns(records)
    with counting_lines(counts, "info"):
        in_turns(changes)
    with counting_lines(counts, "sends"):
        send_to_each()
    core.send_queue.messages.append(QueuedSend(MESSAGES, "", None, bytes(FLOW.window)))
    with counting_lines(counts, "sends that wait"):
        send_to_each()
    with counting_lines(counts, "departure"):
        in_turns(relay_frames.Left(1, record.life, "left", 0, 0) for record in records)
    assert [event.count for event in told(core) if isinstance(event, ew.Undelivered)] == [2] * size
    return counts


def test_the_work_on_a_roster_grows_with_its_size_and_no_faster():
    assert_linear(roster_work, 128)


def test_the_work_of_a_browser_grows_with_the_advertisers_and_no_faster():
    async def story(size, counts):
        core = seated_core()
        browser = ew.Browser(mock.Mock(core=core, uplink=mock.Mock(until=mock.AsyncMock())))
        events = aiter(browser.events)
        core.handle(decoded("left"), 0)
        with counting_lines(counts, "found"):
            for record in crowd(size):
                core.handle(record, 0)
                assert (await anext(events)).member.id == record.life.id

    def work(size):
        play(story(size, counts := {}))
        return counts

    assert_linear(work, 256)


def test_a_roster_may_have_65536_members():
    core, records = seated_core(), crowd(65_536)
    fail_over(core, decoded("member"), *records[1:])
    assert max(track.ref for track in core.sender.tracks.values()) == 65_535
    with failing("protocol"):
        core.handle(records[0], 0)


def test_a_damaged_frame_is_taken_or_is_a_protocol_error():
    outcomes = set()
    for name in ("member", "joined", "open", "deliver", "confirm", "left"):
        body = VECTORS[name][4:]
        for at in range(len(body)):
            for rest in (b"", *(bytes([byte]) + body[at + 1 :] for byte in (0, 1, 2, 0x7F, 0xFF))):
                core = seated_core()
                try:
                    core.handle(relay_frames.decode(body[:at] + rest), 0)
                    core.poll()
                    list(iter(core.inbox.pop, None))
                    outcomes.add("taken")
                except ew.EightwayError as error:
                    outcomes.add(error.reason)
    assert outcomes == {"taken", "protocol"}


def test_keys_pins_and_identities_are_those_of_the_command_line(here):
    key, other, made, theirs = (here.folder / name for name in ("k", "other", "made", "theirs"))
    run("keygen", key)
    run("keygen", other)
    relay = here.relay(f"discovery: no\nservices: {{chat: {{key_file: {key}}}}}")
    assert ew.Identity.from_file(made).id == run("id", made)[1].strip()
    assert run("id", theirs)[1].strip() == ew.Identity.from_file(theirs).id

    async def join(file, pin):
        key = ew.ServiceKey.from_file(file)
        options = ew.JoinOptions(relays=[relay.address], key=key, relay_ids=[pin])
        await (await ew.Peer("Mina").join("chat", options)).leave()

    play(join(key, relay.id))
    with failing("bad_key"):
        play(join(other, relay.id))
    with failing("wrong_relay"):
        play(join(key, "0" * 32))


def test_an_unread_stream_holds_up_its_writer_and_nothing_else(here):
    data = os.urandom(12 * MIB)

    async def story():
        async with gathering(here.relay()) as (mina, joon):
            stream = mina.open_stream("audio", to=joon.id)

            async def write():
                async with stream:
                    await stream.write(data)

            writing = asyncio.create_task(write())
            incoming = await next_event(joon, ew.IncomingStream)
            for _ in range(5):
                await mina.send("still here")
                assert (await next_event(joon, ew.Message)).text == "still here"
            assert (stream._writer.state.sent, writing.done()) == (65_536, False)
            assert (incoming.name, incoming.sender.id) == ("audio", mina.id)
            assert b"".join([piece async for piece in incoming]) == data
            await writing

    play(story())


def test_either_end_cancels_a_stream(here):
    async def story():
        async with gathering(here.relay()) as (mina, joon):
            stream = mina.open_stream("first", to=joon.id)
            (await next_event(joon, ew.IncomingStream)).cancel()
            with failing("cancelled"):
                await stream.write(bytes(MIB))

            stream = mina.open_stream("second", to=joon.id)
            writing = asyncio.create_task(stream.write(bytes(20 * MIB)))
            with failing("cancelled"):
                async for _ in await next_event(joon, ew.IncomingStream):
                    writing.cancel()

    play(story())


def test_a_file_that_is_dropped_or_cancelled_leaves_nothing(here):
    source, inbox = here.folder / "big", here.folder / "inbox"
    source.write_bytes(bytes(20 * MIB))

    async def story():
        async with gathering(here.relay()) as (mina, joon):
            sending = asyncio.create_task(mina.send_file(source, to=joon.id))
            await next_event(joon, ew.IncomingFile)
            with failing("declined"):
                await sending

            sending = asyncio.create_task(mina.send_file(source, to=joon.id))
            file = await next_event(joon, ew.IncomingFile)
            with failing("cancelled"):
                await file.save(inbox, lambda completed, total: sending.cancel())
            assert list(inbox.iterdir()) == []

    play(story())


def test_a_file_that_waits_costs_nothing_while_other_traffic_flows(here):
    source, relay = here.folder / "notes", here.relay()
    source.write_text("notes")

    async def story(number):
        async with gathering(relay) as (mina, joon):
            sends = [asyncio.create_task(mina.send_file(source, to=joon.id)) for _ in range(number)]
            files = [await next_event(joon, ew.IncomingFile) for _ in range(min(number, 512))]
            with counting_lines(counts, number):
                for _ in range(20):
                    await mina.send("hi")
                    await next_event(joon, ew.Message)
            for task in sends:
                task.cancel()
            del files

    counts = {}
    for number in (1, 1000):
        play(story(number))
    assert counts[1000] < 3 * counts[1]


def test_a_file_that_is_replaced_while_it_is_closed_fails(here):
    source, newer, inbox = (here.folder / name for name in ("notes", "newer", "inbox"))
    for path in (source, newer):
        path.write_text(path.name)

    async def story():
        async with gathering(here.relay()) as (mina, joon):
            number = _descriptors.MAX_IDLE + 1
            sends = [asyncio.create_task(mina.send_file(source, to=joon.id)) for _ in range(number)]
            first, *_, last = [await next_event(joon, ew.IncomingFile) for _ in sends]
            newer.replace(source)
            with failing("file"):
                await first.save(inbox)
            assert "replaced" in sends[0].exception().message
            assert (await last.save(inbox)).read_text() == "notes"
            assert len(list(inbox.iterdir())) == 1
            for task in sends:
                task.cancel()

    play(story())


def test_a_draft_is_made_only_when_the_first_bytes_have_come(here):
    source, inbox = here.folder / "notes", here.folder / "inbox"
    source.write_text("notes")

    async def story():
        async with gathering(here.relay()) as (mina, joon):
            sending = asyncio.create_task(mina.send_file(source, to=joon.id))
            saving = asyncio.create_task((await next_event(joon, ew.IncomingFile)).save(inbox))
            await asyncio.sleep(0)
            assert list(inbox.iterdir()) == []
            await asyncio.gather(sending, saving)

    play(story())


def test_a_peer_that_does_not_read_is_given_up_and_both_are_told(here):
    relay = here.relay("discovery: no\nservices: {chat: {open: true, patience: 3s}}")
    texts = [f"{number}".ljust(100_000) for number in range(200)]

    async def story():
        async with gathering(relay) as (mina, idle):
            # On the sender's loop, it could be kept from acknowledging for the patience.
            healthy = here.peer(relay=relay)
            await next_event(mina, ew.Joined)
            for text in texts:
                await mina.send(text)
            await asyncio.to_thread(eventually, lambda: healthy.texts == texts)
            assert (await next_event(mina, ew.Undelivered)).member.id == idle.id
            assert (await next_event(idle, ew.Gap)).member.id == mina.id

    play(story())


def test_a_browser_finds_an_advertiser_sees_it_change_and_loses_it(here):
    options = ew.JoinOptions(relays=[here.relay().address])

    async def story():
        peer = ew.Peer("Jun", info={"stage": "egg"})
        advertiser = await peer.advertise("chat", options)
        async with await ew.Peer("Mina").browse("chat", options) as browser:
            events = aiter(browser.events)
            seen = [await anext(events)]
            peer.set_info({"stage": "hen"})
            seen.append(await anext(events))
            await advertiser.stop()
            seen.append(await anext(events))
        return [(type(event), event.member.info["stage"]) for event in seen]

    expected = [(ew.Found, "egg"), (ew.Changed, "hen"), (ew.Lost, "hen")]
    assert asyncio.run(asyncio.wait_for(story(), TIMEOUT)) == expected


def test_an_invitation_and_a_file_go_each_way_with_swift(here):
    relay, source = here.relay(), here.folder / "slides.pdf"
    source.write_bytes(os.urandom(5 * MIB))
    for number, makers in enumerate(
        [(python_peer, type(here).peer), (type(here).peer, python_peer)]
    ):
        inbox = here.folder / f"inbox{number}"
        inbox.mkdir()
        (inbox / "slides.pdf").write_text("mine")
        host, guest = (m(here, "--private", "--receive-dir", inbox, relay=relay) for m in makers)
        host.event("found", id=guest.id)
        host.send(invite=guest.id, context="please")
        guest.send(decline=guest.event("invitation", context="please")["number"])
        host.event("not_connected", id=guest.id, reason="declined")
        host.send(invite=guest.id, context="pretty please")
        guest.send(accept=guest.event("invitation", context="pretty please")["number"])
        host.event("peer", id=guest.id)

        host.send(file=str(source), name="../slides.pdf")
        host.event("file_sent", to=guest.id)
        [saved] = set(inbox.iterdir()) - {inbox / "slides.pdf"}
        assert guest.event("file")["path"] == str(saved)
        assert filecmp.cmp(saved, source, shallow=False)
        assert (inbox / "slides.pdf").read_text() == "mine"
        guest.finish()
        host.event("left", id=guest.id, reason="left")
        host.finish()
        assert "Traceback" not in host.log + guest.log


def test_nothing_is_lost_or_repeated_when_the_relay_is_killed(here):
    relay = here.relay()
    peers = [python_peer(here, relay=relay), python_peer(here, relay=relay), here.peer(relay=relay)]
    eventually(lambda: all(len(peer.roster) == 2 for peer in peers))
    for burst in range(3):
        lines = [json.dumps({"text": str(burst * 500 + n)}) + "\n" for n in range(500)]
        for peer in peers:
            peer.write("".join(lines).encode())
        if burst < 2:
            relay.kill()
            relay = here.relay(listen=relay.address)
            for peer in peers:
                eventually(lambda p=peer, b=burst: len(p.events("reconnected")) > b)
    eventually(lambda: all(len(peer.texts) >= 3000 for peer in peers))
    for peer in peers:
        heard = peer.events("message")
        for other in {other.id for other in peers} - {peer.id}:
            assert [int(e["text"]) for e in heard if e["from"] == other] == list(range(1500))
        assert peer.events("gap") + peer.events("left") == []
    assert [peer.finish() for peer in peers] == [0, 0, 0]


def test_a_stopping_relay_sends_it_to_a_linked_one(here):
    run("keygen", here.folder / "links.key")
    config = "discovery: no\nlinks: {key_file: links.key, connect: [%s]}"
    first = here.relay(config.replace(", connect: [%s]", ""), state="first")
    second = here.relay(config % f'"{first.address}"', state="second")
    mina, joon = python_peer(here, relay=first), here.peer(relay=second)
    mina.event("peer", id=joon.id)
    first.signal(signal.SIGTERM)
    mina.event("disconnected", reason="shutdown")
    mina.send(text="from the other room")
    assert joon.event("message")["text"] == "from the other room"


def test_it_moves_to_its_first_relay_when_that_returns(here):
    first, second = here.relay(state="first"), here.relay(state="second")
    first.kill()
    mina = python_peer(here, "--relay", first.address, "--relay", second.address)
    mina.event("joined")
    joon = here.peer(relay=here.relay(listen=first.address, state="first"))
    assert joon.event("peer")["id"] == mina.id


def test_it_discovers_a_hosted_relay_and_then_a_daemon(lan):
    [swift_host, daemon_host], laptop = lan.hosts(2), lan.bare_host()
    key = laptop.folder / "chat.key"
    run("keygen", key)
    joon = swift_host.peer("--key-file", key)
    mina = python_peer(laptop, "--key-file", key)
    joon.event("hosting")
    mina.event("peer", id=joon.id)

    config = f"admin: {{listen: 7809}}\nservices: {{chat: {{key_file: {key}}}}}"
    daemon_host.relay(config, listen="0.0.0.0:7808")
    mina.event("reconnected")
    eventually(lambda: mina.id in daemon_host.shell(f"{EIGHTWAY} status --json"))
    mina.send(text="found you")
    assert joon.event("message")["text"] == "found you"
    assert (mina.finish(), mina.log) == (0, "")


def test_it_finds_a_relay_hosted_on_its_own_machine_without_avahi(here):
    joon = here.peer()
    joon.event("hosting")
    assert python_peer(here).event("peer")["id"] == joon.id


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_manuals_example_runs_once_installed(here, source):
    clone, site = here.folder / "clone", here.folder / "site"
    shutil.copytree(PACKAGE, clone / "clients/python")

    def shell(*command):
        subprocess.run(command, cwd=clone, check=True, timeout=TIMEOUT)

    pip = [sys.executable, "-m", "pip", "--disable-pip-version-check", "--no-cache-dir"]
    offline = ["--no-index", "--no-build-isolation", "--no-deps"]
    if source == "wheel":
        shell(*pip, "wheel", *offline, "./clients/python")
        requirement = "eightway-0.2.0-py3-none-any.whl"
    else:
        shell("git", "init", "-q")
        shell("git", "add", ".")
        shell("git", "-c", "user.name=Mina", "-c", "user.email=m@example.com", "commit", "-qm.")
        requirement = f"git+file://{clone}#subdirectory=clients/python"
    shell(*pip, "install", *offline, "--target", site, requirement)
    assert (site / "eightway/py.typed").exists()

    example = re.search("```python\n(.*?)```", (REPOSITORY / "docs/python.md").read_text(), re.S)[1]
    relay = here.relay()
    joon = here.peer("--name", "Joon", path="chat-app", relay=relay)
    mina = here.start("env", f"PYTHONPATH={site}", sys.executable, "-c", example, relay.address)
    joon.event("message", text="Hello, Joon")
    joon.send(text="bye")
    assert (mina.finish(), mina.lines, mina.log) == (0, [b"'Joon': 'bye'\n"], "")

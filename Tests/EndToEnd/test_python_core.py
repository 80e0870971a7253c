"""The Python client's frames and roster, with the test in the place of the relay."""

import dataclasses
import functools
import hmac
import math
from unittest import mock

import pytest
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, utils
from python_client import (
    EGG,
    MINA,
    VECTORS,
    core_with_a_full_window,
    counting_lines,
    decoded,
    failing,
    from_mina,
    member_with,
    other,
    play,
    seated_core,
    told,
)

# isort: split
import eightway as ew
from eightway import _nearby
from eightway._core import handshake, peer_frames, relay_frames, signals, wire
from eightway._core.flow import FLOW
from eightway._core.peer_core import PeerCore
from eightway._core.send_window import MESSAGES, SendWindow
from eightway._core.sender import QueuedSend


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


def send(core, choose=None):
    core.send_queue.messages.append(QueuedSend(MESSAGES, "", None, b"hi", choose=choose))
    core.poll()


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

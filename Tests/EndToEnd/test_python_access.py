"""The Python client's passes, rights, rates, moderation and knocks, against a scripted relay."""

import asyncio
import contextlib
import dataclasses
import time
from unittest import mock

import pytest
from harness import REPOSITORY
from python_client import (
    EGG,
    MINA,
    VECTORS,
    decoded,
    ew,
    failing,
    gathering,
    member_with,
    other,
    play,
    told,
    wire,
)
from test_python_keeping import CAUGHT_UP, answer, entry, mutations, record, start, texts
from test_python_pacing import SEND, SMALL, Client

# isort: split
from eightway import _dialler
from eightway._connection import ConnectionSettings
from eightway._core import handshake, moderation, names, notes, peer_frames, pieces, signals
from eightway._core import relay_frames as frames
from eightway._core.file_requests import Share
from eightway._core.flow import FLOW
from eightway._core.history_reader import HistoryReader, Query
from eightway._core.knocks import OpenInvitation
from eightway._core.moderation import Moderation
from eightway._core.records import EntryID, FileOffer
from eightway._core.wire import array, blob, frame, text, u64, uint

MERGE, CHUNK, MODERATE = 0x13, 0x36, 0x37
PASS_FILE = REPOSITORY / "Tests/Stored/pass-1.txt"
PASS = PASS_FILE.read_text().strip()
CURRENT = wire.KEEPING | wire.PASSES | wire.KNOCKS
PUPIL = ew.Rights("pupil", "Mina", ("7b", "club-*"), ("chat",), 5, 2_000_000, private=False)
MUTED = ew.Rights(topics=(), files=False, muted=True)
JUN = other(1).life


def client_with(flow=SMALL, **rights):
    client = Client(flow=flow, relay_features=CURRENT)
    client.hear(frames.Granted(1, ew.Rights(**rights)))
    told(client.core)
    return client


def rejoin(client, *before_joined, features=CURRENT):
    client.peer.attach(frames.Terms(8, 30), EGG)
    client.hear(frames.Features(features), *before_joined, decoded("joined"))


def hear(session, heard):
    """Adds a frame to those of a real relay."""
    session._driver.uplink._core.handle(heard, time.monotonic())
    session._driver.uplink.changed()


@pytest.fixture
def box(here):
    return here.relay("discovery: false\nservices: {chat: {open: true, keep: true}}")


def test_a_pass_and_its_handshake_match_the_vectors():
    key = ew.ServiceKey.from_file(PASS_FILE)
    assert (key._claims, key._secret) == (VECTORS["pass-claims"], VECTORS["pass-secret"])
    nonce, binding = b"\xaa" * 32, b"\xcc" * 32
    shake = handshake.Handshake(
        "chat", VECTORS["public-key"], key._secret, nonce, binding, key._claims
    )
    assert shake.hello == VECTORS["hello-pass"]
    proof = shake.answer(frames.Challenge(1, b"\xbb" * 32, True), lambda _: b"")
    assert proof.endswith(VECTORS["pass-peer-proof"])
    shake.check(frames.Welcome(VECTORS["pass-relay-proof"], None))


def test_frames_of_passes_match_the_vectors():
    assert decoded("rights") == frames.Granted(1, PUPIL)
    assert peer_frames.moderate(3, 1, moderation.MOVE, MINA.id, "red") == VECTORS["moderate"]
    assert frames.decode(b"\x56\x01" + wire.life(MINA)) == frames.Knock(1, MINA)
    assert frames.decode(b"\x68\x01\x02\x01a\x01b") == frames.Forbidden(1, 2, "a", "b")
    unlimited = bytes([0x55, 1, 0, 0, 0, 1, 0, 0, 1, 1, 0, 0])
    assert frames.decode(unlimited).rights == ew.Rights()


def test_a_pass_that_is_not_whole_is_invalid_and_never_shown():
    for bad in [*(PASS[:end] for end in range(5, len(PASS))), PASS + "00", PASS[:-1] + "알"]:
        with pytest.raises(ew.EightwayError, match=r"^[^0]*not a whole pass[^0]*\(invalid\)$"):
            ew.ServiceKey(bad)
    key = ew.ServiceKey(f" {PASS}\r\n")
    settings = ConnectionSettings("chat", (), frozenset(), key._secret, key._claims)
    shown = repr((settings, ew.JoinOptions(key=key)))
    assert "pupil" not in shown and PASS[-8:] not in shown and repr(key._secret) not in shown


def test_malformed_rights_and_lists_raise_only_protocol_errors():
    for data in mutations(VECTORS["rights"][4:], 2000):
        try:
            frames.decode(data)
        except ew.EightwayError as error:
            assert error.reason == "protocol"
    client, reasons = client_with(moderate=True), set()
    for data in mutations(array([sanction(2), sanction(4)]), 500):
        answer(client, request := start(client, Moderation, moderation.LIST), data)
        reasons.add(request.error and request.error.reason)
        request.cancel()
    assert reasons == {None, "protocol"}


@pytest.mark.parametrize("claims", [b"", b"claims"])
def test_a_pass_holder_does_not_dial_relays_inside_apps(claims):
    dialler = _dialler.Dialler(ConnectionSettings("chat", (), frozenset(), bytes(32), claims), None)
    dialler.discovery.addresses = lambda hosted: [names.Address("app" if hosted else "box", 1)]
    hosts = [address.host for address in dialler._candidates()]
    assert hosts == ["box", "localhost"] + ([] if claims else ["app", "localhost"])


def test_members_show_their_role_and_whether_their_name_is_verified():
    client = Client()
    client.hear(member_with(1, (1, b"pupil")), member_with(1, (1, b"pupil"), (2, u64(7))))
    client.hear(member_with(1))
    shown = [(event.member.role, event.member.verified) for event in told(client.core)]
    assert shown == [("pupil", False), ("pupil", True), (None, False)]


def test_rights_follow_the_first_seat_and_come_again_only_when_they_change():
    client = Client()
    core = client.join()
    client.hear(frames.Granted(core.slot, PUPIL), frames.Joined(core.slot, "1"))
    assert told(core) == [ew.Seated("1"), ew.RightsChanged(PUPIL)]
    client.hear(frames.Granted(core.slot, PUPIL), frames.Granted(core.slot, MUTED))
    assert told(core) == [ew.RightsChanged(MUTED)]

    moved, joined = frames.Ended(core.slot, "moved", ""), frames.Joined(core.slot, "1")
    client.hear(moved, frames.Granted(core.slot, MUTED), joined, moved)
    assert (told(core), core.rights) == ([], MUTED)
    client.hear(joined)
    assert told(core) == [ew.RightsChanged(ew.Rights())]


def test_calls_that_the_rights_rule_out_fail_at_once(box):
    async def story():
        async with gathering(box) as (ours, theirs):
            hear(ours, frames.Granted(1, PUPIL))
            await ours.send("hello", topic="chat")
            with failing("forbidden"):
                ours.open_stream("needs the empty topic", to=theirs.id)
            hear(ours, frames.Granted(1, MUTED))
            assert ours.rights == MUTED
            for call in [
                ours.send("hello", topic="chat"),
                ours.send("hello", reliable=False),
                ours.send("hello", key="k"),
                ours.remove("k"),
                ours.send_file(PASS_FILE, to=theirs.id),
                ours.share(PASS_FILE),
            ]:
                with pytest.raises(ew.EightwayError, match=r"muted.*\(forbidden\)"):
                    await call

    play(story())


def test_dropped_messages_are_an_event_and_fail_one_flush(box):
    async def story():
        async with gathering(box, 1) as [session]:
            hear(session, frames.Forbidden(1, 3, "forbidden", "No."))
            with failing("forbidden"):
                await session.flush()
            await session.flush()
            event = told(session._driver.core)[-1]
            assert (type(event), event.count, event.error.message) == (ew.Forbidden, 3, "No.")

    play(story())


def test_new_rights_fail_only_the_transfers_that_they_rule_out():
    client = client_with()
    stream, file = (client.core.open_transfer(MINA, "x", size) for size in (None, 9))
    share = start(client, Share, FileOffer(1, bytes(32), "x"), 1)
    client.hear(frames.Granted(1, ew.Rights(topics=("chat",))))
    assert (stream.error.reason, file.error, share.error) == ("forbidden", None, None)
    client.hear(frames.Granted(1, MUTED))
    assert file.error.reason == share.error.reason == "forbidden"
    assert [s.id for s in client.signals() if s.kind == signals.ABORT] == [stream.id, file.id]


def counts(client):
    return [len(list(batch.messages())) for batch in client.echo()]


def test_a_rate_allows_a_second_at_once_in_small_batches_and_then_keeps_time():
    client = client_with(messages_per_second=16)
    for _ in range(30):
        client.send(b"x")
    assert counts(client) == [3] * 6
    assert client.peer.deadline == pytest.approx(client.now + 0.125)
    client.now += 0.12
    assert counts(client) == []
    client.now += 0.01
    assert counts(client) == [3]
    client.core.leave(client.now)
    assert counts(client) == []


def test_sessions_share_a_rate_and_a_new_connection_starts_afresh():
    client = client_with(messages_per_second=1)
    second = client.join()
    client.hear(frames.Granted(2, client.core.rights), other(1, slot=2), frames.Joined(2, "1"))
    for core in [client.core, second] * 3:
        client.send(b"x", core=core)
    assert sorted(r.uint() for kind, r in client.written() if kind == SEND) == [1, 2]
    rejoin(client, frames.Granted(1, client.core.rights), decoded("member"))
    assert counts(client) == [1, 1]


@pytest.mark.parametrize("kind", [signals.INVITE, signals.OPEN])
@pytest.mark.parametrize(("rate", "batches"), [(11, [3, 4, 4, 4, 4, 4]), (None, [40])])
def test_an_invite_or_an_open_counts_as_a_message(kind, rate, batches):
    client = client_with(FLOW, messages_per_second=rate)
    for id in range(20):
        for each in (kind, signals.DONE):
            client.core.send_queue.signal(MINA, signals.Signal(each, id))
    assert counts(client) == batches


def test_other_signals_count_as_no_messages_and_a_message_in_pieces_as_one():
    client = client_with(messages_per_second=1)
    for id in range(5):
        client.core.send_queue.signal(MINA, signals.Signal(signals.DONE, id))
    client.send(bytes(600))
    for _ in range(3):
        client.send(b"x")
    assert counts(client) == [5] + [1] * 5 + [1]


def test_an_unreliable_message_waits_for_a_rate_and_is_then_shed():
    client, shed = client_with(bytes_per_second=100), []
    client.core.sender.writer.unreliable.on_shed = shed.append
    client.send_unreliable(bytes(200))
    client.send_unreliable(bytes(200))
    assert (counts(client), shed) == ([1], [])
    client.now += 0.5
    assert (counts(client), shed) == ([], [1])


def test_the_chunks_of_a_share_keep_to_a_rate_of_bytes():
    client = client_with(bytes_per_second=1000)
    share = start(client, Share, FileOffer(9000, bytes(32), "x"), 1)
    client.written()
    client.hear(frames.Stored(share.id, 0))
    share.supply(bytes(9000), 0)
    assert [kind for kind, _ in client.written()] == [CHUNK] * 2


def test_a_sender_is_woken_when_its_rate_allows_and_needs_no_tick(box):
    async def story():
        async with gathering(box) as (ours, _):
            hear(ours, frames.Granted(1, ew.Rights(messages_per_second=20)))
            ours._driver.uplink._timer.cancel()
            began = time.monotonic()
            for _ in range(40):
                await ours.send("x")
            await ours.flush()
            assert time.monotonic() - began >= 0.75

    with mock.patch("eightway._connection.SILENCE", 600):
        play(story())


def sanction(action, name="Mina", when=1000):
    return uint(action) + b"".join(map(text, ["07" * 8, name, "7*", "Ada"])) + uint(when)


def acts(client):
    return [r.take(r.remaining)[1:] for kind, r in client.written() if kind == MODERATE]


def test_moderation_is_made_again_until_it_is_answered_and_never_rests():
    client = client_with(moderate=True)
    kick = start(client, Moderation, moderation.KICK, MINA.id.upper())
    assert acts(client) == [bytes([1, 1]) + text(MINA.id) + text("")]
    rejoin(client, features=wire.PASSES)
    assert len(acts(client)) == 1
    client.hear(frames.Finished(kick.id, "not_kept", ""))
    assert kick.error.reason == "not_kept"


def test_moderation_fails_after_the_grace_or_at_an_old_relay():
    client = client_with(moderate=True)
    client.peer.detach(ew.EightwayError("timeout", ""), client.now)
    first = start(client, Moderation, moderation.LIST)
    client.wait(30)
    assert not first.is_over
    client.wait(1)
    second = start(client, Moderation, moderation.LIST)
    rejoin(client, features=wire.KEEPING)
    assert not acts(client)
    assert (first.error.reason, second.error.reason) == ("unreachable", "unsupported")


def test_a_peer_that_may_not_moderate_is_told_whether_its_role_or_its_relay_is_why():
    for features, reason in [(CURRENT, "forbidden"), (wire.KEEPING, "unsupported")]:
        with failing(reason):
            Client(relay_features=features).core.check_moderation()
    with pytest.raises(ew.EightwayError, match=r"muted.*\(forbidden\)"):
        client_with(moderate=True, muted=True).core.check_moderation()


def test_a_bad_target_or_mesh_is_invalid(box):
    async def story():
        async with gathering(box, 1) as [session]:
            for call in [
                session.kick("07" * 8),
                session.ban("Mina"),
                session.move(MINA.id, "a/b"),
                session.forget(MINA.id),
            ]:
                with failing("invalid"):
                    await call

    play(story())


def scripted(client):
    """A `Session` on that client's core."""
    uplink = mock.Mock(add=lambda *_: client.core)
    return ew.Session(ew._session_driver.SessionDriver(uplink, None, None))


def test_sanctions_are_listed_without_kinds_from_later_versions():
    async def story():
        client = client_with(moderate=True)
        listing = asyncio.create_task(scripted(client).sanctions())
        await asyncio.sleep(0)
        [id] = [r.uint() for kind, r in client.written() if kind == MODERATE]
        listed = array([sanction(2), sanction(9), sanction(4, "", 0)])
        client.hear(frames.Data(id, listed), frames.Finished(id, "", ""))
        ban, mute = await listing
        assert (ban.kind, ban.name, ban.time.timestamp()) == ("ban", "Mina", 1)
        assert mute == ew.Sanction("mute", "07" * 8, None, "7*", "Ada", None)

    play(story())


def test_a_history_tells_what_is_forgotten_and_its_authors_roles():
    async def story():
        client = client_with()
        history = scripted(client).history()
        news = record(2, b"the-id", note=notes.Note(notes.FORGOTTEN)) + text("teacher") + uint(1)
        garbled = entry(3, b"\xff", note=notes.Note(notes.FORGOTTEN))
        answer(client, history._reader, entry(1, b"old"), frame(1, blob(news)), garbled, CAUGHT_UP)
        old, gone, last = [await anext(history) for _ in range(3)]
        assert (old.sender.role, old.sender.verified, last) == (None, False, ew.CaughtUp())
        teacher = dataclasses.replace(old.sender, role="teacher", verified=True)
        assert gone == ew.Forgotten("the-id", teacher, old.time)

    play(story())


def hide(*indexes):
    return frame(7, array(map(uint, indexes)))


def test_hidden_messages_move_the_cursor_unseen_and_only_in_the_very_next_frame():
    client = client_with()
    reader, plain = (start(client, HistoryReader, Query(3)) for _ in range(2))
    cut = pieces.cut(record(4, b"e", b"\0"), 40)
    parts = [frame(2, EntryID(1, 4).encode(), piece) for piece in cut]
    first, second, third = entry(1, b"\0", b"a", b"\0"), entry(2, b"b", b"c"), entry(3, b"d")
    hidden_parts = [hide(1) + part for part in parts]
    answer(client, reader, hide(0, 2, 9), first, second, hide(0), frame(99), third, *hidden_parts)
    answer(client, plain, first, second, third, *parts)
    assert texts(reader) == [b"a", b"b", b"c", b"d", b"e"]
    assert len(texts(plain)) == 8 and str(reader.cursor) == str(plain.cursor)


def test_a_kicked_life_may_be_back_through_another_box():
    client = Client()
    state = client.core.receiver.lanes[4]
    client.deliver(2, next(pieces.cut(bytes(100), 50)))
    client.hear(frames.Left(1, MINA, "kicked", 0, 0))
    assert not state.message.is_empty


def private_client():
    client = Client(relay_features=CURRENT)
    client.core.path = names.JoinPath("chat", names.PRIVATE)
    return client


def admits(client, life):
    client.written()
    client.hear(frames.Knock(1, life))
    merges = [r.take(r.remaining) for kind, r in client.written() if kind == MERGE]
    assert merges in ([], [bytes([1, 1]) + wire.life(life)])
    return bool(merges)


def test_an_invitation_admits_one_life_of_one_peer_while_it_is_open():
    client = private_client()
    assert not admits(client, JUN)
    client.core.knocks.invitations.append(OpenInvitation(JUN.id, client.now + 5))
    knockers = [other(2).life, JUN, JUN._replace(number=99), JUN]
    assert [admits(client, life) for life in knockers] == [False, True, False, True]
    client.now += 5
    assert not admits(client, JUN)


def test_an_accepted_invitation_admits_only_the_life_that_sent_it():
    client = private_client()
    client.core.merging[JUN] = None
    assert admits(client, JUN) and not admits(client, JUN._replace(number=99))


@pytest.mark.parametrize("reason", [None, "timeout", "unknown_service", "left", "kicked"])
@pytest.mark.parametrize("refused", [False, True])
def test_a_member_is_admitted_again_unless_it_chose_to_go_or_was_put_out(reason, refused):
    client = private_client()
    client.hear(frames.Left(1, MINA, "timeout", 0, 0), decoded("member"), decoded("open"))
    if refused:
        client.signal(signals.Signal(signals.REFUSE))
    if reason:
        client.hear(frames.Left(1, MINA, reason, 0, 0))
    assert admits(client, MINA) == (not refused and reason not in ("left", "kicked"))


@pytest.mark.parametrize("refused", [False, True])
def test_a_missing_member_is_asked_to_merge_unless_it_is_refused(refused):
    client = private_client()
    if refused:
        client.signal(signals.Signal(signals.REFUSE))
    rejoin(client)
    client.wait(1)
    assert any(kind == MERGE for kind, _ in client.written()) != refused


@contextlib.asynccontextmanager
async def host_and_guest(box):
    options, host, guest = ew.JoinOptions(relays=[box.address]), ew.Peer("A"), ew.Peer("B")
    async with (
        await guest.advertise("chat", options) as advertiser,
        await host.browse("chat", options) as browser,
        await host.start_session("chat", options) as session,
    ):
        yield session, browser, guest, advertiser


def test_an_invitation_fails_if_the_life_that_knocked_cannot_be_merged(box):
    async def story():
        async with host_and_guest(box) as (session, browser, guest, advertiser):
            slot, life = session._driver.core.slot, wire.Life(guest.id, 1)
            await anext(browser.events)
            inviting = asyncio.create_task(browser.invite(guest.id, to=session, timeout=3))
            await anext(advertiser.invitations)
            hear(session, frames.Knock(slot, life))
            hear(session, frames.Unmerged(slot, life._replace(number=2), "busy", ""))
            await asyncio.sleep(0.05)
            hear(session, frames.Unmerged(slot, life, "full", ""))
            with failing("full"):
                await inviting

    play(story())


def test_an_invitation_is_open_until_its_call_ends(box):
    async def story():
        async with host_and_guest(box) as (session, browser, guest, advertiser):
            knocks, life = session._driver.core.knocks, wire.Life(guest.id, 1)
            await anext(browser.events)
            inviting = asyncio.create_task(browser.invite(guest.id, to=session))
            invitation = await anext(advertiser.invitations)
            assert knocks.admits(life, time.monotonic())
            invitation.decline()
            with failing("declined"):
                await inviting
            assert not knocks.admits(life, time.monotonic())

    play(story())

"""The Python client's history, state and shared files, where the JSON lines do not reach."""

import asyncio
import contextlib
import dataclasses
import hashlib
import importlib
import random
from unittest import mock

import pytest
from harness import REPOSITORY
from python_client import MINA, ew, failing, gathering, next_event, play, told, wire
from test_conformance import Site
from test_python_pacing import SMALL, Client

# isort: split
from eightway._core import notes, pieces
from eightway._core import relay_frames as frames
from eightway._core.cursor import Cursor
from eightway._core.file_requests import Fetch, Share
from eightway._core.history_reader import HistoryReader, Marker, Query
from eightway._core.records import Entry, EntryID, FileOffer
from eightway._core.send_window import MESSAGES, PIECES
from eightway._core.sender import QueuedSend
from eightway._core.state_reader import StateReader
from eightway._core.wire import blob, frame, text, u64, uint
from eightway._kept import time_of

NOTE, READ, FETCH, SHARE, STOP = 0x30, 0x31, 0x32, 0x35, 0x34
GAP, CAUGHT_UP = frame(4, uint(1), uint(1)), frame(5)


@pytest.fixture
def box(here):
    return here.relay("discovery: false\nservices: {chat: {open: true, keep: {topics: [a, b]}}}")


def record(number, *messages, note=notes.FOR_SESSION, log=1, time=1):
    head = u64(time) + uint(log) + uint(number) + uint(0) + wire.life(MINA) + uint(1) + uint(number)
    names = b"".join(map(text, ["Mina", "chat", "lobby", "1"]))
    return head + names + note.encode() + blob(uint(0) + text("a") + b"".join(map(blob, messages)))


def entry(*arguments, **options):
    return frame(1, blob(record(*arguments, **options)))


def value(number, key, data):
    return entry(number, data, note=notes.Note(notes.VALUE, key, number))


def start(client, kind, *arguments, core=None):
    store = (core or client.core).store
    store.start(request := kind(store.channel, *arguments))
    return request


def answer(client, reader, *data):
    """Returns the frames that the client had written by then."""
    written = client.written()
    client.hear(frames.Data(reader.id, b"".join(data)))
    return written


def texts(reader):
    return [item[0].messages[item[1]] for item in iter(reader.next, None)]


async def backlog(history):
    items = []
    async for item in history:
        if isinstance(item, ew.CaughtUp):
            return items
        items.append(item)


def test_a_state_map_follows_writes_and_gives_each_key_once_with_its_latest_value(box):
    async def story():
        async with gathering(box) as (ours, theirs):
            await theirs.send("old", topic="a", key="title")
            await theirs.send("elsewhere", topic="b", key="other")
            await theirs.flush()
            state = await ours.state("a")
            assert state == {"title": b"old"}
            assert (await anext(state.changes)).text == "old"

            for data in ["1", "2"]:
                await state.set("count", data)
            await state.set("brief", b"")
            await state.remove("brief")
            await state.remove("title")
            while "title" in state:
                await asyncio.sleep(0.01)
            changes = [await anext(state.changes) for _ in range(2)]
            assert [(c.key, c.data) for c in changes] == [("count", b"2"), ("title", None)]
            assert changes[1].sender == ew.Author(ours.id, "peer 0", "chat/lobby")
            assert dict(state) == {"count": b"2"}
        assert [change async for change in state.changes] == []

    play(story())


def test_a_state_map_reads_everything_again_after_a_gap():
    client = Client(relay_features=wire.KEEPING)
    state = start(client, StateReader, "a")
    answer(client, state, value(1, "stays", b"1"), value(2, "goes", b"2"), CAUGHT_UP)
    assert [key for key, _ in iter(state.next_change, None)] == ["stays", "goes"]

    answer(client, state, GAP)
    written = answer(client, state, value(1, "stays", b"1"))
    assert [kind for kind, _ in written if kind in (STOP, READ)] == [STOP, READ]
    [request] = [r.take(r.remaining) for kind, r in written if kind == READ]
    assert request.endswith(Cursor().encode_positions() + bytes(3))
    assert state.values.keys() == {"stays", "goes"}
    answer(client, state, CAUGHT_UP)
    assert list(iter(state.next_change, None)) == [("goes", None)]


def test_a_history_has_only_its_topics_and_a_cursor_goes_on_within_a_batch(box):
    async def story():
        async with gathering(box) as (ours, theirs):
            for data in ["a1", "a2", "a3", "b1"]:
                await theirs.send(data, topic=data[0])
            await theirs.flush()
            history = ours.history(topics=["a"])
            first, live = await anext(history), await next_event(ours, ew.Message)
            assert (first.text, first.id) == ("a1", live.id)
            rest = await backlog(ours.history(topics=["a"], after=history.cursor))
            assert [item.text for item in rest] == ["a2", "a3"]
            assert await backlog(history) == rest
            assert await backlog(ours.history(topics=[])) == []

    play(story())


@pytest.mark.parametrize("closes", [False, True])
def test_streams_that_are_dropped_or_closed_free_their_requests(box, closes):
    async def story():
        async with gathering(box, 1) as [session]:
            held = []
            # A connection may have only 256 open.
            for _ in range(260):
                receipts = session.receipts()
                history, state = session.history(), await session.state("a")
                assert await anext(history) == ew.CaughtUp()
                if closes:
                    held += [history, state, receipts]
                    await receipts.aclose()
                    await history.aclose()
                    await state.aclose()
                    assert [item async for item in history] == []

    play(story())


def test_a_share_reports_progress_and_a_saved_file_sends_a_receipt(box, tmp_path):
    content = random.Random(1).randbytes(3_000_000)
    (tmp_path / "handout").write_bytes(content)

    async def story():
        async with gathering(box) as (ours, theirs):
            up, down = [], []
            id = await ours.share(tmp_path / "handout", progress=lambda *both: up.append(both))
            [file] = await backlog(theirs.history())
            path = await file.save(tmp_path / "inbox", lambda *both: down.append(both))
            assert (file.id, path.name, path.read_bytes() == content) == (id, "handout", True)
            for seen in (up, down):
                assert seen == sorted(seen) and seen[0] < seen[-1] == (3_000_000, 3_000_000)
            async with contextlib.aclosing(ours.receipts()) as receipts:
                receipt = await anext(receipts)
            assert (receipt.file_id, receipt.reader.id) == (id, theirs.id)

            file._offer = file._offer._replace(digest=bytes(32))
            with failing("damaged"):
                await file.save(tmp_path / "inbox")
            assert list((tmp_path / "inbox").iterdir()) == [path]

    play(story())


def test_a_write_that_is_not_kept_is_an_event_and_fails_one_flush(box):
    async def story():
        async with gathering(box, 1) as [session]:
            await session.send("v", topic="unlisted", key="k")
            with failing("not_kept"):
                await session.flush()
            await session.flush()
            assert (await next_event(session, ew.NotKept)).count == 1

    play(story())


def test_bad_arguments_and_private_sessions_are_refused(box):
    async def story():
        async with gathering(box, 1) as [session]:
            many = list(map(str, range(65)))
            for bad in [{"topics": "a"}, {"topics": many}, {"last": -1}, {"last": 100_001}]:
                with failing("invalid"):
                    session.history(**bad)
            for bad in [{"to": "mesh"}, {"to": []}, {"reliable": False}]:
                with failing("invalid"):
                    await session.send("v", key="k", **bad)
            state = await session.state("a")
            with failing("invalid"):
                await state.set(None, "v")
            with failing("invalid"):
                await state.remove(None)
        options = ew.JoinOptions(relays=[box.address])
        async with await ew.Peer("Jun").start_session("chat", options) as private:
            for call in [private.state(), private.remove("k"), anext(private.history())]:
                with failing("not_kept"):
                    await call

    play(story())


def test_a_message_has_an_id_only_if_reliable_and_is_still_its_three_fields():
    client = Client()
    client.deliver(MESSAGES, b"one", b"two")
    client.hear(frames.Deliver(4, 0, uint(MESSAGES) + text("") + blob(b"loose")))
    one, two, loose = iter(client.core.inbox.pop, None)
    number = client.core.receiver.highest(MINA)
    assert (two.id, loose.id) == (f"{wire.life(MINA).hex()}-{number}-1", None)
    assert one == ew.Message(one.sender, one.topic, b"one") and len(dataclasses.fields(one)) == 3


def test_an_old_relay_gets_no_notes_and_each_write_is_reported_once():
    client = Client()
    reader = start(client, HistoryReader, Query(3))
    write = QueuedSend(MESSAGES, "a", None, b"v", note=notes.Note(notes.VALUE, "k", 1))
    client.core.send_queue.messages.append(write)
    for _ in range(2):
        assert not {NOTE, READ} & {kind for kind, _ in client.written()}
        client.hear(frames.Ended(1, "moved", ""), frames.Joined(1, "1"))
    reports = [event for event in iter(client.core.inbox.pop, None) if type(event) is ew.NotKept]
    assert [(event.count, event.error.reason) for event in reports] == [(1, "unsupported")]
    with failing("unsupported"):
        reader.next()


def test_a_large_message_goes_in_pieces_even_to_an_empty_session():
    client = Client(flow=SMALL, relay_features=wire.KEEPING)
    client.hear(frames.Left(1, MINA, "left", 0, 0))
    told(client.core)
    large = QueuedSend(MESSAGES, "a", None, bytes(1000), note=notes.FOR_SESSION)
    client.core.send_queue.messages.append(large)
    assert {batch.kind for batch in client.echo()} == {PIECES}


def test_a_reader_skips_what_another_log_gave_and_kinds_that_it_does_not_know():
    client = Client(relay_features=wire.KEEPING)
    reader = start(client, HistoryReader, Query(3))
    unknown = [frame(99), entry(2, b"?", note=notes.Note(9)), entry(3, b"", note=notes.Note(4))]
    answer(client, reader, entry(1, b"a"), entry(1, b"a", b"b", log=2), *unknown, entry(4, b"c"))
    assert texts(reader) == [b"a", b"b", b"c"]


def test_a_large_record_goes_on_from_its_bookmark_after_a_rejoin():
    client, whole = Client(relay_features=wire.KEEPING), record(1, bytes(150))
    reader = start(client, HistoryReader, Query(3))
    first, *rest = [frame(2, EntryID(1, 1).encode(), piece) for piece in pieces.cut(whole, 100)]
    answer(client, reader, first)
    assert reader.next() is None
    client.hear(frames.Ended(1, "moved", ""), frames.Joined(1, "1"))
    [request] = [r for kind, r in answer(client, reader, *rest) if kind == READ]
    assert request.take(request.remaining).endswith(bytes([1, 1, 100]))
    assert texts(reader) == [bytes(150)]


def test_sessions_on_one_connection_have_four_shares_open_between_them():
    client = Client(relay_features=wire.KEEPING)
    second, offer = client.join(), FileOffer(1, hashlib.sha256(b"x").digest(), "x")
    client.hear(frames.Joined(second.slot, "1"))
    shares = [start(client, Share, offer, life, core=second) for life in range(4)]
    client.written()
    start(client, Share, offer, 4)
    assert SHARE not in [kind for kind, _ in client.written()]
    shares[0].cancel()
    assert [kind for kind, _ in client.written()] == [STOP, SHARE]


def test_a_file_that_is_longer_than_its_size_fails_its_fetch():
    client = Client(relay_features=wire.KEEPING)
    fetch = start(client, Fetch, EntryID(1, 1), 3)
    answer(client, fetch, b"four")
    with failing("protocol"):
        fetch.read()


def mutations(data, count):
    dice = random.Random(1)
    for _ in range(count):
        mutated = bytearray(data)
        for _ in range(dice.randint(1, 3)):
            at = dice.randrange(len(mutated))
            mutated[at : at + dice.randint(0, 2)] = dice.randbytes(dice.randint(0, 2))
        yield bytes(mutated)


def test_malformed_history_fails_only_its_own_stream():
    run = wire.life(MINA) + bytes([1, 1, 1])
    parts = [frame(2, bytes([1, 3]), piece) for piece in pieces.cut(record(3, b"large"), 40)]
    offer = entry(4, FileOffer(1, bytes(32), "x").encode(), note=notes.Note(notes.FILE))
    good = [frame(3, bytes([1, 1, 0, 0])), frame(6, run), entry(1, b"a", b"b"), value(2, "k", b"v")]
    client, reasons = Client(relay_features=wire.KEEPING), set()
    for data in mutations(b"".join([*good, *parts, offer, CAUGHT_UP, GAP]), 2000):
        reader, state = start(client, HistoryReader, Query(3)), start(client, StateReader, "a")
        answer(client, reader, data)
        answer(client, state, data)
        try:
            for item in iter(reader.next, None):
                assert isinstance(item, Marker) or item[0].is_known
        except ew.EightwayError as error:
            reasons.add(error.reason)
        assert str(Cursor.parse(str(reader.cursor))) == str(reader.cursor)
        reader.cancel()
        state.cancel()
    assert reasons == {"protocol"} and not client.core.error
    assert time_of(Entry.parse(record(1, b"", time=2**64 - 1))) is None


def test_a_malformed_cursor_is_invalid():
    good = bytes([1, 1, 5, 6, 7, 1]) + wire.life(MINA) + bytes([1, 2, 3])
    assert str(Cursor.parse("ewc1-" + good.hex())) == "ewc1-" + good.hex()
    for bad in ["", "ewc1-", "ewc1-0", "ewc1-알", "ewc2-000000", "ewc1-" + good.hex()[:-2]]:
        with failing("invalid"):
            Cursor.parse(bad)
    for data in mutations(good, 2000):
        try:
            Cursor.parse("ewc1-" + data.hex())
        except ew.EightwayError as error:
            assert error.reason == "invalid"


def requests(client):
    return [kind for kind, _ in client.written() if kind in (READ, FETCH, SHARE)]


def fail_over(client, features):
    client.peer.attach(frames.Terms(8, 30), wire.Info())
    client.hear(frames.Features(features), frames.Joined(1, "1"))


def refuse(client, *refused, reason="not_kept"):
    client.hear(*[frames.Finished(request.id, reason, "") for request in refused])


@pytest.mark.parametrize("cause", ["not_kept", "old relay"])
@pytest.mark.parametrize("waking", ["clock", "joined"])
def test_reads_and_fetches_rest_while_the_relay_does_not_keep(cause, waking):
    client = Client(relay_features=wire.KEEPING)
    reader, state = start(client, HistoryReader, Query(3)), start(client, StateReader, "a")
    fetch = start(client, Fetch, EntryID(1, 1), 4)
    answer(client, reader, entry(1, b"a"))
    answer(client, state, CAUGHT_UP)
    if cause == "not_kept":
        refuse(client, reader, state, fetch)
    else:
        fail_over(client, 0)
    assert not requests(client)
    assert (texts(reader), state.next_change(), fetch.read()) == ([b"a"], None, None)

    if waking == "joined":
        fail_over(client, wire.KEEPING)
    else:
        client.hear(frames.Features(wire.KEEPING), frames.Clock(1))
    assert requests(client) == [READ, READ, FETCH]
    answer(client, reader, entry(2, b"b"))
    answer(client, state, value(3, "k", b"v"))
    answer(client, fetch, b"file")
    assert (texts(reader), list(state.values), fetch.read()) == ([b"b"], ["k"], b"file")


def test_a_new_read_a_share_and_a_fetch_of_an_expired_file_do_not_rest():
    client = Client(relay_features=wire.KEEPING)
    reader, fetch = start(client, HistoryReader, Query(3)), start(client, Fetch, EntryID(1, 1), 4)
    share = start(client, Share, FileOffer(1, bytes(32), "x"), 1)
    client.written()
    refuse(client, reader, share)
    refuse(client, fetch, reason="expired")
    assert [r.error.reason for r in (reader, share, fetch)] == ["not_kept", "not_kept", "expired"]


def test_a_cursor_keeps_its_tail_or_its_lack_of_one():
    head = "ewc1-010105060700"
    for reach in [uint(0), uint(1), bytes([2, 2]) + text("b") + text("a")]:
        whole = head + (text("chat/lobby") + reach).hex()
        assert str(Cursor.parse(whole)) == whole
        with failing("invalid"):
            Cursor.parse(whole[:-2])
    assert str(Cursor.parse(head)) == head


def test_a_cursor_is_for_one_session_and_one_set_of_topics(box):
    async def story():
        peer, options = ew.Peer("Jun"), ew.JoinOptions(relays=[box.address])
        async with (
            await peer.join("Chat/caf\u00e9/red", options) as ours,
            await peer.join("chat/other", options) as other,
        ):
            bare, name = "ewc1-000000", text("chat/caf\u00e9").hex()
            whole, some = ours.history().cursor, ours.history(topics=["a", "b"]).cursor
            assert (whole, some) == (f"{bare}{name}01", f"{bare}{name}020201610162")
            assert ours.history(after=bare).cursor == whole
            ours.history(topics=["b", "a", "b"], after=some)
            ours.history(after=bare + text("chat/cafe\u0301").hex() + "01")
            for session, topics, after in [
                (other, None, whole),
                (ours, [], whole),
                (ours, None, some),
                (ours, ["a"], some),
            ]:
                with pytest.raises(ew.EightwayError, match=r"chat/caf\u00e9.*one session.*invalid"):
                    session.history(topics=topics, after=after)

    play(story())


@pytest.mark.parametrize("kind", ["changes", "receipts"])
def test_a_timeout_does_not_end_a_stream(box, tmp_path, kind):
    (tmp_path / "note").write_text("note")

    async def story():
        async with gathering(box) as (ours, theirs):
            stream = ours.receipts() if kind == "receipts" else (await ours.state("a")).changes
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(anext(stream), 0.05)
            await ours.share(tmp_path / "note")
            [file] = await backlog(theirs.history())
            await file.save(tmp_path / "inbox")
            await theirs.send("v", topic="a", key="k")
            assert await anext(stream, None)

    play(story())


def fail_to_save(site):
    """Returns the status of an example peer whose folder has gone when a file is shared."""
    site.extra = "services: {chat: {key_file: chat.key, keep: true}}\n"
    site.relay()
    inbox, note = site.host.folder / "inbox", site.host.folder / "note"
    inbox.mkdir()
    note.write_text("note")
    reader = site.peer("--history", "--receive-dir", inbox)
    reader.event("caught_up")
    inbox.rmdir()
    inbox.touch()
    site.swift().send(share=str(note))
    reader.event("file_failed", reason="file")
    return reader.finish()


def test_the_example_fails_if_it_cannot_save_a_shared_file(here):
    assert fail_to_save(Site(here, "python")) == 1


@pytest.mark.parametrize(
    ("reason", "holds_cursor", "fails"),
    [("expired", False, True), ("damaged", True, True), ("cancelled", True, False)],
)
def test_the_example_moves_its_cursor_past_only_an_expired_file(
    monkeypatch, reason, holds_cursor, fails
):
    monkeypatch.syspath_prepend(REPOSITORY / "clients/python/examples")
    keeping = importlib.import_module("keeping").Keeping(None, "", "inbox", mock.Mock(), None)
    keeping.unfinished = 1
    file = mock.Mock(save=mock.AsyncMock(side_effect=ew.EightwayError(reason, "")))
    play(keeping.fetch(file, "inbox"))
    assert (bool(keeping.unfinished), keeping.failed) == (holds_cursor, fails)

"""The Python client on weak links: pacing, pieces, signals that resume, and timeouts."""

import asyncio
import dataclasses
import os
from collections import deque
from unittest import mock

import pytest
from python_client import (
    EGG,
    MIB,
    MINA,
    decoded,
    ew,
    failing,
    gathering,
    next_event,
    other,
    play,
    python_peer,
    told,
)
from sites import Sites

# isort: split
from eightway import _dialler
from eightway._connection import Connection, ConnectionSettings
from eightway._core import names, peer_frames, pieces, signals, wire
from eightway._core import relay_frames as frames
from eightway._core.congestion_window import CongestionWindow
from eightway._core.flow import FLOW
from eightway._core.peer_core import PeerCore
from eightway._core.send_window import MESSAGES, PIECES, SIGNALS, Batch
from eightway._core.sender import Flush, QueuedSend
from eightway._core.signal_replay import OutgoingSignals
from eightway._core.signals import CREDIT, DATA, OPEN, RESUME, Signal

MARK, SEND, FLUSH, REUSE, SLICE = 0x08, 0x22, 0x23, 0x25, 0x26
MODERN = dataclasses.replace(decoded("member"), features=peer_frames.FEATURES)
JUN = other(1, features=peer_frames.FEATURES)
SMALL = FLOW._replace(window=4000, batch=512)


class Client:
    """A client's core in a session with Mina. The test is its relay, its app and its clock."""

    def __init__(self, *others, flow=FLOW, relay_features=0, mina=MODERN):
        self.now, self.peer = 100.0, PeerCore("Ada", 9, flow)
        self.peer.attach(frames.Terms(8, 30), EGG)
        self.core = self.join()
        self.hear(frames.Features(relay_features), mina, *others)
        self.hear(decoded("joined"), decoded("open"))
        self.echo()
        told(self.core)

    def join(self):
        return self.peer.join(names.join_path("chat"), 1, wire.Generation(1, 1))

    def hear(self, *heard):
        for frame in heard:
            self.peer.handle(frame, self.now)

    def written(self):
        """The type and a reader of each frame since the last call."""
        buffer = wire.FrameBuffer()
        buffer.feed(b"".join(self.peer.poll(self.now)))
        bodies = iter(lambda: buffer.pop(wire.MAX_FRAME), None)
        return [(body[0], wire.Reader(body[1:])) for body in bodies]

    def echo(self):
        """Answers the marks, and returns the batches that were written with them."""
        batches = []
        for kind, r in self.written():
            if kind == MARK:
                self.hear(frames.Echo(r.uint()))
            elif kind == SEND:
                _, number = r.uint(), r.uint()
                refs = frozenset(r.array(r.uint, 99)) if r.flag() else None
                body = r.blob(wire.MAX_BATCH)
                header = wire.Reader(body)
                batches.append(Batch(number, header.uint(), header.text(255), refs, body))
        return batches

    def signals(self):
        batches = [batch for batch in self.echo() if batch.kind == SIGNALS]
        return [signals.decode(message) for batch in batches for message in batch.messages()]

    def send(self, data, topic="", to=None, core=None):
        core = core or self.core
        core.send_queue.messages.append(QueuedSend(MESSAGES, topic, to and frozenset(to), data))
        core.send_queue.admit()

    def send_unreliable(self, data):
        self.core.sender.send_unreliable(QueuedSend(MESSAGES, "", None, data), self.now)

    def deliver(self, kind, *messages):
        number = self.core.receiver.highest(MINA) + 1
        self.hear(frames.Deliver(4, number, batch_of(kind, *messages)))

    def signal(self, *sent):
        self.deliver(SIGNALS, *map(signals.encode, sent))

    def gap(self):
        self.hear(frames.Open(4, 1, MINA, self.core.receiver.highest(MINA) + 5, False))

    def write(self, out):
        """Writes all that the transfer has room for, and returns how much that was."""
        before = out.sent
        while room := self.core.transfers.room(out, self.now):
            self.core.transfers.wrote(out, room, self.now)
        return out.sent - before

    def wait(self, seconds):
        for _ in range(seconds * 4):
            self.now += 0.25
            self.peer.tick(self.now)


def batch_of(kind, *messages):
    return wire.uint(kind) + wire.text("") + b"".join(map(wire.blob, messages))


def paced():
    """It has been idle for so long that it knows no rate."""
    client = Client(relay_features=wire.PACING)
    client.wait(5)
    client.echo()
    return client


def fill(client, topics=100):
    for topic in range(topics):
        client.send(bytes(1000), str(topic))


def saturate(window, rate, round_trip_at):
    """Returns the share of the rate that the last 100 s used, and their longest queue."""
    answers = deque()
    now = idle_at = arrived = longest_queue = 0
    while now < 200:
        while window.has_room:
            count = window.piece
            window.send(count, now)
            longest_queue = max(longest_queue, idle_at - now) * (now > 100)
            idle_at = max(idle_at, now) + count / rate
            answers.append((idle_at + round_trip_at(idle_at), count))
        at, count = answers.popleft()
        now, arrived = max(now, at), arrived + count * (at > 100)
        window.arrive(count, now)
    return arrived / rate / 100, longest_queue


@pytest.mark.parametrize("jitter", [0, 0.1], ids=["steady", "jittery"])
@pytest.mark.parametrize(("rate", "round_trip"), [(8000, 0.1), (8000, 2), (2_000_000, 0.2)])
def test_the_congestion_window_fills_a_path_and_keeps_its_queue_short(rate, round_trip, jitter):
    window = CongestionWindow(FLOW.slice, FLOW.in_flight)
    used, queue = saturate(window, rate, lambda now: round_trip + jitter * (now * 7 % 1))
    assert used > 0.9 and queue < 2 * round_trip + 1


def test_the_congestion_window_fills_a_path_that_has_become_longer():
    window = CongestionWindow(FLOW.slice, FLOW.in_flight)
    used, _ = saturate(window, 200_000, lambda now: 0.02 if now < 10 else 1)
    assert used > 0.9


def test_a_transfer_fills_a_path_of_several_long_hops():
    client = Client()
    client.core.open_transfer(MINA, "", None)
    used, _ = saturate(client.core.transfers._peers[MINA].congestion, 50_000, lambda now: 8)
    assert used > 0.9


def test_a_mark_is_echoed_ahead_of_any_batch():
    client = paced()
    fill(client)
    client.hear(frames.decode(b"\x4a\x07"))
    assert b"".join(client.peer.poll(client.now)).startswith(wire.frame(0x09, b"\x07"))


def test_batches_wait_for_echoes_but_acknowledgements_do_not():
    client = paced()
    fill(client)
    first = client.written()
    assert 0 < [kind for kind, _ in first].count(SEND) < 10
    client.deliver(MESSAGES, b"hi")
    assert [kind for kind, _ in client.written()] == [0x24]
    client.hear(*(frames.Echo(r.uint()) for kind, r in first if kind == MARK))
    assert SEND in dict(client.written())


def test_a_relay_without_pacing_gets_every_batch_at_once_and_no_mark():
    client = Client()
    fill(client)
    assert [kind for kind, _ in client.written()] == [SEND] * 100


def test_a_probe_goes_by_itself_before_a_large_frame_and_measures_the_round_trip():
    client = paced()
    client.send(bytes(60_000))
    probe, _ = client.peer.poll(client.now)
    assert probe[4] == MARK and len(probe) < 10
    client.now += 0.4
    client.hear(frames.Echo(wire.Reader(probe[5:]).uint()))
    assert 0.3 < client.peer.outbox.round_trip < 0.41


def test_a_session_with_bulk_does_not_starve_another():
    client = paced()
    chat = client.join()
    client.hear(dataclasses.replace(MODERN, slot=2), frames.Joined(2, "red"))
    client.send(bytes(MIB))
    client.echo()
    client.send(b"hi", "chat", core=chat)
    assert client.echo()[0].topic == "chat"


def test_flush_follows_the_last_batch_that_the_app_waits_for():
    client, kinds = paced(), []
    fill(client)
    client.core.sender.extend(Flush(0))
    while written := client.written():
        client.hear(*(frames.Echo(r.uint()) for kind, r in written if kind == MARK))
        kinds += [kind for kind, _ in written if kind != MARK]
    assert kinds == [SEND] * 100 + [FLUSH]


def test_an_allowance_that_comes_before_joined_holds_until_the_next_join():
    client = Client()
    fill(client)
    for allow, count in [([frames.Allow(1, 3000)], 2), ([], 100)]:
        client.core.join()
        client.hear(*allow, MODERN, decoded("joined"))
        assert len(client.echo()) == count


def test_a_life_that_leaves_writes_its_batches_without_waiting_for_echoes():
    client = paced()
    fill(client)
    client.core.leave(client.now)
    assert [kind for kind, _ in client.written() if kind != MARK] == [SEND] * 100 + [0x11]


def test_an_unreliable_message_waits_briefly_for_room_and_is_then_shed():
    client, shed = paced(), []
    client.core.sender.writer.unreliable.on_shed = shed.append
    fill(client)
    marks = [frames.Echo(r.uint()) for kind, r in client.written() if kind == MARK]
    client.send_unreliable(b"stale")
    client.now += 0.2
    client.send_unreliable(b"fresh")
    client.now += 0.2
    assert client.echo() == []
    client.hear(*marks)
    unreliable = [list(batch.messages()) for batch in client.echo() if not batch.number]
    assert (unreliable, shed) == ([[b"fresh"]], [1])


def test_an_unreliable_message_that_waits_does_not_go_to_the_next_holder_of_a_ref():
    client = Client()
    client.core.sender.send_unreliable(QueuedSend(MESSAGES, "", frozenset([MINA]), b"psst"), 100)
    client.hear(decoded("left"), JUN)
    assert client.echo() == []


@pytest.mark.parametrize("pause", [0, 2], ids=["in time", "late"])
def test_a_large_unreliable_message_goes_in_slices_and_the_rest_is_shed_once_it_is_late(pause):
    client, parts = paced(), []
    client.send_unreliable(bytes(100_000))
    for _ in range(100):
        for kind, r in client.written():
            if kind == MARK:
                client.hear(frames.Echo(r.uint()))
            elif kind == SLICE:
                _slot, _everyone, _offset, _total = (r.uint() for _ in range(4))
                parts.append(r.blob(wire.MAX_BATCH))
        client.now += pause
    assert parts and (b"".join(parts) == batch_of(MESSAGES, bytes(100_000))) == (not pause)


def test_batches_that_the_relay_still_holds_are_not_written_again_but_for_placeholders():
    client = Client(JUN)
    client.send(b"slow", to=[JUN.life])
    for topic in "abc":
        client.send(b"text", topic, to=[MINA])
    client.echo()
    client.hear(frames.Release(1, 2))
    client.core.join()
    client.hear(MODERN, JUN, frames.decode(b"\x52\x01\x03red\x01\x03"))
    kinds = [kind for kind, _ in client.written() if kind in (SEND, REUSE)]
    assert kinds == [REUSE, SEND, REUSE, SEND]


def slices(number, data):
    header = b"\x66\x04" + wire.uint(number)
    return [frames.decode(header + piece) for piece in pieces.cut(batch_of(MESSAGES, data), 10)]


def messages(client):
    return [event.data for event in told(client.core) if isinstance(event, ew.Message)]


def test_reliable_and_unreliable_slices_are_put_together_apart():
    client = Client()
    for pair in zip(slices(300, b"r" * 25), slices(0, b"u" * 25), strict=True):
        client.hear(*pair)
    assert (messages(client), client.core.receiver.highest(MINA)) == ([b"r" * 25, b"u" * 25], 300)


def test_slices_end_with_their_lane():
    client, (first, *rest) = Client(), slices(300, bytes(25))
    client.hear(first, decoded("open"), *rest)
    assert messages(client) == []


@pytest.mark.parametrize("piece", [b"\x00\x05\x00", b"\x04\x05\x02ab"], ids=["empty", "outside"])
def test_a_slice_that_is_no_part_of_its_whole_is_a_protocol_error(piece):
    with failing("protocol"):
        frames.decode(b"\x66\x04\x01" + piece)


def test_a_released_batch_frees_its_room_and_goes_to_nobody_after_a_rejoin():
    client = Client(JUN)
    client.send(b"slow", to=[JUN.life])
    client.send(b"early", "topic", to=[MINA])
    client.send(bytes(50_000), to=[MINA])
    client.echo()
    client.hear(frames.decode(b"\x67\x01\x03"), frames.Release(1, 3), frames.Release(1, 99))
    assert client.core.sender.window.cost < 1000
    client.core.join()
    client.hear(MODERN, JUN, decoded("joined"))
    *_, placeholder = client.echo()
    assert (placeholder.number, placeholder.refs, placeholder.body) == (3, set(), b"\x01\x00\x00")
    client.hear(frames.Left(1, MINA, "left", 0, 0))
    assert [type(event) for event in told(client.core)] == [ew.Left]


def test_a_large_message_goes_in_pieces_to_those_who_take_them_and_counts_once():
    client, data = Client(other(2)), os.urandom(70_000)
    client.send(data)
    *parts, whole = client.echo()
    assert [(batch.kind, batch.refs) for batch in parts] == [(PIECES, {0})] * 5
    assert [m for batch in parts for m in batch.messages()] == list(pieces.cut(data, 16_000))
    assert (whole.refs, list(whole.messages())) == ({1}, [data])
    client.hear(frames.Confirm(1, 2), frames.Left(1, MINA, "left", 0, 0))
    assert told(client.core)[0].count == 1


def test_pieces_that_overfill_the_window_are_written_as_confirmations_make_room():
    client = Client(flow=SMALL)
    client.send(bytes(3900))
    first = client.echo()
    assert sum(batch.cost for batch in first) <= SMALL.window < client.core.sender.window.cost
    client.hear(frames.Confirm(1, 1))
    assert [batch.number for batch in client.echo()] == [len(first) + 1]


@pytest.mark.parametrize("leaves", [False, True], ids=["stays", "returns"])
def test_resume_holds_for_a_life_through_a_relay_that_does_not_pass_it_on(leaves):
    client = Client()
    client.hear(*[decoded("left")] * leaves, decoded("member"))
    client.send(bytes(70_000))
    assert {batch.kind for batch in client.echo()} == {PIECES}


@pytest.mark.parametrize(
    ("between", "arrives"),
    [
        pytest.param(lambda client: client.hear(decoded("open")), True, id="a new lane"),
        pytest.param(
            lambda client: client.hear(decoded("left"), MODERN, decoded("open")),
            True,
            id="a return",
        ),
        pytest.param(Client.gap, False, id="a gap"),
        pytest.param(
            lambda client: client.deliver(PIECES, b"\x09\x14\x01x"), False, id="a stray piece"
        ),
    ],
)
def test_an_unfinished_message_outlasts_a_connection_but_not_a_loss(between, arrives):
    client, (first, last) = Client(), pieces.cut(b"x" * 20, 10)
    client.deliver(PIECES, first)
    between(client)
    client.deliver(PIECES, last)
    assert messages(client) == [b"x" * 20] * arrives


def test_a_sender_whose_unfinished_message_was_dropped_returns_with_a_gap():
    records = [other(number) for number in range(17)]
    client, first = Client(*records), next(pieces.cut(bytes(20), 10))
    for record in records:
        client.hear(frames.Open(5, 1, record.life, 0, True))
        client.hear(frames.Deliver(5, 1, batch_of(PIECES, first)))
        client.hear(frames.Left(1, record.life, "timeout", 0, 0))
    for record in records:
        client.hear(record, frames.Open(5, 1, record.life, 0, True))
    gaps = [event.member.id for event in told(client.core) if isinstance(event, ew.Gap)]
    assert gaps == [records[0].life.id]


def give_up_mina(mina=MODERN):
    """She has acknowledged the offer of the first of two streams."""
    client = Client(JUN, flow=SMALL, mina=mina)
    for _ in range(2):
        stream = client.core.open_transfer(MINA, "", None)
        client.echo()
    client.hear(frames.Confirm(1, 1), frames.Stuck(1, MINA, True, 1))
    for _ in range(9):
        client.send(bytes(500), to=[JUN.life])
    client.echo()
    assert client.core.sender.tracks[MINA].floor > 0
    client.hear(frames.Confirm(1, client.core.sender.window.written))
    return client, stream


def test_signals_for_a_peer_that_was_given_up_are_held_and_then_sent_again():
    client, stream = give_up_mina()
    client.core.open_transfer(MINA, "", None)
    assert client.signals() == []
    client.hear(frames.Stuck(1, MINA, False, 1))
    assert client.signals() == [Signal(RESUME, position=1), Signal(OPEN, 2), Signal(OPEN, 3)]
    assert stream.error is None


def test_giving_up_a_peer_without_resume_fails_its_transfers():
    _, stream = give_up_mina(decoded("member"))
    assert stream.error.reason == "undelivered"


def test_a_flush_waits_for_held_signals_for_the_grace_and_they_are_then_lost():
    client, stream = give_up_mina()
    sender = client.core.sender
    sender.flushes.add(flush := Flush(0))
    client.wait(29)
    assert not sender.is_flushed(flush) and stream.error is None
    client.wait(1)
    assert sender.is_flushed(flush) and stream.error.reason == "undelivered"
    client.hear(frames.Stuck(1, MINA, False, 1))
    assert client.signals() == [Signal(RESUME, position=4)]


def test_a_flush_covers_the_signals_that_are_sent_again():
    client, _ = give_up_mina()
    sender = client.core.sender
    sender.flushes.add(flush := Flush(0))
    client.hear(frames.Stuck(1, MINA, False, 1))
    client.echo()
    assert not sender.is_flushed(flush)
    client.hear(frames.Confirm(1, sender.window.latest))
    assert sender.is_flushed(flush)


def test_no_more_than_65536_signals_are_held():
    client, stream = give_up_mina()
    for id in range(65_535):
        client.core.send_queue.signal(MINA, Signal(signals.DONE, id))
    client.echo()
    assert stream.error.reason == "undelivered"


def test_signals_from_before_a_loss_are_not_sent_again_in_the_place_of_those_lost():
    outgoing = OutgoingSignals()
    outgoing.count()
    outgoing.held.append(b"\x09\x02")
    outgoing.lose()
    outgoing.take_back([b"\x09\x01"])
    assert (signals.decode(outgoing.next).position, list(outgoing.held)) == (2, [])


def test_a_peer_that_returns_is_told_how_many_signals_it_should_have_had():
    client = Client()
    client.core.open_transfer(MINA, "", None)
    client.hear(decoded("left"))
    client.core.send_queue.signal(MINA, Signal(signals.DONE, 1))
    client.echo()
    client.hear(MODERN)
    assert client.signals() == [Signal(RESUME, position=3)]


@pytest.mark.parametrize(("topic", "goes_on"), [("", True), ("chat", False)])
def test_a_transfer_outlasts_a_change_of_reach_that_still_carries_signals(topic, goes_on):
    client = Client()
    stream = client.core.open_transfer(MINA, "", None)
    client.echo()
    client.hear(dataclasses.replace(MODERN, reach=frozenset([topic])))
    assert (stream.error is None, Signal(OPEN, 1) in client.signals()) == (goes_on, goes_on)


def incoming_stream():
    client = Client()
    client.signal(Signal(OPEN, 1))
    client.deliver(SIGNALS, b"\x05")
    client.signal(Signal(DATA, 1, data=b"a"))
    return client, told(client.core)[0]


def test_a_stream_goes_on_after_a_gap_without_the_signals_that_it_has_had():
    client, stream = incoming_stream()
    client.gap()
    client.signal(Signal(RESUME, position=2), *(Signal(DATA, 1, data=x) for x in (b"a", b"b")))
    assert (stream.error, stream.buffer) == (None, b"ab")


def test_a_stream_fails_when_signals_are_lost_for_good():
    client, stream = incoming_stream()
    client.signal(Signal(RESUME, position=4))
    assert stream.error.reason == "undelivered"


def test_a_stream_fails_when_its_writer_has_forgotten_this_life():
    client, stream = incoming_stream()
    client.hear(frames.Open(4, 1, MINA, 400, True))
    assert stream.error.reason == "undelivered"


def test_a_transfer_sends_more_as_credits_show_the_rate_but_only_its_share():
    client = Client(JUN)
    ours, theirs = (client.core.open_transfer(life, "", 1 << 30) for life in (MINA, JUN.life))
    theirs.limit, flights = 1 << 30, []
    for turn in range(20):
        client.signal(Signal(CREDIT, ours.id, received=ours.sent, limit=1 << 30))
        if turn == 19:
            client.write(theirs)
        flights.append(client.write(ours))
        client.now += 0.05
    assert flights[0] < 4000
    assert (flights[18] // MIB, flights[19] // MIB) == (3, 2)


def test_the_writer_that_wrote_longest_ago_is_woken_first():
    client, woken = Client(), []
    streams = [client.core.open_transfer(MINA, "", None) for _ in range(2)]
    for stream in streams:
        stream.on_change = lambda id=stream.id: woken.append(id)
        client.write(stream)
    client.signal(Signal(CREDIT, 1, received=streams[0].sent))
    assert woken[:2] == [2, 1]


def test_a_file_that_has_stopped_says_what_it_waits_for():
    client = Client(flow=FLOW._replace(offered_files=1))
    file, queued = (client.core.open_transfer(MINA, "", 2000) for _ in range(2))
    client.core.stalls.files.update({file: None, queued: None})

    def wait_after(seconds):
        client.wait(seconds)
        return file.wait

    assert (wait_after(2), wait_after(1), queued.wait) == (None, "acceptance", "turn")
    client.signal(Signal(CREDIT, 1, limit=1000))
    client.write(file)
    assert (file.wait, wait_after(3)) == (None, "network")
    client.signal(Signal(CREDIT, 1, received=1000, limit=1000))
    # That credit showed a round trip of 3 s.
    assert (file.wait, wait_after(9)) == (None, "receiver")
    client.hear(dataclasses.replace(MODERN, away=True))
    assert wait_after(1) == "peer"
    client.peer.detach(ew.EightwayError("timeout", ""), client.now)
    assert wait_after(1) == "relay"


def test_a_file_on_a_long_path_has_not_stopped_between_its_bursts():
    client = Client()
    file = client.core.open_transfer(MINA, "", MIB)
    client.signal(Signal(CREDIT, 1, limit=MIB))
    client.write(file)
    client.wait(4)
    client.signal(Signal(CREDIT, 1, received=file.sent, limit=MIB))
    client.core.stalls.files[file] = None
    client.wait(9)
    assert file.wait is None
    client.wait(3)
    assert file.wait == "network"


def test_a_file_that_is_being_saved_waits_for_its_turn_or_the_network():
    client = Client(flow=FLOW._replace(accepted_files=1))
    client.signal(Signal(OPEN, 1, size=5), Signal(OPEN, 2, size=5))
    files = told(client.core)
    for file in files:
        client.core.transfers.read(file)
        client.core.stalls.files[file] = None
    client.wait(3)
    assert [file.wait for file in files] == ["network", "turn"]


def test_on_wait_is_told_when_a_file_stops_and_when_it_moves_again(here):
    source = here.folder / "notes"
    source.write_text("notes")

    async def story():
        async with gathering(here.relay()) as (mina, joon):
            waits, saver_waits = asyncio.Queue(), asyncio.Queue()
            sending = asyncio.create_task(
                mina.send_file(source, to=joon.id, on_wait=waits.put_nowait)
            )
            file = await next_event(joon, ew.IncomingFile)
            assert await waits.get() == "acceptance"
            is_readable = asyncio.Event()

            async def read(count):
                await is_readable.wait()
                return b"notes"

            with mock.patch("eightway._files.CachedFile.read", staticmethod(read)):
                saving = asyncio.create_task(file.save(here.folder, on_wait=saver_waits.put_nowait))
                assert (await waits.get(), await saver_waits.get()) == (None, "network")
                is_readable.set()
                await asyncio.gather(sending, saving)
            assert saver_waits.get_nowait() is None

    play(story())


@pytest.mark.parametrize("size", [10, MIB, 2 * MIB], ids=["shorter", "as long", "longer"])
def test_a_file_that_changes_while_it_is_sent_fails_at_both_ends_with_that_cause(here, size):
    source, inbox = here.folder / "draft", here.folder / "inbox"
    source.write_bytes(bytes(MIB))
    os.utime(source, (0, 0))

    def save_over(completed, total):
        if completed:
            source.write_bytes(b"2" * size)

    async def story():
        async with gathering(here.relay()) as (mina, joon):
            sending = asyncio.create_task(mina.send_file(source, to=joon.id, progress=save_over))
            saving = (await next_event(joon, ew.IncomingFile)).save(inbox)
            errors = await asyncio.gather(sending, saving, return_exceptions=True)
            assert set(map(str, errors)) == {"the file was changed while it was sent (file)"}
            assert list(inbox.iterdir()) == []

    play(story())


def test_a_silent_address_is_dialled_afresh_while_the_first_try_may_still_succeed():
    address, tries = names.Address("relay", 1), asyncio.Queue()

    async def connect(_):
        tries.put_nowait(answer := asyncio.Future())
        return await answer

    async def story():
        dialler = _dialler.Dialler(ConnectionSettings("chat", (address,), frozenset(), None), None)
        dialling = asyncio.create_task(dialler._dial(address))
        first = await tries.get()
        second = await tries.get()
        first.set_result("connection")
        assert await dialling == "connection" and "no answer" in dialler.error.message
        await asyncio.sleep(0)
        assert second.cancelled()

    with mock.patch.multiple(_dialler, _connect=connect, REDIAL=0.01, TRIES=1 << 30):
        play(story())


def test_the_silence_limit_follows_the_round_trip_that_echoes_show(here):
    async def story():
        async with gathering(here.relay(), 1) as (mina,):
            uplink = mina._driver.uplink
            with mock.patch("eightway._core.outbox.Outbox.round_trip", 2):
                uplink._handle(frames.Echo(0), uplink._connection)
            assert uplink._connection.silence_limit == 14

    play(story())


def test_a_join_is_not_kept_waiting_by_handshakes_that_begin_after_its_timeout():
    async def story():
        async def hang_up(reader, writer):
            await asyncio.sleep(0.6)
            writer.close()

        async with await asyncio.start_server(hang_up, "127.0.0.1", 0) as server:
            port = server.sockets[0].getsockname()[1]
            # Two names for it, so that some handshake is always under way.
            relays = [f"127.0.0.1:{port}", f"localhost:{port}"]
            with failing("unreachable"):
                await ew.Peer("Mina").join("chat", ew.JoinOptions(relays=relays, timeout=0.5))

    with mock.patch.object(Connection, "is_progressing", property(lambda c: not c.is_closed)):
        play(story())


def test_it_joins_and_stays_connected_over_a_round_trip_of_three_seconds(tmp_path):
    with Sites(tmp_path, round_trip=3) as sites:
        sites.serve("peer")
        near = sites.peer(sites.near)
        far = python_peer(sites.far, "--relay", sites.link.near_address)
        far.event("peer", id=near.id)
        far.send(text="over")
        assert near.event("message")["text"] == "over" and not far.events("disconnected")

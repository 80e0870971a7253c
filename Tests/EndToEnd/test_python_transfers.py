"""The Python client's streams and files, with the test in the place of the relay."""

import pytest
from python_client import (
    MIB,
    MINA,
    core_with_a_full_window,
    decoded,
    from_mina,
    seated_core,
    told,
)

# isort: split
import eightway as ew
from eightway._core import relay_frames, signals, wire
from eightway._core.flow import FLOW
from eightway._core.send_window import MESSAGES
from eightway._core.sender import QueuedSend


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

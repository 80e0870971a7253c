"""Turns what comes down a session's lanes into the app's events and the transfers' signals."""

from typing import TYPE_CHECKING

from . import events, signals
from . import relay_frames as frames
from .batch_reader import assembled, message_events, messages_in
from .errors import EightwayError
from .roster import RosterEntry
from .send_window import MESSAGES, PIECES, SIGNALS
from .signals import Signal
from .wire import Reader

if TYPE_CHECKING:
    from .session_core import SessionCore

# With this many provoked answers waiting, a peer that provokes another is refused.
MAX_PROVOKED = 65_536
PART_LOST = EightwayError("undelivered", "Part was lost.")


class Arrivals:
    def __init__(self, core: "SessionCore") -> None:
        self._core = core

    def open(self, frame: frames.Open, member: RosterEntry) -> None:
        core = self._core
        if core.receiver.open(frame, core.inbox.queued):
            self.gap(member)
        if frame.first and core.receiver.lanes[frame.lane].signals.restarts(frame.floor):
            core.transfers.fail(frame.life, PART_LOST)

    def gap(self, member: RosterEntry) -> None:
        core = self._core
        if not member.refused:
            core.emit(events.Gap(member.snapshot))
            if not member.resumes:
                core.transfers.fail(member.record.life, PART_LOST)

    def deliver(self, lane: int, number: int, batch: bytes, now: float) -> None:
        core = self._core
        state = core.receiver.lanes[lane]
        member, reader = core.roster.members[state.life], Reader(batch)
        if number:
            if not core.receiver.advance(state, number, core.inbox.queued):
                return
        elif core.inbox.size > core.flow.unread:
            return
        try:
            kind, topic = reader.uint(), reader.text(255)
        except EightwayError:
            return  # Dropping the connection would only bring the same batch again.
        # An ID would show the sender's life, which is the way into a private session.
        place = state.life, number if core.may_be_kept else 0
        if kind == MESSAGES and not member.refused:
            messages = message_events(member.snapshot, topic, messages_in(reader), *place)
            core.push(messages, len(batch))
        elif kind == PIECES and number and not member.refused:
            for data in assembled(reader, state):
                core.push(message_events(member.snapshot, topic, [data], *place), len(data))
        elif kind == SIGNALS and number:
            for signal in map(signals.decode, messages_in(reader)):
                if signal and signal.kind == signals.RESUME:
                    if not state.signals.resume(signal.position):
                        core.transfers.fail(state.life, PART_LOST)
                elif state.signals.take() and signal and not member.refused and not core.error:
                    self._signal(member, signal, now)

    def _signal(self, member: RosterEntry, signal: Signal, now: float) -> None:
        core = self._core
        life, provoked = member.record.life, core.send_queue.provoked
        if signal.kind == signals.REFUSE:
            # It has acknowledged everything, and thrown it all away.
            core.departures.report_left(
                member, "refused", discarded=core.sender.sent_since_tracking(life)
            )
            core.roster.refused_by(member)
        elif not core.has_events:
            core.on_invitation_signal(life, signal)
        elif opened := core.transfers.handle(life, member.snapshot, signal, now):
            core.emit(opened, opened.limit + len(opened.name))
        # Signals are never dropped, so this is what bounds those that a peer can cause.
        if MAX_PROVOKED <= provoked < core.send_queue.provoked:
            core.departures.reject(member)

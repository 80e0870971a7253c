"""Turns what comes down a session's lanes into the app's events and the transfers' signals."""

from collections.abc import Callable, Iterator

from . import events, signals
from . import relay_frames as frames
from .batch_reader import assembled, message_events, messages_in
from .errors import EightwayError
from .inbox import Inbox
from .receiver import Receiver
from .roster import Roster, RosterEntry
from .send_window import MESSAGES, PIECES, SIGNALS
from .signals import Signal
from .transfers import Transfers
from .wire import Reader

PART_LOST = EightwayError("undelivered", "Part was lost.")


class Arrivals:
    def __init__(
        self,
        roster: Roster,
        receiver: Receiver,
        inbox: Inbox,
        transfers: Transfers,
        push: Callable[[Iterator[events.Event], int], None],
        on_signal: Callable[[RosterEntry, Signal, float], None],
        *,
        most_unread: int,
        may_be_kept: bool,
    ) -> None:
        self.roster, self.receiver, self.inbox, self.transfers = roster, receiver, inbox, transfers
        self.push, self.on_signal = push, on_signal
        self.most_unread, self.may_be_kept = most_unread, may_be_kept

    def open(self, frame: frames.Open, member: RosterEntry) -> None:
        if self.receiver.open(frame, self.inbox.queued):
            self.gap(member)
        if frame.first and self.receiver.lanes[frame.lane].signals.restarts(frame.floor):
            self.transfers.fail(frame.life, PART_LOST)

    def gap(self, member: RosterEntry) -> None:
        if not member.refused:
            self.push(iter([events.Gap(member.snapshot)]), 0)
            if not member.resumes:
                self.transfers.fail(member.record.life, PART_LOST)

    def deliver(self, lane: int, number: int, batch: bytes, now: float) -> None:
        state = self.receiver.lanes[lane]
        member, reader = self.roster.members[state.life], Reader(batch)
        if number:
            if not self.receiver.advance(state, number, self.inbox.queued):
                return
        elif self.inbox.size > self.most_unread:
            return
        try:
            kind, topic = reader.uint(), reader.text(255)
        except EightwayError:
            return  # Dropping the connection would only bring the same batch again.
        # An ID would show the sender's life, which is the way into a private session.
        place = state.life, number if self.may_be_kept else 0
        if kind == MESSAGES and not member.refused:
            messages = message_events(member.snapshot, topic, messages_in(reader), *place)
            self.push(messages, len(batch))
        elif kind == PIECES and number and not member.refused:
            for data in assembled(reader, state):
                self.push(message_events(member.snapshot, topic, [data], *place), len(data))
        elif kind == SIGNALS and number:
            for signal in map(signals.decode, messages_in(reader)):
                if signal and signal.kind == signals.RESUME:
                    if not state.signals.resume(signal.position):
                        self.transfers.fail(state.life, PART_LOST)
                elif state.signals.take() and signal and not member.refused:
                    self.on_signal(member, signal, now)

"""Ends what a session had with a member that has left or is given up, and tells the app."""

from collections.abc import Callable

from . import events, signals
from .errors import EightwayError
from .knocks import Knocks
from .receiver import Receiver
from .roster import Roster, RosterEntry
from .send_queue import SendQueue
from .sender import Sender
from .signals import Signal
from .transfers import Transfers
from .wire import Life

GIVEN_UP = EightwayError("undelivered", "A stuck peer was given up.")


class Departures:
    def __init__(
        self,
        roster: Roster,
        knocks: Knocks,
        receiver: Receiver,
        sender: Sender,
        send_queue: SendQueue,
        transfers: Transfers,
        emit: Callable[[events.Event], None],
    ) -> None:
        self.roster, self.knocks, self.receiver = roster, knocks, receiver
        self.sender, self.send_queue, self.transfers = sender, send_queue, transfers
        self.emit = emit
        # Whether anything was undelivered since the last flush.
        self.missed = False

    def remove(self, life: Life, reason: str, acked: int = 0) -> None:
        self.report_left(self.roster.members[life], reason, acked)
        self.knocks.departed(life, reason)
        self.roster.remove(life)
        self.receiver.depart(life, may_return=reason != "left")

    def report_left(
        self, member: RosterEntry, reason: str, acked: int = 0, discarded: int = 0
    ) -> None:
        life = member.record.life
        if member.refused:
            self.sender.untrack(life)
            return
        self.transfers.depart(life, EightwayError(reason, "The other peer has left."))
        # The aborts take a number before `untrack`, so that if it returns it sees a gap.
        self.send_queue.admit()
        missed = max(discarded, self.sender.untrack(life, acked))
        self.undelivered(member, missed + self.send_queue.waiting_for(life))
        self.emit(events.Left(member.snapshot, reason))

    def reject(self, member: RosterEntry) -> None:
        life = member.record.life
        self.send_queue.signal(life, Signal(signals.REFUSE))
        self.transfers.depart(life, EightwayError("refused", "The other peer was refused."))
        self.undelivered(member, self.sender.reject(life) + self.send_queue.waiting_for(life))
        self.emit(events.Left(member.snapshot, "refused"))
        self.roster.hide(member)

    def undelivered(self, member: RosterEntry, count: int) -> None:
        if count and not member.refused:
            self.missed = True
            self.emit(events.Undelivered(member.snapshot, count))

    def give_up(self, life: Life) -> None:
        member = self.roster.members[life]
        self.undelivered(member, self.sender.give_up(life))
        if not member.resumes:
            self.transfers.fail(life, GIVEN_UP)

    def drop_signals(self, life: Life) -> None:
        # The member ends its side when it finds them missing, so the aborts are dropped too.
        self.transfers.fail(life, GIVEN_UP)
        self.send_queue.admit()
        self.sender.lose_signals(life)

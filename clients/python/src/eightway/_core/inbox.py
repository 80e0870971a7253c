"""Receiving: lanes, duplicates, gaps, and acknowledgements that keep pace with the app."""

from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass

from . import peer_frames
from .outbox import REMEMBERED
from .relay_frames import Open
from .wire import Life


@dataclass(eq=False)
class Sender:
    life: Life
    highest: int
    ackable: int
    lane: int | None = None


class Inbox:
    def __init__(self) -> None:
        self.lanes: dict[int, Sender] = {}
        self._senders: dict[Life, Sender] = {}
        self._departed: OrderedDict[Life, int] = OrderedDict()
        # Numbers to acknowledge once the app has read near to a position in its backlog.
        self._held: OrderedDict[tuple[int, Life], int] = OrderedDict()
        self._due: set[Sender] = set()

    def open(self, frame: Open, position: int) -> bool:
        """Returns whether there is a gap."""
        sender = self._senders.get(frame.life)
        if sender is None:
            highest = self._departed.pop(frame.life, frame.floor if frame.first else 0)
            sender = self._senders[frame.life] = Sender(frame.life, highest, highest)
        self.unbind(sender.lane)
        sender.lane, self.lanes[frame.lane] = frame.lane, sender
        return self.advance(sender, frame.floor, position)

    def unbind(self, lane: int | None) -> None:
        if lane is not None and lane in self.lanes:
            self.lanes.pop(lane).lane = None

    def unbind_all(self) -> None:
        for lane in list(self.lanes):
            self.unbind(lane)

    def advance(self, sender: Sender, number: int, position: int) -> bool:
        """Returns whether the number is new. Either way it will be acknowledged."""
        if number <= sender.highest:
            self.hurry(sender)
            return False
        sender.highest = self._held[position, sender.life] = number
        return True

    def hurry(self, sender: Sender) -> None:
        self._due.add(sender)

    def highest(self, life: Life) -> int:
        sender = self._senders.get(life)
        return sender.highest if sender else self._departed.get(life, 0)

    def depart(self, life: Life) -> None:
        if sender := self._senders.pop(life, None):
            self.unbind(sender.lane)
            self._departed[life] = sender.highest
            if len(self._departed) > REMEMBERED:
                self._departed.popitem(last=False)

    def take_acks(self, up_to: int) -> Iterator[bytes]:
        while self._held and next(iter(self._held))[0] <= up_to:
            (_, life), number = self._held.popitem(last=False)
            if sender := self._senders.get(life):
                sender.ackable = max(sender.ackable, number)
                self._due.add(sender)
        due, self._due = self._due, set()
        for sender in due:
            if sender.lane is not None:
                yield peer_frames.ack(sender.lane, sender.ackable)

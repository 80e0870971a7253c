"""Receiving: lanes, duplicates, gaps, and acknowledgements that keep pace with the app."""

from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass

from . import peer_frames
from .relay_frames import Open
from .sender import REMEMBERED
from .wire import Life


@dataclass(eq=False)
class ReceiveState:
    """How far one sender's batches have come."""

    life: Life
    highest: int
    ackable: int
    lane: int | None = None


class Receiver:
    def __init__(self) -> None:
        self.lanes: dict[int, ReceiveState] = {}
        self._states: dict[Life, ReceiveState] = {}
        self._departed: OrderedDict[Life, int] = OrderedDict()
        # Numbers to acknowledge once the app has read near to a position in its inbox.
        self._held: OrderedDict[tuple[int, Life], int] = OrderedDict()
        self._due: dict[ReceiveState, None] = {}

    def open(self, frame: Open, position: int) -> bool:
        """Returns whether there is a gap."""
        state = self._states.get(frame.life)
        if state is None:
            highest = self._departed.pop(frame.life, frame.floor if frame.first else 0)
            state = self._states[frame.life] = ReceiveState(frame.life, highest, highest)
        self.unbind(state.lane)
        state.lane, self.lanes[frame.lane] = frame.lane, state
        return self.advance(state, frame.floor, position)

    def unbind(self, lane: int | None) -> None:
        if lane is not None and lane in self.lanes:
            self.lanes.pop(lane).lane = None

    def unbind_all(self) -> None:
        for lane in list(self.lanes):
            self.unbind(lane)

    def advance(self, state: ReceiveState, number: int, position: int) -> bool:
        """Returns whether the number is new. Either way it will be acknowledged."""
        if number <= state.highest:
            self.hurry(state)
            return False
        state.highest = self._held[position, state.life] = number
        return True

    def hurry(self, state: ReceiveState) -> None:
        self._due[state] = None

    def highest(self, life: Life) -> int:
        state = self._states.get(life)
        return state.highest if state else self._departed.get(life, 0)

    def depart(self, life: Life) -> None:
        if state := self._states.pop(life, None):
            self.unbind(state.lane)
            self._departed[life] = state.highest
            if len(self._departed) > REMEMBERED:
                self._departed.popitem(last=False)

    def take_acks(self, up_to: int) -> Iterator[bytes]:
        while self._held and next(iter(self._held))[0] <= up_to:
            (_, life), number = self._held.popitem(last=False)
            if state := self._states.get(life):
                state.ackable = max(state.ackable, number)
                self._due[state] = None
        due, self._due = self._due, {}
        for state in due:
            if state.lane is not None:
                yield peer_frames.ack(state.lane, state.ackable)

"""Receiving: lanes, duplicates, gaps, and acknowledgements that keep pace with the app."""

from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass, field

from . import peer_frames
from .pieces import Reassembly
from .relay_frames import Open, Slice
from .sender import REMEMBERED
from .signal_replay import IncomingSignals
from .wire import Life

# How many senders' unfinished messages are kept after they have gone, in case they return.
KEPT_MESSAGES = 16


@dataclass(eq=False)
class ReceiveState:
    """How far one sender's batches have come."""

    life: Life
    highest: int
    ackable: int
    lane: int | None = None
    signals: IncomingSignals = field(default_factory=IncomingSignals)
    # The message that is coming in pieces. They are acknowledged, so it outlasts a connection.
    message: Reassembly = field(default_factory=Reassembly)
    is_message_lost: bool = False
    # The batches that are coming in slices on its lane, by whether they are reliable.
    slices: dict[bool, Reassembly] = field(default_factory=dict)


class Receiver:
    def __init__(self) -> None:
        self.lanes: dict[int, ReceiveState] = {}
        self._states: dict[Life, ReceiveState] = {}
        self._departed: OrderedDict[Life, ReceiveState] = OrderedDict()
        self._unfinished: OrderedDict[Life, ReceiveState] = OrderedDict()
        # Numbers to acknowledge once the app has read near to a position in its inbox.
        self._held: OrderedDict[tuple[int, Life], int] = OrderedDict()
        self._due: dict[ReceiveState, None] = {}

    def open(self, frame: Open, position: int) -> bool:
        """Returns whether there is a gap."""
        state = self._states.get(frame.life)
        if state is None:
            highest = frame.floor if frame.first else 0
            state = self._departed.pop(frame.life, None) or ReceiveState(frame.life, highest, 0)
            self._states[frame.life], state.ackable = state, state.highest
            self._unfinished.pop(frame.life, None)
        self.unbind(state.lane)
        state.lane, self.lanes[frame.lane] = frame.lane, state
        is_gap = self.advance(state, frame.floor, position) or state.is_message_lost
        if is_gap:
            state.message.clear()
            state.is_message_lost = False
        return is_gap

    def join_slices(self, frame: Slice) -> bytes | None:
        """Returns the batch once it is whole."""
        slices = self.lanes[frame.lane].slices
        return slices.setdefault(frame.number > 0, Reassembly()).add(frame.piece)

    def unbind(self, lane: int | None) -> None:
        if lane is not None and lane in self.lanes:
            state = self.lanes.pop(lane)
            state.lane = None
            state.slices.clear()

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
        state = self._states.get(life) or self._departed.get(life)
        return state.highest if state else 0

    def depart(self, life: Life, may_return: bool) -> None:
        if not (state := self._states.pop(life, None)):
            return
        self.unbind(state.lane)
        self._departed[life] = state
        if len(self._departed) > REMEMBERED:
            self._departed.popitem(last=False)
        if not may_return:
            state.message.clear()
        if not state.message.is_empty:
            self._unfinished[life] = state
        if len(self._unfinished) > KEPT_MESSAGES:
            _, oldest = self._unfinished.popitem(last=False)
            oldest.message.clear()
            oldest.is_message_lost = True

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

"""Counts the signals between two lives, so that streams and files only pause at a gap."""

from collections import deque

from . import signals
from .signals import Signal


class OutgoingSignals:
    """Those for one recipient. When it is given up they are held here, until it moves again."""

    def __init__(self) -> None:
        self.held: deque[bytes] = deque()
        # How many have gone into the window or been lost: the position of the first that is held.
        self._position = 0
        # The position after the last that was lost. Nothing before it can be sent again.
        self._lost_to = 0
        # The recipient must be told the position before any other signal.
        self._needs_position = False

    @property
    def is_pending(self) -> bool:
        """Whether a new signal has to wait behind others."""
        return self._needs_position or bool(self.held)

    @property
    def next(self) -> bytes:
        """The one that is to go into the window, while any is pending."""
        if self._needs_position:
            return signals.encode(Signal(signals.RESUME, position=self._position))
        return self.held[0]

    def count(self) -> None:
        """For a new signal that has gone into the window."""
        self._position += 1

    def advance(self) -> None:
        """`next` has gone into the window."""
        if self._needs_position:
            self._needs_position = False
        else:
            self.held.popleft()
            self._position += 1

    def take_back(self, latest: list[bytes]) -> None:
        """For the last ones that went into the window, which the recipient may not have had."""
        for signal in reversed(latest):
            if signal[0] != signals.RESUME and self._position > self._lost_to:
                self.held.appendleft(signal)
                self._position -= 1

    def lose(self) -> None:
        """The recipient will find that those held are missing."""
        if self.held:
            self._lost_to = self._position = self._position + len(self.held)
            self._needs_position = True
            self.held.clear()

    def floor_changed(self) -> None:
        self._needs_position = bool(self._position or self.held)


class IncomingSignals:
    """Those from one sender. The count tells which of them are repeats."""

    def __init__(self) -> None:
        self._position = self._seen = 0
        self._first_floor: int | None = None

    def restarts(self, first_floor: int) -> bool:
        """Whether the sender has forgotten this life, and so counts from nothing again."""
        known, self._first_floor = self._first_floor, first_floor
        if known == first_floor or (known is None and not self._seen):
            return False
        self._position = self._seen = 0
        return True

    def resume(self, position: int) -> bool:
        """False if some are lost for good."""
        is_whole = position <= self._seen
        self._position, self._seen = position, max(self._seen, position)
        return is_whole

    def take(self) -> bool:
        """Counts one, and returns whether it is new."""
        self._position += 1
        is_new = self._position > self._seen
        self._seen = max(self._seen, self._position)
        return is_new

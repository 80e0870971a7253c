"""The events that the app has not read."""

from collections import deque
from collections.abc import Iterator

from .events import Event

# `pause` stops messages but not changes of roster, so there has to be an end.
LIMIT = 128 << 20
# About what an event with a member's info takes in memory.
EVENT_COST = 1024


class Inbox:
    """`queued` and `read` are running totals of cost, and so positions."""

    def __init__(self) -> None:
        self.queued = self.read = 0
        self._items: deque[tuple[Iterator[Event], int]] = deque()

    @property
    def size(self) -> int:
        return self.queued - self.read

    def push(self, events: Iterator[Event], cost: int) -> None:
        """Takes an iterator, so that a batch of a million empty messages stays as its bytes."""
        self._items.append((events, cost))
        self.queued += cost

    def pop(self) -> Event | None:
        while self._items:
            if event := next(self._items[0][0], None):
                return event
            self.read += self._items.popleft()[1]
        return None

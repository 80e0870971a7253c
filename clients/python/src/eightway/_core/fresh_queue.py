"""Unreliable batches that wait for room. They wait only briefly: one that is late is shed."""

from collections import deque
from collections.abc import Callable

from .send_window import Batch


class FreshQueue:
    def __init__(self, limit: int) -> None:
        # Called with the number of those that are not sent.
        self.on_shed: Callable[[int], None] = lambda count: None
        self._entries: deque[tuple[Batch, float]] = deque()
        self._limit, self._cost = limit, 0
        # How much of the first has gone in slices.
        self.offset = 0

    def __len__(self) -> int:
        return len(self._entries)

    def append(self, batch: Batch, now: float) -> None:
        if self._cost >= self._limit:
            self.on_shed(1)
        else:
            self._entries.append((batch, now))
            self._cost += batch.cost

    @property
    def first(self) -> Batch:
        return self._entries[0][0]

    def advance(self, count: int) -> None:
        """So many more bytes of the first have been sent."""
        self.offset += count
        if self.offset >= len(self.first.body):
            self._drop_first()

    def shed_late(self, now: float, round_trip: float) -> None:
        while self._entries:
            # Room comes back once a round trip. One that is partly sent is worth a longer wait.
            lifetime = 2 if self.offset else 0.3 + min(round_trip, 0.7)
            if now < self._entries[0][1] + lifetime:
                return
            self._drop_first()
            self.on_shed(1)

    def shed_all(self) -> None:
        self.on_shed(len(self._entries))
        self._entries.clear()
        self._cost = self.offset = 0

    def _drop_first(self) -> None:
        batch, _ = self._entries.popleft()
        self._cost, self.offset = self._cost - batch.cost, 0

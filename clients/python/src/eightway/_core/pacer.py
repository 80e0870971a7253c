"""Keeps the queue short on the way to the relay, wherever it would form."""

from .congestion_window import CongestionWindow
from .flow import FlowLimits


class Pacer:
    """A mark follows what is written, and its echo says that all that has arrived."""

    def __init__(self, flow: FlowLimits) -> None:
        self.window = CongestionWindow(flow.slice, flow.in_flight)
        self._slice = flow.slice
        # Marks count the bytes written.
        self._marked = self._unmarked = 0
        self._unmarked_since = 0.0
        # None while a probe is due.
        self._last_probe: float | None = None

    def has_room(self, waiting: int) -> bool:
        """Whether more may join the bytes that are waiting for the next write.

        A write is kept to about a piece, since a TLS record can be read only when it is whole.
        """
        window = self.window
        if waiting >= window.piece:
            return False
        load = window.in_flight + self._unmarked + waiting
        # One frame that is larger than the window would leave the path idle while its echo returns.
        may_overlap = self._last_probe is not None and len(window.departures) == 1
        return load < window.size * (4 if may_overlap else 1)

    def probe(self, count: int, now: float) -> int | None:
        """A mark to write by itself before that many bytes, now and then.

        Large frames alone would never show the round trip of an empty path.
        """
        if self._last_probe is not None or self.window.in_flight or count <= 2 * self._slice:
            return None
        self._last_probe = now
        self._count(0, now)
        return self._mark(now)

    def mark(self, count: int, now: float) -> int | None:
        """Counts a write that is about to be made, and returns the mark to end it with, if any."""
        window, probed = self.window, self._last_probe
        window.age(now)
        if probed is not None and now >= probed + max(2, 8 * window.last_round_trip):
            self._last_probe = None
        self._count(count, now)
        is_due = self._unmarked >= (window.piece if window.in_flight else window.size // 2)
        fills = window.in_flight < window.size <= window.in_flight + self._unmarked
        return self._mark(now) if is_due or fills or not self._marked else None

    def echoed(self, mark: int, now: float) -> None:
        """An echo of no mark that is outstanding is ignored."""
        arrived = mark - (self._marked - self.window.in_flight)
        if arrived > 0 and mark <= self._marked:
            self.window.arrive(arrived, now)

    def _count(self, count: int, now: float) -> None:
        if not self._unmarked:
            self._unmarked_since = now
        self._unmarked += count

    def _mark(self, now: float) -> int:
        count, self._unmarked = self._unmarked + 1, 0
        self.window.send(count, now, self._unmarked_since)
        self._marked += count
        return self._marked

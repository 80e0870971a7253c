"""How much may be on its way over one path."""

import math
from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

# The longest round trip that timeouts and windows allow for, in seconds.
MAX_ROUND_TRIP = 3.0
# In bytes a second, for a path that has not been filled lately: 64 kbit/s.
ASSUMED_RATE = 8000
MAX_DEPARTURES = 256


class Delivered(NamedTuple):
    """How much has arrived, when that was learned, and when the last of it had left."""

    total: int
    arrival: float
    departure: float


class Departure(NamedTuple):
    end: int
    time: float
    # How much was on its way, itself included.
    load: int
    delivered: Delivered


@dataclass
class Period:
    was_full: bool = False
    rate: float = 0
    shortest_trip: float = math.inf


class CongestionWindow:
    """Enough to keep the path busy, and so little more that what follows does not wait long.

    As in BBR, that is the best recent rate of delivery times twice the shortest round trip. One
    late answer changes neither, so jitter is not taken for a queue.
    """

    def __init__(self, slice: int, limit: int, hops: int = 1) -> None:
        # The size, and the part of it that is sent at a time.
        self.size = self.piece = self.in_flight = 0
        # With no queue on the way. None until something has arrived.
        self.round_trip: float | None = None
        self.last_round_trip = self._jitter = self._period_start = 0.0
        self.departures: deque[Departure] = deque()
        self._slice, self._sent = slice, 0
        self._delivered = Delivered(0, 0, 0)
        self._previous, self._current = Period(), Period()
        # Since when it has let only one piece go at a time, to see the round trip with no queue.
        self._draining_since: float | None = None
        self._longest, self._is_bulk = MAX_ROUND_TRIP * hops, False
        self._sharers, self._least, self._most = 1, min(limit, slice * 5 // 2), limit
        self._resize()

    @property
    def has_room(self) -> bool:
        return self.in_flight < self.size

    def share(self, sharers: int, limit: int) -> None:
        """For one of several windows of bulk, whose paths may be the same."""
        self._is_bulk, self._sharers, self._most = True, sharers, limit
        self._least = min(limit, max(self._slice // 4, self._slice * 5 // 2 // sharers))
        self._resize()

    def send(self, count: int, now: float, since: float | None = None) -> None:
        """`since` is when the first of the bytes left, if they left bit by bit."""
        self.age(now)
        if not self.in_flight:
            start = now if since is None else since
            self._delivered = Delivered(self._delivered.total, start, start)
        self._sent += count
        self.in_flight += count
        if len(self.departures) >= MAX_DEPARTURES:
            self.departures.pop()
        self.departures.append(Departure(self._sent, now, self.in_flight, self._delivered))
        self._current.was_full |= not self.has_room

    def arrive(self, count: int, now: float) -> None:
        total = self._delivered.total + count
        departure = self.forget(count)
        if departure is None:
            self._delivered = self._delivered._replace(total=total)
            return
        self.age(now)
        before = departure.delivered
        # Answers that come in a bunch say nothing faster than the pace of sending.
        elapsed = max(now - before.arrival, departure.time - before.departure, 0.001)
        self._current.rate = max(self._current.rate, (total - before.total) / elapsed)
        self._delivered = Delivered(total, now, departure.time)
        self._measure(now - departure.time, departure.load)
        if self._draining_since is not None and departure.time >= self._draining_since:
            self._draining_since, self._period_start = None, now
        self._resize()

    def forget(self, count: int) -> Departure | None:
        """Takes bytes off the way, and returns the last departure that they complete."""
        self.in_flight -= count
        last = None
        while self.departures and self.departures[0].end <= self._sent - self.in_flight:
            last = self.departures.popleft()
        return last

    def age(self, now: float) -> None:
        """Forgets rates that are no longer recent."""
        elapsed = now - self._period_start
        if elapsed < 1 or self._draining_since is not None:
            return
        if elapsed < (length := max(1, 2 * self._horizon)):
            return
        # If every answer is late and the rate falls, the path may have become longer.
        last = self._current
        is_late = last.was_full and self._horizon < last.shortest_trip < math.inf
        if is_late and (last.rate < 0.9 * self._previous.rate or self.size == self._least):
            self._draining_since = now
        self._previous = self._current if elapsed < 2 * length else Period(not self.has_room)
        self._current, self._period_start = Period(not self.has_room), now
        self._resize()

    @property
    def _horizon(self) -> float:
        """How long the window takes to drain. One that is not filled has room for bursts."""
        round_trip = self.round_trip or 0
        if not (self._is_bulk or self._previous.was_full or self._current.was_full):
            return 2 * round_trip + 0.4
        return round_trip + max(round_trip, min(4 * self._jitter, 0.3)) + 0.05

    def _measure(self, trip: float, load: int) -> None:
        self._current.shortest_trip = min(self._current.shortest_trip, trip)
        if self.round_trip is not None:
            self._jitter += (abs(trip - self.last_round_trip) - self._jitter) / 16
        self.last_round_trip = trip
        if self.round_trip is None or trip < self.round_trip:
            self.round_trip = min(trip, self._longest)
        elif load <= self._least:
            # So little is hardly a queue, so the path has become longer.
            unloaded = max(trip * 3 / 4, trip - load / ASSUMED_RATE)
            longer = min(unloaded, 4 * self.round_trip + 0.5, self._longest)
            self.round_trip = max(self.round_trip, longer)

    def _resize(self) -> None:
        rate = max(self._previous.rate, self._current.rate)
        # A low rate is the path's own only if filling the window has made a queue.
        has_queue = self.last_round_trip > 1.5 * (self.round_trip or 0) + 0.05
        if not (self._previous.was_full and has_queue):
            rate = max(rate, ASSUMED_RATE / self._sharers)
        self.size = min(max(int(rate * self._horizon), self._least), self._most)
        if self._draining_since is not None:
            self.size = min(self._slice, self._least)
        self.piece = max(min(self._slice, self.size), self.size // (8 if self._is_bulk else 4))

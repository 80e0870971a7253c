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
LONG_PATH = 0.08


class Delivered(NamedTuple):
    """How much has arrived, when that was learned, and when the last of it had left."""

    total: int
    arrival: float
    departure: float


class Departure(NamedTuple):
    end: int
    length: int
    time: float
    # How much was on its way, itself included.
    load: int
    delivered: Delivered


@dataclass
class Period:
    was_full: bool = False
    rate: float = 0
    shortest_trip: float = math.inf

    def was_over(self, seconds: float) -> bool:
        return seconds < self.shortest_trip < math.inf


class CongestionWindow:
    """Enough to keep the path busy, and so little more that what follows does not wait long.

    As in BBR, that is the best recent rate of delivery times the shortest round trip and a margin.
    One late answer changes neither, so jitter is not taken for a queue. On a long path it grows
    past that only while answers show no queue, since a burst would overflow some router.
    """

    def __init__(self, slice: int, limit: int, hops: int = 1) -> None:
        # The size, and the part of it that is sent at a time.
        self.size = self.piece = self.in_flight = 0
        # With no queue on the way. None until something has arrived.
        self.round_trip: float | None = None
        self.last_round_trip = self._jitter = self._period_start = self._next_drain = 0.0
        self.departures: deque[Departure] = deque()
        self._slice, self._sent = slice, 0
        # By how much the last to arrive was larger than a piece.
        self._excess = 0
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
        self._least = min(limit, max(self._slice // 2, self._slice * 5 // 2 // sharers))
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
        self.departures.append(Departure(self._sent, count, now, self.in_flight, self._delivered))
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
        self._excess = max(0, departure.length - self.piece)
        self._measure(now - departure.time, departure.load)
        if self._draining_since is not None and departure.time >= self._draining_since:
            self._draining_since, self._period_start = None, now
        self._resize(count)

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
        round_trip, margin = self.round_trip or 0, self._margin
        if elapsed < (length := max(1, 3 * round_trip)):
            return
        # If every answer is late and the rate falls, the path may have become longer.
        last, usual = self._current, 2 * round_trip + margin
        is_late = last.was_over(usual if self._previous.was_over(usual) else 2 * usual)
        # A steady queue may be such a path too. Looking costs little if it is short or idle.
        may_look = self.size == self._least or (round_trip < LONG_PATH and self._sharers == 1)
        is_steady = last.was_over(round_trip + 0.6 * margin)
        is_stalled = may_look and is_steady and now >= self._next_drain
        if last.was_full and (is_stalled or (is_late and last.rate < 0.9 * self._previous.rate)):
            self._draining_since, self._next_drain = now, now + 10
        self._previous = self._current if elapsed < 2 * length else Period(not self.has_room)
        self._current, self._period_start = Period(not self.has_room), now
        self._resize()

    @property
    def _margin(self) -> float:
        """The queue that it aims at. The wait behind a slice or two is not jitter."""
        rate = max(self._previous.rate, self._current.rate, ASSUMED_RATE)
        jitter = min(4 * self._jitter - 2 * self._slice / rate, 0.3)
        # The time that a large frame itself takes is no queue.
        own = min(self._excess / rate, 0.5)
        # Here a late answer may mean a busy machine, which smaller pieces would only make busier.
        round_trip = self.round_trip or 0
        leeway = 0.2 if round_trip < LONG_PATH or self._sharers > 1 else 0
        return 0.05 + max(min(round_trip / 4, 0.2), jitter, leeway) + own

    def _measure(self, trip: float, load: int) -> None:
        self._current.shortest_trip = min(self._current.shortest_trip, trip)
        if self.round_trip is not None:
            self._jitter += (abs(trip - self.last_round_trip) - self._jitter) / 16
        self.last_round_trip = trip
        if self.round_trip is None or trip < self.round_trip:
            self.round_trip = min(trip, self._longest)
        elif load <= min(self._least, 1.5 * self._slice):
            # So little is no queue, so the path has become longer. Unasked, it may be a stall.
            most = 4 * self.round_trip + 0.5 if self._draining_since is None else math.inf
            self.round_trip = min(trip, most, self._longest)

    def _resize(self, arrived: int = 0) -> None:
        round_trip, margin = self.round_trip or 0, self._margin
        queue, assumed = self.last_round_trip - round_trip, ASSUMED_RATE / self._sharers
        # A low rate is the path's own only if filling the window has made a queue.
        is_proven = self._previous.was_full and queue > 0.05
        rate = max(self._previous.rate, self._current.rate, 0 if is_proven else assumed)
        # A sender that does not fill it gets room for bursts.
        was_full = self._is_bulk or self._previous.was_full or self._current.was_full
        wanted = rate * (2 * round_trip + (margin if was_full else 0.4))
        if self._is_bulk:
            # Its round trip includes the time that one slice takes, which is no reason for a queue.
            wanted -= min(2 * self._slice, rate * round_trip)
        elif round_trip >= LONG_PATH:
            change = arrived if queue <= 0.6 * margin else -arrived / 4 if queue > margin else 0
            step = max(self.size + arrived, assumed * (2 * round_trip + margin))
            steady = min(rate * (round_trip + margin), step)
            wanted = min(wanted, max(steady, self.size + change))
        self.size = min(max(int(wanted), self._least), self._most)
        if self._draining_since is not None:
            self.size = min(self._slice, self._least)
        parts = 8 if self._is_bulk and self._sharers == 1 else 4
        self.piece = max(min(self._slice, self.size), self.size // parts)
        if round_trip >= LONG_PATH and self._sharers == 1:
            self.piece = min(self.piece, max(self._slice, int(rate / 8)))

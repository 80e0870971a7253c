"""What a reader has had, in a form that every box and every client understands."""

import contextlib
from collections import OrderedDict
from typing import NamedTuple

from . import wire
from .errors import EightwayError
from .names import canonical, invalid
from .records import Entry
from .wire import MAX_UINT, Life, Reader, array, uint

PREFIX = "ewc1-"
MAX_LOGS, MAX_SENDERS, RUNS_PER_SENDER = 16_384, 4096, 16
MAX_TOPICS = 64

# By log, the stamps up to which its messages and its keys have been read.
Positions = dict[int, tuple[int, int]]
# None is all of them.
Topics = tuple[str, ...] | None


def read_positions(r: Reader) -> Positions:
    return dict(r.array(lambda: (r.uint(), (r.uint(), r.uint())), MAX_LOGS))


def encode_topics(topics: Topics) -> bytes:
    return uint(1) if topics is None else uint(2) + array(map(wire.text, topics))


def _as_set(topics: Topics) -> frozenset[str] | None:
    return None if topics is None else frozenset(topics)


def _parse_tail(tail: bytes) -> tuple[str, Topics]:
    r = Reader(tail)
    session, form = r.text(255), r.uint(2)
    topics = r.array(lambda: r.text(255), MAX_TOPICS) if form == 2 else ()
    return session, None if form == 1 else topics


class Run(NamedTuple):
    """All that a sender had kept from batch `first` up to batch `last`, and some of `last`."""

    sender: Life
    first: int
    last: int
    messages: int

    @classmethod
    def read(cls, r: Reader) -> "Run":
        return cls(r.life(), r.uint(), r.uint(), r.uint())

    def encode(self) -> bytes:
        return wire.life(self.sender) + uint(self.first) + uint(self.last) + uint(self.messages)


class Cursor:
    """Positions tell a box where to go on. Runs catch a batch that a failover put in two logs."""

    def __init__(self) -> None:
        # None until a box has said where the reader starts.
        self._positions: Positions | None = None
        # The oldest sender first, and each one's runs by their `first`.
        self._runs: OrderedDict[Life, dict[int, Run]] = OrderedDict()
        # `session:text topics:reach`, or nothing if it does not say what it is for.
        self._tail = b""

    @classmethod
    def parse(cls, text: str) -> "Cursor":
        if text.startswith(PREFIX):
            with contextlib.suppress(ValueError, EightwayError):
                cursor, r = cls(), Reader(bytes.fromhex(text.removeprefix(PREFIX)))
                is_started, positions = r.flag(), read_positions(r)
                cursor._positions = positions if is_started else None
                for run in r.array(lambda: Run.read(r), MAX_SENDERS * RUNS_PER_SENDER):
                    cursor.add(run)
                cursor._tail = r.take(r.remaining)
                if cursor._tail:
                    _parse_tail(cursor._tail)
                return cursor
        raise invalid(f"This is not a whole cursor, which starts with {PREFIX}.")

    def __str__(self) -> str:
        runs = array(run.encode() for runs in self._runs.values() for run in runs.values())
        return PREFIX + (self.encode_positions() + runs + self._tail).hex()

    def bind(self, session: str, topics: Topics) -> None:
        """Positions pass over all that was not asked for, so any other reader would miss that."""
        if self._tail:
            own_session, own_topics = _parse_tail(self._tail)
            is_elsewhere = canonical(own_session) != canonical(session)
            if is_elsewhere or _as_set(own_topics) != _as_set(topics):
                origin = own_session if is_elsewhere else f"{own_session}, with other topics"
                raise invalid(
                    f"This cursor is from {origin}. "
                    "A cursor is for one session and one list of topics."
                )
        self._tail = wire.text(session) + encode_topics(topics)

    def encode_positions(self) -> bytes:
        """`started:bool positions`"""
        logs = sorted((self._positions or {}).items())
        listed = array(uint(log) + uint(messages) + uint(keys) for log, (messages, keys) in logs)
        return uint(self._positions is not None) + listed

    def had(self, entry: Entry) -> int:
        """How many of its messages have been had, from this log or another."""
        runs, number = self._runs.get(entry.sender, {}).values(), entry.number
        covering = (run for run in runs if run.first <= number <= run.last)
        return max((MAX_UINT if number < run.last else run.messages for run in covering), default=0)

    def add(self, run: Run) -> None:
        runs = self._runs.setdefault(run.sender, {})
        runs[run.first] = max(run, runs.get(run.first, run))
        if len(runs) > RUNS_PER_SENDER:
            del runs[next(iter(runs))]
        self._runs.move_to_end(run.sender)
        if len(self._runs) > MAX_SENDERS:
            self._runs.popitem(last=False)

    def take(self, entry: Entry, count: int) -> None:
        """That many of its messages have now been had."""
        if not entry.note.is_keyed:
            self.add(Run(entry.sender, entry.first, entry.number, count))
        if count == len(entry.messages):
            log, stamp = entry.id
            messages, keys = (self._positions or {}).get(log, (0, 0))
            self.move({log: (messages, stamp) if entry.note.is_keyed else (stamp, keys)})

    def move(self, changed: Positions) -> None:
        positions = self._positions = self._positions or {}
        positions.update(changed)
        if len(positions) > MAX_LOGS:
            for log in sorted(positions, key=lambda log: (positions[log][0], log))[:-MAX_LOGS]:
                del positions[log]

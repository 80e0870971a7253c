"""What a sender says of a batch, for a box that keeps it."""

from typing import NamedTuple

from .names import invalid, sized
from .wire import Reader, text, uint

PLAIN, VALUE, REMOVAL, RECEIPT, FILE, FORGOTTEN = range(6)
MAX_KEY = 255
MAX_VERSION = 2**50


def check_key(key: object) -> str:
    if not isinstance(key, str):
        raise invalid("A key must be a string.")
    return sized(key, "The key", 0, MAX_KEY)


class Note(NamedTuple):
    kind: int
    key: str = ""
    # Of the writes to one key, the highest wins.
    version: int = 0

    @classmethod
    def read(cls, reader: Reader) -> "Note":
        return cls(reader.uint(), reader.text(MAX_KEY), reader.uint())

    @property
    def is_keyed(self) -> bool:
        return self.kind in (VALUE, REMOVAL)

    @property
    def is_only_for_box(self) -> bool:
        return self.kind in (REMOVAL, RECEIPT)

    def encode(self) -> bytes:
        return uint(self.kind) + text(self.key) + uint(self.version)


# For messages to the whole session. A box needs it only if their audience lists some.
FOR_SESSION = Note(PLAIN)


class VersionClock:
    """Gives a write a higher version than any seen. The machine's date plays no part."""

    def __init__(self) -> None:
        self._last = 0
        # The boxes' clock less the monotonic one, in milliseconds.
        self._base: int | None = None

    def saw(self, version: int) -> None:
        self._last = max(self._last, min(version, MAX_VERSION))

    def set(self, clock: int, now: float) -> None:
        self.saw(clock)
        self._base = min(clock, MAX_VERSION) - round(now * 1000)

    def next(self, now: float) -> int:
        clock = 0 if self._base is None else self._base + round(now * 1000)
        self._last = max(self._last + 1, clock)
        return self._last

"""Field types and framing."""

from collections.abc import Callable, Iterable, Mapping
from itertools import pairwise
from typing import NamedTuple, TypeVar

from .errors import EightwayError, malformed

T = TypeVar("T")

MAX_UINT = 2**53 - 1
MAX_HANDSHAKE_FRAME = 2048
MAX_FRAME = 4_456_448
MAX_BATCH = 4_195_328
MAX_MESSAGE = 4_194_304
MAX_CERTIFICATE = 8192
MAX_FIELDS, MAX_FIELD_VALUE = 32, 256

# The feature of a client that answers the stream and file signals.
TRANSFERS = 1
# Of a client that puts pieces together, and goes on with its transfers after a gap.
RESUME = 8
# Of a client or a relay that echoes marks, and takes slices and releases.
PACING = 16
# Of a client or a relay that knows the frames for history, state and shared files.
KEEPING = 32
# Of a client or a relay that knows the frames for rights and moderation.
PASSES = 64
# Of a client that is asked before anyone enters a private session through it.
KNOCKS = 128
ROLE_TAG, PASS_TAG, GENERATION_TAG = 1, 2, 64


class Life(NamedTuple):
    """One peer's time in one session, from a join until it leaves."""

    id: str
    number: int


def message_id(sender: Life, number: int, index: int) -> str:
    """Names a message by its batch's number and its place there."""
    return f"{sender.id}{sender.number:016x}-{number}-{index}"


class Generation(NamedTuple):
    """Orders the lives of one `Peer`, which picks a random lineage and numbers its joins from 1."""

    lineage: int
    number: int


def precedes(a: Generation | None, b: Generation | None) -> bool:
    """Whether the first life is known to have begun before the second."""
    return a is not None and b is not None and a.lineage == b.lineage and a.number < b.number


class Info(NamedTuple):
    source: int = 0
    version: int = 0
    pairs: tuple[tuple[str, str], ...] = ()


def uint(value: int) -> bytes:
    out = bytearray()
    while value > 0x7F:
        out.append(value & 0x7F | 0x80)
        value >>= 7
    out.append(value)
    return bytes(out)


def u64(value: int) -> bytes:
    return value.to_bytes(8, "big")


def blob(value: bytes | bytearray) -> bytes:
    return uint(len(value)) + value


def text(value: str) -> bytes:
    return blob(value.encode())


def array(items: Iterable[bytes]) -> bytes:
    encoded = list(items)
    return uint(len(encoded)) + b"".join(encoded)


def life(value: Life) -> bytes:
    return bytes.fromhex(value.id) + u64(value.number)


def info(value: Info) -> bytes:
    pairs = array(text(key) + text(item) for key, item in value.pairs)
    return uint(value.source) + uint(value.version) + pairs


def fields(values: Mapping[int, bytes]) -> bytes:
    return array(uint(tag) + blob(values[tag]) for tag in sorted(values))


def generation(value: Generation) -> bytes:
    return u64(value.lineage) + uint(value.number)


def parse_generation(value: bytes) -> Generation | None:
    """It comes from a peer, unread by the relay, so a malformed one counts as absent."""
    reader = Reader(value)
    try:
        return Generation(reader.u64(), reader.uint())
    except EightwayError:
        return None


def frame(kind: int, *parts: bytes) -> bytes:
    length = 1 + sum(map(len, parts))
    return b"".join((length.to_bytes(4, "big"), bytes([kind]), *parts))


class Reader:
    """Reads fields in order, and raises `protocol` for anything short or past its limit."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._at = 0

    @property
    def remaining(self) -> int:
        return len(self._data) - self._at

    def take(self, count: int) -> bytes:
        if count > self.remaining:
            raise malformed("a field that is cut short")
        self._at += count
        return self._data[self._at - count : self._at]

    def byte(self) -> int:
        return self.take(1)[0]

    def uint(self, limit: int = MAX_UINT) -> int:
        value = 0
        for shift in range(0, 56, 7):
            byte = self.byte()
            value |= (byte & 0x7F) << shift
            if byte < 0x80 and value <= limit:
                return value
            if byte < 0x80:
                break
        raise malformed("a number or a length past its limit")

    def flag(self) -> bool:
        return self.uint(1) == 1

    def u64(self) -> int:
        return int.from_bytes(self.take(8), "big")

    def blob(self, limit: int) -> bytes:
        return self.take(self.uint(limit))

    def text(self, limit: int) -> str:
        try:
            return self.blob(limit).decode()
        except UnicodeDecodeError:
            raise malformed("text that is not UTF-8") from None

    def array(self, item: Callable[[], T], limit: int) -> tuple[T, ...]:
        return tuple(item() for _ in range(self.uint(limit)))

    def life(self) -> Life:
        return Life(self.take(16).hex(), self.u64())

    def info(self) -> Info:
        source, version = self.uint(), self.uint()
        pairs = self.array(lambda: (self.text(255), self.text(255)), 512)
        if sum(len(key) + len(value) for key, value in pairs) > 1024:
            raise malformed("too much info")
        return Info(source, version, pairs)

    def fields(self) -> dict[int, bytes]:
        pairs = self.array(lambda: (self.uint(), self.blob(MAX_FIELD_VALUE)), MAX_FIELDS)
        if any(a >= b for (a, _), (b, _) in pairwise(pairs)):
            raise malformed("fields that are out of order")
        return dict(pairs)


class FrameBuffer:
    """Cuts a byte stream into frames, each without its length."""

    def __init__(self) -> None:
        self._data = bytearray()

    def feed(self, data: bytes) -> None:
        self._data += data

    def pop(self, limit: int) -> bytes | None:
        if len(self._data) < 4:
            return None
        length = int.from_bytes(self._data[:4], "big")
        if not 0 < length <= limit:
            raise malformed(f"a frame of {length} bytes")
        if len(self._data) < 4 + length:
            return None
        body = bytes(self._data[4 : 4 + length])
        del self._data[: 4 + length]
        return body

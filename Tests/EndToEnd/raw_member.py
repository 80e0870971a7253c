"""Members of the service chat that state and send whatever a test gives them."""

import collections
import hashlib
import io
import os
import time
from typing import NamedTuple

from harness import TIMEOUT
from wire import ATTACH, Pass, RawPeer, encode

JOIN, LEAVE, MERGE, TRACK, SEND, FLUSH, SLICE = 0x10, 0x11, 0x13, 0x20, 0x22, 0x23, 0x26
CLOSE, MEMBER, JOINED, ENDED, DELIVER, CONFIRM, ALLOW = 0x43, 0x50, 0x52, 0x53, 0x61, 0x63, 0x65
# Transfers, keeping and passes.
HOLDERS_FEATURES = 1 | 32 | 64


class Record(NamedTuple):
    features: int
    fields: dict[int, bytes]


def read_uint(source: io.BytesIO) -> int:
    [byte] = source.read(1)
    return byte if byte < 128 else byte - 128 + 128 * read_uint(source)


def read_bytes(source: io.BytesIO) -> bytes:
    return source.read(read_uint(source))


def read_failure(source: io.BytesIO) -> tuple[str, str]:
    """The reason and the message."""
    return read_bytes(source).decode(), read_bytes(source).decode()


def batch(topic: str, *messages: bytes | str, kind: int = 0) -> bytes:
    return bytes(encode(kind, topic, *messages))


class RawReader(RawPeer):
    def read(self) -> tuple[int, io.BytesIO]:
        body = io.BytesIO(self._read(int.from_bytes(self._read(4), "big")))
        return body.read(1)[0], body

    def read_to(self, kind: int) -> io.BytesIO:
        """Returns the fields of the next frame of that kind."""
        deadline = time.monotonic() + TIMEOUT
        while True:
            assert time.monotonic() < deadline, f"no frame {kind:#x} came"
            found, body = self.read()
            if found == kind:
                return body


class RawMember(RawReader):
    def __init__(
        self,
        address: str,
        key: bytes,
        features: int,
        fields: dict[int, bytes],
        session: str = "lobby",
    ) -> None:
        super().__init__(address)
        self.id = hashlib.sha256(self.authenticate(key)).hexdigest()[:32]
        self.send(ATTACH, bytearray(8), 1, "Raw", 0, 0, 0, features)
        listed = encode(len(fields), *(part for pair in fields.items() for part in pair))
        self.send(JOIN, 1, bytearray(os.urandom(8)), session, "", "", 0, 0, b"", listed)

    def record_of(self, id: str) -> Record:
        """Reads on to the next `member` frame about that peer."""
        while True:
            body = self.read_to(MEMBER)
            _slot, _reach, life = read_uint(body), read_uint(body), body.read(24)
            if life[:16].hex() == id:
                return _rest_of_record(body)


class RawHolder(RawReader):
    """Holds a pass and ignores its rights. `frames` has all that it has read, but for the type."""

    def __init__(self, address: str, held: Pass, name: str = "Raw", identity=None) -> None:
        super().__init__(address)
        self.frames: dict[int, list[bytes]] = collections.defaultdict(list)
        self.slot = self.number = self.tracks = 0
        public = self.authenticate(held.secret, identity, held.claims, grace=600_000)
        self.id = hashlib.sha256(public).hexdigest()[:32]
        self.send(ATTACH, bytearray(os.urandom(8)), 1, name, 0, 0, 0, HOLDERS_FEATURES)

    def read(self) -> tuple[int, io.BytesIO]:
        kind, body = super().read()
        self.frames[kind].append(body.getvalue()[1:])
        return kind, body

    def join(self, session: str = "lobby", life: bytes | None = None) -> str | None:
        """Takes a new slot, which it uses from then on. Returns the reason if it is refused."""
        self.slot, self.number, self.tracks = self.slot + 1, 0, 0
        self.life = life or os.urandom(8)
        self.send(JOIN, self.slot, bytearray(self.life), session, "", "", 0, 0, b"")
        deadline = time.monotonic() + TIMEOUT
        while time.monotonic() < deadline:
            kind, body = self.read()
            if kind in (JOINED, ENDED) and read_uint(body) == self.slot:
                return read_failure(body)[0] if kind == ENDED else None
        raise AssertionError("the join had no answer")

    def track(self, id: str) -> None:
        """Gives that member the next ref, from 0, whatever reach the relay has stated for it."""
        wanted = bytes.fromhex(id)
        while not (known := [body for body in self.frames[MEMBER] if wanted in body]):
            self.read_to(MEMBER)
        life = known[-1][known[-1].index(wanted) :][:24]
        self.send(TRACK, self.slot, self.tracks, bytearray(life), self.number, 1)
        self.tracks += 1

    def post(self, contents: bytes, refs: list[int] | None = None) -> None:
        """Sends a reliable batch, by default to everyone, and waits for its confirmation."""
        self.number += 1
        audience = [0] if refs is None else [1, len(refs), *refs]
        self.send(SEND, self.slot, self.number, *audience, contents)
        self.send(FLUSH, self.slot)
        while self.read_to(CONFIRM).read() != encode(self.slot, self.number):
            pass

    def sync(self) -> None:
        """Waits until the relay has handled all that came before, by sending a placeholder."""
        self.post(batch("", b"", kind=1), refs=[])


def _rest_of_record(body: io.BytesIO) -> Record:
    _name, _service, _session, _mesh = (read_bytes(body) for _ in range(4))
    _seated, _away, _source, _version, pairs = (read_uint(body) for _ in range(5))
    _info, _certificate = [read_bytes(body) for _ in range(2 * pairs)], read_bytes(body)
    assert body.tell() < len(body.getvalue()), "the record ends at its certificate"
    features, count = read_uint(body), read_uint(body)
    return Record(features, {read_uint(body): read_bytes(body) for _ in range(count)})

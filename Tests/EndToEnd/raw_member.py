"""A member of the service chat that states whatever features and fields a test gives it."""

import hashlib
import io
import os
import time
from typing import NamedTuple

from harness import TIMEOUT
from wire import ATTACH, RawPeer, encode

JOIN, MEMBER, DELIVER, ALLOW = 0x10, 0x50, 0x61, 0x65


class Record(NamedTuple):
    features: int
    fields: dict[int, bytes]


def read_uint(source: io.BytesIO) -> int:
    [byte] = source.read(1)
    return byte if byte < 128 else byte - 128 + 128 * read_uint(source)


def read_bytes(source: io.BytesIO) -> bytes:
    return source.read(read_uint(source))


class RawMember(RawPeer):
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

    def read_to(self, kind: int) -> io.BytesIO:
        """Returns the fields of the next frame of that kind."""
        deadline = time.monotonic() + TIMEOUT
        while True:
            assert time.monotonic() < deadline, f"no frame {kind:#x} came"
            body = io.BytesIO(self._read(int.from_bytes(self._read(4), "big")))
            if body.read(1)[0] == kind:
                return body

    def record_of(self, id: str) -> Record:
        """Reads on to the next `member` frame about that peer."""
        while True:
            body = self.read_to(MEMBER)
            _slot, _reach, life = read_uint(body), read_uint(body), body.read(24)
            if life[:16].hex() == id:
                return _rest_of_record(body)


def _rest_of_record(body: io.BytesIO) -> Record:
    _name, _service, _session, _mesh = (read_bytes(body) for _ in range(4))
    _seated, _away, _source, _version, pairs = (read_uint(body) for _ in range(5))
    _info, _certificate = [read_bytes(body) for _ in range(2 * pairs)], read_bytes(body)
    assert body.tell() < len(body.getvalue()), "the record ends at its certificate"
    features, count = read_uint(body), read_uint(body)
    return Record(features, {read_uint(body): read_bytes(body) for _ in range(count)})

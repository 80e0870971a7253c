"""Parts of something larger: of a message from end to end, or of a batch over one hop."""

from collections.abc import Iterator
from typing import NamedTuple

from .errors import malformed
from .wire import Reader, blob, uint


class Piece(NamedTuple):
    offset: int
    total: int
    part: bytes

    @classmethod
    def read(cls, reader: Reader, limit: int) -> "Piece":
        offset, total = reader.uint(), reader.uint(limit)
        part = reader.blob(total)
        if not part or offset + len(part) > total:
            raise malformed("a piece that lies outside its whole")
        return cls(offset, total, part)


def encode(whole: bytes | bytearray, offset: int, size: int) -> bytes:
    return uint(offset) + uint(len(whole)) + blob(whole[offset : offset + size])


def cut(whole: bytes, size: int) -> Iterator[bytes]:
    return (encode(whole, offset, size) for offset in range(0, len(whole), size))


class Reassembly:
    """Puts pieces together. It grows with what has come, not with what was announced."""

    def __init__(self) -> None:
        self._data, self._total = bytearray(), 0

    @property
    def is_empty(self) -> bool:
        return not self._data

    @property
    def size(self) -> int:
        return len(self._data)

    def clear(self) -> None:
        self._data.clear()

    def add(self, piece: Piece) -> bytes | None:
        """Returns the whole once it has it.

        A first piece starts over, and any other that does not follow on ends what was gathered.
        """
        if (piece.offset, piece.total) != (len(self._data), self._total):
            self.clear()
            if piece.offset:
                return None
        self._total = piece.total
        self._data += piece.part
        if len(self._data) < piece.total:
            return None
        whole = bytes(self._data)
        self.clear()
        return whole

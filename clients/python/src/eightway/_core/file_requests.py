"""The bytes of a shared file, to a box and from one."""

from . import peer_frames
from . import relay_frames as frames
from .errors import malformed
from .records import EntryID, FileOffer
from .store_requests import Download, Request, StoreChannel


class Fetch(Download):
    _may_rest = True

    def __init__(self, channel: StoreChannel, entry: EntryID, size: int) -> None:
        super().__init__(channel)
        self._entry, self._size, self._received = entry, size, 0
        self._chunks: list[bytes] = []

    def read(self) -> bytes | None:
        """All that has come since the last call: None if nothing has, and empty at the end."""
        if data := b"".join(self._chunks):
            self._chunks.clear()
            self._took(len(data))
            return data
        self.check()
        return b"" if self.is_over else None

    def handle(self, frame: frames.Answer) -> None:
        if isinstance(frame, frames.Data):
            if len(frame.part) > self._size - self._received:
                raise malformed("a file that is longer than its size")
            self._arrived(len(frame.part))
            self._chunks.append(frame.part)
            self._received += len(frame.part)
            if self._received == self._size:
                self.end(None)
        super().handle(frame)

    def _opening(self, id: int, slot: int) -> bytes:
        return peer_frames.fetch(id, slot, self._entry.encode(), self._received)


class Share(Request):
    """The box says where to go on, and the app supplies the bytes. `life` is random."""

    def __init__(self, channel: StoreChannel, offer: FileOffer, life: int) -> None:
        super().__init__(channel)
        self.stored = 0
        # What waits for room on the connection.
        self.pending = memoryview(b"")
        self._offer, self._life = offer, life
        # Where `pending` starts. None until the present box has said.
        self._position: int | None = None

    @property
    def wanted(self) -> range:
        """The part of the file that there is room for now."""
        start, window = self._position, self._channel.window
        if start is None or self.pending:
            return range(0)
        return range(start, min(self._offer.size, self.stored + window, start + (window + 1) // 2))

    def supply(self, data: bytes, offset: int) -> None:
        """The bytes are ignored if the box has changed since they were wanted."""
        if self.wanted and offset == self.wanted.start:
            self.pending = memoryview(data)[: len(self.wanted)]

    def next_chunk(self, limit: int) -> bytes:
        if self.id is None or self._position is None:
            return b""
        part, self.pending = bytes(self.pending[:limit]), self.pending[limit:]
        self._position += len(part)
        if not self.pending:
            self.on_change()
        return peer_frames.chunk(self.id, part)

    def handle(self, frame: frames.Answer) -> None:
        if isinstance(frame, frames.Stored):
            if frame.offset > (self._offer.size if self._position is None else self._position):
                raise malformed("word that more is stored than was sent")
            self.stored = frame.offset
            if self._position is None:
                self._position = frame.offset
        super().handle(frame)

    def forget(self) -> None:
        self._position, self.pending = None, memoryview(b"")
        super().forget()

    def _opening(self, id: int, slot: int) -> bytes:
        return peer_frames.share(id, slot, self._life, self._offer.encode())

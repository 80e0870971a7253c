"""The frames for one connection, cut into writes and followed by marks."""

from . import peer_frames
from .flow import FlowLimits
from .pacer import Pacer


class Outbox:
    def __init__(self, flow: FlowLimits) -> None:
        # None unless the relay echoes marks.
        self.pacer: Pacer | None = None
        self._flow = flow
        self._frames: list[bytes] = []
        self._size = 0

    @property
    def round_trip(self) -> float | None:
        return self.pacer.window.round_trip if self.pacer else None

    @property
    def piece(self) -> int | None:
        return self.pacer.window.piece if self.pacer else None

    @property
    def has_room(self) -> bool:
        """For a batch. Other frames never wait."""
        return self.pacer is None or self.pacer.has_room(self._size)

    def start_pacing(self) -> None:
        self.pacer = self.pacer or Pacer(self._flow)

    def add(self, frames: bytes) -> None:
        self._frames.append(frames)
        self._size += len(frames)

    def take(self, now: float) -> list[bytes]:
        """Each is to be written by itself, so that it has a TLS record of its own."""
        writes = []
        if self.pacer:
            if mark := self.pacer.probe(self._size, now):
                writes.append(peer_frames.mark(mark))
            if mark := self.pacer.mark(self._size, now):
                self.add(peer_frames.mark(mark))
        if self._size:
            writes.append(b"".join(self._frames))
        self._frames, self._size = [], 0
        return writes

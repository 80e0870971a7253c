"""Chooses a life's next batch for the connection."""

from collections.abc import Callable

from . import peer_frames, pieces
from .fresh_queue import FreshQueue
from .send_window import SIGNALS, Batch, SendWindow
from .signals import counts_as_message


class BatchWriter:
    """Reliable and unreliable batches take turns. `flush` follows those that the app waits for."""

    def __init__(self, slot: int, window: SendWindow) -> None:
        self.unreliable = FreshQueue(window.flow.congestion)
        self.flush_to = 0
        # Whether the relay takes notes, and what to call for a write to a key if it does not.
        self.takes_notes = False
        self.on_unsupported: Callable[[], None] = lambda: None
        self._last_unsupported = 0
        self._slot, self._window = slot, window
        self._flushed = 0
        # The batches that the relay has from the last connection.
        self._held = range(0)
        self._was_reliable = False
        # The messages and the bytes of the frame that `next_batch` last gave, as rates count them.
        self.last_charge = 0, 0

    @property
    def is_idle(self) -> bool:
        return not (self.unreliable or self._window.has_writable or self.flush_to > self._settled)

    @property
    def _settled(self) -> int:
        """Batches up to here need no `flush`."""
        return max(self._flushed, self._window.confirmed)

    def rewind(self, held: range) -> None:
        self._flushed, self._held = 0, held
        self._window.rewind()

    def next_batch(self, is_congested: bool = False, piece: int | None = None) -> bytes:
        """A frame, or nothing. Unreliable ones wait while the connection is congested.

        `piece` is how much the pacing sends at a time.
        """
        has_unreliable = bool(self.unreliable) and not is_congested
        batch = None if has_unreliable and self._was_reliable else self._window.take_writable()
        if batch is None and not has_unreliable:
            return b""
        self._was_reliable = batch is not None
        if batch is None:
            return self._next_unreliable(piece)
        note = self._note(batch)
        # The relay may not know of a release, so a placeholder is always written out.
        if batch.number in self._held and batch.addressees:
            self.last_charge = 0, 0
            return note + peer_frames.reuse(self._slot, batch.number)
        self.last_charge = self._messages_in(batch), len(batch.body)
        return note + peer_frames.send(self._slot, batch.number, batch.refs, batch.body)

    def flush_frame(self) -> bytes:
        """Nothing until those batches are written, or as many of them as the relay allows."""
        window = self._window
        if self._settled >= min(self.flush_to, window.written):
            return b""
        if window.written < self.flush_to and window.has_writable:
            return b""
        self._flushed = window.written
        return peer_frames.flush(self._slot)

    def _messages_in(self, batch: Batch) -> int:
        if batch.kind != SIGNALS:
            return batch.count
        # Counted afresh, since the batch may be older than the rate.
        has_rate = self._window.messages_per_batch is not None
        return sum(map(counts_as_message, batch.messages())) if has_rate else 0

    def _note(self, batch: Batch) -> bytes:
        if not batch.note:
            return b""
        if self.takes_notes:
            return peer_frames.note(self._slot, batch.note.encode())
        if batch.note.is_keyed and batch.count and batch.number > self._last_unsupported:
            self._last_unsupported = batch.number
            self.on_unsupported()
        return b""

    def _next_unreliable(self, piece: int | None) -> bytes:
        batch, offset, flow = self.unreliable.first, self.unreliable.offset, self._window.flow
        count = len(batch.body) - offset
        # A little over a piece is not worth cutting.
        if piece and count > 1.25 * max(piece, flow.slice):
            count = min(piece, flow.piece)
        self.unreliable.advance(count)
        # With its last slice, so that the others do not wait for the rate of messages.
        self.last_charge = int(offset + count == len(batch.body)), count
        if count == len(batch.body):
            return peer_frames.send(self._slot, 0, batch.refs, batch.body)
        return peer_frames.slice(self._slot, batch.refs, pieces.encode(batch.body, offset, count))

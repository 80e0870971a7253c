"""Requests to a box's store, and what those on one connection share."""

from collections.abc import Callable
from itertools import count

from . import peer_frames
from . import relay_frames as frames
from .errors import EightwayError, malformed
from .flow import FlowLimits
from .notes import VersionClock
from .wire import MAX_FRAME

MAX_WINDOW = 1 << 20
CANCELLED = EightwayError("cancelled", "The request was cancelled.")
UNSUPPORTED = EightwayError("unsupported", "The relay is too old to keep anything.")
NEVER_KEPT = EightwayError("not_kept", "A private session is never kept.")


class StoreChannel:
    """The requests that are open on the connection, whichever session made them."""

    def __init__(self, flow: FlowLimits) -> None:
        # How much a box may send ahead of the app, or be sent ahead of its disk.
        self.window = min(MAX_WINDOW, flow.acknowledged_ahead)
        # Whether the relay has the features `keeping` and `passes`.
        self.is_supported = self.has_passes = False
        self.versions = VersionClock()
        self.open: dict[int, Request] = {}
        self.ids = count(1)
        # One queue for all sessions, so that a share never overtakes the `stop` that made room.
        self.frames: list[bytes] = []

    def handle(self, frame: frames.Answer) -> None:
        if request := self.open.get(frame.id):
            try:
                request.handle(frame)
            except EightwayError as error:
                request.end(error)
            request.on_change()

    def take_frames(self) -> bytes:
        data = b"".join(self.frames)
        self.frames.clear()
        return data


class Request:
    """A read, fetch, share or act of moderation. Each new box is asked for what remains of it."""

    # Whether it outlasts a relay that does not keep.
    _may_rest = False

    def __init__(self, channel: StoreChannel) -> None:
        self.error: EightwayError | None = None
        self.is_over = False
        # Whether it waits for a sign that the relay may keep again.
        self.is_resting = False
        # On the present connection.
        self.id: int | None = None
        self.on_change: Callable[[], None] = lambda: None
        self._channel = channel

    def make(self, slot: int) -> None:
        self.id = next(self._channel.ids)
        self._channel.open[self.id] = self
        self._channel.frames.append(self._opening(self.id, slot))

    def handle(self, frame: frames.Answer) -> None:
        if isinstance(frame, frames.Finished):
            self.forget()
            if frame.reason == "not_kept":
                self.refuse(EightwayError(frame.reason, frame.message))
            else:
                self.end(EightwayError(frame.reason, frame.message) if frame.reason else None)

    def refuse(self, error: EightwayError) -> None:
        """The present relay does not keep, though a later one may."""
        if self._may_rest:
            self.is_resting = True
        else:
            self.end(error)

    def check(self) -> None:
        if self.error:
            raise self.error._copy()

    def forget(self) -> None:
        """For when the box has forgotten it, or is about to."""
        if self.id is not None:
            del self._channel.open[self.id]
        self.id = None

    def stop(self) -> None:
        """Unless it is over, it is then made again."""
        if self.id is not None:
            self._channel.frames.append(peer_frames.stop(self.id))
        self.forget()

    def end(self, error: EightwayError | None) -> None:
        if not self.is_over:
            self.error, self.is_over = error, True
            self.stop()
            self.on_change()

    def cancel(self) -> None:
        self.end(CANCELLED)

    def _opening(self, id: int, slot: int) -> bytes:
        raise NotImplementedError


class Download(Request):
    """A request whose answer is `data`, which comes only as fast as the app takes it."""

    # What the app has yet to take, and what it has taken since the last `more`.
    _buffered = _taken = 0

    def make(self, slot: int) -> None:
        super().make(slot)
        self._grant(max(0, self._channel.window - self._buffered))

    def _arrived(self, count: int) -> None:
        self._buffered += count
        if self._buffered > 2 * MAX_FRAME:
            raise malformed("more data than there was room for")

    def _took(self, count: int) -> None:
        self._buffered -= count
        self._taken += count
        if self._taken >= self._channel.window // 4:
            self._grant(self._taken)

    def _grant(self, count: int) -> None:
        self._taken = 0
        if self.id is not None:
            self._channel.frames.append(peer_frames.more(self.id, count))

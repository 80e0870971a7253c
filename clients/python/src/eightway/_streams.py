"""Streams of bytes between two peers."""

import asyncio
from collections.abc import AsyncIterator
from functools import partial

from ._core import signals
from ._core.errors import EightwayError
from ._core.events import Event
from ._core.names import invalid, sized
from ._core.outbox import Pending
from ._core.replay import SIGNALS
from ._core.transfers import Incoming
from ._seat import Seat

CANCELLED = EightwayError("cancelled", "The transfer was cancelled.")
DECLINED = EightwayError("declined", "The transfer was declined.")


class Writer:
    """The writing end of a stream or a file."""

    def __init__(self, seat: Seat, to: str, name: str, size: int | None) -> None:
        sized(name, "The name", 0, signals.MAX_NAME)
        self.seat = seat
        self.state = seat.core.transfers.open(seat.signal_target(to), name, size)
        seat.uplink.changed()

    def check(self) -> None:
        if self.state.error:
            raise self.state.error._copy()

    async def write(self, data: bytes) -> None:
        out, core, at = self.state, self.seat.core, 0
        self.check()
        while at < len(data):
            await self.seat.until(lambda: out.error or core.transfers.room(out) > 0)
            self.check()
            piece = data[at : at + core.transfers.room(out)]
            at += len(piece)
            out.sent += len(piece)
            message = signals.encode(signals.Signal(signals.DATA, out.id, data=piece))
            pending = Pending(SIGNALS, "", frozenset([out.life]), message)
            await self.seat.submit(core.outbox.bulk, pending, lambda: out.error)
            self.check()

    def end(self, digest: bytes) -> None:
        self.check()
        self.seat.core.transfers.end(self.state, digest)
        self.seat.uplink.changed()

    def abort(self, error: EightwayError = CANCELLED) -> None:
        self.seat.core.transfers.abort(self.state, error)
        self.seat.uplink.changed()


class Reading(Event):
    """The reading end of a stream or a file."""

    def __init__(self, seat: Seat, state: Incoming) -> None:
        self.sender, self.name = state.sender, state.name
        self._seat, self._state = seat, state
        seat.on_release(self, partial(seat.core.transfers.reject, state, DECLINED))

    async def _read(self) -> bytes:
        state = self._state
        while True:
            data = self._seat.core.transfers.read(state)
            self._seat.uplink.changed()
            if data:
                return data
            if state.error:
                raise state.error._copy()
            if state.digest is not None:
                return b""
            await self._seat.until(lambda: state.buffer or state.error or state.digest is not None)

    def _reject(self, error: EightwayError) -> None:
        self._seat.core.transfers.reject(self._state, error)
        self._seat.uplink.changed()


class OutgoingStream:
    """From `Session.open_stream`. `async with` closes it, or cancels it on an exception."""

    def __init__(self, writer: Writer) -> None:
        self._writer, self._turn = writer, asyncio.Lock()
        writer.seat.on_release(self, writer.abort)

    async def write(self, data: bytes) -> None:
        """Waits while the reader is 4 MiB behind. Cancelling it cancels the stream."""
        async with self._turn:
            if self._writer.state.done:
                raise invalid("The stream is closed.")
            try:
                await self._writer.write(bytes(data))
            except asyncio.CancelledError:
                self.cancel()  # Part may have gone, so the rest would have a hole.
                raise

    async def close(self) -> None:
        """Ends the stream after what was written. Raises if it has failed."""
        async with self._turn:
            if not self._writer.state.done:
                self._writer.end(b"")

    def cancel(self) -> None:
        """Fails the stream at both ends, with `cancelled`."""
        self._writer.abort()

    async def __aenter__(self) -> "OutgoingStream":
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:
            await self.close()
        else:
            self.cancel()


class IncomingStream(Reading):
    """An event: `sender` has opened a stream called `name`. Read it with `async for`."""

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while data := await self._read():
            yield data

    def cancel(self) -> None:
        """Fails the stream at both ends, with `cancelled`."""
        self._reject(CANCELLED)

    def decline(self, message: str = DECLINED.message) -> None:
        """Turns it down, as letting go of it does, and tells the sender why."""
        self._reject(EightwayError("declined", message))

"""Streams of bytes between two peers."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Callable, Iterator
from functools import partial

from ._core import signals
from ._core.errors import EightwayError
from ._core.events import Event
from ._core.names import invalid, sized
from ._core.send_window import SIGNALS
from ._core.sender import QueuedSend
from ._core.transfers import Incoming, Transfer, Wait
from ._session_driver import SessionDriver

CANCELLED = EightwayError("cancelled", "The transfer was cancelled.")
DECLINED = EightwayError("declined", "The transfer was declined.")


# Called with what a file that has stopped waits for, and with None when it moves again.
OnWait = Callable[[Wait | None], object]


class Changes:
    """Lets a transfer's task wait for news of it, and tells the app why it waits."""

    def __init__(self, driver: SessionDriver, state: Transfer) -> None:
        self._stalls, self._state = driver.core.stalls, state
        self._event = asyncio.Event()
        self._on_wait: OnWait | None = None
        self._reported: Wait | None = None
        state.on_change = self._event.set

    @contextlib.contextmanager
    def reported_to(self, on_wait: OnWait | None) -> Iterator[None]:
        self._on_wait = on_wait
        if on_wait:
            self._stalls.files[self._state] = None
        try:
            yield
        finally:
            self._stalls.files.pop(self._state, None)

    def report(self) -> None:
        """To be called in the app's task, so that what the callback raises goes to the app."""
        if self._on_wait and self._reported != self._state.wait and not self._state.error:
            self._reported = self._state.wait
            self._on_wait(self._reported)

    async def next(self) -> None:
        self._event.clear()
        self.report()
        await self._event.wait()


class TransferWriter:
    """The writing end of a stream or a file."""

    def __init__(self, driver: SessionDriver, to: str, name: str, size: int | None) -> None:
        sized(name, "The name", 0, signals.MAX_NAME)
        self.driver = driver
        self.state = driver.core.open_transfer(driver.signal_target(to), name, size)
        self.changes = Changes(driver, self.state)
        driver.uplink.changed()

    def check(self) -> None:
        if self.state.error:
            raise self.state.error._copy()

    async def until(self, condition: Callable[[], object]) -> None:
        """Raises if the transfer fails first, as it does when the seat is lost."""
        while not (self.state.error or condition()):
            await self.changes.next()
        self.changes.report()
        self.check()

    async def write(self, data: bytes) -> None:
        out, core, at = self.state, self.driver.core, 0
        self.check()
        while at < len(data):
            if not (room := core.transfers.room(out, time.monotonic())):
                await self.changes.next()
                self.check()
                continue
            piece = data[at : at + room]
            at += len(piece)
            core.transfers.wrote(out, len(piece), time.monotonic())
            message = signals.encode(signals.Signal(signals.DATA, out.id, data=piece))
            pending = QueuedSend(SIGNALS, "", frozenset([out.life]), message)
            await self.driver.submit(core.send_queue.bulk, pending, self._has_failed)
            self.check()

    def _has_failed(self) -> bool:
        self.changes.report()
        return self.state.error is not None

    def end(self, digest: bytes) -> None:
        self.check()
        self.driver.core.transfers.end(self.state, digest)
        self.driver.uplink.changed()

    def abort(self, error: EightwayError = CANCELLED) -> None:
        self.driver.core.transfers.abort(self.state, error)
        self.driver.uplink.changed()


class TransferReader(Event):
    """The reading end of a stream or a file."""

    def __init__(self, driver: SessionDriver, state: Incoming) -> None:
        self.sender, self.name = state.sender, state.name
        self._driver, self._state = driver, state
        self._changes = Changes(driver, state)
        driver.on_release(self, partial(driver.core.transfers.reject, state, DECLINED))

    async def _read(self) -> bytes:
        state = self._state
        while True:
            data = self._driver.core.transfers.read(state)
            self._driver.uplink.changed()
            self._changes.report()
            if data:
                return data
            if state.error:
                raise state.error._copy()
            if state.digest is not None:
                return b""
            await self._changes.next()

    def _reject(self, error: EightwayError) -> None:
        self._driver.core.transfers.reject(self._state, error)
        self._driver.uplink.changed()


class OutgoingStream:
    """From `Session.open_stream`. `async with` closes it, or cancels it on an exception."""

    def __init__(self, writer: TransferWriter) -> None:
        self._writer, self._turn = writer, asyncio.Lock()
        writer.driver.on_release(self, writer.abort)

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


class IncomingStream(TransferReader):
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

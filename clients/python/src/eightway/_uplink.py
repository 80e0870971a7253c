"""Keeps the sessions of one route connected to some relay."""

import asyncio
import secrets
import time
from collections.abc import Callable
from itertools import count

from ._connection import Connection, Route, closed
from ._core import peer_frames
from ._core import relay_frames as frames
from ._core.errors import EightwayError
from ._core.names import Place
from ._core.replay import WINDOW
from ._core.session import SessionCore
from ._core.wire import Info
from ._dialer import RETRY, Dialer
from ._keys import Identity

TICK, PING = 0.25, 1.5
MAX_SESSIONS = 64
CONGESTED = 1 << 20


class Uplink:
    def __init__(
        self, route: Route, identity: Identity, name: str, info: Callable[[], Info]
    ) -> None:
        self.loop = asyncio.get_running_loop()
        self.dialer = Dialer(route, identity)
        self.closed = False
        self._name, self._info = name, info
        self._cores: dict[int, SessionCore] = {}
        # Slots that have sent `leave`, and wait for `ended`.
        self._parting: set[int] = set()
        self._connection: Connection | None = None
        self._run, self._numbers, self._slots = secrets.randbits(64), count(1), count(1)
        self._waiters: set[asyncio.Future[None]] = set()
        self._poll_due = False
        self._last_write = 0.0
        self._tasks = [asyncio.create_task(self._stay_connected())]
        if self.dialer.discovery:
            self._tasks.append(asyncio.create_task(self.dialer.discovery.run()))
        self._timer = self.loop.call_later(TICK, self._tick)

    @property
    def congested(self) -> bool:
        return self._connection is None or self._connection.unsent > CONGESTED

    def add(self, place: Place) -> SessionCore:
        if len(self._cores) >= MAX_SESSIONS:
            raise EightwayError("busy", f"A peer may be in at most {MAX_SESSIONS} sessions.")
        core = SessionCore(next(self._slots), secrets.randbits(64), place)
        self._cores[core.slot] = core
        if self._connection:
            core.terms = self._connection.terms
            core.join()
        self.changed()
        return core

    async def remove(self, core: SessionCore) -> None:
        if self._cores.pop(core.slot, None) is None:
            return
        try:
            if self._connection and not core.error:
                self._parting.add(core.slot)
                core.write_batches()
                core.leave()
            core.end(EightwayError("left", "This peer has left the session."))
            self._write(core.poll())
            self.changed()
            deadline = time.monotonic() + 2
            await self.until(lambda: core.slot not in self._parting or time.monotonic() > deadline)
        finally:
            self._parting.discard(core.slot)
            self._close_if_idle()
        if self.closed:
            await asyncio.wait(self._tasks)

    def state_info(self) -> None:
        self._write(peer_frames.info(self._info()))

    async def until(self, condition: Callable[[], object]) -> None:
        """Looks again after every change, and every tick."""
        while not condition():
            waiter = self.loop.create_future()
            self._waiters.add(waiter)
            try:
                await waiter
            finally:
                self._waiters.discard(waiter)

    def changed(self) -> None:
        """Polls once the loop is free, so that a burst of calls shares batches and a write."""
        if not self._poll_due:
            self._poll_due = True
            self.loop.call_soon(self.poll)

    def poll(self) -> None:
        self._poll_due = False
        self._write(b"".join(core.poll() for core in self._cores.values()))
        for waiter in self._waiters:
            if not waiter.done():
                waiter.set_result(None)
        self._cores = {slot: core for slot, core in self._cores.items() if not core.error}
        self._close_if_idle()

    def _close_if_idle(self) -> None:
        if not (self._cores or self._parting or self.closed):
            self.closed = True
            self._timer.cancel()
            for task in self._tasks:
                task.cancel()

    def _write(self, data: bytes) -> None:
        if data and self._connection:
            self._last_write = time.monotonic()
            self._connection.write(data)
            # More than the windows can explain: the relay talks, but does not read.
            if self._connection.unsent > WINDOW * (len(self._cores) + 4):
                self._connection.close()

    def _tick(self) -> None:
        self._timer = self.loop.call_later(TICK, self._tick)
        now = time.monotonic()
        if now - self._last_write >= PING:
            self._write(peer_frames.PING)
        for core in self._cores.values():
            core.tick(now)
        self.changed()

    async def _stay_connected(self) -> None:
        failure = EightwayError("cancelled", "The connection's task was stopped.")
        try:
            better = None
            while True:
                connection, began = better or await self.dialer.connect(), time.monotonic()
                better = await self._use(connection)
                if not better:
                    await asyncio.sleep(began + RETRY - time.monotonic())
        except EightwayError as refusal:
            failure = refusal
        finally:
            for core in self._cores.values():
                core.end(failure)
            self.poll()

    async def _use(self, connection: Connection) -> Connection | None:
        """Returns when it is lost, or with a better one."""
        self._connection = connection
        self._write(peer_frames.attach(self._run, next(self._numbers), self._name, self._info()))
        for core in self._cores.values():
            core.terms = connection.terms
            core.join()
        self.poll()
        reading = asyncio.create_task(self._read(connection))
        looking = asyncio.create_task(self.dialer.improve_on(connection))
        try:
            await asyncio.wait([reading, looking], return_when="FIRST_COMPLETED")
        finally:
            reading.cancel()
            looking.cancel()
            connection.close()
            self._connection = None
            self._parting.clear()
        error = EightwayError("moved", "A better relay has appeared.")
        if reading.done():
            error = reading.result()
            self.dialer.lost(connection.address, error)
        for core in self._cores.values():
            core.disconnect(error, time.monotonic())
        self.changed()
        return looking.result() if looking.done() else None

    async def _read(self, connection: Connection) -> EightwayError:
        try:
            while True:
                if frame := await connection.read():
                    self._handle(frame, connection)
                    self.changed()
        except EightwayError as error:
            return error

    def _handle(self, frame: frames.Frame, connection: Connection) -> None:
        match frame:
            case frames.LaneFrame():
                for core in self._cores.values():
                    core.handle(frame, time.monotonic())
            case frames.SlotFrame() if frame.slot in self._cores:
                self._cores[frame.slot].handle(frame, time.monotonic())
            case frames.Ended():
                self._parting.discard(frame.slot)
            case frames.Terms():
                connection.terms = frame
                for core in self._cores.values():
                    core.terms = frame
            case frames.Linked():
                connection.linked = frame.relay_ids
            case frames.Elsewhere():
                self.dialer.add_elsewhere(frame.addresses, connection.address)
            case frames.Close():
                raise closed(frame)

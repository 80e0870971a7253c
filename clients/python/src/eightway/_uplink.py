"""Keeps the sessions that have the same settings connected to some relay."""

import asyncio
import secrets
import time
from collections.abc import Callable

from ._connection import Connection, ConnectionSettings, closed
from ._core import peer_frames
from ._core import relay_frames as frames
from ._core.errors import EightwayError
from ._core.flow import FLOW, FlowLimits
from ._core.names import JoinPath
from ._core.peer_core import PeerCore
from ._core.session_core import SessionCore
from ._core.wire import Generation, Info
from ._dialler import RETRY, Dialler
from ._keys import Identity

TICK, PING = 0.25, 1.5


class Uplink:
    def __init__(
        self,
        settings: ConnectionSettings,
        identity: Identity,
        name: str,
        info: Callable[[], Info],
        flow: FlowLimits = FLOW,
    ) -> None:
        self.loop = asyncio.get_running_loop()
        self.dialler = Dialler(settings, identity)
        self.closed, self._identity = False, identity
        self._core, self._info = PeerCore(name, secrets.randbits(64), flow), info
        self._connection: Connection | None = None
        # Not a set, so that tasks wake in the order that they began to wait.
        self._waiters: dict[asyncio.Future[None], None] = {}
        self._poll_due = False
        self._last_write = 0.0
        self._rate_timer: asyncio.TimerHandle | None = None
        self._tasks = [asyncio.create_task(self._stay_connected())]
        if self.dialler.discovery:
            self._tasks.append(asyncio.create_task(self.dialler.discovery.run()))
        self._timer = self.loop.call_later(TICK, self._tick)

    @property
    def peer_id(self) -> str:
        return self._identity.id

    def add(self, path: JoinPath, generation: Generation) -> SessionCore:
        session = self._core.join(path, secrets.randbits(64), generation)
        self.changed()
        return session

    async def remove(self, session: SessionCore) -> None:
        if self._core.sessions.pop(session.slot, None) is None:
            return
        try:
            if self._connection and not session.error:
                self._core.leaving.add(session.slot)
                session.leave(time.monotonic())
            session.end(EightwayError("left", "This peer has left the session."))
            self._core.outbox.add(session.poll())
            self.poll()
            round_trip = self._connection.round_trip if self._connection else 0
            deadline = time.monotonic() + 2 + 2 * round_trip
            await self.until(
                lambda: session.slot not in self._core.leaving or time.monotonic() > deadline
            )
        finally:
            self._core.leaving.discard(session.slot)
            self._close_if_idle()
        if self.closed:
            await asyncio.wait(self._tasks)

    def state_info(self) -> None:
        self._core.outbox.add(peer_frames.info(self._info()))
        self.changed()

    async def until(self, condition: Callable[[], object]) -> None:
        """Looks again after every change, and every tick."""
        while not condition():
            waiter = self.loop.create_future()
            self._waiters[waiter] = None
            try:
                await waiter
            finally:
                del self._waiters[waiter]

    def changed(self) -> None:
        """Polls once the loop is free, so that a burst of calls shares batches and a write."""
        if not self._poll_due:
            self._poll_due = True
            self.loop.call_soon(self.poll)

    def poll(self) -> None:
        self._poll_due = False
        unsent = self._connection.unsent if self._connection else 0
        for data in self._core.poll(time.monotonic(), unsent):
            self._write(data)
        self._wait_for_rate()
        for waiter in self._waiters:
            if not waiter.done():
                waiter.set_result(None)
        self._close_if_idle()

    def _wait_for_rate(self) -> None:
        """The tick alone would send in bursts, and so shed unreliable messages needlessly."""
        if self._rate_timer:
            self._rate_timer.cancel()
            self._rate_timer = None
        if self._core.deadline is not None:
            delay = max(0.001, self._core.deadline - time.monotonic())
            self._rate_timer = self.loop.call_later(delay, self.changed)

    def _close_if_idle(self) -> None:
        if not (self._core.sessions or self._core.leaving or self.closed):
            self.closed = True
            self._timer.cancel()
            for task in self._tasks:
                task.cancel()

    def _write(self, data: bytes) -> None:
        if self._connection:
            self._last_write = time.monotonic()
            self._connection.write(data)
            # More than the windows can explain: the relay talks, but does not read.
            if self._connection.unsent > FLOW.window * (len(self._core.sessions) + 4):
                self._connection.close()

    def _tick(self) -> None:
        self._timer = self.loop.call_later(TICK, self._tick)
        now = time.monotonic()
        if now - self._last_write >= PING:
            self._core.outbox.add(peer_frames.PING)
        self._core.tick(now)
        self.changed()

    async def _stay_connected(self) -> None:
        failure = EightwayError("cancelled", "The connection's task was stopped.")
        try:
            better = None
            while True:
                connection, began = better or await self.dialler.connect(), time.monotonic()
                better = await self._use(connection)
                if not better:
                    await asyncio.sleep(began + RETRY - time.monotonic())
        except EightwayError as refusal:
            failure = refusal
        finally:
            self._core.fail(failure)
            self.poll()

    async def _use(self, connection: Connection) -> Connection | None:
        """Returns when it is lost, or with a better one."""
        self._connection = connection
        self._core.attach(connection.terms, self._info())
        self.poll()
        reading = asyncio.create_task(self._read(connection))
        looking = asyncio.create_task(self.dialler.improve_on(connection))
        try:
            await asyncio.wait([reading, looking], return_when="FIRST_COMPLETED")
        finally:
            reading.cancel()
            looking.cancel()
            connection.close()
            self._connection = None
            self._core.leaving.clear()
        error = EightwayError("moved", "A better relay has appeared.")
        if reading.done():
            error = reading.result()
            self.dialler.lost(connection.address, error)
        self._core.detach(error, time.monotonic())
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
            case frames.Linked():
                connection.linked = frame.relay_ids
            case frames.Elsewhere():
                self.dialler.add_elsewhere(frame.addresses, connection.address)
            case frames.Close():
                raise closed(frame)
            case frames.Echo():
                self._core.handle(frame, time.monotonic())
                if self._core.outbox.round_trip is not None:
                    connection.round_trip = self._core.outbox.round_trip
            case frames.Record():
                self._core.handle(frame, time.monotonic())
                if (session := self._core.sessions.get(frame.slot)) and session.mesh is None:
                    connection.expect_more_within(connection.silence_limit)
            case _:
                self._core.handle(frame, time.monotonic())

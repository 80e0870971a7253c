"""A slot as the app's tasks see it: the waiting that the protocol's logic leaves out."""

import asyncio
import contextlib
import time
import weakref
from collections.abc import Callable
from typing import TypeVar

from ._core.errors import EightwayError
from ._core.names import JoinPath
from ._core.send_queue import WaitingSends
from ._core.sender import Flush, QueuedSend
from ._core.session_core import UNREACHABLE
from ._core.wire import Generation, Life
from ._uplink import Uplink

H = TypeVar("H", bound="Handle")


class SessionDriver:
    def __init__(self, uplink: Uplink, path: JoinPath, generation: Generation) -> None:
        self.uplink = uplink
        self.core = uplink.add(path, generation)

    def check(self) -> None:
        if self.core.error:
            raise self.core.error._copy()

    async def until(self, condition: Callable[[], object]) -> None:
        """Raises if the seat is lost first."""
        await self.uplink.until(lambda: condition() or self.core.error)
        if not condition():
            self.check()

    async def wait_until_seated(self, timeout: float) -> None:
        """Past the timeout it waits on for the connections that are making progress by then."""

        def is_seated() -> bool:
            return self.core.mesh is not None

        try:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(timeout):
                    await self.until(is_seated)
            begun = self.uplink.dialler.connections
            await self.until(lambda: is_seated() or not any(c.is_progressing for c in begun))
            if not is_seated():
                raise self.uplink.dialler.error._copy()
        except BaseException:
            await self.uplink.remove(self.core)
            raise

    def lives(self, id: str) -> list[Life]:
        self.check()
        lives = self.core.roster.lives(id.lower())
        if not lives:
            raise EightwayError("unknown_peer", f"No peer {id} is here.")
        return lives

    def signal_target(self, id: str) -> Life:
        lives, members = self.lives(id), self.core.roster.members
        for life in sorted(
            lives, key=lambda life: members[life].path[:2] != self.core.own_path[:2]
        ):
            if members[life].record.reach is None:
                return life
        raise EightwayError("unknown_peer", f"The bridge to {id} does not carry every topic.")

    async def submit(
        self,
        queue: WaitingSends,
        pending: QueuedSend,
        failed: Callable[[], object] = lambda: False,
    ) -> None:
        """Waits for room in the window. If it raises, the message is withdrawn."""
        self.check()
        queue.append(pending)
        self.core.send_queue.admit()
        self.uplink.changed()
        try:
            await self.until(lambda: pending.admitted or failed())
        finally:
            if not pending.admitted:
                queue.remove(pending)

    async def flush(self) -> None:
        self.check()
        core, sender, send_queue = self.core, self.core.sender, self.core.send_queue
        sender.flushes.add(flush := Flush(sender.window.latest))
        try:
            for pending in [*send_queue.signals.values(), *send_queue.messages]:
                await self._until_admitted(pending)
                flush.last = sender.window.latest
            sender.extend(flush)
            self.uplink.changed()
            await self._until_or_unreachable(lambda: sender.is_flushed(flush))
        finally:
            sender.flushes.remove(flush)
        if error := core.flush_error:
            # The other flushes that are waiting cover those messages too.
            if not sender.flushes:
                core.flush_error = None
            raise error._copy()
        if core.departures.missed:
            core.departures.missed = False
            raise EightwayError("undelivered", "Some messages may not have reached everyone.")

    async def _until_admitted(self, pending: QueuedSend) -> None:
        messages = self.core.send_queue.messages
        # A message, unlike a signal, can also be withdrawn.
        is_message = pending in messages
        await self._until_or_unreachable(
            lambda: pending.admitted or (is_message and pending not in messages)
        )

    async def _until_or_unreachable(self, condition: Callable[[], bool]) -> None:
        def past_grace() -> bool:
            since = self.core.offline_since
            return since is not None and time.monotonic() - since > self.core.terms.grace

        await self.until(lambda: condition() or past_grace())
        if not condition():
            raise UNREACHABLE._copy()

    async def leave(self, flush: bool) -> None:
        self.core.leaving = True
        try:
            if flush:
                with contextlib.suppress(EightwayError):
                    await self.flush()
        finally:
            await self.uplink.remove(self.core)

    def raise_unless_left(self) -> None:
        if self.core.error and self.core.error.reason != "left":
            self.check()

    def on_release(self, owner: object, action: Callable[[], None]) -> None:
        """Runs `action` on the loop once the app has let go of `owner`, in whatever thread."""

        def schedule() -> None:
            with contextlib.suppress(RuntimeError):  # The loop is closed.
                self.uplink.loop.call_soon_threadsafe(action)
                self.uplink.loop.call_soon_threadsafe(self.uplink.changed)

        weakref.finalize(owner, schedule)


class Handle:
    """What a session, an advertiser and a browser share."""

    def __init__(self, driver: SessionDriver) -> None:
        self._driver = driver

    async def __aenter__(self: H) -> H:
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        await self._driver.leave(flush=kind is None)

"""A request to a box's store as the app's tasks see it."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

from ._core.errors import EightwayError
from ._core.store_requests import CANCELLED, Request
from ._session_driver import SessionDriver

T = TypeVar("T")

ITEMS_PER_TURN = 256


class RequestDriver:
    """Starts the request. Its owner must `close` it, or the box goes on serving it."""

    def __init__(self, driver: SessionDriver, request: Request) -> None:
        self._uplink, self._request = driver.uplink, request
        self._event, self._items = asyncio.Event(), 0
        request.on_change = self._event.set
        driver.core.store.start(request)
        driver.uplink.changed()

    async def until(self, step: Callable[[], T | None]) -> T:
        """Tries `step` whenever something has happened to the request, until it has a result."""
        while True:
            try:
                result = step()
            finally:
                # The step may have made room for more.
                self._uplink.changed()
            if result is not None:
                return result
            self._event.clear()
            await self._event.wait()

    async def next(self, step: Callable[[], T]) -> T | None:
        """Likewise for a stream, which ends quietly once it is closed or its session is left."""
        self._items += 1
        if self._items % ITEMS_PER_TURN == 0:
            # A backlog of tiny messages would otherwise hold up the loop, and so the heartbeat.
            await asyncio.sleep(0)
        try:
            return await self.until(step)
        except EightwayError as error:
            if error.reason == "left" or self._request.error is CANCELLED:
                return None
            raise

    def close(self) -> None:
        self._request.cancel()
        self._uplink.changed()

"""An asyncio loop with no I/O, whose clock moves only when it is told to."""

import asyncio
import heapq
import math
import time
from collections import deque
from collections.abc import Callable
from contextvars import Context
from itertools import count
from typing import Any

MAX_STEPS = 1_000_000


class VirtualLoop(asyncio.BaseEventLoop):
    def __init__(self, milliseconds: int) -> None:
        super().__init__()
        self.milliseconds = milliseconds
        self._due: deque[asyncio.Handle] = deque()
        self._timers: list[tuple[int, int, asyncio.TimerHandle]] = []
        self._order = count()
        self._errors: list[BaseException] = []

    def enter(self) -> None:
        """Makes it the running loop, and its clock the one that the client reads."""
        asyncio._set_running_loop(self)
        time.monotonic = self.time

    @property
    def deadline(self) -> int | None:
        while self._timers and self._timers[0][2].cancelled():
            heapq.heappop(self._timers)
        return self._timers[0][0] if self._timers else None

    def run_until_idle(self) -> None:
        """Raises whatever a callback did not catch."""
        for _ in range(MAX_STEPS):
            if self._errors:
                raise self._errors.pop(0)
            if self._due:
                handle = self._due.popleft()
            elif (deadline := self.deadline) is not None and deadline <= self.milliseconds:
                handle = heapq.heappop(self._timers)[2]
            else:
                return
            if not handle.cancelled():
                handle._run()
        raise RuntimeError("The client runs on with no time passing.")

    def time(self) -> float:
        return self.milliseconds / 1000

    def call_soon(
        self, callback: Any, *args: Any, context: Context | None = None
    ) -> asyncio.Handle:
        self._due.append(asyncio.Handle(callback, args, self, context))
        return self._due[-1]

    call_soon_threadsafe = call_soon

    def call_at(
        self, when: float, callback: Any, *args: Any, context: Context | None = None
    ) -> asyncio.TimerHandle:
        timer = asyncio.TimerHandle(when, callback, args, self, context)
        heapq.heappush(self._timers, (math.ceil(when * 1000 - 1e-6), next(self._order), timer))
        return timer

    def run_in_executor(
        self, executor: Any, func: Callable[..., Any], *args: Any
    ) -> asyncio.Future[Any]:
        future = self.create_future()
        self.call_soon(future.set_result, func(*args))
        return future

    def call_exception_handler(self, context: dict[str, Any]) -> None:
        self._errors.append(context.get("exception") or RuntimeError(context["message"]))

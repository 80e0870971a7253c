"""Notices the files that have stopped."""

from collections.abc import Callable

from .transfers import Transfer, Wait

# A file has stopped once this many checks, a second apart, have found no progress.
IDLE_CHECKS = 3


class StallWatch:
    """Sets `wait` on the files whose app wants to know."""

    def __init__(self, explain: Callable[[Transfer], Wait | None]) -> None:
        self.files: dict[Transfer, None] = {}
        self._explain = explain
        self._next_check = 0.0

    def tick(self, now: float) -> None:
        if now < self._next_check:
            return
        self._next_check = now + 1
        for file in self.files:
            file.idle_checks += 1
            if file.idle_checks >= IDLE_CHECKS and (wait := self._explain(file)) != file.wait:
                file.wait = wait
                file.on_change()

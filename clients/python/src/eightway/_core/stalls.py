"""Notices the files that have stopped."""

from collections.abc import Callable

from .transfers import Transfer, Transfers, Wait

# A file has stopped once this many checks, a second apart, and two round trips have passed
# with no progress.
IDLE_CHECKS = 3


class StallWatch:
    """Sets `wait` on the files whose app wants to know."""

    def __init__(self, transfers: Transfers, explain: Callable[[Transfer], Wait | None]) -> None:
        self.files: dict[Transfer, None] = {}
        self._transfers, self._explain = transfers, explain
        self._next_check = 0.0

    def tick(self, now: float, round_trip: float) -> None:
        """The round trip is that to the relay."""
        if now < self._next_check:
            return
        self._next_check = now + 1
        for file in self.files:
            file.idle_checks += 1
            usual = 2 * max(round_trip, self._transfers.round_trip(file.life))
            if (
                file.idle_checks >= IDLE_CHECKS + round(usual)
                and (wait := self._explain(file)) != file.wait
            ):
                file.wait = wait
                file.on_change()

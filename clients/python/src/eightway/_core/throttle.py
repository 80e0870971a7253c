"""Keeps a connection within its role's rates, past which the relay would stop reading it."""

import math

from .rights import Rights

# Seconds' worth that may go at once. The relay allows twice that, which leaves room for jitter.
BURST = 1


def messages_per_batch(rights: Rights) -> int | None:
    rate = rights.messages_per_second
    return max(1, rate // 5) if rate else None


class Throttle:
    def __init__(self) -> None:
        self.reset()

    @property
    def due(self) -> float:
        """When the next batch, slice or chunk may be written."""
        return max(self._messages_due, self._bytes_due)

    def reset(self) -> None:
        self._messages_due = self._bytes_due = -math.inf

    def wrote(self, messages: int, size: int, rights: Rights, now: float) -> None:
        if rate := rights.messages_per_second:
            self._messages_due = max(self._messages_due, now - BURST) + messages / rate
        if rate := rights.bytes_per_second:
            self._bytes_due = max(self._bytes_due, now - BURST) + size / rate

"""An index, for finding a few items among many."""

from collections.abc import Collection
from typing import Generic, TypeVar

K = TypeVar("K")
V = TypeVar("V")


class Groups(Generic[K, V]):
    """Items by a key, in the order that they were added. The key None leaves an item out."""

    def __init__(self) -> None:
        self._groups: dict[K, dict[V, None]] = {}

    def __getitem__(self, key: K) -> Collection[V]:
        return self._groups.get(key, ())

    def add(self, key: K | None, item: V) -> None:
        if key is not None:
            self._groups.setdefault(key, {})[item] = None

    def remove(self, key: K | None, item: V) -> None:
        if key is not None:
            del self._groups[key][item]
            if not self._groups[key]:
                del self._groups[key]

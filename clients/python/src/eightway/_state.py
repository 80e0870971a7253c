"""The keys of one topic, as a mapping."""

from collections.abc import AsyncIterator, Iterator, Mapping
from typing import TYPE_CHECKING

from ._core.names import sized
from ._core.notes import check_key
from ._core.state_reader import StateReader
from ._kept import StateChange, change_by
from ._request_driver import RequestDriver

if TYPE_CHECKING:
    from ._session import Session


class SharedState(Mapping[str, bytes]):
    """From `Session.state`. This peer's own writes show shortly after, through `changes`.

    It keeps itself up to date, and so may be ahead of the `changes` that have been read.
    """

    def __init__(self, session: "Session", topic: str) -> None:
        driver = session._driver
        self._session, self._topic = session, sized(topic, "The topic", 0, 255)
        self._reader = StateReader(driver.core.store.channel, topic)
        self._request = RequestDriver(driver, self._reader)
        driver.on_release(self, self._request.close)

    def __getitem__(self, key: str) -> bytes:
        return self._reader.values[key].messages[0]

    def __iter__(self) -> Iterator[str]:
        # A copy, since keys come and go whenever the loop that uses this awaits.
        return iter(list(self._reader.values))

    def __len__(self) -> int:
        return len(self._reader.values)

    def __repr__(self) -> str:
        return f"SharedState({dict(self)!r})"

    @property
    def changes(self) -> AsyncIterator[StateChange]:
        """Every key that there is, and then each change. It ends and raises as a `History` does.

        A key that changes twice before it is read comes once, with its latest value.
        """
        return _Changes(self)

    async def set(self, key: str, data: bytes | str) -> None:
        """As `Session.send` with a key."""
        # A key that is None by mistake must be an error, and not make a plain message.
        await self._session.send(data, topic=self._topic, key=check_key(key))

    async def remove(self, key: str) -> None:
        """As `Session.remove`."""
        await self._session.remove(key, topic=self._topic)

    async def aclose(self) -> None:
        """Stops keeping it up to date, as letting go of it does."""
        self._request.close()

    async def _next_change(self) -> StateChange:
        if change := await self._request.next(self._reader.next_change):
            key, entry = change
            return change_by(entry) if entry else StateChange(self._topic, key, None, None, None)
        raise StopAsyncIteration

    async def _load(self) -> None:
        reader = self._reader
        try:
            await self._request.until(lambda: reader.is_ready or reader.is_over or None)
            reader.check()
        except BaseException:
            self._request.close()
            raise


class _Changes(AsyncIterator[StateChange]):
    """Not a generator, which one cancelled wait would end for good."""

    def __init__(self, state: SharedState) -> None:
        self._state = state

    async def __anext__(self) -> StateChange:
        return await self._state._next_change()

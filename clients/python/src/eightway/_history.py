"""Streams of what a box keeps."""

from collections.abc import Iterable

from ._core.cursor import MAX_TOPICS, Cursor
from ._core.history_reader import (
    KEYS,
    MAX_LAST,
    MESSAGES_AND_FILES,
    RECEIPTS,
    HistoryReader,
    Marker,
    Query,
)
from ._core.names import invalid, sized
from ._core.notes import PLAIN, RECEIPT
from ._core.wire import message_id
from ._kept import (
    CaughtUp,
    Forgotten,
    HistoryGap,
    HistoryItem,
    KeptMessage,
    Receipt,
    author_of,
    change_by,
    time_of,
)
from ._request_driver import RequestDriver
from ._session_driver import SessionDriver
from ._shared_files import SharedFile


def _query(topics: Iterable[str] | None, last: int | None) -> Query:
    if isinstance(topics, str):
        raise invalid("`topics` is a list, even of one.")
    if topics is not None:
        topics = tuple(dict.fromkeys(sized(topic, "A topic", 0, 255) for topic in topics))
        if len(topics) > MAX_TOPICS:
            raise invalid(f"At most {MAX_TOPICS} topics can be listed.")
    if last is not None and not (isinstance(last, int) and 0 <= last <= MAX_LAST):
        raise invalid(f"`last` must be a whole number from 0 to {MAX_LAST}.")
    return Query(MESSAGES_AND_FILES | KEYS, topics, last)


class History:
    """From `Session.history`, for `async for`. A second loop goes on where the first stopped.

    It ends when the session is left, and raises `not_kept` if the box keeps nothing. Once a
    box has answered it, it waits out any relay that does not keep.
    """

    def __init__(
        self,
        driver: SessionDriver,
        topics: Iterable[str] | None,
        last: int | None,
        after: str | None,
    ) -> None:
        query, path = _query(topics, last), driver.core.path
        cursor = Cursor() if after is None else Cursor.parse(after)
        cursor.bind(f"{path.service}/{path.session}", query.topics)
        self._driver = driver
        self._reader = HistoryReader(driver.core.store.channel, query, cursor)
        self._request = RequestDriver(driver, self._reader)
        driver.on_release(self, self._request.close)

    @property
    def cursor(self) -> str:
        """Stands for all that has been read so far, on any box. It holds no secret.

        It is only for this session and these topics, which it names.
        """
        return str(self._reader.cursor)

    def __aiter__(self) -> "History":
        return self

    async def __anext__(self) -> HistoryItem:
        while item := await self._request.next(self._reader.next):
            if isinstance(item, Marker):
                return HistoryGap() if item is Marker.GAP else CaughtUp()
            entry, index = item
            if entry.note.kind == PLAIN:
                id, data = message_id(entry.sender, entry.number, index), entry.messages[index]
                return KeptMessage(author_of(entry), entry.topic, data, id, time_of(entry))
            if entry.note.is_keyed:
                return change_by(entry)
            if offer := entry.file:
                return SharedFile(self._driver, entry, offer)
            if (gone := entry.forgotten) is not None:
                return Forgotten(gone, author_of(entry), time_of(entry))
        raise StopAsyncIteration

    async def aclose(self) -> None:
        """Ends it, as letting go of it does."""
        self._request.close()


class Receipts:
    """From `Session.receipts`, for `async for`. It ends and raises as a `History` does."""

    def __init__(self, driver: SessionDriver) -> None:
        self._reader = HistoryReader(driver.core.store.channel, Query(RECEIPTS))
        self._request = RequestDriver(driver, self._reader)
        driver.on_release(self, self._request.close)

    def __aiter__(self) -> "Receipts":
        return self

    async def __anext__(self) -> Receipt:
        while item := await self._request.next(self._reader.next):
            if not isinstance(item, Marker) and (entry := item[0]).note.kind == RECEIPT:
                return Receipt(entry.topic, author_of(entry), time_of(entry))
        raise StopAsyncIteration

    async def aclose(self) -> None:
        """Ends it, as letting go of it does."""
        self._request.close()

"""One stream of history."""

from collections import deque
from enum import Enum
from typing import NamedTuple

from . import peer_frames
from . import relay_frames as frames
from .cursor import Cursor, Run, Topics, encode_topics, read_positions
from .errors import EightwayError, malformed
from .pieces import Piece, Reassembly
from .records import Entry, EntryID
from .store_requests import Download, StoreChannel
from .wire import MAX_BATCH, MAX_FRAME, FrameBuffer, Reader, uint

MESSAGES_AND_FILES, KEYS, RECEIPTS = 1, 2, 4
MAX_LAST = 100_000
ENTRY, PART, POSITION, GAP, CAUGHT_UP, SKIP, HIDE = range(1, 8)
NO_ENTRY = EntryID(0, 0)


class Query(NamedTuple):
    kinds: int
    topics: Topics = None
    # How many of the latest messages to start with, if not all.
    last: int | None = None

    def encode(self) -> bytes:
        reach = encode_topics(self.topics)
        return uint(self.kinds) + reach + uint(0 if self.last is None else self.last + 1)


class Marker(Enum):
    GAP = "gap"
    CAUGHT_UP = "caught up"


# One of an entry's messages, by its index, or news of the stream.
Item = tuple[Entry, int] | Marker


class HistoryReader(Download):
    """What has come stays packed until the app reads it, and only then moves the cursor.

    So on any box, asking again from the cursor leaves no hole and no repeat.
    """

    def __init__(self, channel: StoreChannel, query: Query, cursor: Cursor | None = None) -> None:
        super().__init__(channel)
        self._query = query
        self._start(cursor or Cursor())

    def next(self) -> Item | None:
        """None if nothing more has come. What came before a failure is still given."""
        try:
            if item := self._read():
                return item
        except EightwayError as error:
            self._discard()
            self.end(error)
        self.check()
        return None

    def handle(self, frame: frames.Answer) -> None:
        if isinstance(frame, frames.Data):
            # Until some box has answered, a refusal more likely means a mistake than an outage.
            self._may_rest = True
            self._arrived(len(frame.part))
            self._chunks.append(frame.part)
        elif isinstance(frame, frames.Finished) and not frame.reason:
            raise malformed("an end to a read, which has none")
        super().handle(frame)

    def cancel(self) -> None:
        self._discard()
        super().cancel()

    def _start(self, cursor: Cursor) -> None:
        self.cursor = cursor
        # The large record that is coming in parts. It outlasts a request.
        self._partial_id, self._partial = NO_ENTRY, Reassembly()
        self._is_caught_up = self._is_after_gap = False
        self._discard()

    def _discard(self) -> None:
        self._chunks: deque[bytes] = deque()
        self._frames, self._buffered = FrameBuffer(), 0
        # The next message of an entry that has been begun.
        self._current: tuple[Entry, int] | None = None
        # The indexes of forgotten messages: in that entry, and in one that the next frame gives.
        self._hidden = self._next_hidden = frozenset[int]()

    def _opening(self, id: int, slot: int) -> bytes:
        self._discard()
        size = self._partial.size
        bookmark = (self._partial_id if size else NO_ENTRY).encode() + uint(size)
        query = self._query.encode() + self.cursor.encode_positions() + bookmark
        return peer_frames.read(id, slot, query)

    def _read(self) -> Item | None:
        while True:
            if self._current:
                entry, index = self._current
                self._current = (entry, index + 1) if index + 1 < len(entry.messages) else None
                self.cursor.take(entry, index + 1)
                if index not in self._hidden:
                    self._is_after_gap = False
                    return entry, index
            elif body := self._frames.pop(MAX_FRAME):
                if marker := self._take(Reader(body)):
                    return marker
            elif self._chunks:
                self._took(len(self._chunks[0]))
                self._frames.feed(self._chunks.popleft())
            else:
                return None

    def _take(self, r: Reader) -> Marker | None:
        kind = r.byte()
        self._hidden, self._next_hidden = self._next_hidden, frozenset()
        if kind == ENTRY:
            self._begin(Entry.parse(r.blob(MAX_BATCH)))
        elif kind == PART:
            if record := self._add_part(EntryID.read(r), Piece.read(r, MAX_BATCH)):
                self._begin(Entry.parse(record))
        elif kind == POSITION:
            self.cursor.move(read_positions(r))
        elif kind == SKIP:
            self.cursor.add(Run.read(r))
        elif kind == HIDE:
            self._next_hidden = frozenset(r.array(r.uint, MAX_BATCH))
        elif kind == GAP and not self._is_after_gap:
            self._is_after_gap = True
            return Marker.GAP
        elif kind == CAUGHT_UP and not self._is_caught_up:
            self._is_caught_up = True
            return Marker.CAUGHT_UP
        return None

    def _add_part(self, id: EntryID, piece: Piece) -> bytes | None:
        if id != self._partial_id:
            self._partial_id, self._partial = id, Reassembly()
        record = self._partial.add(piece)
        if not record and self._partial.is_empty:
            raise malformed("a part of a record that does not follow on")
        return record

    def _begin(self, entry: Entry) -> None:
        if entry.note.is_keyed:
            self._channel.versions.saw(entry.note.version)
        had = 0 if entry.note.is_keyed else self.cursor.had(entry)
        if had < len(entry.messages) and entry.is_known:
            self._current = entry, had
        else:
            self.cursor.take(entry, len(entry.messages))

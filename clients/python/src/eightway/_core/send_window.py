"""The reliable batches that are not confirmed yet."""

from collections import defaultdict, deque
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from . import pieces
from .flow import FLOW, FlowLimits
from .notes import PLAIN, Note
from .signals import counts_as_message
from .wire import MAX_MESSAGE, Reader, blob, text, uint

MESSAGES, SIGNALS, PIECES = range(3)
# In place of a ref, for the batches that list no recipients.
EVERYONE = -1


@dataclass(eq=False)
class Batch:
    number: int
    kind: int
    topic: str
    refs: frozenset[int] | None
    body: bytearray
    # How many messages it holds. One that goes in pieces counts with its last.
    count: int = 1
    # What a box is told of it, if it would not keep it rightly otherwise.
    note: Note | None = None
    # How many of its signals count as messages, of those that were added under a rate.
    counted: int = 0

    @classmethod
    def of(cls, kind: int, topic: str, refs: frozenset[int] | None, message: bytes) -> "Batch":
        return cls(0, kind, topic, refs, bytearray(uint(kind) + text(topic) + blob(message)))

    @property
    def cost(self) -> int:
        return len(self.body) + 128 + 8 * len(self.refs or ())

    @property
    def addressees(self) -> Collection[int]:
        return (EVERYONE,) if self.refs is None else self.refs

    def messages(self) -> Iterator[bytes]:
        reader = Reader(bytes(self.body))
        reader.take(len(uint(self.kind) + text(self.topic)))
        while reader.remaining:
            yield reader.blob(MAX_MESSAGE)


class SendWindow:
    def __init__(self, flow: FlowLimits = FLOW) -> None:
        self.flow = flow
        self.latest = self.confirmed = self.cost = 0
        self.allowance = flow.window
        # Set by a rate of messages, which a large batch would overshoot.
        self.messages_per_batch: int | None = None
        self._written: deque[Batch] = deque()
        self._unwritten: deque[Batch] = deque()
        self._written_cost = 0
        self._by_ref: defaultdict[int, deque[Batch]] = defaultdict(deque)
        # The batch that may still grow: never written, and above every floor.
        self._open: Batch | None = None

    def __iter__(self) -> Iterator[Batch]:
        yield from self._written
        yield from self._unwritten

    @property
    def written(self) -> int:
        return self._unwritten[0].number - 1 if self._unwritten else self.latest

    @property
    def has_writable(self) -> bool:
        if not (self._unwritten and self._written):
            return bool(self._unwritten)
        return self._written_cost + self._unwritten[0].cost <= self._room

    @property
    def _room(self) -> int:
        """A message in pieces enters whole, so it may overfill the window. Its rest waits here."""
        return min(self.allowance, self.flow.window)

    def addressed_to(self, ref: int) -> Iterator[Batch]:
        yield from self._by_ref.get(EVERYONE, ())
        yield from self._by_ref.get(ref, ())

    def seal(self) -> int:
        self._open = None
        return self.latest

    def takes(self, count: int, room: int) -> bool:
        """Whether that many bytes keep the cost within `room`. An empty window takes anything."""
        return not self.cost or self.cost + count <= room

    def add(
        self,
        kind: int,
        topic: str,
        refs: frozenset[int] | None,
        message: bytes,
        room: int,
        note: Note | None = None,
    ) -> bool:
        """False if there is no room."""
        if not self.takes(len(message), room):
            return False
        last = self._open
        alike = last and (last.kind, last.topic, last.refs, last.note) == (kind, topic, refs, note)
        most = self.messages_per_batch
        is_full = most and last and most <= (last.count if kind != SIGNALS else last.counted)
        if last and alike and not is_full and len(last.body) + len(message) + 3 <= self.flow.batch:
            field = blob(message)
            if self.cost + len(field) > room:
                return False
            last.body += field
            last.count += 1
            self.cost += len(field)
        else:
            batch = Batch.of(kind, topic, refs, message)
            if not self.takes(batch.cost, room):
                return False
            batch.note = note
            self._append(batch)
            self._open = None if note and note.kind != PLAIN else batch
        if most and kind == SIGNALS and counts_as_message(message):
            self._unwritten[-1].counted += 1
        # Two pieces of a transfer in one batch would be acknowledged only together.
        if kind == SIGNALS and len(message) >= self.flow.slice // 2:
            self.seal()
        return True

    def add_in_pieces(
        self,
        topic: str,
        refs: frozenset[int] | None,
        others: frozenset[int],
        message: bytes,
        note: Note | None,
    ) -> None:
        """The `others` cannot put pieces together, and get it whole."""
        for piece in pieces.cut(message, self.flow.piece):
            batch = Batch.of(PIECES, topic, refs, piece)
            batch.count, batch.note = 0, note
            self._append(batch)
        batch.count = 1
        if others:
            self._append(Batch.of(MESSAGES, topic, others, message))
        self.seal()

    def take_writable(self) -> Batch | None:
        if not self.has_writable:
            return None
        batch = self._unwritten.popleft()
        if batch is self._open:
            self.seal()
        self._written.append(batch)
        self._written_cost += batch.cost
        return batch

    def past_allowance(self) -> Iterator[Batch]:
        if self.cost > self._room:
            total = 0
            for batch in self:
                if total and total + batch.cost > self._room:
                    yield batch
                total += batch.cost

    def release(self, number: int) -> int | None:
        """Frees the room of a batch that its one recipient has, and returns the recipient's ref."""
        index = number - self.confirmed - 1
        if not 0 <= index < len(self._written):
            return None
        batch = self._written[index]
        if batch.refs is None or len(batch.refs) != 1:
            return None
        [ref] = batch.refs
        self._unindex(batch)
        placeholder = self._written[index] = Batch.of(SIGNALS, "", frozenset(), b"")
        placeholder.number = number
        self.cost -= batch.cost - placeholder.cost
        self._written_cost -= batch.cost - placeholder.cost
        return ref

    def confirm(self, number: int) -> None:
        # After a rejoin, a relay may confirm batches that have not been written again yet.
        for queue in (self._written, self._unwritten):
            while queue and queue[0].number <= number:
                batch = queue.popleft()
                self.confirmed = batch.number
                self.cost -= batch.cost
                self._unindex(batch)
                if queue is self._written:
                    self._written_cost -= batch.cost
                if batch is self._open:
                    self.seal()

    def rewind(self) -> None:
        self._unwritten.extendleft(reversed(self._written))
        self._written.clear()
        self._written_cost = 0

    def _append(self, batch: Batch) -> None:
        self.latest = batch.number = self.latest + 1
        self.cost += batch.cost
        self._unwritten.append(batch)
        for ref in batch.addressees:
            self._by_ref[ref].append(batch)

    def _unindex(self, batch: Batch) -> None:
        for ref in batch.addressees:
            self._by_ref[ref].remove(batch)
            if not self._by_ref[ref]:
                del self._by_ref[ref]

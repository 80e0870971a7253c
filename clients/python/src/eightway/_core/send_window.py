"""The reliable batches that are not confirmed yet."""

from collections import defaultdict, deque
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from .flow import FLOW, FlowLimits
from .wire import blob, text, uint

MESSAGES, SIGNALS = 0, 1
# In place of a ref, for the batches that list no recipients.
EVERYONE = -1


@dataclass
class Batch:
    number: int
    kind: int
    topic: str
    refs: frozenset[int] | None
    body: bytearray
    count: int = 1

    @classmethod
    def of(cls, kind: int, topic: str, refs: frozenset[int] | None, message: bytes) -> "Batch":
        return cls(0, kind, topic, refs, bytearray(uint(kind) + text(topic) + blob(message)))

    @property
    def cost(self) -> int:
        return len(self.body) + 128 + 8 * len(self.refs or ())

    @property
    def addressees(self) -> Collection[int]:
        return (EVERYONE,) if self.refs is None else self.refs


class SendWindow:
    def __init__(self, flow: FlowLimits = FLOW) -> None:
        self.flow = flow
        self.latest = self.confirmed = self.cost = 0
        self.allowance = flow.window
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

    def addressed_to(self, ref: int) -> Iterator[Batch]:
        yield from self._by_ref.get(EVERYONE, ())
        yield from self._by_ref.get(ref, ())

    def seal(self) -> int:
        self._open = None
        return self.latest

    def add(
        self, kind: int, topic: str, refs: frozenset[int] | None, message: bytes, room: int
    ) -> bool:
        """False if it would take the cost past `room`. An empty window takes anything."""
        if self.cost and self.cost + len(message) > room:
            return False
        last = self._open
        alike = last and (last.kind, last.topic, last.refs) == (kind, topic, refs)
        if last and alike and len(last.body) + len(message) + 3 <= self.flow.batch:
            field = blob(message)
            if self.cost + len(field) > room:
                return False
            last.body += field
            last.count += 1
            self.cost += len(field)
            return True
        batch = Batch.of(kind, topic, refs, message)
        if self.cost and self.cost + batch.cost > room:
            return False
        self.latest = batch.number = self.latest + 1
        self.cost += batch.cost
        self._unwritten.append(batch)
        for ref in batch.addressees:
            self._by_ref[ref].append(batch)
        self._open = batch
        return True

    def take_writable(self) -> Iterator[Batch]:
        while self._unwritten:
            batch = self._unwritten[0]
            if self._written and self._written_cost + batch.cost > self.allowance:
                return
            if batch is self._open:
                self.seal()
            self._written.append(self._unwritten.popleft())
            self._written_cost += batch.cost
            yield batch

    def past_allowance(self) -> Iterator[Batch]:
        if self.cost > self.allowance:
            total = 0
            for batch in self:
                if total and total + batch.cost > self.allowance:
                    yield batch
                total += batch.cost

    def confirm(self, number: int) -> None:
        # After a rejoin, a relay may confirm batches that have not been written again yet.
        for queue in (self._written, self._unwritten):
            while queue and queue[0].number <= number:
                batch = queue.popleft()
                self.confirmed = batch.number
                self.cost -= batch.cost
                for ref in batch.addressees:
                    self._by_ref[ref].popleft()
                    if not self._by_ref[ref]:
                        del self._by_ref[ref]
                if queue is self._written:
                    self._written_cost -= batch.cost
                if batch is self._open:
                    self.seal()

    def rewind(self) -> None:
        self._unwritten.extendleft(reversed(self._written))
        self._written.clear()
        self._written_cost, self.allowance = 0, self.flow.window

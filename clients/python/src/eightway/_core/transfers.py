"""The state of streams and files, at both ends."""

from dataclasses import dataclass, field
from itertools import count

from . import signals
from .errors import EightwayError, malformed
from .events import Event, Member
from .flow import FlowLimits
from .send_queue import SendQueue
from .signals import Signal
from .wire import Life

FIRST_LIMIT = 65_536
READ_AHEAD = 4 << 20
IN_FLIGHT = 256 << 10
PIECE = 64_000
MAX_OPEN = 1024


@dataclass(eq=False)
class Outgoing:
    life: Life
    id: int
    size: int | None
    limit: int
    sent: int = 0
    received: int = 0
    accepted: bool = False
    done: bool = False
    error: EightwayError | None = None


@dataclass(eq=False)
class Incoming(Event):
    life: Life
    id: int
    sender: Member
    name: str
    size: int | None
    limit: int
    received: int = 0
    buffer: bytearray = field(default_factory=bytearray)
    # Set by `end`, and empty for a stream.
    digest: bytes | None = None
    error: EightwayError | None = None


class Transfers:
    def __init__(self, send_queue: SendQueue, flow: FlowLimits) -> None:
        self._piece = min(PIECE, flow.window // 4)
        self._send_queue, self._send = send_queue, send_queue.signal
        self._ids = count(1)
        self._outgoing: dict[Life, dict[int, Outgoing]] = {}
        self._incoming: dict[Life, dict[int, Incoming]] = {}

    def open(self, life: Life, name: str, size: int | None) -> Outgoing:
        table = self._outgoing.setdefault(life, {})
        if len(table) >= MAX_OPEN:
            raise EightwayError("busy", f"{MAX_OPEN} transfers to that peer are open already.")
        out = Outgoing(life, next(self._ids), size, FIRST_LIMIT if size is None else 0)
        table[out.id] = out
        self._send(life, Signal(signals.OPEN, out.id, size=size, name=name))
        return out

    def room(self, out: Outgoing) -> int:
        """How much it may write now."""
        in_flight = sum(o.sent - o.received for o in self._outgoing.get(out.life, {}).values())
        return min(self._piece, out.limit - out.sent) if in_flight < IN_FLIGHT else 0

    def end(self, out: Outgoing, digest: bytes) -> None:
        self._send(out.life, Signal(signals.END, out.id, data=digest))
        if out.size is None:
            out.done = True
            self._outgoing.get(out.life, {}).pop(out.id, None)

    def abort(self, out: Outgoing, error: EightwayError) -> None:
        if self._outgoing.get(out.life, {}).pop(out.id, None):
            out.error = error
            self._send(out.life, signals.failure(signals.ABORT, out.id, error))

    def read(self, into: Incoming) -> bytes:
        """Takes what has come and makes room for more, which also accepts a file."""
        data = bytes(into.buffer)
        into.buffer.clear()
        if self._is_open(into) and into.limit < into.received + READ_AHEAD:
            into.limit = into.received + READ_AHEAD
            self._credit(into)
        return data

    def stored(self, into: Incoming) -> None:
        self._forget(into)
        self._send(into.life, Signal(signals.DONE, into.id))

    def reject(self, into: Incoming, error: EightwayError, provoked: bool = False) -> None:
        if self._forget(into):
            into.error = error
            self._send(into.life, signals.failure(signals.REJECT, into.id, error), provoked)

    def fail(self, life: Life, error: EightwayError) -> None:
        for out in list(self._outgoing.get(life, {}).values()):
            self.abort(out, error)
        for into in list(self._incoming.get(life, {}).values()):
            if into.digest is None:
                self.reject(into, error)

    def depart(self, life: Life, error: EightwayError) -> None:
        self.fail(life, error)
        self._outgoing.pop(life, None)
        self._incoming.pop(life, None)

    def handle(self, life: Life, sender: Member, signal: Signal) -> Incoming | None:
        """Returns the transfer that the signal opens, if it does."""
        if signal.kind == signals.OPEN:
            return self._opened(life, sender, signal)
        if signal.kind in (signals.DATA, signals.END, signals.ABORT):
            if into := self._incoming.get(life, {}).get(signal.id):
                self._from_writer(into, signal)
        elif out := self._outgoing.get(life, {}).get(signal.id):
            self._from_reader(out, signal)
        return None

    def _opened(self, life: Life, sender: Member, signal: Signal) -> Incoming | None:
        table = self._incoming.setdefault(life, {})
        if signal.id in table:
            return None
        if len(table) >= MAX_OPEN:
            busy = EightwayError("busy", "Too many transfers are open.")
            self._send(life, signals.failure(signals.REJECT, signal.id, busy), provoked=True)
            return None
        limit = FIRST_LIMIT if signal.size is None else 0
        table[signal.id] = Incoming(life, signal.id, sender, signal.name, signal.size, limit)
        return table[signal.id]

    def _from_writer(self, into: Incoming, signal: Signal) -> None:
        if signal.kind == signals.ABORT:
            into.error = signal.error
            self._forget(into)
            self._send_queue.withdraw_credit(into.life, into.id)
        elif into.digest is not None:
            return
        elif signal.kind == signals.END:
            into.digest = signal.data
            if into.size is None:
                self._forget(into)
                self._send_queue.withdraw_credit(into.life, into.id)
        elif into.received + len(signal.data) > into.limit:
            self.reject(into, malformed("more than it was allowed"), provoked=True)
        elif into.size is not None and into.received + len(signal.data) > into.size:
            too_long = EightwayError("damaged", "The file is longer than was announced.")
            self.reject(into, too_long, provoked=True)
        elif signal.data:
            into.received += len(signal.data)
            into.buffer += signal.data
            self._credit(into)

    def _from_reader(self, out: Outgoing, signal: Signal) -> None:
        if signal.kind == signals.CREDIT:
            out.accepted, out.limit = True, max(out.limit, signal.limit)
            out.received = min(out.sent, max(out.received, signal.received))
        elif signal.kind == signals.REJECT:
            out.error = signal.error
            del self._outgoing[out.life][out.id]
        elif signal.kind == signals.DONE and out.sent == out.size:
            out.done = True
            del self._outgoing[out.life][out.id]

    def _credit(self, into: Incoming) -> None:
        credit = Signal(signals.CREDIT, into.id, received=into.received, limit=into.limit)
        self._send(into.life, credit)

    def _is_open(self, into: Incoming) -> bool:
        return self._incoming.get(into.life, {}).get(into.id) is into

    def _forget(self, into: Incoming) -> bool:
        return self._is_open(into) and bool(self._incoming[into.life].pop(into.id))

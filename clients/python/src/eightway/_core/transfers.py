"""The state of streams and files, at both ends."""

from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count
from typing import Literal

from . import signals
from .congestion_window import CongestionWindow
from .errors import EightwayError, malformed
from .events import Event, Member
from .flow import FlowLimits
from .rights import Rights, transfer_refusal
from .send_queue import SendQueue
from .signals import Signal
from .wire import Life

FIRST_LIMIT = 65_536
READ_AHEAD = 4 << 20
PIECE = 64_000
MAX_OPEN = 1024

# What a file that has stopped is waiting for.
Wait = Literal["relay", "peer", "turn", "acceptance", "receiver", "network"]


@dataclass(eq=False)
class Transfer:
    life: Life
    id: int
    name: str
    size: int | None
    limit: int
    received: int = 0
    error: EightwayError | None = None
    wait: Wait | None = None
    # How often it has been found not to have moved.
    idle_checks: int = 0
    # Wakes this transfer's task alone, since thousands of others may be waiting.
    on_change: Callable[[], None] = field(default=lambda: None)

    @property
    def is_complete(self) -> bool:
        """Whether this end needs nothing more from the other."""
        raise NotImplementedError

    def moved(self) -> None:
        self.wait, self.idle_checks = None, 0


@dataclass(eq=False)
class Outgoing(Transfer):
    sent: int = 0
    accepted: bool = False
    done: bool = False
    # Orders the writers that wait for room: the one that wrote longest ago goes first.
    turn: int = 0

    @property
    def is_complete(self) -> bool:
        return self.done


@dataclass(eq=False, kw_only=True)
class Incoming(Transfer, Event):
    sender: Member
    buffer: bytearray = field(default_factory=bytearray)
    # Set by `end`, and empty for a stream.
    digest: bytes | None = None

    @property
    def is_complete(self) -> bool:
        return self.digest is not None


@dataclass
class PeerTransfers:
    """The streams and files between this life and one other."""

    congestion: CongestionWindow
    # Those whose `open` has been sent, and how many of them are files.
    outgoing: dict[int, Outgoing] = field(default_factory=dict)
    offered_files: int = 0
    unoffered: OrderedDict[int, Outgoing] = field(default_factory=OrderedDict)
    # Writers that have credit, and wait for room in the congestion window.
    blocked: dict[Outgoing, None] = field(default_factory=dict)
    incoming: dict[int, Incoming] = field(default_factory=dict)
    # The files that the app reads: those that have credit, and those that wait for it.
    accepted: set[int] = field(default_factory=set)
    unaccepted: OrderedDict[int, Incoming] = field(default_factory=OrderedDict)


class Transfers:
    def __init__(self, send_queue: SendQueue, flow: FlowLimits) -> None:
        self._flow, self._piece = flow, min(PIECE, flow.window // 4)
        self._send_queue, self._send = send_queue, send_queue.signal
        self._ids, self._turns = count(1), count(1)
        # Those with bytes on their way to them.
        self._busy: set[Life] = set()
        self._peers: dict[Life, PeerTransfers] = {}

    def open(self, life: Life, name: str, size: int | None) -> Outgoing:
        peer = self._peer(life)
        out = Outgoing(life, next(self._ids), name, size, FIRST_LIMIT if size is None else 0)
        if size is not None and peer.offered_files >= self._flow.offered_files:
            peer.unoffered[out.id] = out
        elif len(peer.outgoing) >= MAX_OPEN:
            raise EightwayError("busy", f"{MAX_OPEN} transfers to that peer are open already.")
        else:
            self._offer(peer, out)
        return out

    def room(self, out: Outgoing, now: float) -> int:
        """How much an open transfer may write now. After a 0, wait for `on_change`."""
        peer, flow = self._peers[out.life], self._flow
        # No peer gets all the room, so one that stops leaves some for the others.
        sharers = len(self._busy) + (out.life not in self._busy)
        peer.congestion.age(now)
        peer.congestion.share(sharers, max(flow.batch // 4, flow.bulk // (sharers + 1)))
        allowed = min(self._piece, peer.congestion.piece, out.limit - out.sent)
        if allowed and not peer.congestion.has_room:
            peer.blocked[out] = None
            return 0
        return allowed

    def wrote(self, out: Outgoing, count: int, now: float) -> None:
        out.sent, out.turn = out.sent + count, next(self._turns)
        self._peers[out.life].congestion.send(count, now)
        self._busy.add(out.life)

    def round_trip(self, life: Life) -> float:
        """From end to end, or 0 if it is not known."""
        peer = self._peers.get(life)
        return (peer and peer.congestion.round_trip) or 0

    def obstacle(self, file: Transfer) -> Wait | None:
        """What it waits for while both ends are connected. None if that is its own app."""
        peer = self._peers[file.life]
        if not isinstance(file, Outgoing):
            if file.id in peer.unaccepted:
                return "turn"
            return "network" if file.received < file.limit else None
        if not file.accepted:
            return "turn" if file.id in peer.unoffered else "acceptance"
        return "receiver" if file.received in (file.limit, file.size) else "network"

    def end(self, out: Outgoing, digest: bytes) -> None:
        self._send(out.life, Signal(signals.END, out.id, data=digest))
        if out.size is None:
            self._finish(out, None)

    def abort(self, out: Outgoing, error: EightwayError) -> None:
        if out.error or out.done:
            return
        if self._peers[out.life].unoffered.pop(out.id, None):
            out.error = error
            out.on_change()
        else:
            # Ahead of the next `open`, for which it makes room at the reader.
            self._send(out.life, signals.failure(signals.ABORT, out.id, error))
            self._finish(out, error)

    def read(self, into: Incoming) -> bytes:
        """Takes what has come and makes room for more, which also accepts a file in its turn."""
        data = bytes(into.buffer)
        into.buffer.clear()
        peer = self._holder(into)
        if peer and (into.size is None or into.id in peer.accepted):
            self._raise_limit(into)
        elif peer and into.digest is None:
            peer.unaccepted[into.id] = into
            self._accept_next(peer)
        return data

    def stored(self, into: Incoming) -> None:
        self._send(into.life, Signal(signals.DONE, into.id))
        self._forget(into)

    def reject(self, into: Incoming, error: EightwayError, provoked: bool = False) -> None:
        if self._holder(into):
            into.error = error
            self._send(into.life, signals.failure(signals.REJECT, into.id, error), provoked)
            self._forget(into)

    def fail(self, life: Life, error: EightwayError) -> None:
        if not (peer := self._peers.get(life)):
            return
        # Those that wait go first, or each would get its turn only to fail.
        for out in [*peer.unoffered.values(), *peer.outgoing.values()]:
            self.abort(out, error)
        for into in [*peer.unaccepted.values(), *peer.incoming.values()]:
            if into.digest is None:
                self.reject(into, error)

    def abort_forbidden(self, rights: Rights) -> None:
        for peer in self._peers.values():
            for out in [*peer.unoffered.values(), *peer.outgoing.values()]:
                if error := transfer_refusal(rights, is_stream=out.size is None):
                    self.abort(out, error)

    def depart(self, life: Life, error: EightwayError) -> None:
        self.fail(life, error)
        self._peers.pop(life, None)

    def handle(self, life: Life, sender: Member, signal: Signal, now: float) -> Incoming | None:
        """Returns the transfer that the signal opens, if it does."""
        peer = self._peer(life)
        if signal.kind == signals.OPEN:
            return self._opened(life, sender, signal)
        if signal.kind in (signals.DATA, signals.END, signals.ABORT):
            if into := peer.incoming.get(signal.id):
                self._from_writer(peer, into, signal)
                into.on_change()
        elif out := peer.outgoing.get(signal.id):
            self._from_reader(peer, out, signal, now)
        return None

    def _peer(self, life: Life) -> PeerTransfers:
        if life not in self._peers:
            # To this peer's relay, to the other's, and to the other peer.
            window = CongestionWindow(self._flow.slice, self._flow.in_flight, hops=3)
            self._peers[life] = PeerTransfers(window)
        return self._peers[life]

    def _offer(self, peer: PeerTransfers, out: Outgoing) -> None:
        peer.outgoing[out.id] = out
        peer.offered_files += out.size is not None
        self._send(out.life, Signal(signals.OPEN, out.id, size=out.size, name=out.name))

    def _finish(self, out: Outgoing, error: EightwayError | None) -> None:
        peer = self._peers[out.life]
        out.done, out.error = error is None, error
        out.on_change()
        del peer.outgoing[out.id]
        peer.blocked.pop(out, None)
        peer.congestion.forget(out.sent - out.received)
        self._settle(out.life, peer)
        if out.size is not None:
            peer.offered_files -= 1
            if peer.unoffered:
                self._offer(peer, peer.unoffered.popitem(last=False)[1])

    def _settle(self, life: Life, peer: PeerTransfers) -> None:
        """For when fewer bytes are on their way."""
        if not peer.congestion.in_flight:
            self._busy.discard(life)
        if peer.congestion.has_room:
            for out in sorted(peer.blocked, key=lambda out: out.turn):
                out.on_change()
            peer.blocked.clear()

    def _opened(self, life: Life, sender: Member, signal: Signal) -> Incoming | None:
        table = self._peers[life].incoming
        if signal.id in table:
            return None
        if len(table) >= MAX_OPEN:
            busy = EightwayError("busy", "Too many transfers are open.")
            self._send(life, signals.failure(signals.REJECT, signal.id, busy), provoked=True)
            return None
        limit = FIRST_LIMIT if signal.size is None else 0
        table[signal.id] = Incoming(life, signal.id, signal.name, signal.size, limit, sender=sender)
        return table[signal.id]

    def _from_writer(self, peer: PeerTransfers, into: Incoming, signal: Signal) -> None:
        if signal.kind == signals.ABORT:
            into.error = signal.error
            self._forget(into)
            self._send_queue.withdraw_credit(into.life, into.id)
        elif into.digest is not None:
            return
        elif signal.kind == signals.END:
            into.digest = signal.data
            into.moved()
            # An empty file can end with no credit, and then needs no turn.
            peer.unaccepted.pop(into.id, None)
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
            into.moved()
            self._credit(into)

    def _from_reader(self, peer: PeerTransfers, out: Outgoing, signal: Signal, now: float) -> None:
        if signal.kind == signals.CREDIT:
            arrived = max(0, min(out.sent, signal.received) - out.received)
            if arrived or not out.accepted:
                out.moved()
            out.accepted, out.limit = True, max(out.limit, signal.limit)
            if arrived:
                out.received += arrived
                peer.congestion.arrive(arrived, now)
                self._settle(out.life, peer)
            out.on_change()
        elif signal.kind == signals.REJECT:
            self._finish(out, signal.error)
        elif signal.kind == signals.DONE and out.sent == out.size:
            out.moved()
            self._finish(out, None)

    def _accept_next(self, peer: PeerTransfers) -> None:
        if peer.unaccepted and len(peer.accepted) < self._flow.accepted_files:
            id, into = peer.unaccepted.popitem(last=False)
            peer.accepted.add(id)
            into.moved()
            into.on_change()
            self._raise_limit(into)

    def _raise_limit(self, into: Incoming) -> None:
        if into.limit < into.received + READ_AHEAD:
            into.limit = into.received + READ_AHEAD
            self._credit(into)

    def _credit(self, into: Incoming) -> None:
        credit = Signal(signals.CREDIT, into.id, received=into.received, limit=into.limit)
        self._send(into.life, credit)

    def _holder(self, into: Incoming) -> PeerTransfers | None:
        """None once the transfer is over."""
        peer = self._peers.get(into.life)
        return peer if peer and peer.incoming.get(into.id) is into else None

    def _forget(self, into: Incoming) -> None:
        if peer := self._holder(into):
            del peer.incoming[into.id]
            peer.unaccepted.pop(into.id, None)
            peer.accepted.discard(into.id)
            self._accept_next(peer)
            into.on_change()

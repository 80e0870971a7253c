"""The messages, signals and data that wait for room in the window."""

from collections import OrderedDict
from collections.abc import Iterator
from itertools import chain

from . import signals
from .groups import Groups
from .send_window import SIGNALS
from .sender import QueuedSend, Sender
from .signals import Signal
from .wire import Life


class WaitingSends:
    """First in, first out, but any may be withdrawn."""

    def __init__(self) -> None:
        self._sends: OrderedDict[QueuedSend, None] = OrderedDict()
        self._by_id = Groups[str, QueuedSend]()
        self._to_mesh: OrderedDict[QueuedSend, None] = OrderedDict()

    def __iter__(self) -> Iterator[QueuedSend]:
        return iter(self._sends)

    def __contains__(self, pending: QueuedSend) -> bool:
        return pending in self._sends

    @property
    def first(self) -> QueuedSend | None:
        return next(iter(self._sends), None)

    def append(self, pending: QueuedSend) -> None:
        self._sends[pending] = None
        for id in pending.ids or ():
            self._by_id.add(id, pending)
        if pending.choose and pending.ids is None:
            self._to_mesh[pending] = None

    def remove(self, pending: QueuedSend) -> None:
        del self._sends[pending]
        for id in pending.ids or ():
            self._by_id.remove(id, pending)
        self._to_mesh.pop(pending, None)

    def count_for(self, life: Life) -> int:
        """Leaves out those for the whole session."""

        def includes(pending: QueuedSend | None) -> bool:
            return pending is not None and life in (pending.recipients() or ())

        is_in_mesh = includes(next(iter(self._to_mesh), None))
        return sum(map(includes, self._by_id[life.id])) + is_in_mesh * len(self._to_mesh)


class SendQueue:
    def __init__(self, sender: Sender) -> None:
        self.messages, self.bulk = WaitingSends(), WaitingSends()
        self.signals: OrderedDict[tuple[Life, int, int], QueuedSend] = OrderedDict()
        # How many of `signals` answer peers that went past a limit.
        self.provoked = 0
        self._sender = sender

    def __iter__(self) -> Iterator[QueuedSend]:
        return chain(self.signals.values(), self.messages, self.bulk)

    def waiting_for(self, life: Life) -> int:
        return self.messages.count_for(life)

    def signal(self, life: Life, signal: Signal, provoked: bool = False) -> None:
        """None is ever dropped, but a newer credit takes the place of one that is still waiting."""
        key, data = (life, signal.kind, signal.id), signals.encode(signal)
        if key in self.signals:
            self.signals[key].data = data
        else:
            self.signals[key] = QueuedSend(SIGNALS, "", frozenset([life]), data, provoked=provoked)
            self.provoked += provoked

    def withdraw_credit(self, life: Life, id: int) -> None:
        """For a transfer that its writer has forgotten, and would ignore a credit for."""
        if credit := self.signals.pop((life, signals.CREDIT, id), None):
            credit.admitted = True  # So that a flush does not wait for it.

    def admit(self) -> None:
        flow = self._sender.window.flow
        self._sender.resume_signals()
        while self.signals and self._sender.send(next(iter(self.signals.values())), flow.window):
            self.provoked -= self.signals.popitem(last=False)[1].provoked
        self._admit(self.messages, flow.window)
        # Data must not overtake the `open` of its transfer.
        if not self.signals:
            self._admit(self.bulk, flow.bulk)

    def _admit(self, sends: WaitingSends, room: int) -> None:
        while (pending := sends.first) and self._sender.send(pending, room):
            sends.remove(pending)

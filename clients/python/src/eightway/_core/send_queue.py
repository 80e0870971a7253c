"""The messages, signals and data that wait for room in the window."""

from collections import OrderedDict, deque
from collections.abc import Iterator
from itertools import chain

from . import signals
from .send_window import SIGNALS
from .sender import QueuedSend, Sender
from .signals import Signal
from .wire import Life


class SendQueue:
    def __init__(self, sender: Sender) -> None:
        self.messages: deque[QueuedSend] = deque()
        self.bulk: deque[QueuedSend] = deque()
        self.signals: OrderedDict[tuple[Life, int, int], QueuedSend] = OrderedDict()
        # How many of `signals` answer peers that went past a limit.
        self.provoked = 0
        self._sender = sender

    def __iter__(self) -> Iterator[QueuedSend]:
        return chain(self.signals.values(), self.messages, self.bulk)

    def waiting_for(self, life: Life) -> int:
        return sum(life in (pending.recipients() or ()) for pending in self.messages)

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
        window = self._sender.window.flow.window
        while self.signals and self._sender.send(next(iter(self.signals.values())), window):
            self.provoked -= self.signals.popitem(last=False)[1].provoked
        while self.messages and self._sender.send(self.messages[0], window):
            self.messages.popleft()
        # Data must not overtake the `open` of its transfer.
        while self.bulk and not self.signals and self._sender.send(self.bulk[0], window // 2):
            self.bulk.popleft()

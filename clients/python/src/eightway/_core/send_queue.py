"""The messages, signals and data that wait for room in the window."""

from collections import OrderedDict, deque
from collections.abc import Iterator
from itertools import chain

from . import signals
from .send_window import SIGNALS, WINDOW
from .sender import QueuedSend, Sender
from .signals import Signal
from .wire import Life

# Most signals are answers, so a peer that asks without end must not queue them without end.
MAX_WAITING_SIGNALS = 16_384


class SendQueue:
    def __init__(self, sender: Sender) -> None:
        self.messages: deque[QueuedSend] = deque()
        self.bulk: deque[QueuedSend] = deque()
        self.signals: OrderedDict[tuple[Life, int, int], QueuedSend] = OrderedDict()
        self._sender = sender

    def __iter__(self) -> Iterator[QueuedSend]:
        return chain(self.signals.values(), self.messages, self.bulk)

    def waiting_for(self, life: Life) -> int:
        return sum(life in (pending.lives or ()) for pending in self.messages)

    def signal(self, life: Life, signal: Signal) -> None:
        """A newer credit takes the place of one that is still waiting."""
        if len(self.signals) < MAX_WAITING_SIGNALS:
            fresh = QueuedSend(SIGNALS, "", frozenset([life]), signals.encode(signal))
            self.signals.setdefault((life, signal.kind, signal.id), fresh).data = fresh.data

    def admit(self) -> None:
        while self.signals and self._sender.send(next(iter(self.signals.values())), WINDOW):
            self.signals.popitem(last=False)
        while self.messages and self._sender.send(self.messages[0], WINDOW):
            self.messages.popleft()
        # Data must not overtake the `open` of its transfer.
        while self.bulk and not self.signals and self._sender.send(self.bulk[0], WINDOW // 2):
            self.bulk.popleft()

"""What clients say to each other, in batches of kind 1."""

from dataclasses import dataclass

from .errors import EightwayError
from .wire import Reader, blob, text, u64, uint

INVITE, DECLINE, REFUSE, OPEN, DATA, END, ABORT, CREDIT, DONE, REJECT, RESUME = range(1, 12)
MAX_NAME = MAX_CONTEXT = 16_384
MAX_TIMEOUT = 86_400


@dataclass
class Signal:
    """Has the fields of every type, of which `kind` says which count."""

    kind: int
    id: int = 0
    life: int = 0
    timeout: float = 0
    size: int | None = None
    name: str = ""
    data: bytes = b""
    received: int = 0
    limit: int = 0
    reason: str = ""
    message: str = ""
    position: int = 0

    @property
    def error(self) -> EightwayError:
        return EightwayError(self.reason, self.message)


def failure(kind: int, id: int, error: EightwayError) -> Signal:
    return Signal(kind, id, reason=error.reason, message=error.message)


def counts_as_message(signal: bytes) -> bool:
    """Towards a rate. The signal is one of this client's own, or an empty placeholder."""
    return bool(signal) and signal[0] in (INVITE, OPEN)


def _clipped(value: str, limit: int) -> bytes:
    return text(value.encode(errors="replace")[:limit].decode(errors="ignore"))


def encode(s: Signal) -> bytes:
    if s.kind == REFUSE:
        return bytes([REFUSE])
    if s.kind == RESUME:
        return bytes([RESUME]) + uint(s.position)
    fields = b""
    if s.kind == INVITE:
        fields = u64(s.life) + uint(round(s.timeout * 1000)) + blob(s.data)
    elif s.kind == OPEN:
        fields = uint(0 if s.size is None else s.size + 1) + text(s.name)
    elif s.kind == DATA:
        fields = s.data
    elif s.kind == END:
        fields = blob(s.data)
    elif s.kind == CREDIT:
        fields = uint(s.received) + uint(s.limit)
    elif s.kind in (DECLINE, ABORT, REJECT):
        fields = _clipped(s.reason, 63) + _clipped(s.message, 1024)
    return bytes([s.kind]) + uint(s.id) + fields


def decode(message: bytes) -> Signal | None:
    """None for one that cannot be parsed."""
    r = Reader(message)
    try:
        s = Signal(r.byte())
        if s.kind == RESUME:
            s.position = r.uint()
        elif s.kind != REFUSE:
            s.id = r.uint()
        if s.kind == INVITE:
            s.life, s.timeout = r.u64(), r.uint(MAX_TIMEOUT * 1000) / 1000
            s.data = r.blob(MAX_CONTEXT)
        elif s.kind == OPEN:
            size, s.name = r.uint(), r.text(MAX_NAME)
            s.size = size - 1 if size else None
        elif s.kind == DATA:
            s.data = r.take(r.remaining)
        elif s.kind == END:
            s.data = r.blob(64)
        elif s.kind == CREDIT:
            s.received, s.limit = r.uint(), r.uint()
        elif s.kind in (DECLINE, ABORT, REJECT):
            s.reason, s.message = r.text(63), r.text(1024)
    except EightwayError:
        return None
    return s

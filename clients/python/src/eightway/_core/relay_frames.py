"""The frames that a relay writes."""

from collections.abc import Callable
from dataclasses import dataclass

from . import wire
from .pieces import Piece
from .rights import Rights
from .wire import MAX_BATCH, MAX_FRAME, Generation, Info, Life, Reader

# The topics that get to a member; None is all of them.
Reach = frozenset[str] | None


class Frame:
    pass


@dataclass
class Challenge(Frame):
    version: int
    nonce: bytes
    needs_key: bool


@dataclass
class Terms(Frame):
    mesh_size: int
    grace: float


@dataclass
class Welcome(Frame):
    key_proof: bytes
    terms: Terms


@dataclass
class Close(Frame):
    reason: str
    message: str
    may_retry: bool


@dataclass
class Linked(Frame):
    relay_ids: tuple[str, ...]


@dataclass
class Elsewhere(Frame):
    addresses: tuple[str, ...]


@dataclass
class Features(Frame):
    features: int


@dataclass
class Mark(Frame):
    number: int


@dataclass
class Echo(Frame):
    number: int


@dataclass
class SlotFrame(Frame):
    slot: int


@dataclass
class Record(SlotFrame):
    """The `member` frame."""

    reach: Reach
    life: Life
    name: str
    service: str
    session: str
    mesh: str
    seated: bool
    away: bool
    info: Info
    # A client that states no features has exactly this one.
    features: int = wire.TRANSFERS
    generation: Generation | None = None
    role: str | None = None
    verified: bool = False


@dataclass
class Left(SlotFrame):
    life: Life
    reason: str
    acked: int
    due: int


@dataclass
class Joined(SlotFrame):
    mesh: str
    # The batches that the relay has from the last connection.
    held: range = range(0)


@dataclass
class Ended(SlotFrame):
    reason: str
    message: str


@dataclass
class Unmerged(SlotFrame):
    life: Life
    reason: str
    message: str


@dataclass
class Granted(SlotFrame):
    """The `rights` frame."""

    rights: Rights


@dataclass
class Knock(SlotFrame):
    life: Life


@dataclass
class Forbidden(SlotFrame):
    count: int
    reason: str
    message: str


@dataclass
class Confirm(SlotFrame):
    number: int


@dataclass
class Release(SlotFrame):
    number: int


@dataclass
class Stuck(SlotFrame):
    life: Life
    stuck: bool
    acked: int


@dataclass
class Allow(SlotFrame):
    cost: int


@dataclass
class LaneFrame(Frame):
    lane: int


@dataclass
class Open(LaneFrame):
    slot: int
    life: Life
    floor: int
    first: bool


@dataclass
class Deliver(LaneFrame):
    number: int
    batch: bytes


@dataclass
class Slice(LaneFrame):
    number: int
    piece: Piece


@dataclass
class Hurry(LaneFrame):
    pass


@dataclass
class Clock(Frame):
    version: int


@dataclass
class Unkept(SlotFrame):
    count: int
    reason: str
    message: str


@dataclass
class Answer(Frame):
    """To a request to the box's store."""

    id: int


@dataclass
class Data(Answer):
    part: bytes


@dataclass
class Stored(Answer):
    offset: int


@dataclass
class Finished(Answer):
    # Empty for success.
    reason: str
    message: str


def _terms(r: Reader) -> Terms:
    return Terms(r.uint(), r.uint() / 1000)


def _why(r: Reader) -> tuple[str, str]:
    return r.text(255), r.text(MAX_FRAME)[:1024]


def _reach(r: Reader) -> Reach:
    kind = r.uint(2)
    topics = r.array(lambda: r.text(255), 65_536) if kind == 2 else ()
    return None if kind == 1 else frozenset(topics)


def _rights(r: Reader) -> Rights:
    role, name = r.text(255) or None, r.text(255) or None
    sessions, reach = r.array(lambda: r.text(255), 1024) or None, _reach(r)
    topics = None if reach is None else tuple(sorted(reach))
    rates = r.uint() or None, r.uint() or None
    return Rights(role, name, sessions, topics, *rates, r.flag(), r.flag(), r.flag(), r.flag())


def _record(r: Reader) -> Record:
    slot, reach, life = r.uint(), _reach(r), r.life()
    name, service, session, mesh = (r.text(255) for _ in range(4))
    record = Record(slot, reach, life, name, service, session, mesh, r.flag(), r.flag(), r.info())
    r.blob(wire.MAX_CERTIFICATE)
    if r.remaining:
        record.features, fields = r.uint(), r.fields()
        record.generation = wire.parse_generation(fields.get(wire.GENERATION_TAG, b""))
        record.role = fields.get(wire.ROLE_TAG, b"").decode(errors="replace") or None
        record.verified = len(fields.get(wire.PASS_TAG, b"")) >= 8
    return record


def _joined(r: Reader) -> Joined:
    slot, mesh = r.uint(), r.text(255)
    return Joined(slot, mesh, range(r.uint(), r.uint() + 1) if r.remaining else range(0))


_DECODERS: dict[int, Callable[[Reader], Frame]] = {
    0x41: lambda r: Challenge(r.uint(), r.blob(255), r.flag()),
    0x42: lambda r: Welcome(r.blob(255), _terms(r)),
    0x43: lambda r: Close(*_why(r), r.flag()),
    0x46: lambda r: Linked(r.array(lambda: r.take(16).hex(), 4096)),
    0x47: _terms,
    0x48: lambda r: Elsewhere(r.array(lambda: r.text(1024), 4096)),
    0x49: lambda r: Features(r.uint()),
    0x4A: lambda r: Mark(r.uint()),
    0x4B: lambda r: Echo(r.uint()),
    0x50: _record,
    0x51: lambda r: Left(r.uint(), r.life(), r.text(255), r.uint(), r.uint()),
    0x52: _joined,
    0x53: lambda r: Ended(r.uint(), *_why(r)),
    0x54: lambda r: Unmerged(r.uint(), r.life(), *_why(r)),
    0x55: lambda r: Granted(r.uint(), _rights(r)),
    0x56: lambda r: Knock(r.uint(), r.life()),
    0x60: lambda r: Open(r.uint(), r.uint(), r.life(), r.uint(), r.flag()),
    0x61: lambda r: Deliver(r.uint(), r.uint(), r.blob(MAX_BATCH)),
    0x62: lambda r: Hurry(r.uint()),
    0x63: lambda r: Confirm(r.uint(), r.uint()),
    0x64: lambda r: Stuck(r.uint(), r.life(), r.flag(), r.uint()),
    0x65: lambda r: Allow(r.uint(), r.uint()),
    0x66: lambda r: Slice(r.uint(), r.uint(), Piece.read(r, MAX_BATCH)),
    0x67: lambda r: Release(r.uint(), r.uint()),
    0x68: lambda r: Forbidden(r.uint(), r.uint(), *_why(r)),
    0x70: lambda r: Clock(r.uint()),
    0x71: lambda r: Unkept(r.uint(), r.uint(), *_why(r)),
    0x72: lambda r: Data(r.uint(), r.blob(MAX_FRAME)),
    0x73: lambda r: Stored(r.uint(), r.uint()),
    0x74: lambda r: Finished(r.uint(), *_why(r)),
}


def decode(body: bytes) -> Frame | None:
    """None for a ping, or a type from a later version."""
    reader = Reader(body)
    decoder = _DECODERS.get(reader.byte())
    return decoder(reader) if decoder else None

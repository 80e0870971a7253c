"""The frames that a peer writes."""

from collections.abc import Iterable

from . import wire
from .wire import Generation, Info, Life, array, blob, frame, text, u64, uint

FEATURES = wire.TRANSFERS | wire.RESUME | wire.PACING | wire.KEEPING | wire.PASSES | wire.KNOCKS
PING = frame(0x05)


def hello(service: str, public_key: bytes, nonce: bytes, claims: bytes = b"") -> bytes:
    lowest = highest = role = uint(1)
    tail = blob(claims) if claims else b""
    return frame(0x01, lowest, highest, role, text(service), blob(public_key), blob(nonce), tail)


def proof(signature: bytes, key_proof: bytes) -> bytes:
    return frame(0x02, blob(signature), blob(key_proof))


def attach(run: int, number: int, name: str, stated: Info) -> bytes:
    return frame(0x03, u64(run), uint(number), text(name), wire.info(stated), uint(FEATURES))


def info(stated: Info) -> bytes:
    return frame(0x04, wire.info(stated))


def mark(number: int) -> bytes:
    return frame(0x08, uint(number))


def echo(number: int) -> bytes:
    return frame(0x09, uint(number))


def join(
    slot: int,
    life: int,
    session: str,
    mesh: str,
    last: str,
    paused: bool,
    known: Iterable[Life],
    generation: Generation,
) -> bytes:
    path = text(session) + text(mesh) + text(last)
    lives, certificate = array(map(wire.life, known)), blob(b"")
    fields = wire.fields({wire.GENERATION_TAG: wire.generation(generation)})
    return frame(0x10, uint(slot), u64(life), path, uint(paused), lives, certificate, fields)


def leave(slot: int) -> bytes:
    return frame(0x11, uint(slot))


def pause(slot: int, paused: bool) -> bytes:
    return frame(0x12, uint(slot), uint(paused))


def merge(slot: int, lives: list[Life]) -> bytes:
    return frame(0x13, uint(slot), array(map(wire.life, lives[:1024])))


def track(slot: int, ref: int, life: Life, floor: int, first: bool) -> bytes:
    return frame(0x20, uint(slot), uint(ref), wire.life(life), uint(floor), uint(first))


def untrack(slot: int, ref: int) -> bytes:
    return frame(0x21, uint(slot), uint(ref))


def send(slot: int, number: int, refs: Iterable[int] | None, batch: bytes | bytearray) -> bytes:
    return frame(0x22, uint(slot), uint(number), _audience(refs), blob(batch))


def flush(slot: int) -> bytes:
    return frame(0x23, uint(slot))


def ack(lane: int, number: int) -> bytes:
    return frame(0x24, uint(lane), uint(number))


def reuse(slot: int, number: int) -> bytes:
    return frame(0x25, uint(slot), uint(number))


def slice(slot: int, refs: Iterable[int] | None, piece: bytes) -> bytes:
    return frame(0x26, uint(slot), _audience(refs), piece)


def note(slot: int, stated: bytes) -> bytes:
    return frame(0x30, uint(slot), stated)


def read(id: int, slot: int, query: bytes) -> bytes:
    return frame(0x31, uint(id), uint(slot), query)


def fetch(id: int, slot: int, entry: bytes, offset: int) -> bytes:
    return frame(0x32, uint(id), uint(slot), entry, uint(offset))


def more(id: int, count: int) -> bytes:
    return frame(0x33, uint(id), uint(count))


def stop(id: int) -> bytes:
    return frame(0x34, uint(id))


def share(id: int, slot: int, life: int, file: bytes) -> bytes:
    return frame(0x35, uint(id), uint(slot), u64(life), file)


def chunk(id: int, part: bytes) -> bytes:
    return frame(0x36, uint(id), blob(part))


def moderate(id: int, slot: int, action: int, target: str, mesh: str) -> bytes:
    return frame(0x37, uint(id), uint(slot), uint(action), text(target), text(mesh))


def _audience(refs: Iterable[int] | None) -> bytes:
    return uint(0) if refs is None else uint(1) + array(map(uint, sorted(refs)))

"""Writes and reads the stream or file that a `TransferPlan` names. Each returns the bytes moved."""

import tempfile
from pathlib import Path

import eightway as ew


def _plan(name: str) -> tuple[bytes, str]:
    _, length, kind = name.split()
    return (bytes(range(251)) * (int(length) // 251 + 1))[: int(length)], kind


async def write(session: ew.Session, name: str, to: str, folder: Path) -> int:
    content, kind = _plan(name)
    if kind == "stream":
        async with session.open_stream(name, to=to) as stream:
            await stream.write(content)
    else:
        with tempfile.NamedTemporaryFile(dir=folder, buffering=0) as file:
            file.write(content)
            await session.send_file(file.name, to=to, name=name)
    return len(content)


async def read(incoming: ew.IncomingStream | ew.IncomingFile, folder: Path) -> int:
    content, kind = _plan(incoming.name)
    if kind == "unwanted":
        incoming.decline()
        raise ew.EightwayError("declined", "")
    if isinstance(incoming, ew.IncomingStream):
        arrived = b"".join([piece async for piece in incoming])
    else:
        path = await incoming.save(folder)
        arrived = path.read_bytes()
        path.unlink()
    assert arrived == content, f"Transfer {incoming.name} was altered or cut short."
    return len(arrived)

"""Reads and writes the lines of `eightway peer --json`, for peer.py."""

import asyncio
import base64
import contextlib
import json
import threading
from collections.abc import AsyncIterator
from typing import Any

import eightway as ew

MODERATION = ["kick", "ban", "unban", "mute", "unmute", "move", "forget"]
FIELDS: dict[str, type | tuple[type, ...]] = {
    **dict.fromkeys(["text", "base64", "topic", "file", "name", "invite", "context"], str),
    **{"key": str, "remove": bool, "share": str},
    **{**dict.fromkeys(MODERATION, str), "mesh": str, "sanctions": bool},
    **{"to": (str, list), "reliable": bool, "info": dict, "accept": int, "decline": int},
}
ACTIONS = {"text", "base64", "info", "file", "key", "share", "invite", "accept", "decline"}
ACTIONS |= {*MODERATION, "sanctions"}


def emit(event: str, fields: dict[str, object]) -> None:
    print(json.dumps({"event": event, **fields}), flush=True)


def why(error: ew.EightwayError) -> dict[str, object]:
    return {"reason": error.reason, "message": error.message}


def standing(who: ew.Member | ew.Author | None) -> dict[str, object]:
    return {"role": who and who.role, "verified": bool(who and who.verified)}


def content(data: bytes) -> dict[str, object]:
    try:
        return {"text": data.decode()}
    except UnicodeDecodeError:
        return {"base64": base64.b64encode(data).decode()}


def invalid(message: str) -> ew.EightwayError:
    return ew.EightwayError("invalid", message)


async def input_lines() -> AsyncIterator[bytes]:
    """Reads in a thread, since asyncio cannot watch a plain file."""
    loop, room = asyncio.get_running_loop(), threading.Semaphore(16)
    lines: asyncio.Queue[bytes] = asyncio.Queue()

    def read() -> None:
        with contextlib.suppress(RuntimeError), open(0, "rb", closefd=False) as stdin:
            for line in stdin:
                room.acquire()
                loop.call_soon_threadsafe(lines.put_nowait, line)
            loop.call_soon_threadsafe(lines.put_nowait, b"")

    threading.Thread(target=read, daemon=True).start()
    while line := await lines.get():
        room.release()
        yield line


def parse(line: bytes) -> dict[str, Any]:
    try:
        fields = json.loads(line)
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict) or not fields.keys() & ACTIONS:
        raise invalid(f"A line must be a JSON object with one of {', '.join(sorted(ACTIONS))}.")
    for key, value in fields.items():
        inner = value.values() if isinstance(value, dict) else value if key == "to" else ()
        if not isinstance(value, FIELDS.get(key, ())) or any(type(v) is not str for v in inner):
            raise invalid(f"The field {key!r} is unknown, or has the wrong type.")
    if "text" in fields and "base64" in fields:
        raise invalid("Give text or base64, not both.")
    if "remove" in fields and "key" not in fields:
        raise invalid("The field 'remove' goes only with 'key'.")
    if "key" in fields and fields.get("remove", False) == ("text" in fields or "base64" in fields):
        raise invalid("A key needs either text or remove.")
    if ("move" in fields) != ("mesh" in fields):
        raise invalid("The fields 'move' and 'mesh' go together.")
    if not fields.get("sanctions", True):
        raise invalid("The field 'sanctions' can only be true.")
    is_ordinary = fields.get("to", "session") == "session" and fields.get("reliable", True)
    if fields.keys() & {"key", "share"} and not is_ordinary:
        raise invalid("A key or a share is always reliable, and for the whole session.")
    return fields

"""A moderator's request to its box."""

import re
from typing import NamedTuple

from . import names, peer_frames
from . import relay_frames as frames
from .errors import EightwayError
from .store_requests import Request, StoreChannel
from .wire import MAX_FRAME, Reader

LIST, KICK, BAN, UNBAN, MUTE, UNMUTE, MOVE, FORGET = range(8)
NO_PASSES = EightwayError("unsupported", "The relay is too old for moderation.")


class SanctionRecord(NamedTuple):
    action: int
    target: str
    name: str
    sessions: str
    by: str
    # In milliseconds since 1970, or 0 if no box knew it.
    time: int

    @classmethod
    def read(cls, r: Reader) -> "SanctionRecord":
        return cls(r.uint(), r.text(255), r.text(255), r.text(255), r.text(255), r.uint())


def _checked_target(action: int, target: str) -> str:
    if action in (KICK, MOVE):
        return names.hex_id(target)
    if action == FORGET:
        if not re.fullmatch("[0-9a-fA-F]{48}(-[0-9]{1,16}){2}", target):
            raise names.invalid(f"{target!r} is not the ID of a message or a shared file.")
    elif action != LIST and not re.fullmatch("([0-9a-fA-F]{16}){1,2}", target):
        raise names.invalid(f"{target!r} is not an ID: 32 hexadecimal digits, or 16 for a pass.")
    return target.lower()


class Moderation(Request):
    def __init__(
        self, channel: StoreChannel, action: int, target: str = "", mesh: str = ""
    ) -> None:
        super().__init__(channel)
        self.sanctions: list[SanctionRecord] = []
        self._action, self._target = action, _checked_target(action, target)
        self._mesh = names.session_or_mesh(mesh) if action == MOVE else ""

    def handle(self, frame: frames.Answer) -> None:
        if isinstance(frame, frames.Data):
            r = Reader(frame.part)
            listed = r.array(lambda: SanctionRecord.read(r), MAX_FRAME)
            self.sanctions = [record for record in listed if record.action in (BAN, MUTE)]
        super().handle(frame)

    def _opening(self, id: int, slot: int) -> bytes:
        return peer_frames.moderate(id, slot, self._action, self._target, self._mesh)

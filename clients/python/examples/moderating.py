"""Carries out the lines that moderate, for peer.py."""

from collections.abc import Callable
from typing import Any

import eightway as ew
from json_lines import MODERATION
from keeping import milliseconds


async def moderate(
    session: ew.Session, line: dict[str, Any], emit: Callable[[str, dict[str, object]], None]
) -> None:
    for action in MODERATION:
        if action in line:
            mesh = [line["mesh"]] if action == "move" else []
            await getattr(session, action)(line[action], *mesh)
            emit("moderated", {"action": action, "target": line[action]})
    if "sanctions" in line:
        for sanction in await session.sanctions():
            emit("sanction", vars(sanction) | {"time": milliseconds(sanction.time)})
        emit("moderated", {"action": "list", "target": None})

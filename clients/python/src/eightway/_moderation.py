"""What a moderator can do in a session."""

import contextlib
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from ._core import moderation
from ._core.moderation import Moderation
from ._kept import date_of
from ._request_driver import RequestDriver
from ._session_driver import SessionDriver


@dataclass(frozen=True)
class Sanction:
    """A ban or a mute that is in force."""

    kind: Literal["ban", "mute"]
    #: A pass ID or a peer ID, as `unban` and `unmute` take it.
    target: str
    name: str | None
    #: The sessions that it holds in: one pattern, in which `*` stands for any text.
    sessions: str
    #: The moderator's name.
    by: str
    #: None if the box did not know the date.
    time: datetime | None


async def moderate(
    driver: SessionDriver, action: int, target: str = "", mesh: str = ""
) -> list[Sanction]:
    driver.check()
    request = Moderation(driver.core.store.channel, action, target, mesh)
    driver.core.check_moderation()
    with contextlib.closing(RequestDriver(driver, request)) as waiting:
        await waiting.until(lambda: request.is_over or None)
    request.check()
    return [
        Sanction(
            "ban" if record.action == moderation.BAN else "mute",
            record.target,
            record.name or None,
            record.sessions,
            record.by,
            date_of(record.time),
        )
        for record in request.sanctions
    ]

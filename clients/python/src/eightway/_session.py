"""A seat in a conversation."""

import os
from collections.abc import AsyncIterator, Iterable
from pathlib import Path
from typing import Literal

from . import _files
from ._core.errors import EightwayError
from ._core.events import Event, Member
from ._core.names import invalid, sized, utf8
from ._core.outbox import Pending
from ._core.replay import MESSAGES
from ._core.transfers import Incoming
from ._core.wire import MAX_MESSAGE, Life
from ._files import IncomingFile, Progress
from ._seat import Handle
from ._streams import IncomingStream, OutgoingStream, Writer

Scope = Literal["session", "mesh"] | Iterable[str]


class Session(Handle):
    """From `Peer.join` or `Peer.start_session`. `async with` leaves it at the end."""

    #: The unreliable messages that were skipped while congested or offline.
    shed_count = 0

    @property
    def roster(self) -> list[Member]:
        """Who else is here now, which may be ahead of the events that have been read."""
        return list(self._seat.core.roster.visible().values())

    @property
    def service(self) -> str:
        """The service type, in lower case."""
        return self._seat.core.place.service

    @property
    def name(self) -> str:
        """Its name within the service; `*private` for one that is entered by invitation."""
        return self._seat.core.place.session

    @property
    def mesh(self) -> str:
        """Where this peer sits."""
        return self._seat.core.mesh or ""

    @property
    def events(self) -> AsyncIterator[Event]:
        """What happens, in order. It ends after `leave`, and raises if the seat is lost.

        Keep reading it, even in a peer that only sends: one that does not is soon stuck.
        """
        return self._events()

    async def _events(self) -> AsyncIterator[Event]:
        seat, backlog = self._seat, self._seat.core.backlog
        while backlog.size or not seat.core.error:
            await seat.uplink.until(lambda: backlog.size or seat.core.error)
            event = backlog.pop()
            seat.uplink.changed()
            if isinstance(event, Incoming):
                yield (IncomingStream if event.size is None else IncomingFile)(seat, event)
            elif event:
                yield event
        seat.raise_unless_left()

    async def send(
        self, data: bytes | str, *, topic: str = "", to: Scope = "session", reliable: bool = True
    ) -> None:
        """Queues a message for the `"session"`, the `"mesh"`, or a list of peer IDs.

        It waits while 8 MiB are unconfirmed, and works while the relay is down. If it raises an
        `EightwayError`, nothing was sent.
        """
        seat, outbox = self._seat, self._seat.core.outbox
        seat.check()
        body = utf8(data, "The message") if isinstance(data, str) else bytes(data)
        if len(body) > MAX_MESSAGE:
            limit = f"The message is {len(body)} bytes, but may be at most {MAX_MESSAGE}."
            raise EightwayError("too_large", limit)
        pending = Pending(MESSAGES, sized(topic, "The topic", 0, 255), self._audience(to), body)
        if reliable:
            await seat.submit(outbox.messages, pending)
        elif seat.uplink.congested or not outbox.online:
            self.shed_count += 1
        else:
            outbox.write_batches()
            outbox.send_unreliable(pending)
            seat.uplink.poll()

    def _audience(self, to: Scope) -> frozenset[Life] | None:
        if to == "session":
            return None
        if to == "mesh":
            return frozenset(self._seat.core.roster.seated_in(self._seat.core.own_place))
        if isinstance(to, str):
            raise invalid('`to` must be "session", "mesh" or a list of peer IDs.')
        return frozenset(life for id in to for life in self._seat.lives(id))

    async def flush(self) -> None:
        """Waits until everyone has what was sent.

        Raises `undelivered` if anyone missed any since the last flush, or `unreachable` after the
        grace with no relay.
        """
        await self._seat.flush()

    async def leave(self) -> None:
        """Flushes, and then leaves. If it is cancelled it leaves at once."""
        await self._seat.leave(flush=True)

    def open_stream(self, name: str, *, to: str) -> OutgoingStream:
        """Opens a stream of bytes to the peer with that ID."""
        return OutgoingStream(Writer(self._seat, to, name, None))

    async def send_file(
        self,
        path: str | os.PathLike[str],
        *,
        to: str,
        name: str | None = None,
        progress: Progress | None = None,
    ) -> None:
        """Returns once the peer with that ID has stored it. Cancelling this cancels the transfer.

        `progress` is called with the bytes that have arrived, and the total.
        """
        file = Path(path)
        if name is None:
            name = os.fsencode(file.name).decode(errors="replace")
        await _files.send(self._seat, file, to, name, progress)

"""A seat in a conversation."""

import asyncio
import os
import secrets
import time
from collections.abc import AsyncIterator, Iterable
from functools import partial
from pathlib import Path
from typing import Literal

from . import _files, _shared_files
from ._core import moderation
from ._core.errors import EightwayError
from ._core.events import Event, Member
from ._core.names import invalid, sized, utf8
from ._core.notes import FOR_SESSION, REMOVAL, VALUE, Note, check_key
from ._core.rights import Rights, topic_refusal
from ._core.send_window import MESSAGES
from ._core.sender import QueuedSend
from ._core.store_requests import NEVER_KEPT
from ._core.transfers import Incoming
from ._core.wire import MAX_MESSAGE, Life, message_id
from ._files import IncomingFile, Progress
from ._history import History, Receipts
from ._moderation import Sanction, moderate
from ._session_driver import Handle, SessionDriver
from ._state import SharedState
from ._streams import IncomingStream, OnWait, OutgoingStream, TransferWriter

Scope = Literal["session", "mesh"] | Iterable[str]


class Session(Handle):
    """From `Peer.join` or `Peer.start_session`. `async with` leaves it at the end."""

    #: The unreliable messages that were skipped because they could not go soon.
    shed_count = 0

    def __init__(self, driver: SessionDriver) -> None:
        super().__init__(driver)
        driver.core.sender.writer.unreliable.on_shed = self._count_shed

    def _count_shed(self, count: int) -> None:
        self.shed_count += count

    @property
    def roster(self) -> list[Member]:
        """Who else is here now, which may be ahead of the events that have been read."""
        return list(self._driver.core.roster.visible().values())

    @property
    def service(self) -> str:
        """The service type, in lower case."""
        return self._driver.core.path.service

    @property
    def name(self) -> str:
        """Its name within the service; `*private` for one that is entered by invitation."""
        return self._driver.core.path.session

    @property
    def mesh(self) -> str:
        """Where this peer sits."""
        return self._driver.core.mesh or ""

    @property
    def rights(self) -> Rights:
        """What this peer may do now. A call that they rule out raises `forbidden`."""
        return self._driver.core.rights

    @property
    def events(self) -> AsyncIterator[Event]:
        """What happens, in order. It ends after `leave`, and raises if the seat is lost.

        Keep reading it, even in a peer that only sends: one that does not is soon stuck.
        """
        return self._events()

    async def _events(self) -> AsyncIterator[Event]:
        driver, inbox = self._driver, self._driver.core.inbox
        while inbox.size or not driver.core.error:
            await driver.uplink.until(lambda: inbox.size or driver.core.error)
            event = inbox.pop()
            driver.uplink.changed()
            if isinstance(event, Incoming):
                yield (IncomingStream if event.size is None else IncomingFile)(driver, event)
            elif event:
                yield event
        driver.raise_unless_left()

    async def send(
        self,
        data: bytes | str,
        *,
        topic: str = "",
        to: Scope = "session",
        reliable: bool = True,
        key: str | None = None,
    ) -> None:
        """Queues a message for the `"session"`, the `"mesh"`, or a list of peer IDs.

        It waits while 8 MiB are unconfirmed, and works while the relay is down. If it raises an
        `EightwayError`, nothing was sent.

        With a `key`, the box also keeps it as that key's value in the topic. A write made after
        seeing another always wins over it.
        """
        driver, sender = self._driver, self._driver.core.sender
        driver.check()
        body = utf8(data, "The message") if isinstance(data, str) else bytes(data)
        if len(body) > MAX_MESSAGE:
            limit = f"The message is {len(body)} bytes, but may be at most {MAX_MESSAGE}."
            raise EightwayError("too_large", limit)
        self._check_topic(topic)
        pending = self._addressed(QueuedSend(MESSAGES, topic, None, body), to)
        if key is not None:
            if to != "session" or not reliable:
                raise invalid("A message with a key is always reliable, and for the whole session.")
            pending.note = self._note(VALUE, key)
        if reliable:
            await driver.submit(driver.core.send_queue.messages, pending)
            return
        sender.send_unreliable(pending, time.monotonic())
        driver.uplink.poll()
        if sender.writer.unreliable:
            # An app that sends in a loop must let the echoes in.
            await asyncio.sleep(0)

    def _check_topic(self, topic: str) -> None:
        if refusal := topic_refusal(self.rights, sized(topic, "The topic", 0, 255)):
            raise refusal

    def _addressed(self, pending: QueuedSend, to: Scope) -> QueuedSend:
        core = self._driver.core
        if not isinstance(to, str):
            pending.ids = frozenset(self._driver.lives(id)[0].id for id in to)
            pending.choose = partial(core.recipients, pending.ids, pending.topic)
        elif to == "mesh":
            pending.choose = core.mesh_members
        elif to != "session":
            raise invalid('`to` must be "session", "mesh" or a list of peer IDs.')
        elif core.may_be_kept:
            pending.note = FOR_SESSION
        return pending

    def _note(self, kind: int, key: str) -> Note:
        core = self._driver.core
        if not core.may_be_kept:
            raise NEVER_KEPT._copy()
        check_key(key)
        return Note(kind, key, core.store.channel.versions.next(time.monotonic()))

    async def remove(self, key: str, *, topic: str = "") -> None:
        """Removes a key, and is otherwise like sending one. Only readers of what is kept hear."""
        driver = self._driver
        driver.check()
        self._check_topic(topic)
        pending = QueuedSend(MESSAGES, topic, frozenset(), b"")
        pending.note = self._note(REMOVAL, key)
        await driver.submit(driver.core.send_queue.messages, pending)

    async def flush(self) -> None:
        """Waits until everyone has what was sent, and the box has stored what it keeps of that.

        Raises `not_kept` if the box could not store some since the last flush, `forbidden` if
        the relay dropped some, `undelivered` if anyone missed any, or `unreachable` after the grace
        with no relay.
        """
        await self._driver.flush()

    async def leave(self) -> None:
        """Flushes, and then leaves. If it is cancelled it leaves at once."""
        await self._driver.leave(flush=True)

    def open_stream(self, name: str, *, to: str) -> OutgoingStream:
        """Opens a stream of bytes to the peer with that ID."""
        return OutgoingStream(TransferWriter(self._driver, to, name, None))

    async def send_file(
        self,
        path: str | os.PathLike[str],
        *,
        to: str,
        name: str | None = None,
        progress: Progress | None = None,
        on_wait: OnWait | None = None,
    ) -> None:
        """Returns once the peer with that ID has stored it. Cancelling this cancels the transfer.

        `progress` is called with the bytes that have arrived, and the total. `on_wait` is called
        with what the file waits for once it has stopped, and with None when it moves again.
        """
        file = Path(os.fsdecode(path))
        name = _files.default_name(file) if name is None else name
        await _files.send(self._driver, file, to, name, progress, on_wait)

    def history(
        self,
        *,
        topics: Iterable[str] | None = None,
        last: int | None = None,
        after: str | None = None,
    ) -> History:
        """What the box keeps, then `CaughtUp`, and then whatever is kept from now on.

        It goes on through failovers with no hole and no repeat, and has this peer's own messages
        too. `topics` lists at most 64, and shared files have the empty one. `last` starts with
        only so many of the latest messages, though every key still comes. `after` is a
        `History.cursor` to go on from, and takes the place of `last`. One from another session or
        other topics raises `invalid`.
        """
        return History(self._driver, topics, last, after)

    async def state(self, topic: str = "") -> SharedState:
        """The keys of one topic, once all have come. Raises `not_kept` if the box keeps nothing."""
        state = SharedState(self, topic)
        await state._load()
        return state

    async def share(
        self,
        path: str | os.PathLike[str],
        *,
        name: str | None = None,
        progress: Progress | None = None,
    ) -> str:
        """Uploads a file for whoever reads the history, and returns its ID once the box has it.

        `progress` is called with the bytes stored, and the total. Cancelling this gives it up.
        """
        file, life = (
            Path(os.fsdecode(path)),
            Life(self._driver.uplink.peer_id, secrets.randbits(64)),
        )
        name = _files.default_name(file) if name is None else name
        await _shared_files.share(self._driver, file, name, life.number, progress)
        return message_id(life, 1, 0)

    def receipts(self) -> Receipts:
        """Who has saved the files that this peer's ID has shared: those so far, and each new one.

        It ends and raises as a `History` does.
        """
        return Receipts(self._driver)

    async def kick(self, id: str) -> None:
        """Ends that peer's seat, though it may join again.

        Like all moderation, it needs `rights.moderate`, and returns once the box has answered.
        """
        await moderate(self._driver, moderation.KICK, id)

    async def ban(self, id: str) -> None:
        """Removes a peer and keeps it out. This and the next three take a peer ID or a pass ID."""
        await moderate(self._driver, moderation.BAN, id)

    async def unban(self, id: str) -> None:
        """Lifts a ban."""
        await moderate(self._driver, moderation.UNBAN, id)

    async def mute(self, id: str) -> None:
        """Lets a peer only listen."""
        await moderate(self._driver, moderation.MUTE, id)

    async def unmute(self, id: str) -> None:
        """Lifts a mute."""
        await moderate(self._driver, moderation.UNMUTE, id)

    async def move(self, id: str, mesh: str) -> None:
        """Seats that peer in another mesh."""
        await moderate(self._driver, moderation.MOVE, id, mesh)

    async def forget(self, message_id: str) -> None:
        """Removes a kept message or a shared file from every box. Readers get `Forgotten`."""
        await moderate(self._driver, moderation.FORGET, message_id)

    async def sanctions(self) -> list[Sanction]:
        """The bans and mutes that are in force."""
        return await moderate(self._driver, moderation.LIST)

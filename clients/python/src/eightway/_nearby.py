"""Browsing, advertising and invitations."""

import time
from collections import OrderedDict, deque
from collections.abc import AsyncIterator, Callable
from itertools import count

from ._core import signals
from ._core.errors import EightwayError
from ._core.events import Changed, Connecting, Found, Lost, Member, NotConnected
from ._core.knocks import OpenInvitation
from ._core.names import PRIVATE, invalid
from ._core.roster import RosterEntry
from ._core.signals import Signal
from ._core.wire import Life
from ._session import Session
from ._session_driver import Handle, SessionDriver

MAX_INVITATIONS = 1024
REFUSED = EightwayError("refused", "The other peer would not accept this one.")


def _private_driver(session: Session, beside: SessionDriver) -> SessionDriver:
    driver = session._driver
    driver.check()
    if driver.core.path.session != PRIVATE or driver.uplink is not beside.uplink:
        raise invalid("Use a session from start_session, with the same service and options.")
    return driver


async def _connect(
    driver: SessionDriver,
    member: Member,
    deadline: float,
    arrival: Callable[[], RosterEntry | None],
    answer: Callable[[], EightwayError | None],
) -> None:
    """Waits out one invitation, and tells the session's events how it goes."""

    def arrived() -> bool:
        entry = arrival()
        return entry is not None and not entry.refused

    def failure() -> EightwayError | None:
        return REFUSED if arrival() else answer()

    if arrived():
        return
    driver.core.emit(Connecting(member))
    driver.uplink.changed()
    error: EightwayError | None = EightwayError("cancelled", "The invitation was cancelled.")
    try:
        await driver.until(lambda: arrived() or failure() or time.monotonic() >= deadline)
        timeout = EightwayError("timeout", "The invitation ran out.")
        error = None if arrived() else failure() or timeout
    finally:
        if error:
            driver.core.emit(NotConnected(member, error))
            driver.uplink.changed()
    if error:
        raise error._copy()


class Browser(Handle):
    """From `Peer.browse`. Sees the peers that advertise, and invites them."""

    def __init__(self, driver: SessionDriver) -> None:
        super().__init__(driver)
        self._ids = count(1)
        self._answers: dict[tuple[Life, int], EightwayError | None] = {}
        self._reported: dict[str, Member] = {}
        # The latest state of each peer that has changed since then, and None for one that is lost.
        self._unreported: OrderedDict[str, Member | None] = OrderedDict()
        driver.core.roster.on_change = self._note
        driver.core.on_invitation_signal = self._signal

    @property
    def nearby(self) -> list[Member]:
        """Those that advertise now."""
        return [m for m in self._driver.core.roster.visible().values() if not m.is_away]

    @property
    def events(self) -> AsyncIterator[Found | Changed | Lost]:
        """Changes in `nearby`. A reader that falls behind skips to the latest state."""
        return self._events()

    async def _events(self) -> AsyncIterator[Found | Changed | Lost]:
        driver = self._driver
        while not driver.core.error:
            if not self._unreported:
                await driver.uplink.until(lambda: self._unreported or driver.core.error)
                continue
            id, member = self._unreported.popitem(last=False)
            if member is None:
                yield Lost(self._reported.pop(id))
                continue
            before, self._reported[id] = self._reported.get(id), member
            if before is None:
                yield Found(member)
            elif before.info != member.info:
                yield Changed(member)
        driver.raise_unless_left()

    def _note(self, id: str) -> None:
        roster = self._driver.core.roster
        shown = (roster.members[life].snapshot for life in reversed(roster.lives(id)))
        member = next((member for member in shown if not member.is_away), None)
        if member or id in self._reported:
            self._unreported[id] = member
        else:
            self._unreported.pop(id, None)

    async def stop(self) -> None:
        """Invitations that are out can still be accepted."""
        await self._driver.leave(flush=True)

    async def invite(
        self, id: str, *, to: Session, context: bytes = b"", timeout: float = 30
    ) -> None:
        """Returns once that peer is in the private session. Raises `declined` or `timeout`."""
        private, life = _private_driver(to, self._driver), self._driver.signal_target(id)
        if len(context) > signals.MAX_CONTEXT:
            raise EightwayError("too_large", "A context may be at most 16,384 bytes.")
        if not 0 < timeout <= signals.MAX_TIMEOUT:
            raise invalid("An invitation's timeout must be above 0, and at most 24 hours.")
        number, core = next(self._ids), self._driver.core
        invite = Signal(signals.INVITE, number, private.core.life, timeout, data=context)
        core.send_queue.signal(life, invite)
        self._driver.uplink.changed()
        self._answers[life, number] = None
        invitation = OpenInvitation(life.id, time.monotonic() + timeout)
        private.core.knocks.invitations.append(invitation)
        try:
            await _connect(
                private,
                core.roster.members[life].snapshot,
                invitation.deadline,
                lambda: private.core.roster.connected(life.id),
                lambda: invitation.error or self._answers[life, number],
            )
        finally:
            del self._answers[life, number]
            private.core.knocks.invitations.remove(invitation)

    def _signal(self, life: Life, signal: Signal) -> None:
        if signal.kind == signals.DECLINE and (life, signal.id) in self._answers:
            self._answers[life, signal.id] = signal.error


class Invitation:
    """`sender` asks this peer into its private session, and gives `context` to decide by."""

    def __init__(self, driver: SessionDriver, life: Life, signal: Signal) -> None:
        self.sender = driver.core.roster.members[life].snapshot
        self.context = signal.data
        self._driver, self._browser, self._id = driver, life, signal.id
        self._target = Life(life.id, signal.life)
        self._deadline = time.monotonic() + signal.timeout
        self._answered = False

    @property
    def _expired(self) -> bool:
        return time.monotonic() >= self._deadline

    async def accept(self, *, into: Session) -> None:
        """Merges a private session with the sender's, and returns once the sender is in it."""
        private, target = _private_driver(into, self._driver), self._target
        if self._answered:
            raise invalid("The invitation has been answered already.")
        self._answered, core = True, private.core
        try:
            if not self._expired:
                core.merging[target] = None
                core.merge()
            await _connect(
                private,
                self.sender,
                self._deadline,
                lambda: core.roster.members.get(target),
                lambda: core.merging.get(target),
            )
        except EightwayError as error:
            self._send_decline(error)
            raise
        finally:
            core.merging.pop(target, None)

    def decline(self) -> None:
        """Says no, unless it has been answered."""
        if not self._answered:
            self._answered = True
            self._send_decline(EightwayError("declined", "The invitation was declined."))

    def _send_decline(self, error: EightwayError, provoked: bool = False) -> None:
        decline = signals.failure(signals.DECLINE, self._id, error)
        self._driver.core.send_queue.signal(self._browser, decline, provoked)
        self._driver.uplink.changed()


class Advertiser(Handle):
    """From `Peer.advertise`. Makes this peer visible to browsers until it is stopped."""

    def __init__(self, driver: SessionDriver) -> None:
        super().__init__(driver)
        self._waiting: deque[Invitation] = deque()
        driver.core.on_invitation_signal = self._signal

    @property
    def invitations(self) -> AsyncIterator[Invitation]:
        """Those that come, without any that ran out unread."""
        return self._invitations()

    async def stop(self) -> None:
        """Browsers lose this peer. Invitations that have come can still be accepted."""
        await self._driver.leave(flush=True)

    async def _invitations(self) -> AsyncIterator[Invitation]:
        driver = self._driver
        while not driver.core.error:
            if self._waiting and not (invitation := self._waiting.popleft())._expired:
                yield invitation
            await driver.uplink.until(lambda: self._waiting or driver.core.error)
        driver.raise_unless_left()

    def _signal(self, life: Life, signal: Signal) -> None:
        if signal.kind != signals.INVITE:
            return
        while self._waiting and self._waiting[0]._expired:
            self._waiting.popleft()
        invitation = Invitation(self._driver, life, signal)
        if len(self._waiting) < MAX_INVITATIONS:
            self._waiting.append(invitation)
        else:
            busy = EightwayError("busy", "Too many invitations are waiting.")
            invitation._send_decline(busy, provoked=True)

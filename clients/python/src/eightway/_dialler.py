"""Chooses among relays."""

import asyncio
import contextlib
import ipaddress
import time

from ._connection import Connection, ConnectionSettings, Refusal, unreachable
from ._core import names
from ._core.errors import EightwayError
from ._core.handshake import host_port, host_tag
from ._core.names import Address
from ._keys import Identity

# A better relay has this head start, so that a silent one does not hold up the next.
STAGGER = 0.25
RETRY = 0.25
# TCP backs off, so a silent address is dialled afresh this often. The earlier tries go on beside
# the new one, since the relay may only be far away.
REDIAL, TRIES = 3, 3
MAX_ELSEWHERE, MAX_REMEMBERED = 64, 1024


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


async def _connect(address: Address) -> Connection:
    began = time.monotonic()
    try:
        streams = await asyncio.open_connection(*address, limit=1 << 18)
    except (OSError, ValueError) as error:  # A host name that cannot be encoded is the latter.
        raise unreachable(address, error) from None
    return Connection(address, *streams, time.monotonic() - began)


class Dialler:
    def __init__(self, settings: ConnectionSettings, identity: Identity) -> None:
        self.error = EightwayError("unreachable", f"Found no relay for {settings.service}.")
        self.discovery = None
        # Those that it has made, whether they are shaking hands or in use. Some may have closed.
        self.connections: list[Connection] = []
        self._settings, self._identity = settings, identity
        self._tag = host_tag(settings.service, settings.key)
        self._elsewhere: list[Address] = []
        self._refused: dict[Address, EightwayError] = {}
        self._ids: dict[Address, str] = {}
        self._evicted = False
        if not settings.relays:
            # Imported late, because it is slow to load and many apps name their relay.
            from ._discovery import Discovery

            self.discovery = Discovery(self._tag)

    def _candidates(self) -> list[Address]:
        known = list(self._settings.relays)
        if self.discovery:
            known += [*self.discovery.addresses(hosted=False), Address("localhost", 7808)]
            # A relay inside an app has no roles, and is not to be shown a pass.
            if not self._settings.claims:
                known += self.discovery.addresses(hosted=True)
                known.append(Address("localhost", host_port(self._tag)))
        return [a for a in dict.fromkeys(known + self._elsewhere) if a not in self._refused]

    def add_elsewhere(self, addresses: tuple[str, ...], dialled: Address) -> None:
        fresh = []
        for text in addresses[:MAX_ELSEWHERE]:
            with contextlib.suppress(EightwayError):
                host, port = names.address(text)
                fresh.append(Address(dialled.host if _is_loopback(host) else host, port))
        self._elsewhere = list(dict.fromkeys(fresh + self._elsewhere))[:MAX_ELSEWHERE]

    def failed(self, address: Address, error: EightwayError) -> None:
        if isinstance(error, Refusal):
            self._refused[address] = error
            if len(self._refused) > MAX_REMEMBERED:
                del self._refused[next(iter(self._refused))]
        # A refusal says more than the silence of another address, or of one that was a guess.
        guessed = self.discovery and address.host == "localhost" and error.reason == "unreachable"
        if isinstance(error, Refusal) or not (guessed or isinstance(self.error, Refusal)):
            self.error = error

    def lost(self, address: Address, error: EightwayError) -> None:
        self.failed(address, error)
        self._evicted = isinstance(error, Refusal)

    async def connect(self) -> Connection:
        """Tries until a relay answers, or all have refused."""
        try:
            # Discovery never runs out of places to look, so an eviction needs a time limit.
            async with asyncio.timeout(10 if self._evicted and self.discovery else None):
                return await self._race(None)
        except TimeoutError:
            raise self.error._copy() from None

    async def improve_on(self, current: Connection) -> Connection:
        """Waits for a better relay that is out of this one's reach."""
        await asyncio.sleep(1)  # Time for `linked` to come.
        return await self._race(current)

    def _worth_trying(self, current: Connection | None) -> list[Address]:
        candidates = self._candidates()
        if current is None:
            return candidates
        if current.address in candidates:
            candidates = candidates[: candidates.index(current.address)]
        elif self.discovery:
            # Its advert has gone, so only a daemon that has one is known to be better.
            candidates = [a for a in candidates if a in self.discovery.addresses(hosted=False)]
        in_reach = (current.relay_id, *current.linked)
        return [a for a in candidates if self._ids.get(a) not in in_reach]

    async def _race(self, current: Connection | None) -> Connection:
        running: dict[Address, asyncio.Task[Connection | None]] = {}
        started: dict[Address, float] = {}
        interval = 1 if current else RETRY
        try:
            while True:
                wanted, now = self._worth_trying(current), time.monotonic()
                if not wanted and not running and not current:
                    raise self.error._copy()
                started = {a: started.get(a, now - interval) for a in wanted}
                due = [a for a in wanted if a not in running and now >= started[a] + interval]
                if due:
                    address = min(due, key=started.__getitem__)
                    started[address] = now
                    running[address] = asyncio.create_task(self._attempt(address))
                if not running:
                    await asyncio.sleep(RETRY / 2)
                    continue
                await asyncio.wait(running.values(), timeout=STAGGER, return_when="FIRST_COMPLETED")
                for address in [a for a, task in running.items() if task.done()]:
                    if connection := running.pop(address).result():
                        if address in self._worth_trying(current):
                            return connection
                        connection.close()
        finally:
            for task in running.values():
                if not task.cancel() and not task.cancelled() and (spare := task.result()):
                    spare.close()

    async def _dial(self, address: Address) -> Connection:
        tries: list[asyncio.Task[Connection]] = []
        try:
            while len(tries) < TRIES:
                tries.append(asyncio.create_task(_connect(address)))
                done, _ = await asyncio.wait(tries, timeout=REDIAL, return_when="FIRST_COMPLETED")
                if done:
                    tries.remove(first := done.pop())
                    return first.result()
                self.failed(address, unreachable(address))
            raise unreachable(address)
        finally:
            for task in tries:
                if not task.cancel() and not task.cancelled() and not task.exception():
                    task.result().close()

    async def _attempt(self, address: Address) -> Connection | None:
        try:
            connection = await self._dial(address)
            self.connections = [c for c in self.connections if not c.is_closed] + [connection]
            await connection.shake_hands(self._settings, self._identity)
        except EightwayError as error:
            self.failed(address, error)
            return None
        if len(self._ids) >= MAX_REMEMBERED:
            self._ids.clear()
        self._ids[address] = connection.relay_id
        return connection

"""Chooses among relays."""

import asyncio
import contextlib
import ipaddress
import math
import socket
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
# A relay that refused is asked again while others are merely down, since its config may change.
# The wait doubles with each refusal, since a crowd may be asking.
ASK_AGAIN = 20
# That would only take the seat from another copy of this peer, or pester the relay.
FINAL_REASONS = ("superseded", "replaced", "kicked", "banned", "protocol")
MAX_ELSEWHERE, MAX_REMEMBERED = 64, 1024


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _as_seen_here(address: Address, dialled: Address) -> Address | None:
    """A relay's loopback address and its zones mean nothing on this machine."""
    if _is_loopback(address.host):
        return Address(dialled.host, address.port)
    if not address.host.lower().startswith("fe80:"):
        return address
    zone = dialled.host.partition("%")[2]
    return Address(f"{address.host.partition('%')[0]}%{zone}", address.port) if zone else None


async def _other_addresses(name: Address, tried: str) -> list[Address]:
    """A name may stand for several boxes."""
    try:
        found = await asyncio.get_running_loop().getaddrinfo(*name, type=socket.SOCK_STREAM)
    except OSError:
        return []
    hosts = [
        socket.getnameinfo(entry[4], socket.NI_NUMERICHOST | socket.NI_NUMERICSERV)[0]
        for entry in found
        if entry[4][0] != tried
    ]
    return [Address(host, name.port) for host in dict.fromkeys(hosts)]


async def _connect(address: Address) -> Connection:
    began = time.monotonic()
    try:
        streams = await asyncio.open_connection(*address, limit=1 << 18, happy_eyeballs_delay=1)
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
        # When each may be asked again.
        self._refused: dict[Address, float] = {}
        self._refusals = 0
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
        return list(dict.fromkeys(known + self._elsewhere))

    def add_elsewhere(self, addresses: tuple[str, ...], dialled: Address) -> None:
        fresh = []
        for text in addresses[:MAX_ELSEWHERE]:
            with contextlib.suppress(EightwayError):
                if address := _as_seen_here(names.address(text), dialled):
                    fresh.append(address)
        self._elsewhere = list(dict.fromkeys(fresh + self._elsewhere))[:MAX_ELSEWHERE]

    def failed(self, address: Address, error: EightwayError) -> None:
        self._refused.pop(address, None)
        if isinstance(error, Refusal):
            self._refusals = min(self._refusals + 1, 6)
            wait = math.inf if error.reason in FINAL_REASONS else ASK_AGAIN << self._refusals - 1
            self._refused[address] = time.monotonic() + wait
            if len(self._refused) > MAX_REMEMBERED:
                del self._refused[next(iter(self._refused))]
        # A refusal says more than the silence of another address, or of one that was a guess.
        guessed = self.discovery and address.host == "localhost" and error.reason == "unreachable"
        if isinstance(error, Refusal) or not (guessed or isinstance(self.error, Refusal)):
            self.error = error

    def lost(self, address: Address, error: EightwayError) -> None:
        self._refused = {a: due for a, due in self._refused.items() if due == math.inf}
        self._refusals = 0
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
        now = time.monotonic()
        candidates = [a for a in self._candidates() if self._refused.get(a, now) <= now]
        if current is None:
            return candidates
        if current.address in candidates:
            candidates = candidates[: candidates.index(current.address)]
        elif self.discovery:
            # Its advert has gone, so only a daemon that has one is known to be better.
            candidates = [a for a in candidates if a in self.discovery.addresses(hosted=False)]
        return [a for a in candidates if not self._is_in_reach(a, current)]

    def _is_in_reach(self, address: Address, current: Connection) -> bool:
        """Boxes from one image have the same ID, so only an advert can say that two are one."""
        relay_id = self._ids.get(address)
        if relay_id == current.relay_id and self.discovery:
            return relay_id in current.linked or not self.discovery.differ(address, current.address)
        return relay_id in current.linked

    async def _race(self, current: Connection | None) -> Connection:
        running: dict[Address, asyncio.Task[Connection | None]] = {}
        started: dict[Address, float] = {}
        interval = 1 if current else RETRY
        try:
            while True:
                wanted, now = self._worth_trying(current), time.monotonic()
                if not running and not current and self._refused.keys() >= set(self._candidates()):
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
                if not isinstance(self.error, Refusal):
                    self.failed(address, unreachable(address))
            raise unreachable(address)
        finally:
            for task in tries:
                if not task.cancel() and not task.cancelled() and not task.exception():
                    task.result().close()

    async def _attempt(self, address: Address) -> Connection | None:
        untried, errors = [address], list[EightwayError]()
        while untried:
            target, connection = untried.pop(0), None
            try:
                connection = await self._dial(target)
                self.connections = [c for c in self.connections if not c.is_closed] + [connection]
                await connection.shake_hands(self._settings, self._identity)
            except EightwayError as error:
                if connection and not errors and connection.host != address.host.partition("%")[0]:
                    untried = await _other_addresses(address, connection.host)
                errors.append(error)
                continue
            if len(self._ids) >= MAX_REMEMBERED:
                self._ids.clear()
            connection.address, self._ids[address] = address, connection.relay_id
            self._refused.pop(address, None)
            return connection
        # A box that is busy may yet take this peer, and one that refuses says more than silence.
        errors.sort(key=lambda error: (error.reason == "unreachable", isinstance(error, Refusal)))
        self.failed(address, errors[0])
        return None

"""A participant, and how it connects."""

import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import TypeVar

from ._connection import ConnectionSettings
from ._core import names
from ._core.names import JoinPath
from ._core.wire import Generation, Info
from ._keys import Identity, ServiceKey
from ._nearby import Advertiser, Browser
from ._session import Session
from ._session_driver import SessionDriver
from ._uplink import Uplink

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class JoinOptions:
    """How to reach a service. Sessions with the same options share a connection."""

    #: `HOST:PORT` addresses, best first. With none, relays are found by DNS-SD.
    relays: Sequence[str] = ()
    #: The key of a closed service, or a pass for it.
    key: ServiceKey | None = None
    #: The only relays to trust.
    relay_ids: Sequence[str] = ()
    #: Seconds for the first join. After that a session retries for as long as it lives.
    timeout: float = 10

    def __post_init__(self) -> None:
        if isinstance(self.relays, str) or isinstance(self.relay_ids, str):
            raise names.invalid("`relays` and `relay_ids` are lists, even of one.")


class Peer:
    """One participant, which may be in several sessions. Use it from one event loop."""

    def __init__(
        self, name: str, info: Mapping[str, str] | None = None, identity: Identity | None = None
    ) -> None:
        self._name = names.sized(name, "The name", 1, 63)
        self._identity = identity or Identity()
        self._info = Info()
        self._uplinks: dict[ConnectionSettings, Uplink] = {}
        self._lineage, self._joins = secrets.randbits(64), count(1)
        if info is not None:
            self.set_info(info)

    @property
    def id(self) -> str:
        """What others know this peer by."""
        return self._identity.id

    @property
    def name(self) -> str:
        """Its display name."""
        return self._name

    def set_info(self, info: Mapping[str, str]) -> None:
        """Replaces its info in every session."""
        self._info = Info(2, self._info.version + 1, names.info_pairs(info))
        for uplink in self._uplinks.values():
            uplink.state_info()

    async def join(self, path: str, options: JoinOptions | None = None) -> Session:
        """Takes a seat in `SERVICE[/SESSION[/MESH]]`, and returns once the roster is known."""
        return await self._join(Session, names.join_path(path), options)

    async def start_session(self, service: str, options: JoinOptions | None = None) -> Session:
        """Starts a private session, which others enter only by invitation."""
        return await self._join(Session, JoinPath(names.service(service), names.PRIVATE), options)

    async def advertise(self, service: str, options: JoinOptions | None = None) -> Advertiser:
        """Lets the service's browsers see and invite this peer."""
        path = JoinPath(names.service(service), names.ADVERTISING)
        return await self._join(Advertiser, path, options)

    async def browse(self, service: str, options: JoinOptions | None = None) -> Browser:
        """Looks for the peers that advertise in the service."""
        return await self._join(Browser, JoinPath(names.service(service), names.BROWSING), options)

    async def _join(
        self, kind: Callable[[SessionDriver], T], path: JoinPath, options: JoinOptions | None
    ) -> T:
        options = options or JoinOptions()
        settings = ConnectionSettings(
            path.service,
            tuple(map(names.address, options.relays)),
            frozenset(map(names.hex_id, options.relay_ids)),
            options.key._secret if options.key else None,
            options.key._claims if options.key else b"",
        )
        self._uplinks = {key: up for key, up in self._uplinks.items() if not up.closed}
        if settings not in self._uplinks:
            self._uplinks[settings] = Uplink(
                settings, self._identity, self._name, lambda: self._info
            )
        generation = Generation(self._lineage, next(self._joins))
        driver = SessionDriver(self._uplinks[settings], path, generation)
        # Made before the wait, since a signal can come in the same read as `joined`.
        handle = kind(driver)
        await driver.wait_until_seated(options.timeout)
        return handle

"""Finds relays by DNS-SD."""

import asyncio
import logging

from zeroconf import Error, ServiceStateChange, Zeroconf
from zeroconf.asyncio import AsyncServiceBrowser, AsyncServiceInfo, AsyncZeroconf

from ._core.names import Address

KIND = "_eightway._tcp.local."
MAX_RELAYS, MAX_ADDRESSES = 256, 4


class Discovery:
    def __init__(self, host_tag: str) -> None:
        self._host_tag = host_tag.encode()
        self._found: dict[str, tuple[bool, bytes, list[Address]]] = {}
        self._lookups: dict[str, asyncio.Task[None]] = {}

    def addresses(self, hosted: bool) -> list[Address]:
        """Those of daemons, or of relays inside apps, with the lowest ID first."""
        relays = sorted(self._found.values())
        return [address for kind, _, found in relays if kind == hosted for address in found]

    async def run(self) -> None:
        try:
            zeroconf = AsyncZeroconf()
        except (OSError, RuntimeError, Error) as error:
            logging.getLogger("eightway").warning("Cannot discover relays: %s", error)
            return
        browser = AsyncServiceBrowser(zeroconf.zeroconf, KIND, handlers=[self._changed])
        try:
            await asyncio.Event().wait()
        finally:
            for lookup in self._lookups.values():
                lookup.cancel()
            await browser.async_cancel()
            await zeroconf.async_close()

    def _changed(
        self, zeroconf: Zeroconf, service_type: str, name: str, state_change: ServiceStateChange
    ) -> None:
        if lookup := self._lookups.pop(name, None):
            lookup.cancel()
        if state_change is ServiceStateChange.Removed:
            self._found.pop(name, None)
        elif len(self._lookups) < MAX_RELAYS:
            self._lookups[name] = asyncio.create_task(self._resolve(zeroconf, name))

    async def _resolve(self, zeroconf: Zeroconf, name: str) -> None:
        try:
            info = AsyncServiceInfo(KIND, name)
            while not await info.async_request(zeroconf, 3000):
                await asyncio.sleep(1)
        except (Error, ValueError):
            return
        id, tag = info.properties.get(b"_id"), info.properties.get(b"_h")
        hosted = b"_h" in info.properties
        if id and info.port and (not hosted or tag == self._host_tag):
            hosts = info.parsed_scoped_addresses()[:MAX_ADDRESSES]
            self._found[name] = hosted, id, [Address(host, info.port) for host in hosts]
        else:
            self._found.pop(name, None)

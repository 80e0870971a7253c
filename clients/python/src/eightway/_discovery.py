"""Finds relays by DNS-SD."""

import asyncio
import contextlib
import ipaddress
import logging
from typing import NamedTuple

import ifaddr
from zeroconf import Error, IPVersion, ServiceStateChange, Zeroconf
from zeroconf.asyncio import AsyncServiceBrowser, AsyncServiceInfo, AsyncZeroconf

from ._core.names import Address

KIND = "_eightway._tcp.local."
MAX_RELAYS, MAX_ADDRESSES = 256, 8
# Seconds between looks at this machine's addresses.
NETWORK_CHECK = 1


class Advert(NamedTuple):
    """The best sorts first. Boxes from one image have the same ID, but not the same name."""

    hosted: bool
    id: bytes
    name: bytes
    addresses: list[Address]


def _own_addresses() -> set[tuple[int | None, str]]:
    """IPv4 ones if there are any, since some systems cannot do mDNS over both with one socket."""
    found = {
        (adapter.index, ip.ip if isinstance(ip.ip, str) else ip.ip[0])
        for adapter in ifaddr.get_adapters()
        for ip in adapter.ips
    }
    real = {entry for entry in found if not ipaddress.ip_address(entry[1]).is_loopback}
    return {entry for entry in real if ":" not in entry[1]} or real


class Discovery:
    def __init__(self, host_tag: str) -> None:
        self._host_tag = host_tag.encode()
        self._found: dict[str, Advert] = {}
        self._lookups: dict[str, asyncio.Task[None]] = {}

    def addresses(self, hosted: bool) -> list[Address]:
        """Those of daemons, or of relays inside apps, with the lowest ID first."""
        adverts = sorted(self._found.values())
        return [each for advert in adverts if advert.hosted == hosted for each in advert.addresses]

    def differ(self, one: Address, other: Address) -> bool:
        """Whether they are in two adverts."""
        return sum(one in a.addresses or other in a.addresses for a in self._found.values()) > 1

    async def run(self) -> None:
        """zeroconf uses the interfaces that it starts with, so it starts again when they change."""
        problem = ""
        while True:
            try:
                await self._browse(_own_addresses())
            except (OSError, RuntimeError, Error) as error:
                if str(error) != problem:
                    logging.getLogger("eightway").warning("Cannot discover relays yet: %s", error)
                problem = str(error)
                await asyncio.sleep(NETWORK_CHECK)

    async def _browse(self, own: set[tuple[int | None, str]]) -> None:
        is_ipv6 = any(":" in address for _, address in own)
        async with contextlib.AsyncExitStack() as stack:
            zeroconf = AsyncZeroconf(ip_version=IPVersion.V6Only if is_ipv6 else IPVersion.V4Only)
            stack.push_async_callback(zeroconf.async_close)
            browser = AsyncServiceBrowser(zeroconf.zeroconf, KIND, handlers=[self._changed])
            stack.push_async_callback(browser.async_cancel)
            stack.callback(self._forget)
            while _own_addresses() == own:
                await asyncio.sleep(NETWORK_CHECK)

    def _forget(self) -> None:
        for lookup in self._lookups.values():
            lookup.cancel()
        self._found, self._lookups = {}, {}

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
        # Keys ignore case, and the first of a kind counts.
        txt = {key.lower(): value for key, value in reversed(info.properties.items())}
        id, hosted = txt.get(b"_id"), b"_h" in txt
        if id and info.port and (not hosted or txt[b"_h"] == self._host_tag):
            hosts = info.parsed_scoped_addresses()[:MAX_ADDRESSES]
            addresses = [Address(host, info.port) for host in hosts]
            self._found[name] = Advert(hosted, id.lower(), info.get_name().encode(), addresses)
        else:
            self._found.pop(name, None)

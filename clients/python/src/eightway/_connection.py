"""One TLS connection to one relay."""

import asyncio
import hashlib
import os
import ssl
from dataclasses import dataclass, field
from typing import TypeVar

from ._core import relay_frames as frames
from ._core.errors import EightwayError, malformed
from ._core.handshake import Handshake, relay_id
from ._core.names import Address
from ._core.wire import MAX_FRAME, MAX_HANDSHAKE_FRAME, FrameBuffer
from ._keys import Identity

F = TypeVar("F", bound=frames.Frame)

CONNECT_TIMEOUT, HANDSHAKE_TIMEOUT, SILENCE = 3, 10, 6


@dataclass(frozen=True)
class ConnectionSettings:
    """What the sessions that share a connection have in common."""

    service: str
    relays: tuple[Address, ...]
    relay_ids: frozenset[str]
    key: bytes | None = field(repr=False)


class Refusal(EightwayError):
    """That relay is not to be dialled again."""


def closed(frame: frames.Close) -> EightwayError:
    return (EightwayError if frame.may_retry else Refusal)(frame.reason, frame.message)


def _tls() -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    # The handshake authenticates the relay, and is bound to its certificate.
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    return context


class Connection:
    def __init__(
        self, address: Address, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        self.address = address
        self.relay_id = ""
        self.terms = frames.Terms(8, 30)
        self.linked: tuple[str, ...] = ()
        self._reader, self._writer, self._buffer = reader, writer, FrameBuffer()

    @classmethod
    async def dial(
        cls, address: Address, settings: ConnectionSettings, identity: Identity
    ) -> "Connection":
        """Goes as far as `welcome`. Until `attach`, an older connection is left alone."""
        try:
            async with asyncio.timeout(CONNECT_TIMEOUT):
                streams = await asyncio.open_connection(*address, limit=1 << 18)
            connection = cls(address, *streams)
            try:
                async with asyncio.timeout(HANDSHAKE_TIMEOUT):
                    await connection._shake_hands(settings, identity)
            except BaseException:
                connection.close()
                raise
        except (OSError, ValueError) as error:  # A host name that cannot be encoded is the latter.
            cause = str(error) or "no answer"
            raise EightwayError("unreachable", f"Cannot reach {address}: {cause}.") from None
        return connection

    async def _shake_hands(self, settings: ConnectionSettings, identity: Identity) -> None:
        await self._writer.start_tls(_tls())
        tls = self._writer.get_extra_info("ssl_object")
        certificate = (tls and tls.getpeercert(binary_form=True)) or b""
        self.relay_id = relay_id(certificate)
        if settings.relay_ids and self.relay_id not in settings.relay_ids:
            raise Refusal("wrong_relay", f"{self.address} is {self.relay_id}, which is not pinned.")
        binding, nonce = hashlib.sha256(certificate).digest(), os.urandom(32)
        handshake = Handshake(settings.service, identity._public_key, settings.key, nonce, binding)
        self.write(handshake.hello)
        try:
            self.write(handshake.answer(await self._expect(frames.Challenge), identity._sign))
            welcome = await self._expect(frames.Welcome)
            handshake.check(welcome)
        except EightwayError as error:
            if error.reason in ("bad_key", "version"):
                raise Refusal(error.reason, error.message) from None
            raise
        self.terms = welcome.terms

    async def _expect(self, kind: type[F]) -> F:
        while True:
            frame = await self.read(MAX_HANDSHAKE_FRAME)
            if isinstance(frame, kind):
                return frame
            if isinstance(frame, frames.Close):
                raise closed(frame)
            if frame:
                raise malformed("a frame out of turn")

    async def read(self, limit: int = MAX_FRAME) -> frames.Frame | None:
        while (body := self._buffer.pop(limit)) is None:
            try:
                async with asyncio.timeout(SILENCE):
                    data = await self._reader.read(1 << 18)
            except TimeoutError:
                raise EightwayError("timeout", f"{self.address} has gone silent.") from None
            except OSError:
                data = b""
            if not data:
                raise EightwayError("unreachable", f"The connection to {self.address} was lost.")
            self._buffer.feed(data)
        return frames.decode(body)

    @property
    def unsent(self) -> int:
        transport = self._writer.transport
        return 0 if transport.is_closing() else transport.get_write_buffer_size()

    def write(self, data: bytes) -> None:
        if not self._writer.transport.is_closing():
            self._writer.write(data)

    def close(self) -> None:
        if not self._writer.transport.is_closing():
            self._writer.transport.abort()

"""One TLS connection to one relay."""

import asyncio
import hashlib
import os
import ssl
import time
from collections.abc import Awaitable
from dataclasses import dataclass, field
from typing import TypeVar

from ._core import relay_frames as frames
from ._core.congestion_window import MAX_ROUND_TRIP
from ._core.errors import EightwayError, malformed
from ._core.handshake import Handshake, relay_id
from ._core.names import Address
from ._core.wire import MAX_FRAME, MAX_HANDSHAKE_FRAME, FrameBuffer
from ._keys import Identity

F = TypeVar("F", bound=frames.Frame)
T = TypeVar("T")

# Seconds, to which round trips are added: for each step of a handshake, and for any bytes at all.
STEP_TIMEOUT, SILENCE = 10, 6
# What OpenSSL says of plain text, by its version.
NOT_TLS = ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE")
OWN_PORT = "a relay's own port is 7808, unless its config says otherwise"


@dataclass(frozen=True)
class ConnectionSettings:
    """What the sessions that share a connection have in common."""

    service: str
    relays: tuple[Address, ...]
    relay_ids: frozenset[str]
    key: bytes | None = field(repr=False)
    # Those of a pass, whose secret is then the `key`.
    claims: bytes = field(default=b"", repr=False)


class Refusal(EightwayError):
    """That relay is not to be dialled again."""


def closed(frame: frames.Close) -> EightwayError:
    return (EightwayError if frame.may_retry else Refusal)(frame.reason, frame.message)


def unreachable(address: Address, cause: object = "") -> EightwayError:
    return EightwayError("unreachable", f"Cannot reach {address}: {str(cause) or 'no answer'}.")


def _tls() -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    # The handshake authenticates the relay, and is bound to its certificate.
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    return context


class Connection:
    def __init__(
        self,
        address: Address,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
        round_trip: float = 0,
    ) -> None:
        self.address = address
        self.relay_id = ""
        self.terms = frames.Terms(8, 30)
        self.linked: tuple[str, ...] = ()
        # That of the fastest step of the handshake, until echoes tell better.
        self.round_trip = min(round_trip, MAX_ROUND_TRIP)
        self._reader, self._writer, self._buffer = reader, writer, FrameBuffer()
        self._fastest_step = MAX_ROUND_TRIP
        self.expect_more_within(4 * self.round_trip)

    @property
    def host(self) -> str:
        """The number that answered, with no zone."""
        return str((self._writer.get_extra_info("peername") or [""])[0])

    @property
    def silence_limit(self) -> float:
        """Three missed heartbeats, and time for TCP to repeat a lost one."""
        return SILENCE + 4 * self.round_trip

    @property
    def is_closed(self) -> bool:
        return self._writer.transport.is_closing()

    @property
    def is_progressing(self) -> bool:
        """Whether its handshake or a join has taken a step so lately that the next may yet come."""
        return not self.is_closed and time.monotonic() < self._next_step_by

    def expect_more_within(self, seconds: float) -> None:
        self._next_step_by = time.monotonic() + seconds

    async def shake_hands(self, settings: ConnectionSettings, identity: Identity) -> None:
        """Gets to `welcome`, or closes. Until `attach`, an older connection is left alone."""
        try:
            await self._shake_hands(settings, identity)
        except BaseException as error:
            self.close()
            if isinstance(error, ssl.SSLError) and error.reason in NOT_TLS:
                raise unreachable(
                    self.address, f"that port does not speak TLS; {OWN_PORT}"
                ) from None
            if isinstance(error, OSError):
                raise unreachable(self.address, error) from None
            raise

    async def _step(self, answer: Awaitable[T]) -> T:
        began = time.monotonic()
        async with asyncio.timeout(STEP_TIMEOUT + 3 * self.round_trip):
            result = await answer
        took = min(time.monotonic() - began, MAX_ROUND_TRIP)
        self.round_trip = self._fastest_step = min(self._fastest_step, took)
        self.expect_more_within(4 * took)
        return result

    async def _shake_hands(self, settings: ConnectionSettings, identity: Identity) -> None:
        await self._step(self._writer.start_tls(_tls()))
        tls = self._writer.get_extra_info("ssl_object")
        certificate = (tls and tls.getpeercert(binary_form=True)) or b""
        self.relay_id = relay_id(certificate)
        if settings.relay_ids and self.relay_id not in settings.relay_ids:
            raise Refusal("wrong_relay", f"{self.address} is {self.relay_id}, which is not pinned.")
        binding, nonce = hashlib.sha256(certificate).digest(), os.urandom(32)
        handshake = Handshake(
            settings.service, identity._public_key, settings.key, nonce, binding, settings.claims
        )
        self.write(handshake.hello)
        try:
            challenge = await self._step(self._expect(frames.Challenge))
            self.write(handshake.answer(challenge, identity._sign))
            welcome = await self._step(self._expect(frames.Welcome))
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
                async with asyncio.timeout(self.silence_limit):
                    data = await self._reader.read(1 << 18)
            except TimeoutError:
                raise EightwayError("timeout", f"{self.address} has gone silent.") from None
            except OSError:
                data = b""
            if not data:
                raise EightwayError("unreachable", f"The connection to {self.address} was lost.")
            if limit == MAX_HANDSHAKE_FRAME and data.startswith(b"HTTP/"):
                cause = f"{self.address} is a web port, since it speaks HTTP; {OWN_PORT}."
                raise Refusal("protocol", cause)
            self._buffer.feed(data)
        return frames.decode(body)

    @property
    def unsent(self) -> int:
        return 0 if self.is_closed else self._writer.transport.get_write_buffer_size()

    def write(self, data: bytes) -> None:
        if not self.is_closed:
            self._writer.write(data)

    def close(self) -> None:
        if not self.is_closed:
            self._writer.transport.abort()

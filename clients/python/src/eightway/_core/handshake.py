"""Proves who the peer is, and checks the relay."""

import hashlib
import hmac
from collections.abc import Callable

from . import peer_frames
from .errors import EightwayError, malformed
from .relay_frames import Challenge, Welcome
from .wire import Reader, blob, text, uint


def key_id(public_key: bytes) -> str:
    return hashlib.sha256(public_key).hexdigest()[:32]


def _der_items(data: bytes) -> list[tuple[int, bytes]]:
    reader, items = Reader(data), []
    while reader.remaining:
        tag, length = reader.byte(), reader.byte()
        if length & 0x80:
            length = int.from_bytes(reader.take(length & 0x7F), "big")
        items.append((tag, reader.take(length)))
    return items


def relay_id(certificate: bytes) -> str:
    """Walks the DER, because the ID is of the key's bits as they stand, whatever its type."""
    try:
        signed = _der_items(_der_items(certificate)[0][1])[0][1]
        fields = [body for tag, body in _der_items(signed) if tag != 0xA0]
        return key_id(_der_items(fields[5])[1][1][1:])
    except IndexError:
        raise malformed("a certificate without a key") from None


class Handshake:
    def __init__(
        self,
        service: str,
        public_key: bytes,
        key: bytes | None,
        nonce: bytes,
        binding: bytes,
        claims: bytes = b"",
    ) -> None:
        """With the `claims` of a pass, `key` is its secret."""
        self.hello = peer_frames.hello(service, public_key, nonce, claims)
        self._service, self._key, self._binding = service, key, binding
        self._relay_part = b""

    def transcript(self, purpose: str) -> bytes:
        return text(purpose) + self.hello[5:] + self._relay_part + blob(self._binding)

    def _key_proof(self, purpose: str) -> bytes:
        return hmac.digest(self._key, self.transcript(purpose), "sha256") if self._key else b""

    def answer(self, challenge: Challenge, sign: Callable[[bytes], bytes]) -> bytes:
        if challenge.version != 1:
            raise EightwayError("version", f"The relay chose version {challenge.version}, not 1.")
        if self._key and not challenge.needs_key:
            raise EightwayError("bad_key", f"The relay serves {self._service} without a key.")
        self._relay_part = uint(challenge.version) + blob(challenge.nonce)
        signature = sign(self.transcript("eightway identity"))
        return peer_frames.proof(signature, self._key_proof("eightway peer key"))

    def check(self, welcome: Welcome) -> None:
        expected = self._key_proof("eightway relay key")
        if self._key and not hmac.compare_digest(welcome.key_proof, expected):
            raise EightwayError("bad_key", f"The relay does not have {self._service}'s key.")


def host_tag(service: str, key: bytes | None) -> str:
    """The `_h` of a relay that an app runs for this service and key."""
    if key is None:
        return service
    tag = hmac.digest(key, text("eightway tag") + text("host"), "sha256")
    return f"{service}:{tag[:16].hex()}"


def host_port(tag: str) -> int:
    return 20000 + int.from_bytes(hashlib.sha256(tag.encode()).digest()[:2], "big") % 10000

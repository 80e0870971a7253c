"""A peer's identity, and a service's key or pass."""

import os
import re
import tempfile
from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, utils

from ._core.errors import EightwayError
from ._core.handshake import key_id
from ._core.names import invalid
from ._core.passes import parse_pass


class Identity:
    """A P-256 key, from which a peer's `id` follows. `Identity()` is a new one."""

    def __init__(self) -> None:
        self._use(ec.generate_private_key(ec.SECP256R1()))

    def _use(self, key: ec.EllipticCurvePrivateKey) -> None:
        self._key = key
        self._public_key = key.public_key().public_bytes(
            serialization.Encoding.X962, serialization.PublicFormat.UncompressedPoint
        )

    @property
    def id(self) -> str:
        """What others know a peer with this identity by."""
        return key_id(self._public_key)

    @classmethod
    def from_file(cls, path: str | os.PathLike[str]) -> "Identity":
        """Reads a PEM file as `eightway id` does, making it with mode 0600 if it is absent."""
        file = Path(path)
        try:
            if not file.exists():
                cls()._write(file)
            key = serialization.load_pem_private_key(file.read_bytes(), None)
        except OSError as error:
            raise EightwayError("file", f"Cannot use {file}: {error.strerror}.") from error
        except (ValueError, TypeError, UnsupportedAlgorithm):
            key = None
        if not isinstance(key, ec.EllipticCurvePrivateKey) or key.curve.name != "secp256r1":
            raise invalid(f"{file} is not a P-256 private key in PEM, without a password.")
        identity = cls()
        identity._use(key)
        return identity

    def _write(self, file: Path) -> None:
        pem = self._key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        )
        # Linked into place when whole, so that two first runs end up with one identity.
        with tempfile.NamedTemporaryFile(dir=file.parent) as draft:
            draft.write(pem)
            draft.flush()
            try:
                os.link(draft.name, file)
            except FileExistsError:
                pass

    def _sign(self, data: bytes) -> bytes:
        r, s = utils.decode_dss_signature(self._key.sign(data, ec.ECDSA(hashes.SHA256())))
        return r.to_bytes(32, "big") + s.to_bytes(32, "big")


class ServiceKey:
    """The key of a closed service or a pass, as `eightway keygen` or `eightway pass` writes it."""

    def __init__(self, text: str) -> None:
        text = text.strip()
        if text.startswith("ewp"):
            self._claims, self._secret = parse_pass(text)
        elif match := re.fullmatch("ewk1-([0-9a-fA-F]{64})", text):
            self._claims, self._secret = b"", bytes.fromhex(match[1])
        else:
            raise invalid("A service key is ewk1- and 64 hexadecimal digits. A pass starts ewp1-.")

    @classmethod
    def from_file(cls, path: str | os.PathLike[str]) -> "ServiceKey":
        """Reads a file with a key or a pass, in UTF-8 or UTF-16."""
        try:
            data = Path(path).read_bytes()
        except OSError as error:
            raise EightwayError("file", f"Cannot read {path}: {error.strerror}.") from error
        # A key is ASCII, so this drops only byte order marks and UTF-16's other halves.
        return cls(data.replace(b"\0", b"").decode("ascii", errors="ignore"))

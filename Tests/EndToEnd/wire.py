"""Just enough of docs/protocol.md to check it from outside, sharing no code with the relay."""

import contextlib
import hashlib
import hmac
import os
import select
import socket
import ssl
import threading
import time
from typing import NamedTuple

from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, utils
from harness import TIMEOUT

ATTACH, PING, RELAY_PING = 0x03, 0x05, 0x45


def dial(address):
    host, port = address.rsplit(":", 1)
    connection = socket.create_connection((host.strip("[]"), int(port)), TIMEOUT)
    # With Nagle's algorithm, a frame that follows another waits 40 ms for a delayed ACK.
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection


def connect(address, newest=ssl.TLSVersion.TLSv1_3):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    context.maximum_version = newest
    return context.wrap_socket(dial(address))


def encode(*fields):
    """An int is a `uint`, a str a `text`, bytes are `bytes`, and a bytearray goes as it is."""
    out = bytearray()
    for field in fields:
        if isinstance(field, int):
            while field > 127:
                out.append(field & 127 | 128)
                field >>= 7
            out.append(field)
        elif isinstance(field, bytearray):
            out += field
        else:
            data = field.encode() if isinstance(field, str) else field
            out += encode(len(data)) + data
    return out


def frame(kind, *fields):
    body = bytes([kind]) + encode(*fields)
    return len(body).to_bytes(4, "big") + body


class Pass(NamedTuple):
    claims: bytes
    secret: bytes

    @classmethod
    def parse(cls, text):
        whole = bytes.fromhex(text.removeprefix("ewp1-"))
        return cls(whole[:-32], whole[-32:])

    @classmethod
    def make(cls, key, role, sessions=("lobby",), name="", service="chat", expires=0):
        id = bytearray(os.urandom(8))
        claims = bytes(encode(id, service, role, len(sessions), *sessions, name, expires))
        return cls(claims, hmac.digest(key, encode("eightway pass", claims), "sha256"))

    @property
    def id(self):
        return self.claims[:8].hex()

    @property
    def text(self):
        return f"ewp1-{self.claims.hex()}{self.secret.hex()}"

    def edited(self, old, new):
        """With one text of the claims changed, and the same secret."""
        assert encode(old) in self.claims
        return self._replace(claims=self.claims.replace(encode(old), encode(new)))


class RawPeer:
    """A connection that pings from its `attach` on, as a client must, so the relay's limit on
    silence never depends on how long the test takes over other things."""

    def __init__(self, address):
        self.socket = connect(address)
        # OpenSSL lets only one thread at a time use a connection.
        self._lock, self._closed = threading.Lock(), threading.Event()
        self._pinger = threading.Thread(target=self._ping, daemon=True)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self._closed.set()
        with self._lock:
            self.socket.close()

    def _ping(self):
        # Whether the relay should have closed the connection is for the test to say.
        with contextlib.suppress(OSError):
            while not self._closed.wait(1):
                self.sendall(frame(PING))

    def sendall(self, data):
        with self._lock:
            self.socket.sendall(data)

    def send(self, kind, *fields):
        self.sendall(frame(kind, *fields))
        if kind == ATTACH:
            self._pinger.start()

    def recv(self, count):
        """Waits without the lock, so that pings go on."""
        deadline, poll = time.monotonic() + TIMEOUT, select.poll()
        poll.register(self.socket, select.POLLIN)
        while True:
            with self._lock, contextlib.suppress(ssl.SSLWantReadError):
                self.socket.setblocking(False)
                try:
                    return self.socket.recv(count)
                finally:
                    self.socket.settimeout(TIMEOUT)
            assert poll.poll(max(0, deadline - time.monotonic()) * 1000), "the relay is silent"

    def _read(self, count):
        data = b""
        while len(data) < count:
            piece = self.recv(count - len(data))
            assert piece, "the relay closed the connection"
            data += piece
        return data

    def expect(self, kind):
        """Reads past pings, and returns the fields of the next frame, which is of that kind."""
        deadline = time.monotonic() + TIMEOUT
        while (body := self._read(int.from_bytes(self._read(4), "big")))[0] == RELAY_PING:
            assert time.monotonic() < deadline, f"only pings came, and no {kind:#x}"
        assert body[0] == kind, body
        return body[1:]

    def prove(self, key=None, identity=None, claims=b"", is_link=False):
        """Sends `hello` and `proof`. Returns its public key, and the proof that the relay owes."""
        identity = identity or ec.generate_private_key(ec.SECP256R1())
        public = identity.public_key().public_bytes(
            serialization.Encoding.X962, serialization.PublicFormat.UncompressedPoint
        )
        who = (2, "link", b"") if is_link else (1, "chat", public)
        hello = encode(1, 1, *who, os.urandom(32), *[claims] * bool(claims))
        self.send(0x01, hello)
        nonce = self.expect(0x41)[2:34]
        binding = hashlib.sha256(self.socket.getpeercert(binary_form=True)).digest()

        def covered(purpose):
            return bytes(encode(f"eightway {purpose}", hello, 1, nonce, binding))

        def proof(purpose):
            return hmac.digest(key, covered(purpose), "sha256") if key else b""

        signed = identity.sign(covered("identity"), ec.ECDSA(hashes.SHA256()))
        r, s = utils.decode_dss_signature(signed)
        signature = b"" if is_link else r.to_bytes(32, "big") + s.to_bytes(32, "big")
        self.send(0x02, signature, proof("peer key"))
        return public, proof("relay key")

    def authenticate(self, key=None, identity=None, claims=b"", grace=30_000):
        """Proves an identity, by default a new one, to the service "chat". Returns its key."""
        public, proof = self.prove(key, identity, claims)
        assert self.expect(0x42) == encode(proof, 8, grace)
        return public


def attach(address):
    """A peer that is attached to the open service "chat"."""
    peer = RawPeer(address)
    peer.authenticate()
    peer.send(ATTACH, bytearray(8), 1, "Raw", 0, 0, 0)
    return peer

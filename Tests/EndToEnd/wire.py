"""Just enough of docs/protocol.md to check it from outside, sharing no code with the relay."""

import hashlib
import hmac
import os
import socket
import ssl

from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, utils
from harness import TIMEOUT


def connect(address, newest=ssl.TLSVersion.TLSv1_3):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    context.maximum_version = newest
    host, port = address.split(":")
    return context.wrap_socket(socket.create_connection((host, int(port)), TIMEOUT))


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


def expect(stream, kind):
    """Reads past pings, and returns the fields of the next frame, which must be of that kind."""
    body = b"\x45"
    while body[0] == 0x45:
        body = stream.read(int.from_bytes(stream.read(4), "big"))
    assert body[0] == kind, body
    return body[1:]


def authenticate(connection, stream, key=None, identity=None):
    """Proves an identity, by default a new one, to the service "chat". Returns its public key."""
    identity = identity or ec.generate_private_key(ec.SECP256R1())
    public = identity.public_key().public_bytes(
        serialization.Encoding.X962, serialization.PublicFormat.UncompressedPoint
    )
    hello = encode(1, 1, 1, "chat", public, os.urandom(32))
    connection.sendall(frame(0x01, hello))
    nonce = expect(stream, 0x41)[2:34]
    binding = hashlib.sha256(connection.getpeercert(binary_form=True)).digest()

    def covered(purpose):
        return bytes(encode(f"eightway {purpose}", hello, 1, nonce, binding))

    def proof(purpose):
        return hmac.digest(key, covered(purpose), "sha256") if key else b""

    r, s = utils.decode_dss_signature(identity.sign(covered("identity"), ec.ECDSA(hashes.SHA256())))
    signature = r.to_bytes(32, "big") + s.to_bytes(32, "big")
    connection.sendall(frame(0x02, signature, proof("peer key")))
    assert expect(stream, 0x42) == encode(proof("relay key"), 8, 30000)
    return public


def attach(address):
    """A connection that is attached to the open service "chat"."""
    connection = connect(address)
    with connection.makefile("rb") as stream:
        authenticate(connection, stream)
    connection.sendall(frame(0x03, bytearray(8), 1, "Raw", 0, 0, 0))
    return connection

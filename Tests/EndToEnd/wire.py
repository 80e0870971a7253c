"""Just enough of docs/protocol.md to check it from outside, sharing no code with the relay."""

import socket
import ssl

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

"""A relay with a fault: a proxy that holds the real one's certificate, and spoils a delivery."""

import asyncio
import contextlib
import ssl
import sys

from wire import encode, frame

DELIVER = 0x61


def skip_uint(data, at):
    while data[at] > 127:
        at += 1
    return at + 1


def split(body):
    """A delivery's lane and number, its kind and topic, and its messages, which are all short."""
    length = skip_uint(body, skip_uint(body, 1))
    at = batch = skip_uint(body, length)
    fields, at = [], at + 1
    while at < len(body):
        fields.append(body[at + 1 : at + 1 + body[at]])
        at += 1 + body[at]
    return bytearray(body[1:length]), encode(body[batch], fields[0]), fields[1:]


def spoil(fault, deliveries):
    """Spoils the first two messages. A sender that ran late has put them in one batch."""
    first, second, *rest = [message for *_, messages in deliveries for message in messages]
    spoilt = {
        "lost": [None, second],
        "repeated": [first, first],
        "reordered": [second, first],
        "damaged": [first[:-1] + bytes([first[-1] ^ 1]), second],
        "stalled": [first, second],
    }[fault] + rest
    for address, head, messages in deliveries:
        if kept := list(filter(None, [spoilt.pop(0) for _ in messages])):
            yield frame(DELIVER, address, bytes(encode(head, *kept)))


async def pump(reader, writer, fault):
    held = []
    with contextlib.suppress(OSError, asyncio.IncompleteReadError), contextlib.closing(writer):
        while True:
            length = await reader.readexactly(4)
            body = await reader.readexactly(int.from_bytes(length, "big"))
            if not fault or body[0] != DELIVER:
                writer.write(length + body)
                continue
            held.append(split(body))
            if sum(len(messages) for *_, messages in held) >= 2:
                await asyncio.sleep(0.7 * (fault == "stalled"))
                writer.writelines(spoil(fault, held))
                fault = None


async def main(address, fault):
    server, client = (
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER),
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
    )
    server.load_cert_chain("cert.pem", "key.pem")
    client.check_hostname, client.verify_mode = False, ssl.CERT_NONE

    async def serve(reader, writer):
        far_reader, far_writer = await asyncio.open_connection(*address.split(":"), ssl=client)
        await asyncio.gather(pump(reader, far_writer, None), pump(far_reader, writer, fault))

    listener = await asyncio.start_server(serve, "127.0.0.1", 0, ssl=server)
    print(f"listening on 127.0.0.1:{listener.sockets[0].getsockname()[1]}", file=sys.stderr)
    await listener.serve_forever()


asyncio.run(main(*sys.argv[1:]))

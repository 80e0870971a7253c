"""A relay with a fault: a proxy that holds the real one's certificate, and spoils a delivery."""

import asyncio
import contextlib
import ssl
import sys

DELIVER = 0x61
PAYLOAD = 64


def spoil(fault, first, second):
    """What to send in place of two deliveries, each of one message."""
    if fault == "lost":
        return [second]
    if fault == "repeated":
        return [first, second[:-PAYLOAD] + first[-PAYLOAD:]]
    if fault == "reordered":
        return [first[:-PAYLOAD] + second[-PAYLOAD:], second[:-PAYLOAD] + first[-PAYLOAD:]]
    if fault == "damaged":
        return [first[:-1] + bytes([first[-1] ^ 1]), second]
    return [first, second]


async def pump(reader, writer, fault):
    held = []
    with contextlib.suppress(OSError, asyncio.IncompleteReadError), contextlib.closing(writer):
        while True:
            length = await reader.readexactly(4)
            frame = length + await reader.readexactly(int.from_bytes(length, "big"))
            if fault and frame[4] == DELIVER:
                held.append(frame)
                if len(held) < 2:
                    continue
                await asyncio.sleep(0.7 * (fault == "stalled"))
                frame, fault = b"".join(spoil(fault, *held)), None
            writer.write(frame)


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

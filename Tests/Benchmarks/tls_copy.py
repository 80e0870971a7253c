"""A plain copy over TLS, with chat on a second connection.

Usage: tls_copy.py listen|dial send|receive ADDRESS FOLDER

It takes and prints the JSON lines of `eightway peer`, so that the same code times both. It sends
one file, and the receiver saves that in FOLDER.
"""

import json
import os
import socket
import ssl
import sys
import threading
from pathlib import Path

PORT = 7900


def emit(event, **fields):
    os.write(1, json.dumps({"event": event} | fields).encode() + b"\n")


def listen(address):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("cert.pem", "key.pem")
    with socket.create_server((address, PORT)) as server:
        print("listening", file=sys.stderr, flush=True)
        return [context.wrap_socket(server.accept()[0], server_side=True) for _ in range(2)]


def dial(address):
    context = ssl.create_default_context(cafile="cert.pem")
    return [
        context.wrap_socket(socket.create_connection((address, PORT)), server_hostname=address)
        for _ in range(2)
    ]


def send(bulk, chat):
    for command in map(json.loads, sys.stdin):
        if "file" in command:
            data = Path(command["file"]).read_bytes()
            framed = len(data).to_bytes(8, "big") + data
            threading.Thread(target=bulk.sendall, args=[framed], daemon=True).start()
        else:
            chat.sendall(command["text"].encode() + b"\n")


def receive(bulk, chat, path):
    def save():
        reader = bulk.makefile("rb")
        path.write_bytes(reader.read(int.from_bytes(reader.read(8), "big")))
        emit("file", path=str(path))

    threading.Thread(target=save, daemon=True).start()
    for line in chat.makefile():
        emit("message", topic="chat", text=line.strip())


def main(role, action, address, folder):
    bulk, chat = listen(address) if role == "listen" else dial(address)
    for connection in (bulk, chat):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    emit("joined", id=role)
    if action == "send":
        send(bulk, chat)
    else:
        receive(bulk, chat, Path(folder) / "copy")


if __name__ == "__main__":
    main(*sys.argv[1:])

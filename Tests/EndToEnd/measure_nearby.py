"""Files and datagrams on real and spoiled networks. `make bench-nearby` prints the figures."""

import json
import random
import sys
import tempfile
import time
from pathlib import Path

import pytest
from harness import EIGHTWAY, Relay, eventually, make_certificate

PLAIN_COPY = """
import socket, ssl, sys
if sys.argv[1] == "get":
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("cert.pem", "key.pem")
    server = socket.create_server(("127.0.0.1", 7999))
    print(flush=True)
    source = context.wrap_socket(server.accept()[0], server_side=True)
    with source, open("copy", "wb") as target:
        while piece := source.recv(1 << 20):
            target.write(piece)
else:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    target = context.wrap_socket(socket.create_connection(("127.0.0.1", 7999)))
    with target, open("big", "rb") as source:
        while piece := source.read(1 << 20):
            target.sendall(piece)
        target.unwrap()
"""


def fill(path, megabytes):
    block = random.Random(1).randbytes(1_000_000)
    with open(path, "wb") as file:
        file.writelines([block] * megabytes)


def test_a_gigabyte_on_loopback(here):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as name:
        folder = Path(name)
        fill(folder / "big", 1000)
        make_certificate(folder)
        getter = here.start(sys.executable, "-c", PLAIN_COPY, "get", cwd=folder)
        eventually(lambda: getter.lines)
        began = time.monotonic()
        here.start(sys.executable, "-c", PLAIN_COPY, "put", cwd=folder)
        getter.finish()
        plain = (folder / "copy").stat().st_size / 1e6 / (time.monotonic() - began)
        (folder / "copy").unlink()

        relay = here.relay()
        receiver, sender = (
            here.peer("--receive-dir", folder / "in", relay=relay),
            here.peer(relay=relay),
        )
        sender.event("peer", id=receiver.id)
        before, began = [Relay.memory(p) for p in [relay, sender, receiver]], time.monotonic()
        sender.send(file=str(folder / "big"))
        assert receiver.event("file")["size"] == 1_000_000_000
        speed = 1000 / (time.monotonic() - began)
        growth = max(
            Relay.memory(p, "VmHWM") - b
            for p, b in zip([relay, sender, receiver], before, strict=True)
        )
    print(
        f"\n1 GB: {speed:.0f} MB/s, a plain TLS copy {plain:.0f} MB/s; "
        f"memory grew by at most {growth / 1024:.0f} MiB"
    )


@pytest.mark.parametrize("recipients", [1, 7])
def test_chat_beside_a_file_on_50_mbit(lan, recipients):
    box, near, far = (lan.bare_host() for _ in range(3))
    for host in [box, near, far]:
        host.shell("tc qdisc add dev eth0 root tbf rate 50mbit burst 32kb latency 400ms")
    box.relay("discovery: no", listen="[::]:7808")
    fill(near.folder / "big", 56 // recipients)
    receiver = far.peer("--relay", box.address, "--receive-dir", far.folder)
    sender = near.peer("--relay", box.address)
    for _ in range(recipients - 1):
        far.peer("--relay", box.address, "--receive-dir", far.folder / "others")
    eventually(lambda: len(sender.roster) == len(receiver.roster) == recipients)

    def p99(is_over):
        """Of 30 messages a second, each timed from before it is written to the sender's input."""
        times, arrivals, start = [], [], len(receiver.lines)
        while not is_over(times):
            if not times or time.monotonic() - times[-1] > 1 / 30:
                times.append(time.monotonic())
                sender.send(text="chat")
            count = sum(b'"message"' in line for line in receiver.lines[start:])
            arrivals += [time.monotonic()] * (count - len(arrivals))
            time.sleep(0.001)
        delays = sorted(b - a for a, b in zip(times, arrivals, strict=False))
        eventually(lambda: len(receiver.lines) - start >= len(times))
        return delays[len(delays) * 99 // 100] * 1000

    quiet, began = p99(lambda times: len(times) > 100), time.monotonic()
    sender.send(file=str(near.folder / "big"))
    busy = p99(
        lambda times: (
            sum(b'"file_sent"' in line for line in sender.lines) == recipients or len(times) > 3000
        )
    )
    share = 56 * 8 / (time.monotonic() - began) / 50
    assert receiver.event("file")
    print(
        f"\n50 Mbit/s to {recipients}: the file used {share:.0%}; "
        f"chat's p99 was {quiet:.0f} ms alone and {busy:.0f} ms beside it"
    )


def test_30_hz_with_5_percent_loss(lan):
    box, room = lan.bare_host(), lan.bare_host()
    box.relay("discovery: no", listen="[::]:7808")
    for host in [box, room]:
        host.drop("meta l4proto { tcp, udp } numgen random mod 100 < 5")
    for mode in ["reliable", "unreliable"]:
        command = (
            f"{EIGHTWAY} bench --json --relay {box.address} --rate 30 --duration 30s --mode {mode}"
        )
        report = json.loads(room.shell(command + " --max-loss 100"))
        loss = report["lost"] / (report["lost"] + report["delivered"])
        print(
            f"\n5% loss each way, {mode}: p99 {report['latency']['p99_us'] / 1000:.1f} ms, "
            f"{loss:.1%} lost"
        )

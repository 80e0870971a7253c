"""Relays and peers at the two ends of an impaired link."""

import contextlib
import subprocess
import time

from harness import JSONPeer
from impaired import Box, Link

# The far peers dial the near relay; two relays are linked; two relays share a NATS server.
ROUTES = ["peer", "link", "nats"]
KEY = "ewk1-" + "ab" * 32


class TimedPeer(JSONPeer):
    """Each event has `at`, the monotonic time at which it was printed."""

    @staticmethod
    def _gather(pipe, lines):
        for line in pipe:
            is_event = line.startswith(b'{"')
            lines.append(b'{"at":%f,%s' % (time.monotonic(), line[1:]) if is_event else line)


def certify(folder, address):
    """Writes cert.pem and key.pem for a server at that IP address."""
    # libnats takes an address for a host's name.
    make = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=server"
        f" -addext subjectAltName=IP:{address},DNS:{address} -keyout key.pem -out cert.pem"
    )
    subprocess.run(make.split(), cwd=folder, check=True, capture_output=True)


def start_relay(box, *connect, service="", extra=""):
    """It serves `chat`, with the default limits and timeouts, and dials those addresses."""
    (box.folder / "links.key").write_text(KEY)
    dials = f", connect: {list(connect)}" if connect else ""
    config = (
        f"name: {box.folder.name}\ndiscovery: no\nservices: {{chat: {{open: yes, {service}}}}}\n"
        f"links: {{key_file: links.key{dials}}}\n{extra}"
    )
    return box.relay(config, listen="0.0.0.0:7808")


def start_peer(box, *flags, relay="127.0.0.1"):
    return box.peer("--json", "--relay", relay, "--no-publish", *flags, kind=TimedPeer)


class Sites(contextlib.ExitStack):
    """Two boxes, `near` and `far`, and their `link`, which has those settings."""

    def __init__(self, folder, **settings):
        super().__init__()
        folder.mkdir(exist_ok=True)
        self.folder, self.relays, self.route = folder, [], None
        self.near, self.far = self.add_box("near"), self.add_box("far")
        self.link = self.add_link(self.near, self.far, **settings)

    def add_box(self, name):
        return self.enter_context(contextlib.closing(Box(self.folder / name)))

    def add_link(self, near, far, number=0, **settings):
        return self.enter_context(contextlib.closing(Link(near, far, number, **settings)))

    def serve(self, route, service="", extra=""):
        """Starts the relays, the near one first, without waiting for them to link."""
        self.route, address = route, self.link.near_address
        if route == "nats":
            certify(self.folder, address)
            # As docs/scaling.md advises for a distant site.
            (self.folder / "nats.conf").write_text(
                'tls { cert_file: "cert.pem", key_file: "key.pem", timeout: 10 }\n'
                "authorization { timeout: 12 }\n"
            )
            server = self.near.start("nats-server", "-c", "nats.conf", cwd=self.folder)
            server.logged("Server is ready")
            extra += f"\nbackbone: {{nats: 'tls://{address}:4222', ca_file: ../cert.pem}}"
        self.relays.append(start_relay(self.near, service=service, extra=extra))
        if route != "peer":
            connect = [address] * (route == "link")
            self.relays.append(start_relay(self.far, *connect, service=service, extra=extra))

    def peer(self, box, *flags):
        dials_across = box is self.far and self.route == "peer"
        relay = self.link.near_address if dials_across else "127.0.0.1"
        return start_peer(box, *flags, relay=relay)

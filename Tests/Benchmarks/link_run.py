"""One transfer, by real processes, over an impaired link of its own.

The plain copy and the product carry the same number of bytes, with the same chat beside them. Both
are connected beforehand. The clock runs from telling the sender until the receiver says it has all.
"""

import base64
import contextlib
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import dataclass
from pathlib import Path

from sites import Sites, TimedPeer, certify

LARGEST_MESSAGE = 4 << 20
CHAT_INTERVAL = 0.25
CONNECT_SECONDS = 40
# How long the last chat may take, once the transfer has arrived.
DRAIN_SECONDS = 15
# A transfer gets this many times what the plain copy should take.
ALLOWANCE = 2.5


@dataclass(frozen=True)
class Profile:
    """A kind of link, and a `size` that the plain copy carries in about `seconds`."""

    title: str
    rate: float
    round_trip: float
    size: int
    jitter: float = 0
    loss: float = 0
    # The link is out for the last `outage` seconds of every `period`.
    outage: float = 0
    period: float = math.inf
    seconds: float = 28

    @property
    def chat_limit(self):
        """Two mean round trips, plus one second."""
        return 2 * self.round_trip + self.jitter + 1


class Unfinished(Exception):
    pass


class Run:
    """`direction` is down, from near to far, or up."""

    def __init__(self, sites, profile, direction):
        self.sites, self.profile, self.direction = sites, profile, direction
        self.source, self.target = [sites.near, sites.far][:: 1 if direction == "down" else -1]
        self.began, self.chat_sent = None, []

    def wait(self, condition, seconds, problem):
        deadline = time.monotonic() + seconds
        while not condition():
            if (now := time.monotonic()) > deadline:
                raise Unfinished(f"{problem} in {seconds:.0f} s")
            if self.began:
                period = self.profile.period
                self.sites.link.set(
                    is_out=(now - self.began) % period >= period - self.profile.outage
                )
            time.sleep(0.1)

    def wait_for_transfer(self, condition):
        self.wait(condition, ALLOWANCE * self.profile.seconds, "did not arrive")

    def plain(self, route):
        sites, address = self.sites, self.sites.link.near_address
        certify(sites.folder, address)

        def start(box, role):
            script = Path(__file__).with_name("tls_copy.py")
            arguments = [role, "send" if box is self.source else "receive", address, box.folder]
            command = [sys.executable, "-B", script, *arguments]
            return box.start(*command, kind=TimedPeer, cwd=sites.folder)

        server = start(sites.near, "listen")
        server.logged("listening")
        client = start(sites.far, "dial")
        self.wait(lambda: server.lines and client.lines, CONNECT_SECONDS, "did not connect")
        return self.copy(*[client, server][:: 1 if self.source is sites.near else -1])

    def meet(self, route, count):
        """Returns the receiver, and that many peers at the sending end."""
        self.sites.serve(route)
        receiver = self.sites.peer(self.target, "--receive-dir", self.target.folder / "in")
        peers = [receiver, *(self.sites.peer(self.source) for _ in range(count))]
        self.wait(
            lambda: all(peer.events("joined") and len(peer.roster) == count for peer in peers),
            CONNECT_SECONDS,
            "did not connect",
        )
        return peers

    def message(self, route):
        # A third peer chats, since a sender's own messages keep their order.
        receiver, sender, talker = self.meet(route, 2)
        size = self.profile.size
        text = base64.b64encode(os.urandom(size)).decode()[:size]
        step = math.ceil(size / math.ceil(size / LARGEST_MESSAGE))
        texts = [text[start : start + step] for start in range(0, size, step)]
        lines = [json.dumps({"text": t, "topic": "bulk", "to": [receiver.id]}) for t in texts]
        data = "".join(line + "\n" for line in lines).encode()

        def arrived():
            return [event for event in receiver.events("message") if event["topic"] == "bulk"]

        self.began = time.monotonic()
        in_background(sender.write, data)
        with self.chatting(talker, receiver):
            self.wait_for_transfer(lambda: len(arrived()) == len(texts))
        if [event["text"] for event in arrived()] != texts:
            raise Unfinished("arrived damaged")
        return {"seconds": arrived()[-1]["at"] - self.began, "chat": self.chat_delays(receiver)}

    def file(self, route):
        return self.copy(*self.meet(route, 1))

    def copy(self, receiver, sender):
        path = self.source.folder / "bulk"
        path.write_bytes(os.urandom(self.profile.size))
        self.began = time.monotonic()
        sender.send(file=str(path), to=[receiver.id])
        with self.chatting(sender, receiver):
            self.wait_for_transfer(lambda: receiver.events("file") or sender.events("file_failed"))
        if not receiver.events("file"):
            raise Unfinished("failed: " + sender.event("file_failed")["reason"])
        stored = receiver.event("file")
        if Path(stored["path"]).read_bytes() != path.read_bytes():
            raise Unfinished("arrived damaged")
        return {"seconds": stored["at"] - self.began, "chat": self.chat_delays(receiver)}

    @contextlib.contextmanager
    def chatting(self, talker, receiver):
        is_over, recipients = threading.Event(), [receiver.id]

        def talk():
            while not is_over.wait(CHAT_INTERVAL):
                self.chat_sent.append(time.monotonic())
                talker.send(text=str(len(self.chat_sent) - 1), to=recipients)

        thread = in_background(talk)
        try:
            yield
        finally:
            is_over.set()
            thread.join(1)

    def chat_delays(self, receiver):
        def arrivals():
            messages = receiver.events("message")
            return {int(e["text"]): e["at"] for e in messages if e["topic"] == "chat"}

        seconds = DRAIN_SECONDS + self.profile.outage
        self.wait(lambda: len(arrivals()) == len(self.chat_sent), seconds, "chat did not follow")
        delays = [at - self.chat_sent[number] for number, at in sorted(arrivals().items())]
        ranked = sorted(delays)
        return {
            "median": statistics.median(ranked),
            "p95": ranked[math.ceil(0.95 * len(ranked)) - 1],
            "worst": ranked[-1],
            "each": [round(delay, 3) for delay in delays],
        }


def in_background(function, *arguments):
    def run():
        # The process that it writes to is killed when the run ends.
        with contextlib.suppress(BrokenPipeError):
            function(*arguments)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    return thread


def measure(profile, direction, route, load):
    """Returns `seconds` and `chat`, or else `problem`. The ends connect with the link already
    impaired."""
    settings = {name: getattr(profile, name) for name in ["rate", "round_trip", "jitter", "loss"]}
    result = {}
    try:
        with tempfile.TemporaryDirectory() as folder, Sites(Path(folder), **settings) as sites:
            run = Run(sites, profile, direction)
            try:
                result |= getattr(run, load)(route)
            finally:
                result |= {
                    "carried_to_far": sites.link.carried_to_far,
                    "carried_to_near": sites.link.carried_to_near,
                    "lag": sites.link.state.lag,
                    "logs": [relay.log.splitlines() for relay in sites.relays],
                }
    except Unfinished as problem:
        result["problem"] = str(problem)
    except (AssertionError, OSError, subprocess.SubprocessError) as error:
        result |= {"problem": "a process failed", "error": repr(error)}
    return result

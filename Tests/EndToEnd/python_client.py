"""Imports the Python client from the checkout, and helps to drive it."""

import asyncio
import contextlib
import dataclasses
import re
import sys

import pytest
from harness import REPOSITORY, TIMEOUT, JSONPeer

PACKAGE = REPOSITORY / "clients/python"
sys.path.insert(0, str(PACKAGE / "src"))

import eightway as ew  # noqa: E402
from eightway._core import names, relay_frames, signals, wire  # noqa: E402
from eightway._core.flow import FLOW  # noqa: E402
from eightway._core.send_window import MESSAGES  # noqa: E402
from eightway._core.sender import QueuedSend  # noqa: E402
from eightway._core.session_core import SessionCore  # noqa: E402

PYTHON = ["env", f"PYTHONPATH={PACKAGE / 'src'}", sys.executable, "-B"]
MIB = 1 << 20
PAGE = (REPOSITORY / "docs/protocol.md").read_text().split("## Test vectors")[1]
VECTORS = {
    name: bytes.fromhex(digits)
    for name, digits in re.findall(r"^([a-z-]+): +([0-9a-f ]+(?:\n +[0-9a-f ]+)*)$", PAGE, re.M)
}
MINA = wire.Life(VECTORS["peer-id"].hex(), 7)
EGG = wire.Info(2, 2, (("stage", "egg"),))


def python_peer(host, *arguments, relay=None):
    flags = ["--relay", relay.address] if relay else []
    command = [*PYTHON, PACKAGE / "examples/peer.py", "chat", *flags, *arguments]
    return host.start(*command, kind=JSONPeer)


def decoded(name):
    return relay_frames.decode(VECTORS[name][4:])


def play(story):
    asyncio.run(asyncio.wait_for(story, TIMEOUT))


async def next_event(session, kind):
    async for event in session.events:
        if isinstance(event, kind):
            return event


@contextlib.asynccontextmanager
async def gathering(relay, count=2):
    """Sessions that all see each other, each with its peer's `id`."""
    async with contextlib.AsyncExitStack() as stack:
        sessions = []
        for number in range(count):
            peer = ew.Peer(f"peer {number}")
            session = await peer.join("chat", ew.JoinOptions(relays=[relay.address]))
            session.id = peer.id
            for earlier in sessions:
                await next_event(earlier, ew.Joined)
            sessions.append(await stack.enter_async_context(session))
        yield sessions


@contextlib.contextmanager
def failing(reason):
    with pytest.raises(ew.EightwayError) as caught:
        yield
    assert caught.value.reason == reason


def seated_core(flow=FLOW):
    core = SessionCore(1, 1, names.join_path("chat"), wire.Generation(1, 1), flow)
    for name in ("member", "joined", "open"):
        core.handle(decoded(name), 0)
    assert [type(event) for event in iter(core.inbox.pop, None)] == [ew.Joined, ew.Seated]
    return core


def member_with(features, *fields, rest=b""):
    listed = wire.array(wire.uint(tag) + wire.blob(value) for tag, value in fields)
    return relay_frames.decode(VECTORS["member"][4:] + wire.uint(features) + listed + rest)


def told(core):
    return list(iter(core.inbox.pop, None))


def other(number, **changes):
    life = wire.Life(f"{number:032x}", number)
    return dataclasses.replace(decoded("member"), **{"life": life} | changes)


@contextlib.contextmanager
def counting_lines(counts, name):
    """Counts the lines of Python that run: a measure of work that no load on the machine alters."""

    def trace(*_):
        counts[name] = counts.get(name, 0) + 1
        return trace

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        yield
    finally:
        sys.settrace(before)


def from_mina(core, *sent):
    batch = b"\x01\x00" + b"".join(wire.blob(signals.encode(signal)) for signal in sent)
    core.handle(relay_frames.Deliver(4, core.receiver.highest(MINA) + 1, batch), 0)
    core.poll()


def core_with_a_full_window():
    core = seated_core()
    for _ in range(2):
        core.send_queue.messages.append(QueuedSend(MESSAGES, "", None, bytes(4 * MIB - 134)))
    core.poll()
    assert core.sender.window.cost == FLOW.window
    return core

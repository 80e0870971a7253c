"""The Python client, against real relays and the Swift peer."""

import asyncio
import filecmp
import json
import os
import re
import shutil
import signal
import subprocess
import sys

import pytest
from harness import EIGHTWAY, REPOSITORY, TIMEOUT, eventually, run
from python_client import (
    MIB,
    PACKAGE,
    counting_lines,
    failing,
    gathering,
    next_event,
    play,
    python_peer,
)

# isort: split
import eightway as ew
from eightway import _descriptors


def test_keys_pins_and_identities_are_those_of_the_command_line(here):
    key, other, made, theirs = (here.folder / name for name in ("k", "other", "made", "theirs"))
    run("keygen", key)
    run("keygen", other)
    relay = here.relay(f"discovery: no\nservices: {{chat: {{key_file: {key}}}}}")
    assert ew.Identity.from_file(made).id == run("id", made)[1].strip()
    assert run("id", theirs)[1].strip() == ew.Identity.from_file(theirs).id

    async def join(file, pin):
        key = ew.ServiceKey.from_file(file)
        options = ew.JoinOptions(relays=[relay.address], key=key, relay_ids=[pin])
        await (await ew.Peer("Mina").join("chat", options)).leave()

    play(join(key, relay.id))
    with failing("bad_key"):
        play(join(other, relay.id))
    with failing("wrong_relay"):
        play(join(key, "0" * 32))


def test_an_unread_stream_holds_up_its_writer_and_nothing_else(here):
    data = os.urandom(12 * MIB)

    async def story():
        async with gathering(here.relay()) as (mina, joon):
            stream = mina.open_stream("audio", to=joon.id)

            async def write():
                async with stream:
                    await stream.write(data)

            writing = asyncio.create_task(write())
            incoming = await next_event(joon, ew.IncomingStream)
            for _ in range(5):
                await mina.send("still here")
                assert (await next_event(joon, ew.Message)).text == "still here"
            assert (stream._writer.state.sent, writing.done()) == (65_536, False)
            assert (incoming.name, incoming.sender.id) == ("audio", mina.id)
            assert b"".join([piece async for piece in incoming]) == data
            await writing

    play(story())


def test_either_end_cancels_a_stream(here):
    async def story():
        async with gathering(here.relay()) as (mina, joon):
            stream = mina.open_stream("first", to=joon.id)
            (await next_event(joon, ew.IncomingStream)).cancel()
            with failing("cancelled"):
                await stream.write(bytes(MIB))

            stream = mina.open_stream("second", to=joon.id)
            writing = asyncio.create_task(stream.write(bytes(20 * MIB)))
            with failing("cancelled"):
                async for _ in await next_event(joon, ew.IncomingStream):
                    writing.cancel()

    play(story())


def test_a_file_that_is_dropped_or_cancelled_leaves_nothing(here):
    source, inbox = here.folder / "big", here.folder / "inbox"
    source.write_bytes(bytes(20 * MIB))

    async def story():
        async with gathering(here.relay()) as (mina, joon):
            sending = asyncio.create_task(mina.send_file(source, to=joon.id))
            await next_event(joon, ew.IncomingFile)
            with failing("declined"):
                await sending

            sending = asyncio.create_task(mina.send_file(source, to=joon.id))
            file = await next_event(joon, ew.IncomingFile)
            with failing("cancelled"):
                await file.save(inbox, lambda completed, total: sending.cancel())
            assert list(inbox.iterdir()) == []

    play(story())


def test_a_file_that_waits_costs_nothing_while_other_traffic_flows(here):
    source, relay = here.folder / "notes", here.relay()
    source.write_text("notes")

    async def story(number):
        async with gathering(relay) as (mina, joon):
            sends = [asyncio.create_task(mina.send_file(source, to=joon.id)) for _ in range(number)]
            files = [await next_event(joon, ew.IncomingFile) for _ in range(min(number, 512))]
            with counting_lines(counts, number):
                for _ in range(20):
                    await mina.send("hi")
                    await next_event(joon, ew.Message)
            for task in sends:
                task.cancel()
            del files

    counts = {}
    for number in (1, 1000):
        play(story(number))
    assert counts[1000] < 3 * counts[1]


def test_a_file_that_is_replaced_while_it_is_closed_fails(here):
    source, newer, inbox = (here.folder / name for name in ("notes", "newer", "inbox"))
    for path in (source, newer):
        path.write_text(path.name)

    async def story():
        async with gathering(here.relay()) as (mina, joon):
            number = _descriptors.MAX_IDLE + 1
            sends = [asyncio.create_task(mina.send_file(source, to=joon.id)) for _ in range(number)]
            first, *_, last = [await next_event(joon, ew.IncomingFile) for _ in sends]
            newer.replace(source)
            with failing("file"):
                await first.save(inbox)
            assert "replaced" in sends[0].exception().message
            assert (await last.save(inbox)).read_text() == "notes"
            assert len(list(inbox.iterdir())) == 1
            for task in sends:
                task.cancel()

    play(story())


def test_a_draft_is_made_only_when_the_first_bytes_have_come(here):
    source, inbox = here.folder / "notes", here.folder / "inbox"
    source.write_text("notes")

    async def story():
        async with gathering(here.relay()) as (mina, joon):
            sending = asyncio.create_task(mina.send_file(source, to=joon.id))
            saving = asyncio.create_task((await next_event(joon, ew.IncomingFile)).save(inbox))
            await asyncio.sleep(0)
            assert list(inbox.iterdir()) == []
            await asyncio.gather(sending, saving)

    play(story())


def test_a_peer_that_does_not_read_is_given_up_and_both_are_told(here):
    relay = here.relay("discovery: no\nservices: {chat: {open: true, patience: 3s}}")
    texts = [f"{number}".ljust(100_000) for number in range(200)]

    async def story():
        async with gathering(relay) as (mina, idle):
            # On the sender's loop, it could be kept from acknowledging for the patience.
            healthy = here.peer(relay=relay)
            await next_event(mina, ew.Joined)
            for text in texts:
                await mina.send(text)
            await asyncio.to_thread(eventually, lambda: healthy.texts == texts)
            assert (await next_event(mina, ew.Undelivered)).member.id == idle.id
            assert (await next_event(idle, ew.Gap)).member.id == mina.id

    play(story())


def test_a_browser_finds_an_advertiser_sees_it_change_and_loses_it(here):
    options = ew.JoinOptions(relays=[here.relay().address])

    async def story():
        peer = ew.Peer("Jun", info={"stage": "egg"})
        advertiser = await peer.advertise("chat", options)
        async with await ew.Peer("Mina").browse("chat", options) as browser:
            events = aiter(browser.events)
            seen = [await anext(events)]
            peer.set_info({"stage": "hen"})
            seen.append(await anext(events))
            await advertiser.stop()
            seen.append(await anext(events))
        return [(type(event), event.member.info["stage"]) for event in seen]

    expected = [(ew.Found, "egg"), (ew.Changed, "hen"), (ew.Lost, "hen")]
    assert asyncio.run(asyncio.wait_for(story(), TIMEOUT)) == expected


def test_an_invitation_and_a_file_go_each_way_with_swift(here):
    relay, source = here.relay(), here.folder / "slides.pdf"
    source.write_bytes(os.urandom(5 * MIB))
    for number, makers in enumerate(
        [(python_peer, type(here).peer), (type(here).peer, python_peer)]
    ):
        inbox = here.folder / f"inbox{number}"
        inbox.mkdir()
        (inbox / "slides.pdf").write_text("mine")
        host, guest = (m(here, "--private", "--receive-dir", inbox, relay=relay) for m in makers)
        host.event("found", id=guest.id)
        host.send(invite=guest.id, context="please")
        guest.send(decline=guest.event("invitation", context="please")["number"])
        host.event("not_connected", id=guest.id, reason="declined")
        host.send(invite=guest.id, context="pretty please")
        guest.send(accept=guest.event("invitation", context="pretty please")["number"])
        host.event("peer", id=guest.id)

        host.send(file=str(source), name="../slides.pdf")
        host.event("file_sent", to=guest.id)
        [saved] = set(inbox.iterdir()) - {inbox / "slides.pdf"}
        assert guest.event("file")["path"] == str(saved)
        assert filecmp.cmp(saved, source, shallow=False)
        assert (inbox / "slides.pdf").read_text() == "mine"
        guest.finish()
        host.event("left", id=guest.id, reason="left")
        host.finish()
        assert "Traceback" not in host.log + guest.log


def test_nothing_is_lost_or_repeated_when_the_relay_is_killed(here):
    relay = here.relay()
    peers = [python_peer(here, relay=relay), python_peer(here, relay=relay), here.peer(relay=relay)]
    eventually(lambda: all(len(peer.roster) == 2 for peer in peers))
    for burst in range(3):
        lines = [json.dumps({"text": str(burst * 500 + n)}) + "\n" for n in range(500)]
        for peer in peers:
            peer.write("".join(lines).encode())
        if burst < 2:
            relay.kill()
            relay = here.relay(listen=relay.address)
            for peer in peers:
                eventually(lambda p=peer, b=burst: len(p.events("reconnected")) > b)
    eventually(lambda: all(len(peer.texts) >= 3000 for peer in peers))
    for peer in peers:
        heard = peer.events("message")
        for other in {other.id for other in peers} - {peer.id}:
            assert [int(e["text"]) for e in heard if e["from"] == other] == list(range(1500))
        assert peer.events("gap") + peer.events("left") == []
    assert [peer.finish() for peer in peers] == [0, 0, 0]


def test_a_stopping_relay_sends_it_to_a_linked_one(here):
    run("keygen", here.folder / "links.key")
    config = "discovery: no\nlinks: {key_file: links.key, connect: [%s]}"
    first = here.relay(config.replace(", connect: [%s]", ""), state="first")
    second = here.relay(config % f'"{first.address}"', state="second")
    mina, joon = python_peer(here, relay=first), here.peer(relay=second)
    mina.event("peer", id=joon.id)
    first.signal(signal.SIGTERM)
    mina.event("disconnected", reason="shutdown")
    mina.send(text="from the other room")
    assert joon.event("message")["text"] == "from the other room"


def test_it_moves_to_its_first_relay_when_that_returns(here):
    first, second = here.relay(state="first"), here.relay(state="second")
    first.kill()
    mina = python_peer(here, "--relay", first.address, "--relay", second.address)
    mina.event("joined")
    joon = here.peer(relay=here.relay(listen=first.address, state="first"))
    assert joon.event("peer")["id"] == mina.id


def test_it_discovers_a_hosted_relay_and_then_a_daemon(lan):
    [swift_host, daemon_host], laptop = lan.hosts(2), lan.bare_host()
    key = laptop.folder / "chat.key"
    run("keygen", key)
    joon = swift_host.peer("--key-file", key)
    mina = python_peer(laptop, "--key-file", key)
    joon.event("hosting")
    mina.event("peer", id=joon.id)

    config = f"admin: {{listen: 7809}}\nservices: {{chat: {{key_file: {key}}}}}"
    daemon_host.relay(config, listen="0.0.0.0:7808")
    mina.event("reconnected")
    eventually(lambda: mina.id in daemon_host.shell(f"{EIGHTWAY} status --json"))
    mina.send(text="found you")
    assert joon.event("message")["text"] == "found you"
    assert (mina.finish(), mina.log) == (0, "")


def test_it_finds_a_relay_hosted_on_its_own_machine_without_avahi(here):
    joon = here.peer()
    joon.event("hosting")
    assert python_peer(here).event("peer")["id"] == joon.id


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_manuals_example_runs_once_installed(here, source):
    clone, site = here.folder / "clone", here.folder / "site"
    shutil.copytree(PACKAGE, clone / "clients/python")

    def shell(*command):
        subprocess.run(command, cwd=clone, check=True, timeout=TIMEOUT)

    pip = [sys.executable, "-m", "pip", "--disable-pip-version-check", "--no-cache-dir"]
    offline = ["--no-index", "--no-build-isolation", "--no-deps"]
    if source == "wheel":
        shell(*pip, "wheel", *offline, "./clients/python")
        requirement = "eightway-0.2.0-py3-none-any.whl"
    else:
        shell("git", "init", "-q")
        shell("git", "add", ".")
        shell("git", "-c", "user.name=Mina", "-c", "user.email=m@example.com", "commit", "-qm.")
        requirement = f"git+file://{clone}#subdirectory=clients/python"
    shell(*pip, "install", *offline, "--target", site, requirement)
    assert (site / "eightway/py.typed").exists()

    example = re.search("```python\n(.*?)```", (REPOSITORY / "docs/python.md").read_text(), re.S)[1]
    relay = here.relay()
    joon = here.peer("--name", "Joon", path="chat-app", relay=relay)
    mina = here.start("env", f"PYTHONPATH={site}", sys.executable, "-c", example, relay.address)
    joon.event("message", text="Hello, Joon")
    joon.send(text="bye")
    assert (mina.finish(), mina.lines, mina.log) == (0, [b"'Joon': 'bye'\n"], "")

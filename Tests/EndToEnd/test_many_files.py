"""Many files at once, between peers that have few descriptors."""

import os
import resource
import signal
from itertools import count

import pytest
from harness import TIMEOUT, eventually
from test_conformance import COMMANDS, Site

FILES = 1600


@pytest.fixture(params=COMMANDS)
def site(request, here):
    return Site(here, request.param)


def make_files(site, number):
    """Returns the content by name. Some are empty, and some take several pieces."""
    sizes = [0, 1, 1000, 5000] * 9 + [70_000, 300_000]
    files = {f"{n}.bin": os.urandom(sizes[-n % len(sizes)]) for n in range(number)}
    (site.host.folder / "out").mkdir()
    for name, content in files.items():
        (site.host.folder / "out" / name).write_bytes(content)
    return files


def pair(site, sender_language, receiver_language):
    site.box = site.relay()
    site.host.prefix = ["prlimit", "--nofile=256"]
    sender = site.peer(language=sender_language)
    receiver = site.peer("--receive-dir", site.host.folder / "in", language=receiver_language)
    sender.event("peer", id=receiver.id)
    receiver.event("peer", id=sender.id)
    return sender, receiver


def send(site, sender, receiver, names):
    """Returns once each has been stored or has failed."""
    before = len(outcomes(sender))
    for name in names:
        sender.send(file=str(site.host.folder / "out" / name), to=[receiver.id])

    def is_over():
        for peer in (sender, receiver):
            assert peer.process.poll() is None, peer.log
        return len(outcomes(sender)) == before + len(names)

    eventually(is_over, lambda: f"{len(outcomes(sender))} ended: {sender.log} {receiver.log}")


def outcomes(sender):
    return sender.events("file_sent") + sender.events("file_failed")


def stored(site):
    """Hidden files too."""
    return {path.name: path.read_bytes() for path in (site.host.folder / "in").glob("*")}


def leave_descriptors(peer, spare):
    """Once it runs, since an interpreter needs more than that to start."""
    pid = peer.process.pid
    used = set(map(int, os.listdir(f"/proc/{pid}/fd")))
    free = (number for number in count() if number not in used)
    limit = [next(free) for _ in range(spare + 1)][-1]
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (limit, 256))


@pytest.mark.parametrize(
    "languages",
    [(a, b) for a in COMMANDS for b in COMMANDS if a == b or "swift" in (a, b)],
    ids="-to-".join,
)
def test_1600_small_files_all_arrive_with_256_descriptors(here, languages):
    site = Site(here, "swift")
    files = make_files(site, FILES)
    sender, receiver = pair(site, *languages)
    send(site, sender, receiver, files)
    assert sender.events("file_failed") == []
    assert (sender.finish(), receiver.finish()) == (0, 0)
    assert stored(site) == files


@pytest.mark.parametrize("spare", [0, 2])
@pytest.mark.parametrize("role", ["sender", "receiver"])
def test_a_peer_that_runs_out_of_descriptors_fails_files_cleanly_and_recovers(site, role, spare):
    files = make_files(site, 101)
    *names, last = files
    sender, receiver = pair(site, None, None)
    starved = sender if role == "sender" else receiver
    leave_descriptors(starved, spare)
    send(site, sender, receiver, names)
    failures = sender.events("file_failed")
    assert {failure["reason"] for failure in failures} <= {"file"}
    assert len(failures) == len(names) if spare == 0 else len(failures) < len(names)

    resource.prlimit(starved.process.pid, resource.RLIMIT_NOFILE, (256, 256))
    send(site, sender, receiver, [last])
    sender.event("file_sent", name=last)
    assert receiver.finish() == 0 and "Traceback" not in sender.log + receiver.log
    sent = [event["name"] for event in sender.events("file_sent")]
    assert stored(site) == {name: files[name] for name in sent}


def test_a_file_that_is_replaced_while_it_waits_is_never_sent_as_the_old_one(site):
    (site.host.folder / "out").mkdir()
    paths = [site.host.folder / "out" / f"{number}.bin" for number in range(100)]
    sender, receiver = pair(site, None, "swift")
    receiver.signal(signal.SIGSTOP)
    for path in paths:
        path.write_bytes(b"A" * 1000)
        sender.send(file=str(path), to=[receiver.id])
    # Each offer is a message.
    eventually(lambda: site.box.status["totals"]["messages"] >= 100)
    for path in paths:
        path.unlink()
        path.write_bytes(b"B" * 3000)
    receiver.signal(signal.SIGCONT)
    eventually(lambda: len(outcomes(sender)) == 100)
    assert {failure["reason"] for failure in sender.events("file_failed")} == {"file"}
    assert receiver.finish() == 0 and set(stored(site).values()) <= {b"A" * 1000}


def test_a_receiver_that_is_stopped_takes_none_of_the_queued_files_and_leaves_no_part(site):
    (site.host.folder / "large").write_bytes(os.urandom(3 << 20))
    sender, receiver = pair(site, "swift", None)
    for number in range(700):
        sender.send(file=str(site.host.folder / "large"), name=f"{number}", to=[receiver.id])
    sender.event("file_sent")
    receiver.signal(signal.SIGTERM)
    receiver.process.wait(TIMEOUT)
    sender.event("left", id=receiver.id, reason="left")
    assert all(name.isdigit() and int(name) < 512 for name in os.listdir(site.host.folder / "in"))

"""Boxes that keep, with real SQLite. STORE_MESSAGES sets how much the slow reader reads."""

import hashlib
import itertools
import os
import pty
import random
import re
import select
import shutil
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import HOSTILE, TIMEOUT, UNHURRIED, WATCHED, Process, eventually, run
from python_client import gathering, play
from raw_member import RawMember, read_uint
from terminal import watch_screen
from test_admin import CONTROLS
from test_backbone import nats
from test_conformance import numbers
from test_conformance_keeping import kept, state, write
from wire import encode

HANDOUT = random.Random(1).randbytes(300_000)
KEEPING = 1 << 5
SEND, NOTE, STOP, SHARE, JOINED, FINISHED = 0x22, 0x30, 0x34, 0x35, 0x52, 0x74
VACUUM = "VACUUM INTO '%s'"


class Boxes:
    """Each is named by a letter, and has the same port and state_dir whenever it is started."""

    def __init__(self, host):
        self.host, self.folder = host, host.folder
        run("keygen", self.folder / "links.key")
        (self.folder / "handout").write_bytes(HANDOUT)

    @staticmethod
    def address(name):
        return f"127.0.0.1:{7000 + ord(name)}"

    def config(self, name, dials="", keep="true", extra=""):
        keep = f", keep: {keep}" if keep else ""
        return (
            f"{WATCHED}name: {name}\nservices: {{chat: {{open: yes, {UNHURRIED}{keep}}}}}\n"
            f"links: {{key_file: links.key, connect: {[*map(self.address, dials)]}}}\n{extra}"
        )

    def start(self, name, **options):
        box = self.host.relay(self.config(name, **options), listen=self.address(name), state=name)
        box.store = self.folder / name / "store"
        return box

    def write(self, box, *lines):
        write(self.host.peer(relay=box), *lines)

    def share(self, box, *names):
        paths = [self.folder / name for name in names]
        return run("send", "chat", *paths, "--share", "--relay", box.address)

    def history(self, box):
        reader = self.host.peer("--history", relay=box)
        assert reader.finish() == 0, reader.events()
        return kept(reader)

    def fill(self, box):
        """Gives it some of each thing that is kept, which `check` then expects."""
        keys = [{"key": "colour", "text": "blue"}, {"key": "gone", "text": "soon"}]
        self.write(box, *numbers(0, 100), *keys, {"key": "gone", "remove": True})
        assert self.share(box, "handout")[0] == 0

    def check(self, box, later=()):
        """Waits until a new reader there has all of `fill`, and then the later texts."""
        inbox = self.folder / f"inbox-{len(self.host.started)}"
        reader = self.host.peer("--history", "--receive-dir", inbox, relay=box)
        expected = (numbers(0, 100) + list(later), {"colour": "blue"})
        eventually(lambda: (kept(reader), state(reader)) == expected, reader.events)
        reader.event("file")
        assert reader.finish() == 0 and (kept(reader), state(reader)) == expected
        assert [path.read_bytes() == HANDOUT for path in inbox.iterdir()] == [True]

    def filled_pair(self):
        first, second = self.start("a"), self.start("b", dials="a")
        self.fill(first)
        wait_for_copy(second, first)
        return first, second


@pytest.fixture
def boxes(here):
    return Boxes(here)


def holdings(box):
    return box.status["store"]["services"][0]


def wait_for_copy(box, source):
    def summary(box):
        return [holdings(box)[field] for field in ["messages", "bytes", "missing_files"]]

    eventually(lambda: summary(box) == summary(source) != [0, 0, 0], lambda: summary(box))


def metrics(box):
    lines = re.findall(r"^eightway_store_(\w+) (\S+)$", box.get("/metrics")[1], re.M)
    return {name: float(value) for name, value in lines}


def table(box):
    return run("status", "--admin", box.admin)[1]


def stop(*boxes):
    for box in boxes:
        box.signal(signal.SIGTERM)
    assert all(box.finish() == 0 for box in boxes)


def sqlite(database, command):
    subprocess.run(["sqlite3", database, command], check=True, timeout=TIMEOUT)


def replace(path, old, new):
    path.write_bytes(path.read_bytes().replace(old, new))


def check_fault(boxes, box, cause):
    """Live traffic goes on, and the sender, the log, the status and the metrics tell the cause."""
    listener, sender = boxes.host.peer(relay=box), boxes.host.peer(relay=box)
    sender.event("peer", id=listener.id)
    sender.send(text="live " * 10_000)
    assert listener.event("message")["text"] == "live " * 10_000
    assert cause in sender.event("not_kept", count=1, reason="not_kept")["message"]
    assert (sender.finish(), listener.finish()) == (1, 0)
    box.logged(f"error: nothing is being kept.*{cause}")
    assert cause in box.status["store"]["problem"] and cause in table(box)
    assert metrics(box)["ok"] == 0 and metrics(box)["faults_total"] > 0
    assert box.get("/healthz")[0] == 200


def check_recovery(boxes, box):
    """Sends "again" until that is kept."""
    command = ["peer", "chat", "--relay", box.address]
    eventually(lambda: run(*command, stdin=b"again\n")[0] == 0, lambda: box.log)
    box.logged("the store works again")
    assert "problem" not in box.status["store"] and metrics(box)["ok"] == 1


# Between boxes


def test_what_a_lone_sender_left_outlasts_every_box_and_reaches_a_new_one(boxes):
    first = boxes.start("a")
    boxes.fill(first)
    first.kill()
    first, second = boxes.start("a"), boxes.start("b", dials="a")
    wait_for_copy(second, first)
    for box in [first, second]:
        box.kill()
    boxes.check(boxes.start("b"))


def test_boxes_catch_up_over_the_backbone_after_the_broker_was_down(boxes, here):
    extra = "backbone: {nats: 'nats://127.0.0.1:4222'}"
    first, second = (boxes.start(name, extra=extra) for name in "ab")
    boxes.fill(first)
    boxes.write(second, "from b")
    assert boxes.history(second) == ["from b"]
    nats(here, 4222)
    eventually(lambda: holdings(second)["messages"] > 100)
    wait_for_copy(first, second)
    for box in [first, second]:
        boxes.check(box, later=["from b"])


def test_a_box_that_is_carried_between_two_that_never_meet_delivers_for_both(boxes):
    village, town = boxes.start("a"), boxes.start("b")
    boxes.fill(village)
    boxes.write(town, "from town")
    for place, count in [("a", 0), ("b", 1), ("a", 1)]:
        expected = holdings(village)["messages"] + count
        carried, host = boxes.start("c", dials=place), {"a": village, "b": town}[place]
        eventually(lambda box=carried, n=expected: holdings(box)["messages"] == n)
        wait_for_copy(host, carried)
        carried.kill()
    for box in [village, town]:
        boxes.check(box, later=["from town"])
        assert set(re.findall(r'linked to "(\w)"', box.log)) == {"c"}


# Faults


@pytest.mark.parametrize(
    "damage, cause",
    [
        (lambda path: os.truncate(path, path.stat().st_size // 2), "malformed"),
        (lambda path: os.truncate(path, 0), "cut down to nothing"),
        (lambda path: replace(path, b"blue", b"blud"), "not as it was written"),
        (lambda path: replace(path, b"SQLite format", b"RQLite format"), "not a database"),
    ],
    ids=["halved", "emptied", "bit in a value", "bit in the header"],
)
def test_a_damaged_database_is_set_aside_and_refilled_from_another_box(boxes, damage, cause):
    _, box = boxes.filled_pair()
    stop(box)
    damage(box.store / "store.db")
    damaged = (box.store / "store.db").read_bytes()
    earlier, aside = (box.store.with_name(f"store.damaged-{number}") for number in [1, 2])
    earlier.mkdir()

    box = boxes.start("b", dials="a")
    box.logged(rf"error: the store is damaged \(.*{cause}.*moved to \S*/b/store.damaged-2")
    boxes.check(box)
    assert box.status["store"]["set_aside"] == [str(aside)] and str(aside) in table(box)
    assert (metrics(box)["ok"], metrics(box)["faults_total"]) == (1, 1)
    assert (aside / "store.db").read_bytes() == damaged
    assert [path.read_bytes() == HANDOUT for path in (aside / "files").iterdir()] == [True]


def test_a_damaged_shared_file_is_set_aside_and_copied_again(boxes):
    first, box = boxes.filled_pair()
    stop(first, box)
    (path,) = (box.store / "files").iterdir()
    path.write_bytes(HANDOUT[:-1] + bytes([HANDOUT[-1] ^ 1]))
    damaged = path.read_bytes()

    box = boxes.start("b")
    box.logged(f'error: the shared file "{path.name}" is damaged')
    assert holdings(box)["missing_files"] == metrics(box)["missing_files"] == 1
    assert boxes.history(box) == numbers(0, 100)
    boxes.start("a", dials="b")
    boxes.check(box)
    assert (metrics(box)["missing_files"], metrics(box)["faults_total"]) == (0, 1)
    assert (box.store / "damaged" / path.name).read_bytes() == damaged


def test_a_file_that_is_damaged_under_a_running_box_is_mended_once_it_is_fetched(boxes, here):
    _, box = boxes.filled_pair()
    (path,) = (box.store / "files").iterdir()
    path.write_bytes(HANDOUT[::-1])
    here.peer("--history", "--receive-dir", boxes.folder / "first", relay=box)
    box.logged(f'error: the shared file "{path.name}" is damaged')
    boxes.check(box)


def test_a_store_that_is_removed_under_a_running_box_is_noticed_and_refilled(boxes):
    other, box = boxes.filled_pair()
    box.store.rename(boxes.folder / "removed")
    box.logged("error: .*its database was removed or replaced while the relay ran")
    check_recovery(boxes, box)
    wait_for_copy(box, other)
    box.kill()
    boxes.check(boxes.start("b"), later=["again"])


def test_a_file_that_cannot_be_written_is_logged_and_counted_while_messages_are_kept(boxes):
    box = boxes.start("a")
    boxes.write(box, "before")
    (box.store / "files").rmdir()
    status, _, errors = boxes.share(box, "handout")
    assert status == 1 and "a file cannot be made" in errors
    box.logged("error: a shared file could not be stored.*a file cannot be made")
    boxes.write(box, "after")
    assert metrics(box)["faults_total"] > 0 and boxes.history(box) == ["before", "after"]


@pytest.fixture
def small_disk(tmp_path):
    """The state_dir of box a. Only the tests' own mount namespace has it."""
    (disk := tmp_path / "a").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "none", disk], check=True)
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def fill_up(disk):
    with pytest.raises(OSError, match="No space"):
        (disk / "ballast").write_bytes(bytes(9 << 20))


def test_a_full_disk_leaves_live_traffic_alone_and_keeping_resumes_with_room(boxes, small_disk):
    box = boxes.start("a")
    boxes.fill(box)
    fill_up(small_disk)
    check_fault(boxes, box, "disk is full")
    (boxes.folder / "video").write_bytes(bytes(500_000))
    status, _, errors = boxes.share(box, "video")
    assert status == 1 and re.search(r"not shared: .*(No space|disk is full).*not_kept", errors)
    assert boxes.history(box) == numbers(0, 100)

    (small_disk / "ballast").unlink()
    check_recovery(boxes, box)
    box.kill()
    boxes.check(boxes.start("a"), later=["again"])
    assert not list(small_disk.glob("store.damaged*"))


def test_a_store_that_fills_its_own_disk_leaves_room_to_expire(boxes, here, small_disk):
    box = boxes.start("a")
    writer = here.peer(relay=box)
    for number in range(400):
        writer.send(text="x" * 20_000, topic=str(number))
        eventually(lambda n=number: writer.events("not_kept") or holdings(box)["messages"] > n)
        if writer.events("not_kept"):
            break
    assert "that expiry needs" in writer.event("not_kept")["message"]
    box.reload(boxes.config("a", keep="{size: 1MB}"))
    eventually(lambda: holdings(box)["bytes"] <= 1_000_000)
    check_recovery(boxes, box)


def test_a_map_is_ready_on_a_box_that_has_a_gap_in_the_middle(boxes, here):
    first = boxes.start("a", keep="{size: 1MB}")
    second = boxes.start("b", dials="a", keep="{size: 1MB}")
    boxes.write(first, "early")
    wait_for_copy(second, first)
    stop(second)
    boxes.write(first, *["x" * 400_000] * 3, {"key": "colour", "text": "blue"})
    second = boxes.start("b", dials="a", keep="{size: 1MB}")
    eventually(lambda: holdings(second)["messages"] == 4)

    async def read():
        async with gathering(second, 1) as [session]:
            assert dict(await session.state("chat")) == {"colour": b"blue"}

    play(read())


def test_shares_that_are_stopped_at_once_pile_nothing_up(boxes, here):
    box = here.relay(WATCHED + "services: {chat: {open: true, keep: true}}")
    boxes.write(box, "before")
    before, digest = box.memory(), hashlib.sha256().digest()
    with RawMember(box.address, None, KEEPING, {}) as member:
        member.read_to(JOINED)
        for id in range(5000):
            member.send(SHARE, id, 1, bytearray(os.urandom(8)), 0, digest, "n" * 16_000)
            member.send(STOP, id)
        member.send(SHARE, 5000, 1, bytearray(8), 1 << 40, digest, "too large")
        while read_uint(member.read_to(FINISHED)) != 5000:
            pass
    assert box.memory("VmHWM") - before < 20_000


def test_a_receipt_is_no_way_round_the_kept_topics(here):
    box = here.relay(WATCHED + "services: {chat: {open: true, keep: {topics: [board]}}}")
    with RawMember(box.address, None, KEEPING, {}) as member:
        member.read_to(JOINED)
        member.send(NOTE, 1, 3, "", 0)
        member.send(SEND, 1, 1, 0, bytes(encode(0, "anything", b"payload")))
        member.send(SEND, 1, 2, 0, bytes(encode(0, "board", b"homework")))
        here.peer("--history", relay=box).event("kept", text="homework")
    assert holdings(box)["messages"] == 1


def test_a_service_that_loses_its_keep_is_named_in_the_log(boxes):
    box = boxes.start("a")
    boxes.write(box, "left behind")
    box.reload(boxes.config("a").replace("chat:", "other:"))
    box.logged("warning: chat has no `keep`")


def test_a_reader_waits_at_the_end_of_its_input_only_for_the_grace(boxes, here):
    config = boxes.config("a").replace(UNHURRIED, "grace: 1s")
    box = here.relay(config, listen=boxes.address("a"), state="a")
    assert boxes.share(box, "handout")[0] == 0
    stop(box)
    (path,) = boxes.folder.glob("a/store/files/*")
    path.unlink()
    box = here.relay(config, listen=boxes.address("a"), state="a")
    reader = here.peer("--history", "--receive-dir", boxes.folder / "inbox", relay=box)
    reader.event("caught_up")
    box.kill()
    assert reader.finish() == 1 and reader.event("error", reason="unreachable")


def test_the_sharer_of_a_file_learns_later_who_has_it(boxes):
    box = boxes.start("a")
    flags = ["--relay", box.address, "--identity", boxes.folder / "teacher.key"]
    assert run("send", "chat", boxes.folder / "handout", "--share", *flags)[0] == 0
    fetching = ["--history", "--receive-dir", boxes.folder / "inbox", "--name", "Jun"]
    assert run("peer", "chat", "--relay", box.address, *fetching)[0] == 0
    assert '"Jun" has "handout"' in run("peer", "chat", "--history", *flags)[2]


def test_a_box_that_starts_on_a_full_disk_catches_up_once_there_is_room(boxes, small_disk):
    stop(boxes.start("a", keep=None))
    fill_up(small_disk)
    box, other = boxes.start("a"), boxes.start("b", dials="a")
    boxes.fill(other)
    box.logged("nothing is being kept.*(No space|disk is full)")
    (small_disk / "ballast").unlink()
    wait_for_copy(box, other)
    boxes.check(box)


def test_a_box_whose_store_never_opened_is_known_as_faulty_and_says_that_it_lags(boxes):
    (boxes.folder / "a").mkdir()
    (boxes.folder / "a/store").write_text("in the way")
    box, other = boxes.start("a"), boxes.start("b", dials="a")
    boxes.write(other, "missed")
    check_fault(boxes, box, "its folder cannot be made")
    eventually(lambda: [entry["faulty"] for entry in holdings(other)["boxes"]] == [True])
    eventually(lambda: metrics(box)["lag_seconds"] > 0)


def test_a_store_of_a_newer_format_is_refused_and_left_as_it_is(boxes):
    box = boxes.start("a")
    boxes.fill(box)
    stop(box)
    sqlite(box.store / "store.db", "PRAGMA user_version = 2")
    paths = [box.store / "store.db", *(box.store / "files").iterdir()]
    before = [path.read_bytes() for path in paths]

    box = boxes.start("a")
    check_fault(boxes, box, "it has format 2, and this version knows only 1")
    assert "format 2" in boxes.host.peer("--history", relay=box).event("error")["message"]
    stop(box)
    assert [path.read_bytes() for path in paths] == before
    assert not list(box.store.parent.glob("store.damaged*"))


def test_a_store_that_another_relay_has_is_refused_until_that_one_stops(boxes, here):
    owner = boxes.start("a")
    boxes.fill(owner)
    second = here.relay(boxes.config("a"), state="a")
    check_fault(boxes, second, "another relay is using it; give each its own state_dir")
    boxes.check(owner)
    assert metrics(owner)["faults_total"] == 0
    stop(owner)
    check_recovery(boxes, second)
    boxes.check(second, later=["again"])


# What an operator does


def back_up(box, folder, command=VACUUM):
    """The box may be running. Where it is busy, `.backup` would start over at every commit."""
    folder.mkdir(parents=True)
    sqlite(box.store / "store.db", command % (folder / "store.db"))
    shutil.copytree(box.store / "files", folder / "files")


def test_a_backup_that_is_made_under_writes_has_all_up_to_some_point(boxes, here):
    box = boxes.start("a")
    boxes.fill(box)
    writer, texts = here.peer(relay=box), iter(numbers(100, 100_000))
    with ThreadPoolExecutor() as pool:
        eventually(lambda: writer.send(text=next(texts)) or holdings(box)["messages"] > 110)
        backup = pool.submit(back_up, box, boxes.folder / "b/store")
        for text in itertools.takewhile(lambda _: not backup.done(), texts):
            writer.send(text=text)
    backup.result()
    assert writer.finish() == 0
    restored = boxes.start("b")
    count = len(boxes.history(restored))
    assert count > 100 and metrics(box)["faults_total"] == metrics(restored)["faults_total"] == 0
    boxes.check(restored, later=numbers(100, count))


@pytest.mark.parametrize("command", [VACUUM, ".backup %s"])
def test_a_box_is_restored_from_an_old_backup_and_takes_nothing_new_for_seen(boxes, command):
    box, other = boxes.filled_pair()
    back_up(box, boxes.folder / "backup", command)
    boxes.write(box, "after the backup")
    wait_for_copy(other, box)
    stop(box, other)
    shutil.rmtree(box.store)
    shutil.copytree(boxes.folder / "backup", box.store)

    box = boxes.start("a")
    boxes.check(box)
    boxes.write(box, "after the restore")
    other = boxes.start("b", dials="a")
    eventually(lambda: all(len(boxes.history(each)) == 102 for each in [box, other]))
    for each in [box, other]:
        boxes.check(each, later=["after the backup", "after the restore"])
        assert metrics(each)["faults_total"] == 0


def test_a_box_and_its_clone_each_get_what_the_other_keeps_later(boxes):
    box = boxes.start("a")
    boxes.fill(box)
    back_up(box, boxes.folder / "b/store")
    clone = boxes.start("b")
    boxes.write(box, "on the first")
    boxes.write(clone, "on the clone")
    clone.reload(boxes.config("b", dials="a"))
    eventually(lambda: all(len(boxes.history(each)) == 102 for each in [box, clone]))
    for each in [box, clone]:
        boxes.check(each, later=["on the first", "on the clone"])


def test_an_erased_store_comes_back_unless_every_box_is_erased_together(boxes):
    first, second = boxes.filled_pair()
    stop(first)
    shutil.rmtree(first.store)
    first = boxes.start("a", dials="b")
    boxes.check(first)

    stop(first, second)
    for box in [first, second]:
        shutil.rmtree(box.store)
    fresh = [boxes.start("a"), boxes.start("b", dials="a")]
    boxes.write(fresh[0], "anew")
    wait_for_copy(fresh[1], fresh[0])
    assert [box.id for box in fresh] == [first.id, second.id]
    assert all(boxes.history(box) == ["anew"] and not any(box.store.glob("*/*")) for box in fresh)


def test_keep_is_added_changed_and_removed_by_reload_under_a_peer_that_stays(boxes, here):
    box = boxes.start("a", keep=None)
    sender, listener = here.peer(relay=box), here.peer(relay=box)
    sender.event("peer", id=listener.id)

    def say(keep, text):
        box.reload(boxes.config("a", keep=keep))
        for topic in ["chat", "board"]:
            sender.send(text=f"{text} {topic}", topic=topic)
        listener.event("message", text=f"{text} board")

    say(None, "before")
    assert "store" not in box.status and "Kept" not in table(box)
    assert sorted(path.name for path in box.store.parent.iterdir()) == ["relay.key"]
    assert metrics(box) == dict.fromkeys(metrics(box), 0) | {"ok": 1}

    say("{topics: [chat]}", "added")
    reader = here.peer("--history", relay=box)
    reader.event("kept")
    say("{topics: [board], size: 2MB}", "changed")
    reader.event("kept", text="changed board")
    assert holdings(box)["limit_bytes"] == 2_000_000
    say(None, "removed")
    late = here.peer("--history", relay=box)
    assert "does not keep chat" in late.event("error", reason="not_kept")["message"]
    assert "store" not in box.status and late.finish() == 1
    say("true", "again")
    reader.event("kept", text="again board")
    assert sender.finish() == 0 and not sender.events("disconnected")
    assert boxes.history(box) == ["added chat", "changed board", "again chat", "again board"]
    assert len(listener.texts) == 10


def test_what_is_older_than_for_goes_and_a_box_that_returns_does_not_bring_it_back(boxes):
    box, away = boxes.filled_pair()
    away.kill()
    box.reload(boxes.config("a", keep="{for: 1s}"))
    eventually(lambda: holdings(box)["bytes"] == 0 and not any(box.store.glob("files/*")))
    assert boxes.history(box) == []

    # With a longer time, only the box's memory of what it has dropped keeps that out.
    box.reload(boxes.config("a"))
    boxes.write(boxes.start("b", dials="a"), "new")
    eventually(lambda: holdings(box)["messages"])
    assert boxes.history(box) == ["new"] and holdings(box)["messages"] == 1


def test_the_status_the_table_and_the_metrics_agree_on_what_is_kept(boxes):
    box, other = boxes.start("a", keep="{size: 10MiB}"), boxes.start("b", dials="a")
    boxes.write(other, *numbers(0, 7))
    assert boxes.share(other, "handout")[0] == 0
    wait_for_copy(box, other)
    eventually(lambda: [entry["lag_seconds"] for entry in holdings(box)["boxes"]] == [0])

    size, node = holdings(box)["bytes"], other.status["relays"][0]["node"]
    assert len(HANDOUT) < size < len(HANDOUT) + 10_000
    counts = {"bytes": size, "messages": 8, "missing_files": 0}
    peers = [{"node": node, "name": "b", "lag_seconds": 0, "faulty": False}]
    services = [counts | {"name": "chat", "limit_bytes": 10 << 20, "boxes": peers}]
    assert box.status["store"] == {"faults": 0, "set_aside": [], "services": services}
    health = {"ok": 1, "faults_total": 0, "lag_seconds": 0, "size_ratio": size / (10 << 20)}
    assert metrics(box) == counts | health
    assert re.search(r"chat +8 +\d[\d.]* \w+ of 10[\d.]* \w+ +0 +b 0 s", table(box)), table(box)
    subprocess.run(
        ["promtool", "check", "metrics"], input=box.get("/metrics")[1].encode(), check=True
    )
    assert all(path.stat().st_mode & 0o077 == 0 for path in [box.store, *box.store.rglob("*")])


# The command line


def test_send_shares_files_with_nobody_there_and_names_each_that_is_refused(boxes, here):
    box = boxes.start("a", keep="{size: 1MB}")
    (boxes.folder / "video").write_bytes(bytes(500_001))
    (boxes.folder / "empty").touch()
    status, output, errors = boxes.share(box, "handout", "video", "empty")
    assert status == 1 and re.findall(r"The box has \S*/(\w+)\.", output) == ["handout", "empty"]
    assert re.search(r"video was not shared: .*500000 bytes.*keep\.size.*\(too_large\)", errors)

    inbox = boxes.folder / "inbox"
    assert here.peer("--history", "--receive-dir", inbox, relay=box).finish() == 0
    saved = {path.name: path.read_bytes() for path in inbox.iterdir()}
    assert saved == {"handout": HANDOUT, "empty": b""}

    status, _, errors = boxes.share(boxes.start("b", keep=None), "handout")
    assert status == 1 and "does not keep chat" in errors
    assert run("send", "chat", __file__, "--share", "--to", "Jun")[0] == 2


def test_the_chat_starts_with_the_last_lines_and_their_times_and_shows_each_once(boxes, here):
    box = boxes.start("a")
    other = here.peer("--history", "--name", HOSTILE, relay=box)
    for number in range(25):
        other.send(text=f"line {number} {HOSTILE}")
    other.send(share=str(boxes.folder / "handout"), name=HOSTILE)
    other.event("kept_file")

    keyboard, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "TZ": "UTC"}
    chat = here.peer(relay=box, kind=Process, stdin=terminal, stdout=terminal, env=environment)
    screen, shown = watch_screen(keyboard, until="line 99")
    shown("line 24")
    shown("> ")
    os.write(keyboard, b"mine\r")
    other.event("kept", text="mine")
    for number in range(25, 50):
        other.send(text=f"line {number} live")
    # A file comes only by the history, so every line before it has by then come both ways.
    other.send(share=str(boxes.folder / "handout"), name="line 99")
    shown("line 99")
    os.write(keyboard, b"\x04")
    assert chat.finish() == 0
    os.close(keyboard)
    os.close(terminal)

    # Colours and the redrawing of the prompt are the chat's own.
    text = re.sub(r"\x1b(\[[\d;]*m|\[[02]?K|\[J|[78])|\r", "", screen.split(b"line 99")[0].decode())
    assert not CONTROLS.search(text), text
    assert re.findall(r": line (\d+) ", text) == numbers(6, 50)
    assert text.count(": mine") == 1 and ' shared "<img' in text
    for number, event in enumerate(other.events("kept")[6:25], 6):
        clock = time.strftime("%H:%M", time.gmtime(event["time"] // 1000))
        assert re.search(rf"{clock} <img.*: line {number} <img.*\\u{{1b}}\[2J\\n", text), text


@pytest.mark.release
def test_a_slow_reader_of_a_long_history_costs_no_memory_and_holds_up_nobody(boxes, here):
    count, line = int(os.getenv("STORE_MESSAGES", "300000")), b"%0255d\n"
    box = boxes.start("a")
    lines = b"".join(line % number for number in range(count))
    assert run("peer", "chat", "--relay", box.address, stdin=lines)[0] == 0
    stop(box)

    box = boxes.start("a")
    first, second = (here.peer("--history", path="chat/other", relay=box) for _ in range(2))
    first.event("peer", id=second.id)
    second.event("caught_up")
    before = box.memory()
    read_end, write_end = os.pipe()
    reader = here.peer("--history", relay=box, kind=Process, stdout=write_end)
    os.close(write_end)
    with open(read_end, "rb", buffering=0) as pipe:
        done = 0
        for step in range(1, 21):
            while done < len(lines) * step // 20:
                assert select.select([pipe], [], [], TIMEOUT)[0] and (part := pipe.read(1 << 16))
                assert part == lines[done : done + len(part)]
                done += len(part)
            # The reader stands still for long enough that a box which ran ahead would show it.
            time.sleep(0.1)
            first.send(text=str(step))
            assert second.event("message", text=str(step)) and second.event("kept", text=str(step))
            assert box.status["totals"]["sent_bytes"] < 1.1 * done + (16 << 20)
        assert reader.finish() == 0 and pipe.read() == b""
    peak = box.memory("VmHWM")
    print(f"\n{count:,} messages of 255 B: the relay had {before} KiB, and at most {peak} KiB")
    assert peak - before < 24 << 10

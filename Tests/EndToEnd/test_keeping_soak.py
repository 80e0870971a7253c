"""Three boxes in a chain keep messages, keys and files through kills, freezes and splits.

The full run is KEEP_PEERS=30 KEEP_SECONDS=600, and KEEP_SEED picks another schedule. Run with -s
to see the counts. The boxes' logs and the peers' events are left in the test's folder.
"""

import contextlib
import itertools
import json
import os
import random
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest
from harness import TIMEOUT, Process, eventually
from kept_history import KEYS, MESSAGES, Reader, Run, brief, check, digest, only
from test_conformance import COMMANDS
from test_links import linked

PEERS = int(os.getenv("KEEP_PEERS", "9"))
SECONDS = int(os.getenv("KEEP_SECONDS", "25"))
SEED = os.getenv("KEEP_SEED", "1")
# A run of five minutes or more has the default grace.
GRACE = min(30, max(2, SECONDS // 10))
WRITES_PER_SECOND = 30
LANGUAGES = ["swift"] * 3 + ["python", "swift", "javascript", "swift"]


class Peer(Process):
    """Records in `run` what it is told to write and what it prints."""

    def __init__(self, *command, run):
        self.run, self.present, self.heard_at = run, set(), 0
        super().__init__(*command)

    def _gather(self, pipe, lines):
        with pipe:
            for line in pipe:
                if lines is not self.lines:
                    lines.append(line)
                # Only a peer that is killed leaves half a line.
                elif line.endswith(b"\n"):
                    self._record(json.loads(line))

    def _record(self, event):
        kind = event["event"]
        if kind in ("file_progress", "receipt") or kind == "message" and event["topic"] != KEYS:
            return
        if kind in ("peer", "left"):
            (self.present.add if kind == "peer" else self.present.discard)(event["id"])
            return
        if event.get("text"):
            event["text"] = brief(event["text"])
        if kind == "file":
            event["digest"] = digest(Path(event["path"]).read_bytes())
            os.remove(event["path"])
        if kind in ("kept", "state", "file") and not (event.get("text") or "").endswith(" last"):
            self.heard_at = time.monotonic()
        self.run.events.append(event)

    @property
    def id(self):
        return eventually(lambda: only("joined", self.run.events[:9]), lambda: self.run)[0]["id"]

    def send(self, **fields):
        # A peer that found no box has exited, and its status leaves all this unconfirmed.
        with contextlib.suppress(BrokenPipeError):
            self.write(json.dumps(fields).encode() + b"\n")

    def say(self, body):
        text = f"{len(self.run.messages)} {body}"
        self.run.messages.append(brief(text))
        self.send(topic=MESSAGES, text=text)

    def set(self, key, removes):
        removes = removes and (key, None) not in [write[:2] for write in self.run.writes]
        text = None if removes else f"value {len(self.run.writes)}"
        self.run.writes.append((key, text, len(self.run.events)))
        self.send(topic=KEYS, key=key, **({"remove": True} if removes else {"text": text}))

    def share(self, folder, content):
        path = folder / f"{self.run.name}-{len(self.run.files)}"
        path.write_bytes(content)
        self.run.files[path.name] = digest(content)
        self.send(share=str(path))

    def end(self):
        with contextlib.suppress(BrokenPipeError):
            self.process.stdin.close()
        # Its flush may have to wait for the last fault to end.
        self.process.wait(SECONDS + TIMEOUT)
        self.run.status = self.finish()
        assert self.run.status in (0, 1, -signal.SIGKILL) and "Traceback" not in self.log, self.log


class Soak:
    def __init__(self, lan):
        self.hosts, self.room = [lan.bare_host() for _ in range(3)], lan.bare_host()
        self.boxes = [self.start_box(box) for box in range(3)]
        self.runs, self.faults, self.over = [], Counter(), threading.Event()
        self.began = time.monotonic()

    def start_box(self, box):
        config = (
            f"name: {'ABC'[box]}\nweb: {{listen: '0.0.0.0:7810', tls: false}}\n"
            f"services: {{chat: {{open: yes, grace: {GRACE}s, keep: true}}}}"
        )
        onward = [host.address for host in self.hosts[box + 1 : box + 2]]
        return linked(self.hosts[box], *onward, extra=config)

    def start_peer(self, number, name, *flags):
        """Its number picks its language, its first box, and whether it has the others too."""
        language, roams = LANGUAGES[number % len(LANGUAGES)], number >= 3 and number % 2 == 1
        for step in range(3 if roams else 1):
            address = self.hosts[(number + step) % 3].address
            flags += ("--relay", f"ws://{address}:7810/ws" if language == "javascript" else address)
        if language != "javascript":
            flags += ("--no-host", "--no-publish")
        self.runs.append(run := Run(name, can_fail_over=roams))
        command = [*COMMANDS[language], "chat", "--json", "--name", name, *flags]
        return self.room.start(*command, kind=Peer, run=run)

    def start_reader(self, number, name):
        return self.start_peer(number, name, "--history", "--receive-dir", self.room.folder / name)

    def resume(self, number, reader):
        flags = ("--history", "--cursor", self.room.folder / f"{reader.name}.cursor")
        peer = self.start_peer(number, f"{reader.name}.{len(reader.runs)}", *flags)
        reader.runs.append(peer.run)
        return peer

    def write(self, peer, seconds=float("inf")):
        chance, until = random.Random(f"{SEED} {peer.run.name}"), time.monotonic() + seconds
        while not self.over.wait(chance.uniform(0, 2 * PEERS / WRITES_PER_SECOND)):
            if time.monotonic() > until or peer.process.poll() is not None:
                return
            roll = chance.random()
            if roll < 0.02:
                size = chance.choice([1000, 100_000, 1_500_000])
                peer.share(self.room.folder, chance.randbytes(chance.randrange(size)))
            elif roll < 0.04:
                peer.say(chance.randbytes(chance.randrange(20_000, 100_000)).hex())
            elif roll < 0.25:
                # Three keys are in use at a time, so many get their last write during a fault.
                key = int(time.monotonic() - self.began) // 2 + chance.randrange(3)
                peer.set(f"k{key}", removes=chance.random() < 0.2)
            else:
                peer.say("small")

    def come_and_go(self, number, reader=None):
        """One process after another. A few of those with no cursor are killed."""
        chance = random.Random(f"{SEED} {number}")
        for count in itertools.takewhile(lambda _: not self.over.is_set(), itertools.count()):
            name = f"p{number}.{count}"
            peer = self.resume(number, reader) if reader else self.start_peer(number, name)
            self.write(peer, 2 + chance.uniform(0, 2 * GRACE))
            if not reader and chance.random() < 0.2:
                peer.kill()
            peer.end()

    def break_boxes(self):
        chance = random.Random(f"{SEED} boxes")
        for fault in itertools.cycle(["kills", "freezes", "kills"]):
            if self.over.wait(chance.uniform(1, 2 + GRACE / 4)):
                return
            box = chance.randrange(3)
            self.faults[fault] += 1
            self.note(f"{fault} {'ABC'[box]}")
            self.boxes[box].signal(signal.SIGKILL if fault == "kills" else signal.SIGSTOP)
            # Links notice silence after 4 s, and peers after 6 s.
            self.over.wait(chance.choice([0.1, 0.5, 1, 2, 3, 5, 8, GRACE + 5]))
            if fault == "kills":
                self.boxes[box].kill()
                self.boxes[box] = self.start_box(box)
            else:
                self.boxes[box].signal(signal.SIGCONT)
            self.note(f"restores {'ABC'[box]}")

    def split_links(self, witnesses):
        """Every other split lasts until the peers across it have been reported as left. So does
        the last, which is still in force on return."""
        chance, middle = random.Random(f"{SEED} links"), self.hosts[1]
        for is_long in itertools.cycle([True, False]):
            time.sleep(chance.uniform(1, 2 + GRACE / 2))
            ends = chance.choice([[0], [2], [0, 2]])
            witness, across = witnesses[ends[0]], witnesses[1].id
            eventually(lambda w=witness, a=across: a in w.present, lambda: "a split never healed")
            self.note(f"cuts off {['ABC'[end] for end in ends]}")
            middle.drop(f"ip saddr {{ {', '.join(self.hosts[end].address for end in ends)} }}")
            for end in ends:
                self.hosts[end].drop(f"ip saddr {middle.address}")
            left = self.began + SECONDS - time.monotonic()
            is_last = left < 2 * GRACE + 8
            self.faults["splits"] += 1
            if is_long or is_last:
                time.sleep(max(GRACE * chance.uniform(1.1, 1.7), left * is_last))
                eventually(lambda w=witness, a=across: a not in w.present, lambda: "nobody left")
                self.faults["splits past the grace"] += 1
            else:
                time.sleep(chance.uniform(0.5, GRACE))
            if is_last:
                return
            self.heal()

    def heal(self):
        for host in self.hosts:
            host.drop()
        self.note("heals")

    def note(self, what):
        with open(self.room.folder / "schedule.log", "a") as log:
            print(time.strftime("%T", time.gmtime()), what, file=log)

    def close(self):
        self.over.set()
        for host in self.hosts:
            (host.folder / "box.log").write_text("".join(box.log for box in host.started))
        with open(self.room.folder / "runs.jsonl", "w") as file:
            file.writelines(json.dumps(vars(run)) + "\n" for run in self.runs)


def summary(faults):
    return f"{len(faults)} faults with seed {SEED}:\n" + "\n".join(faults[:30])


@pytest.mark.release
def test_a_chain_keeps_everything_through_kills_freezes_and_splits(lan):
    with contextlib.closing(Soak(lan)) as soak:
        # In threes, one for each box: peers that follow throughout, that restart with a cursor,
        # and that only write. The first three stay with their boxes, and fetch the files.
        roles = [[n for n in range(PEERS) if n // 3 % 3 == role] for role in range(3)]
        witnesses = [soak.start_reader(n, f"p{n}") for n in range(3)]
        steady = witnesses + [soak.start_peer(n, f"p{n}", "--history") for n in roles[0][3:]]
        followers = [Reader(peer.run.name, [peer.run], peer in witnesses) for peer in steady]
        resumers = {n: Reader(f"p{n}", []) for n in roles[1]}
        assert all(peer.id for peer in steady)

        soak.began, pool = time.monotonic(), ThreadPoolExecutor(PEERS + 1)
        writing = [pool.submit(soak.write, peer) for peer in steady]
        writing += [pool.submit(soak.come_and_go, n, resumers.get(n)) for n in roles[1] + roles[2]]
        breaking = pool.submit(soak.break_boxes)
        pool.shutdown(wait=False)
        soak.split_links(witnesses)
        soak.over.set()
        breaking.result(TIMEOUT)
        healed = time.monotonic()
        soak.heal()
        for job in writing:
            job.result(GRACE + TIMEOUT)

        # A follower that has its own last message has all that its box had before.
        for peer in steady:
            peer.say("last")

        def unsettled():
            # As if the steady peers had flushed, since they must yet.
            flushed = [replace(peer.run, status=0) for peer in steady]
            return check([run for run in soak.runs if run.status is not None] + flushed, followers)[
                0
            ]

        eventually(lambda: not unsettled() or time.sleep(0.5), lambda: summary(unsettled()))
        converged = max(peer.heard_at for peer in witnesses) - healed

        # With no input, each of these exits once it has caught up.
        new, took = [], []
        for box in range(3):
            began, peer = time.monotonic(), soak.start_reader(box, f"new-{'ABC'[box]}")
            peer.end()
            took.append(time.monotonic() - began)
            new.append(Reader(peer.run.name, [peer.run], fetches=True))
        for peer in [soak.resume(n, reader) for n, reader in resumers.items()] + steady:
            peer.end()

    faults, counts = check(soak.runs, [*new, *followers, *resumers.values()])
    late = "reads out of order after a failover"
    print(f"\n{PEERS} peers, {healed - soak.began:.0f} s, grace {GRACE} s, seed {SEED}")
    print(", ".join(f"{count:,} {what}" for what, count in (soak.faults + counts).items()))
    print(f"{check(soak.runs, new)[1][late]} {late} were by the new readers")
    print(f"{len(followers)} followers stayed, and {len(resumers)} restarted with a cursor")
    print(f"converged {converged:.2f} s after healing; a new reader took up to {max(took):.2f} s")
    assert not faults, summary(faults)
    assert counts["messages confirmed"] and counts["keys"] and soak.faults["kills"]


# The checker itself, on a short story with one thing wrong.


def kept(text):
    return {"event": "kept", "name": "ann", "text": text}


def state(name, text):
    return {"event": "state", "topic": KEYS, "key": "k", "name": name, "text": text}


def saved(content):
    return {"event": "file", "name": "f", "digest": digest(content)}


ONE, TWO, OLD, NEW = kept("1"), kept("2"), state("ann", "old"), state("bob", "new")
LISTED, SAVED = {"event": "kept_file", "name": "f", "size": 4}, saved(b"file")
WHOLE = [ONE, TWO, NEW, LISTED, SAVED]


def verdict(first, second=None, bob_saw=OLD, events=(), **ann):
    """Ann writes two messages, a key and a file. Bob replaces the key. Two others read."""
    ann = Run("ann", **{"status": 0, **ann}, events=[{"event": "shared", "name": "f"}, *events])
    ann.messages, ann.writes = ["1", "2"], [("k", "old", 0)]
    ann.files = {"f": digest(b"file")}
    bob = Run("bob", events=[bob_saw], writes=[("k", "new", 1)], status=0)
    outputs = {"x": first, "y": second or first}
    readers = [Reader(name, [Run(name, events=e)], fetches=True) for name, e in outputs.items()]
    return check([ann, bob], readers)


@pytest.mark.parametrize(
    "events, fault",
    [
        ([TWO, NEW, LISTED, SAVED], "x lacks ('ann', '1')"),
        ([ONE, *WHOLE], "x repeats ('ann', '1')"),
        ([TWO, ONE, NEW, LISTED, SAVED], "x has ('ann', '1') out of order"),
        ([*WHOLE, kept("3")], "x has ('ann', '3'), which was never sent"),
        ([*WHOLE, OLD], "the readers differ on k"),
        ([state("bob", "odd"), *WHOLE], "('k', 'bob', 'odd') was read, but never written"),
        ([ONE, TWO, NEW, SAVED], "x lacks f"),
        ([ONE, TWO, NEW, LISTED], "x has not saved f"),
        ([ONE, TWO, NEW, LISTED, saved(b"fill")], "x has the wrong bytes for f"),
    ],
)
def test_the_checker_catches_one_reader_that_is_wrong(events, fault):
    assert verdict(WHOLE)[0] == []
    (found,) = verdict(events, WHOLE)[0]
    assert found.startswith(fault)


def test_the_checker_catches_a_key_that_is_lost_or_stale_everywhere():
    assert verdict([ONE, TWO, LISTED, SAVED])[0] == ["every reader lacks k"]
    live = {"event": "message", "topic": KEYS, "name": "ann", "text": "old"}
    for copy in [OLD, live]:
        assert "written after seeing it" in verdict([*WHOLE, OLD], bob_saw=copy)[0][0]
    assert not verdict([*WHOLE, OLD], bob_saw=ONE)[0]


def test_the_checker_lets_only_an_unconfirmed_tail_be_lost():
    rest, undelivered = WHOLE[2:], {"event": "undelivered"}
    unreachable = {"event": "error", "reason": "unreachable"}
    assert not verdict([ONE, *rest], status=-9)[0]
    assert not verdict([ONE, *rest], status=1, events=[undelivered, unreachable])[0]
    assert verdict([ONE, *rest], status=1, events=[undelivered])[0]
    assert verdict([ONE, *rest], WHOLE, status=-9)[0]
    assert verdict([TWO, *rest], status=-9)[0]


def test_the_checker_excuses_a_wrong_order_only_if_the_sender_can_fail_over():
    swapped = [TWO, ONE, *WHOLE[2:]]
    faults, counts = verdict(swapped, WHOLE, can_fail_over=True)
    assert not faults and counts["reads out of order after a failover"] == 1
    assert verdict(swapped, WHOLE)[0]

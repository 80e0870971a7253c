"""What heavy loads cost the relay, and another service. Usage: load.py [MEASUREMENT...]"""

import contextlib
import json
import os
import re
import resource
import signal
import subprocess
import sys
import time
import urllib.request
from pathlib import Path
from types import SimpleNamespace

from crowd import INFO, LEAVE, SEND, Crowd, join, send, track
from harness import EIGHTWAY, JSONPeer, eventually
from servers import PORT, Servers
from test_conformance import COMMANDS
from wire import frame

ADDRESS = f"127.0.0.1:{PORT}"
SERVICES = "services: {chat: {open: yes, patience: 1h}, calm: {open: yes}, bench: {open: yes}}\n"


def cpu_seconds(pid):
    tasks = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(task.read_text().split()[0]) for task in tasks) / 1e9


def settle(pid):
    """Waits until the process has no backlog of work."""
    for _ in range(200):
        before = cpu_seconds(pid)
        time.sleep(0.3)
        if cpu_seconds(pid) - before < 0.1:
            return


def status(query=""):
    time.sleep(0.2)
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"http://127.0.0.1:7809/status.json{query}") as answer:
        return json.load(answer)


class Site(Servers):
    """One relay, and a crowd for it."""

    def __init__(self, settings="", limits="peers: 30000, joins_per_second: 100000"):
        self.common = f"{SERVICES}limits: {{{limits}}}\n"
        super().__init__("eightway", settings=self.common + settings)
        self.pid, self.crowd = self.processes[0].pid, self.enter_context(Crowd(ADDRESS))

    def memory(self, field="VmRSS"):
        return 1024 * int(
            re.search(field + r":\s*(\d+)", Path(f"/proc/{self.pid}/status").read_text())[1]
        )

    def reload(self, settings):
        self.settings = self.common + settings
        (self.folder / "0.conf").write_text(self.eightway(PORT, 0)[1])
        log = self.folder / "0.log"
        before = log.read_text().count("reloaded")
        os.kill(self.pid, signal.SIGHUP)
        eventually(lambda: log.read_text().count("reloaded") > before)

    @contextlib.contextmanager
    def step(self, title):
        """Prints the relay's CPU time, and the worst wait of two peers of another service."""
        settle(self.pid)
        flags = f"--relay {ADDRESS} --service calm --peers 2 --senders 1 --rate 100 --duration 5m"
        command = [EIGHTWAY, "bench", "--json", *flags.split()]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as bystanders:
            try:
                time.sleep(0.5)
                before, result = cpu_seconds(self.pid), SimpleNamespace(note="")
                yield result
                settle(self.pid)
                spent = cpu_seconds(self.pid) - before
            finally:
                bystanders.send_signal(signal.SIGINT)
            report = json.load(bystanders.stdout)
        wait, turn = report["latency"]["max_us"] / 1000, status("?limit=0")["loop_delay_seconds"]
        print(
            f"{title}: {spent:.2f} s, worst wait {wait:.0f} ms, longest turn {turn * 1000:.0f} ms"
            + result.note,
            *(problem for problem in report["problems"] if "stopped early" not in problem),
        )


def floods():
    for title, frames in {
        "150,000 unreliable messages": lambda: [send()] * 150_000,
        "30,000 reliable ones": lambda: map(send, range(1, 30_001)),
        "10,000 joins and leaves": lambda: (
            join("lobby", slot) + frame(LEAVE, slot) for slot in range(2, 10_002)
        ),
        "100,000 changes of info": lambda: (
            frame(INFO, 2, version, 1, "k", str(version)) for version in range(1, 100_001)
        ),
    }.items():
        with Site() as site:
            *others, noisy = site.crowd.seat(301, "lobby")
            settle(site.pid)
            noisy.sendall(track(others))
            data = b"".join(frames())
            with site.step(f"{title} in a session of 300"):
                noisy.sendall(data)


def session():
    for count in [100, 1000]:
        with Site() as site:
            peers = site.crowd.add(count)
            with site.step(f"seating {count} in one session"):
                for peer in peers:
                    peer.sendall(join("lobby"))
            with site.step("  each changes its info"):
                for peer in peers:
                    peer.sendall(frame(INFO, 2, 1, 1, "k", "v"))
            with site.step("  a bridge of another service is reloaded"):
                site.reload("bridges: [{from: calm/a, to: calm/b}]")
            with site.step("  each sends to all") as result:
                # An unknown frame, and the first half, make each connection's buffers grow.
                for peer in peers:
                    peer.sendall(frame(0x7F, bytes(50_000)))
                data, sizes = track(peers) + send(1), []
                for half in [peers[: count // 2], peers[count // 2 :]]:
                    for peer in half:
                        peer.sendall(data)
                        time.sleep(0.02)
                    settle(site.pid)
                    sizes.append(site.memory())
                result.note = f", {(sizes[1] - sizes[0]) / (count**2 / 2):.0f} B a pair"
            site.common = site.common.replace("patience: 1h", "grace: 1s")
            site.reload("")
            with site.step("  all vanish, and their grace ends"):
                site.crowd.hang_up()
                eventually(lambda: status("?limit=0")["counts"]["peers"] == 2)


def fill(peers, sessions):
    for number, peer in enumerate(peers):
        names = enumerate(range(number, sessions, len(peers)), 1)
        peer.sendall(b"".join(join(f"class-{name}-a", slot) for slot, name in names))


def sessions():
    bridge = "bridges: [{from: chat/teachers, to: 'chat/class-*', topics: [%s]}]"
    for count in [500, 5000, 25_000]:
        with Site(bridge % "announce") as site:
            site.crowd.seat(1, "teachers")
            peers = site.crowd.add(count // 50)
            with site.step(f"{count} sessions under one wildcard bridge"):
                fill(peers, count)
            with site.step("  the bridge is changed"):
                site.reload(bridge % "news")
            with site.step("  the whole status is read"):
                status()


def bridges():
    for count in [200, 2000]:
        rules = [f"{{from: chat/staff-{n}, to: 'chat/class-{n}-*'}}" for n in range(count)]
        with Site(f"bridges: [{', '.join(rules)}]") as site:
            peers = site.crowd.add(100)
            with site.step(f"5000 sessions under {count} bridges"):
                fill(peers, 5000)
            with site.step("  one bridge is removed"):
                site.reload(f"bridges: [{', '.join(rules[1:])}]")


def topics():
    for count in [640, 6400]:
        names = [f"topic-{number}" for number in range(count)]
        lists = [", ".join(names[start : start + 64]) for start in range(0, count, 64)]
        rules = [f"{{from: chat/a, to: chat/b, topics: [{topics}]}}" for topics in lists]
        with Site(f"bridges: [{', '.join(rules)}]") as site:
            readers, [sender] = site.crowd.seat(8, "b"), site.crowd.seat(1, "a")
            settle(site.pid)
            data = b"".join(send(topic=names[number % count]) for number in range(100_000))
            with site.step(f"100,000 messages to 8 across bridges with {count} topics"):
                sender.sendall(track(readers) + data)


def listed():
    for count in [100, 1000]:
        with Site() as site:
            *readers, sender = site.crowd.seat(count + 1, "lobby")
            settle(site.pid)
            data = track(readers) + send(audience=(1, count, *range(count))) * 2000
            with site.step(f"2,000 messages that list {count} recipients"):
                sender.sendall(data)


def advertisers():
    for count in [100, 1000]:
        with Site() as site:
            site.crowd.seat(100, "*browsing")
            peers = site.crowd.add(count)
            with site.step(f"{count} advertisers come and change, before 100 browsers"):
                for data in [join("*advertising"), frame(INFO, 2, 1, 1, "k", "v")]:
                    for peer in peers:
                        peer.sendall(data)


def memory():
    def debts(crowd):
        absent = [SimpleNamespace(id=bytes(16))]
        for number, peer in enumerate(crowd.add(8)):
            for slot in range(1, 65):
                batches = b"".join(send(n, 62_000, slot=slot) for n in range(1, 5))
                yield peer, join(f"s{number}-{slot}", slot) + track(absent, slot) + batches

    def unfinished(crowd):
        for peer in crowd.add(400):
            yield peer, frame(SEND, 1, 1, 0, bytes(250_000))[:-1000]

    def unread(crowd):
        deaf, [sender] = crowd.seat(60, "lobby", reads=False), crowd.seat(1, "lobby")
        time.sleep(0.5)
        yield sender, track(deaf)
        for ref in [*range(60)] * 2:
            yield sender, send(size=4 << 20, audience=(1, 1, ref))

    def seats(crowd):
        for number, peer in enumerate(crowd.add(400)):
            yield peer, b"".join(join(f"s{number}-{slot}", slot) for slot in range(1, 65))

    for load in [debts, unfinished, unread, seats]:
        limits = "memory: 32MiB, peers: 30000, joins_per_second: 100000"
        with Site(limits=limits) as site, site.step(f"32 MiB, {load.__name__}") as result:
            before = site.memory()
            for peer, data in load(site.crowd):
                with contextlib.suppress(OSError):
                    peer.sendall(data)
            settle(site.pid)
            grown = site.memory("VmHWM") - before - 25 * 1024 * len(site.crowd.peers)
            result.note = f", grew by {grown / (32 << 20):.2f} times the limit"


def storm():
    """They are frozen until the relay has dropped them all, and so dial again at one moment."""
    with (
        Site() as site,
        site.generator("peers=10000 sessions=1250 senders=0 duration=4m", "full") as peers,
    ):
        try:
            next(line for line in peers.stdout if line.startswith("sending"))
            # They stand for other machines, and so should not keep the bystanders off the core.
            os.setpriority(os.PRIO_PGRP, peers.pid, 19)
            with site.step("10,000 peers time out and reconnect"):
                os.killpg(peers.pid, signal.SIGSTOP)
                eventually(lambda: status("?limit=0")["counts"]["away"] == 10_000)
                os.killpg(peers.pid, signal.SIGCONT)
                eventually(lambda: status("?limit=0")["counts"]["away"] == 0)
        finally:
            os.killpg(peers.pid, signal.SIGKILL)


def clients():
    """The relay restarts under one peer of each language, and the others return."""
    for count in [100, 1000]:
        with Site("web: {listen: '127.0.0.1:7810', tls: false}") as site:
            relays = {"javascript": "ws://127.0.0.1:7810/ws"}
            peers = {
                language: JSONPeer(
                    *command, "bench/s0", "--json", "--relay", relays.get(language, ADDRESS)
                )
                for language, command in COMMANDS.items()
            }
            for peer in peers.values():
                site.callback(peer.kill)
            others = site.generator(f"peers={count} senders=0 duration=4m", "full")
            site.callback(os.killpg, others.pid, signal.SIGKILL)
            next(line for line in others.stdout if line.startswith("sending"))
            before = {name: cpu_seconds(peer.process.pid) for name, peer in peers.items()}
            site.processes[0].kill()
            site.processes[0].wait()
            site.pid = site.start(0).pid
            eventually(lambda n=count: status("?limit=0")["counts"]["peers"] == n + 3)
            settle(site.pid)
            spent = [
                f"{name} {cpu_seconds(peer.process.pid) - before[name]:.2f} s"
                for name, peer in peers.items()
            ]
            print(f"a restart under {count} peers costs a client:", ", ".join(spent))


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
    os.sched_setaffinity(0, {1})
    sys.stdout.reconfigure(line_buffering=True)
    every = "floods storm session sessions bridges topics listed advertisers memory clients"
    for name in sys.argv[1:] or every.split():
        globals()[name]()

"""Runs the built program, and others beside it, as a user would."""

import functools
import json
import os
import re
import signal
import subprocess
import threading
import time
import urllib.error
import urllib.request
from pathlib import Path

EIGHTWAY = os.environ["EIGHTWAY"]
REPOSITORY = Path(__file__).resolve().parents[2]
# Only a failing test ever waits this long.
TIMEOUT = int(os.getenv("TEST_TIMEOUT", "90"))
# A config for a relay that serves its status on a free port.
WATCHED = "discovery: no\nadmin: {listen: 0}\n"
# A service's timeouts, put out of reach of the slowest machine, for tests that are not about them.
UNHURRIED = "grace: 10m, patience: 10m"
UNHURRIED_CHAT = f"services: {{chat: {{open: yes, {UNHURRIED}}}}}\n"
# A name with all that must stay text.
HOSTILE = '<img src=x onerror=alert(1)>\x1b[2J\n\x9b\u202e"\\'


def eventually(condition, what=lambda: "the condition never held"):
    deadline = time.monotonic() + TIMEOUT
    while not (result := condition()):
        assert time.monotonic() < deadline, what()
        time.sleep(0.02)
    return result


def run(*arguments, stdin=b"", prefix=()):
    """Runs eightway to its end. Returns the exit status, the output and the errors."""
    command = [*prefix, EIGHTWAY, *map(str, arguments)]
    done = subprocess.run(command, input=stdin, capture_output=True, timeout=TIMEOUT)
    return done.returncode, done.stdout.decode(), done.stderr.decode()


def make_certificate(folder, *names, key="P-256", prefix=()):
    """Writes cert.pem and key.pem. `key` is a curve, or an algorithm such as rsa:2048."""
    kind = key if key.startswith(("rsa", "ed")) else f"ec -pkeyopt ec_paramgen_curve:{key}"
    make = (
        f"openssl req -x509 -newkey {kind} -nodes -subj /CN=localhost -keyout key.pem -out cert.pem"
    )
    make += " -addext subjectAltName=" + ",".join(f"DNS:{name}" for name in names) if names else ""
    subprocess.run([*prefix, *make.split()], cwd=folder, check=True, capture_output=True)


class Process:
    """A running program whose output gathers in `lines` and `log`."""

    def __init__(self, *command, **options):
        pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        self.process = subprocess.Popen([*map(str, command)], **(pipes | options))
        self.lines, self._log = [], []
        self._readers = [
            threading.Thread(target=self._gather, args=(pipe, lines), daemon=True)
            for pipe, lines in [(self.process.stdout, self.lines), (self.process.stderr, self._log)]
            if pipe
        ]
        for reader in self._readers:
            reader.start()

    @staticmethod
    def _gather(pipe, lines):
        for line in pipe:
            lines.append(line)

    @property
    def log(self):
        return b"".join(self._log).decode()

    def logged(self, pattern, times=1):
        """Waits until the log matches that often, and returns the last match."""
        eventually(lambda: len(re.findall(pattern, self.log)) >= times, lambda: self.log)
        return re.findall(pattern, self.log)[-1]

    def write(self, data):
        self.process.stdin.write(data)
        self.process.stdin.flush()

    def signal(self, number):
        self.process.send_signal(number)
        # Its other threads run on until the one that got the signal has had a turn.
        if number == signal.SIGSTOP and self.process.returncode is None:
            os.waitid(os.P_PID, self.process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)

    def stop_when(self, condition):
        """Leaves it stopped once the condition holds. It runs only in short steps between the
        checks, so it cannot get far past that point however long a check takes."""

        def step():
            self.signal(signal.SIGSTOP)
            if condition():
                return True
            self.signal(signal.SIGCONT)

        eventually(step)

    def finish(self):
        """Ends its input, and returns its exit status."""
        if self.process.stdin:
            self.process.stdin.close()
        status = self.process.wait(TIMEOUT)
        for reader in self._readers:
            reader.join(TIMEOUT)
        return status

    def kill(self):
        self.process.kill()
        self.process.wait(TIMEOUT)


class JSONPeer(Process):
    def __init__(self, *command, **options):
        super().__init__(*command, **options)
        self._events = []

    def send(self, **fields):
        self.write(json.dumps(fields).encode() + b"\n")

    def events(self, kind=None):
        # Parsing every line at every poll would starve the threads that read the peers' output.
        self._events += [json.loads(line) for line in self.lines[len(self._events) :]]
        return [event for event in self._events if kind in (None, event["event"])]

    def event(self, kind, **fields):
        """Waits for an event of that kind with those fields."""
        return eventually(
            lambda: [e for e in self.events(kind) if fields.items() <= e.items()],
            lambda: f"no {kind} {fields} in {self.events()[-10:]} {self.log}",
        )[0]

    @functools.cached_property
    def id(self):
        return self.event("joined")["id"]

    @property
    def roster(self):
        roster = {}
        for event in self.events():
            if event["event"] == "peer":
                roster[event["id"]] = event
            elif event["event"] == "left":
                del roster[event["id"]]
        return roster

    @property
    def texts(self):
        return [event["text"] for event in self.events("message")]


class Relay(Process):
    """`path` is its config file."""

    @property
    def admin(self):
        return self.logged(r"status page is at http://(\S+)/")

    def get(self, path, **headers):
        """Returns the HTTP status and the body."""
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        request = urllib.request.Request(f"http://{self.admin}{path}", headers=headers)
        try:
            response = opener.open(request, timeout=TIMEOUT)
        except urllib.error.HTTPError as error:
            response = error
        with response:
            return response.status, response.read().decode()

    @property
    def status(self):
        return json.loads(self.get("/status.json")[1])

    def reload(self, config):
        """Rewrites its file, and waits until it has taken that or turned it down."""
        before = self.log.count("reloaded")
        self.path.write_text(f"state_dir: {self.path.stem}\n{config}\n")
        self.signal(signal.SIGHUP)
        self.logged("reloaded", before + 1)

    def memory(self, field="VmRSS"):
        """In KiB."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(field + r":\s*(\d+)", status)[1])


class Host:
    """Where programs run: here, or with `prefix` in another network namespace."""

    def __init__(self, folder, prefix=()):
        self.folder, self.prefix, self.started = folder, list(prefix), []
        folder.mkdir(exist_ok=True)

    def start(self, *command, kind=Process, **options):
        self.started.append(kind(*self.prefix, *command, **options))
        return self.started[-1]

    def shell(self, command):
        arguments = [*self.prefix, "sh", "-c", command]
        # avahi-browse can print stray bytes in place of an escaped name.
        return subprocess.check_output(arguments, text=True, errors="replace", timeout=TIMEOUT)

    def relay(self, config="discovery: false", listen="127.0.0.1:0", state="state"):
        """Starts a relay, with `address` and `id` set once it listens."""
        path = config
        if not isinstance(config, Path):
            path = self.folder / f"{state}.yaml"
            path.write_text(f"state_dir: {state}\n{config}\n")
        flags = ["--listen", listen] if listen else []
        relay = self.start(EIGHTWAY, "serve", "--config", path, *flags, kind=Relay)
        relay.path = path
        relay.id, relay.address = relay.logged(r"\(ID (\w+)\) is listening on (\S+)")
        return relay

    def peer(self, *arguments, path="chat", relay=None, kind=JSONPeer, **options):
        flags = ["--json"] * (kind is JSONPeer) + (["--relay", relay.address] if relay else [])
        return self.start(EIGHTWAY, "peer", path, *flags, *arguments, kind=kind, **options)

    def close(self):
        for process in reversed(self.started):
            process.kill()
        for process in self.started:
            assert not re.search("Sanitizer|Fatal error|Crash", process.log), process.log

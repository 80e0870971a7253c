"""Two boxes whose service has roles, and passes for it."""

import contextlib
import itertools
from pathlib import Path

from harness import UNHURRIED, eventually
from raw_member import RawHolder
from test_conformance import Site
from wire import Pass

RATE = 20
ROLES = {
    "teacher": "{moderate: true}",
    "member": "{}",
    "pupil": f"{{topics: [chat], messages_per_second: {RATE}, bytes_per_second: 2MB, private: no}}",
    "guest": "{topics: [], files: false}",
}


def read_key(path):
    return bytes.fromhex(path.read_text().removeprefix("ewk1-"))


class School(Site):
    """Its passes are made by wire.py, and are for the lobby unless a test says otherwise."""

    def __init__(self, host, language="swift"):
        super().__init__(host, language)
        self.folder, self.files = host.folder, itertools.count()
        self.configure()

    def configure(self, key_file="chat.key", extra="", **changes):
        """Sets what boxes start with. A role that is given as None is left out."""
        roles = ", ".join(f"{role}: {it}" for role, it in (ROLES | changes).items() if it)
        service = f"key_file: {key_file}, {UNHURRIED}, keep: true, roles: {{{roles}}}"
        self.extra = f"services: {{chat: {{{service}}}}}\n{extra}\n"

    def reload(self, box, **settings):
        before = self.extra
        self.configure(**settings)
        box.reload(box.path.read_text().split("\n", 1)[1].replace(before, self.extra))

    def boxes(self):
        boxes = self.relay(0), self.relay(1)
        for box in boxes:
            box.logged("linked to")
        return boxes

    def issue(self, role, name="", sessions=("lobby",), **claims):
        return Pass.make(read_key(self.folder / "chat.key"), role, sessions, name, **claims)

    def file(self, held):
        path = self.folder / f"{next(self.files)}.pass"
        path.write_text(held.text + "\n")
        return path

    def enter(self, held, *flags, box=0, **options):
        return self.peer(*flags, key=self.file(held), relays=(box,), **options)

    def teacher(self, *flags, language="swift", **options):
        held = self.issue("teacher", "Ms Park", ["*"])
        return self.enter(held, *flags, language=language, **options)

    def intruder(self, held, box=0, **options):
        return RawHolder(f"127.0.0.1:{7000 + box}", held, **options)

    @contextlib.contextmanager
    def clock(self, date):
        """Boxes that start within take their date from a file, whose path this gives."""
        (library,) = Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1")
        path = self.folder / "clock"
        set_clock(path, date)
        settings = [f"FAKETIME_TIMESTAMP_FILE={path}", "FAKETIME_NO_CACHE=1", "TZ=UTC"]
        settings += ["FAKETIME_DONT_FAKE_MONOTONIC=1", f"LD_PRELOAD={library}"]
        # The library sets a variable as it loads, after which Swift cannot find its arguments.
        self.host.prefix = ["env", *settings, "env"]
        yield path
        self.host.prefix = []


def set_clock(path, date):
    """In one step, since a box may read the file at any time."""
    path.with_suffix(".new").write_text(f"@{date} 12:00:00\n")
    path.with_suffix(".new").replace(path)


def act(moderator, action, target, **more):
    """Waits until the box has answered, and expects it to have agreed."""
    before = len(moderator.events())
    moderator.send(**{action: target}, **more)
    answer = eventually(
        lambda: [e for e in moderator.events()[before:] if e["event"] in ("moderated", "error")]
    )[0]
    named = ("list", None) if action == "sanctions" else (action, target)
    assert (answer.get("action"), answer.get("target")) == named, answer


def sanctions(moderator):
    before = len(moderator.events("sanction"))
    act(moderator, "sanctions", True)
    return moderator.events("sanction")[before:]


def refusal(peer):
    """The error that ends its run."""
    peer.event("error")
    assert peer.finish() == 1
    return peer.events("error")[-1]

"""Checks promise 11 from what peers were told to write and the JSON lines that they printed.

It shares no code with the product, and sees neither a store nor a relay's status.
"""

import hashlib
from collections import Counter, defaultdict
from dataclasses import dataclass, field

MESSAGES, KEYS = "chat", "board"


def digest(data):
    return hashlib.sha256(data).hexdigest()


def brief(text):
    """Stands for a text of any size."""
    return text if len(text) < 100 else text[:20] + digest(text.encode())


@dataclass
class Run:
    """What one process was told to write, and what it printed."""

    name: str
    can_fail_over: bool = False
    events: list = field(default_factory=list)
    # The texts, which are unique.
    messages: list = field(default_factory=list)
    # (key, text, how many events it had printed). The text is unique too, or None for a removal,
    # which a run makes at most once for each key.
    writes: list = field(default_factory=list)
    # The digest of each file that it shared, by name.
    files: dict = field(default_factory=dict)
    # None while it runs, and negative if a signal ended it.
    status: int | None = None


@dataclass
class Reader:
    """Runs that read with one cursor. Their `file` events have the `digest` of what was saved."""

    name: str
    runs: list
    fetches: bool = False

    @property
    def events(self):
        return [event for run in self.runs for event in run.events]


def only(kind, events):
    return [event for event in events if event["event"] == kind]


def is_confirmed(run):
    """Whether its last flush ended. One that fails with `undelivered` has still waited for the
    box's disk: only the live copy for some recipient was given up."""
    reasons = {event["reason"] for event in only("error", run.events)}
    if reasons - {"undelivered"} or only("not_kept", run.events):
        return False
    return run.status == 0 or run.status == 1 and bool(only("undelivered", run.events))


def check(runs, readers):
    """Returns the faults, as sentences, and the counts."""
    counts = Counter()
    checks = [check_runs, check_messages, check_keys, check_files]
    return [fault for part in checks for fault in part(runs, readers, counts)], counts


def check_runs(runs, readers, counts):
    """The disks are healthy and nothing expires, so only the network may be complained of."""
    for run in runs:
        counts["processes"] += 1
        for event in run.events:
            is_failure = event["event"] in ("error", "file_failed", "not_kept", "history_gap")
            if is_failure and event.get("reason") not in ("unreachable", "undelivered", "timeout"):
                yield f"{run.name} reports {event}"


def check_once(reader, got, sent, due):
    for item, times in Counter(got).items():
        if item not in sent:
            yield f"{reader.name} has {item}, which was never sent"
        if times > 1:
            yield f"{reader.name} repeats {item}"
    for item in sorted(due - set(got)):
        yield f"{reader.name} lacks {item}"


def check_messages(runs, readers, counts):
    sent = {(run.name, text): n for run in runs for n, text in enumerate(run.messages)}
    streams = [[(e["name"], e["text"]) for e in only("kept", r.events)] for r in readers]
    read = sent.keys() & set().union(*streams)
    # A move back to a preferred box prints nothing, so any sender with several may have moved.
    due, roamers = set(), {run.name for run in runs if run.can_fail_over}
    for run in runs:
        own = [(run.name, text) for text in run.messages]
        confirmed = len(own) * is_confirmed(run)
        # What any reader has was on a disk, and so was all that its sender wrote before it.
        due.update(own[: max([confirmed] + [sent[m] + 1 for m in own if m in read])])
        counts.update({"messages sent": len(own), "messages confirmed": confirmed})
    counts["messages read by each"] = len(due)

    for reader, stream in zip(readers, streams, strict=True):
        yield from check_once(reader, stream, sent, due)
        newest = defaultdict(int)
        for message in filter(sent.__contains__, dict.fromkeys(stream)):
            if sent[message] >= newest[message[0]]:
                newest[message[0]] = sent[message]
            elif message[0] in roamers:
                counts["reads out of order after a failover"] += 1
            else:
                yield f"{reader.name} has {message} out of order"


def replaced_writes(runs, durable):
    """Maps a write, as (key, name, text), to a durable one that was made after seeing it."""
    keys = {(run.name, text): key for run in runs for key, text, _ in run.writes}
    replaced = {}
    for run in runs:
        seen, position = defaultdict(set), 0
        for key, text, after in run.writes:
            for event in run.events[position:after]:
                if event["event"] in ("state", "message") and event["topic"] == KEYS:
                    # A live copy does not say its key.
                    its_key = event.get("key") or keys.get((event["name"], event["text"]))
                    seen[its_key].add((its_key, event["name"], event["text"]))
            write, position = (key, run.name, text), after
            if write in durable:
                replaced.update(dict.fromkeys(seen[key], write))
            seen[key].add(write)
    return replaced


def check_keys(runs, readers, counts):
    def writes(runs):
        return {(key, run.name, text) for run in runs for key, text, _ in run.writes}

    streams = [[(e["key"], e["name"], e["text"]) for e in only("state", r.events)] for r in readers]
    sent, confirmed = writes(runs), writes(filter(is_confirmed, runs))
    durable = confirmed.union(*streams)
    replaced = replaced_writes(runs, durable)
    for write in durable - sent:
        yield f"{write} was read, but never written"

    states = [{write[0]: write for write in stream} for stream in streams]
    keys = sorted({key for key, _, _ in durable})
    for key in keys:
        ends = {r.name: state.get(key) for r, state in zip(readers, states, strict=True)}
        if len(distinct := set(ends.values())) > 1:
            yield f"the readers differ on {key}: {ends}"
        elif (end := distinct.pop()) is None:
            yield f"every reader lacks {key}"
        elif end in replaced:
            yield f"{end} won, though {replaced[end]} was written after seeing it"
    counts.update({"key writes": len(sent), "key writes confirmed": len(confirmed)})
    counts["keys"] = len(keys)


def check_files(runs, readers, counts):
    sent = {name: content for run in runs for name, content in run.files.items()}
    confirmed = {event["name"] for run in runs for event in only("shared", run.events)}
    lists = [only("kept_file", reader.events) for reader in readers]
    sizes = {event["name"]: event["size"] for listed in lists for event in listed}
    due = confirmed | sizes.keys()
    for reader, listed in zip(readers, lists, strict=True):
        yield from check_once(reader, [event["name"] for event in listed], sent, due)
        saved = {event["name"]: event["digest"] for event in only("file", reader.events)}
        # A peer does not fetch its own.
        for name in sorted(due.difference(*(run.files for run in reader.runs))) * reader.fetches:
            if name not in saved:
                yield f"{reader.name} has not saved {name}"
            elif saved[name] != sent.get(name):
                yield f"{reader.name} has the wrong bytes for {name}"
    counts.update({"files shared": len(sent), "files confirmed": len(confirmed)})
    counts.update({"files read by each": len(due), "bytes of files": sum(sizes.values())})

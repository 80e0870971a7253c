"""Released ("old") and present ("new") programs side by side, and what they must do together."""

import itertools
import random

from harness import UNHURRIED, Host, eventually
from test_conformance import COMMANDS, Site, numbers, talk
from test_links import linked, meet

VERSIONS = ["old", "new"]
KINDS = [f"{version} {language}" for version in VERSIONS for language in COMMANDS]
# The old Swift client is in the old program, which takes minutes to build.
UNBUILT_KINDS = [kind for kind in KINDS if kind != "old swift"]
UNBUILT_PAIRS = [
    pair
    for pair in itertools.product(UNBUILT_KINDS, repeat=2)
    if any(kind.startswith("old") for kind in pair)
]
TROUBLE = {"gap", "left", "undelivered", "moved", "error", "file_failed", "not_connected"}


class OldHost(Host):
    """The same host, on which each command runs the released program or client instead."""

    def __init__(self, host, released):
        super().__init__(host.folder)
        self.started, self.released = host.started, released

    def start(self, *command, **options):
        words = old = [*map(str, command)]
        for path, counterpart in self.released.items():
            old = [word.replace(path, counterpart) for word in old]
        assert old != words, f"there is no released version of {words}; use `make compat`"
        return super().start(*old, **options)


class MixedSite:
    """Numbered relays and their peers, each of either version."""

    def __init__(self, host, released, tally):
        self.folder, self.tally, self.count = host.folder, tally, itertools.count()
        self.hosts = {"old": OldHost(host, released), "new": host}
        self.sites = {version: Site(host, None) for version, host in self.hosts.items()}

    def relay(self, version, number=0, dials=(), extra="", keep=False, roles=""):
        """A number always has the same ports and state, whatever the version."""
        extra += f"\nname: r{number}\nadmin: {{listen: 0}}\n"
        extra += f"web: {{listen: '127.0.0.1:{7100 + number}', tls: false}}\n"
        settings = UNHURRIED + ", keep: true" * keep + (roles and f", roles: {roles}")
        extra += f"services: {{chat: {{key_file: chat.key, {settings}}}}}"
        own, *others = (f"127.0.0.1:{7000 + n}" for n in [number, *dials])
        relay = linked(self.hosts[version], *others, extra=extra, state=f"r{number}", listen=own)
        relay.logged("join page")
        relay.version = version
        return relay

    def peer(self, kind, *flags, relays=(0,), key="chat.key"):
        (version, language), name = kind.split(), f"{kind} {next(self.count)}"
        flags += ("--name", name, "--info", f"kind={kind}", "--receive-dir", self.folder / name)
        peer = self.sites[version].peer(*flags, relays=relays, language=language, key=key)
        peer.name, peer.kind, peer.sent = name, kind, 0
        return peer

    def invite(self, inviter, guest):
        assert inviter.event("found", id=guest.id)["info"] == {"kind": guest.kind}
        inviter.send(invite=guest.id, context=inviter.name)
        invitation = guest.event("invitation", context=inviter.name, **{"from": inviter.id})
        guest.send(accept=invitation["number"])
        meet(inviter, guest)
        self.tally["invitations"] += 1

    @staticmethod
    def say(peers, count):
        """Each sends its next numbers."""
        for peer in peers:
            talk([peer], numbers(peer.sent, peer.sent + count))
            peer.sent += count

    @staticmethod
    def catch_up(peers):
        """Waits until each has heard what the others had sent by now."""
        sent = {peer.id: peer.sent for peer in peers}
        for reader, sender in itertools.permutations(peers, 2):
            last = {"from": sender.id, "text": str(sent[sender.id] - 1)}
            reader.event("message", **last)

    def check(self, peers):
        """Each has heard all of every other's numbers, once and in order, with no warning."""
        self.catch_up(peers)
        for reader in peers:
            heard = {}
            for message in (e for e in reader.events("message") if e["topic"] != "large"):
                heard.setdefault(message["from"], []).append(message["text"])
            expected = {peer.id: numbers(0, peer.sent) for peer in peers if peer is not reader}
            assert heard == expected, reader.name
            assert [e for e in reader.events() if e["event"] in TROUBLE] == [], reader.name
            self.tally["deliveries in order"] += len(reader.texts)

    def converse(self, peers):
        """Each sends every other numbers, a change of info, a large message and a file."""
        meet(*peers)
        self.say(peers, 100)
        files = {peer: random.Random(peer.name).randbytes(300_000) for peer in peers}
        for peer, content in files.items():
            path = self.folder / f"{peer.name}.bin"
            path.write_bytes(content)
            peer.send(info={"단계": peer.name})
            peer.send(file=str(path))
            peer.send(text=content[:50_000].hex(), topic="large")
        for reader, sender in itertools.permutations(peers, 2):
            name = f"{sender.name}.bin"
            reader.event("peer", id=sender.id, name=sender.name, info={"단계": sender.name})
            reader.event("message", text=files[sender][:50_000].hex())
            reader.event("file", name=name)
            sender.event("file_sent", name=name, to=reader.id)
            assert (self.folder / reader.name / name).read_bytes() == files[sender]
            self.tally.update(["changes of info", "large messages", "files"])

    def outlive(self, relay, peers, **options):
        """Kills the relay under their traffic, and starts it again."""
        self.say(peers, 100)
        relay.kill()
        self.say(peers, 100)
        self.relay(relay.version, **options)
        self.tally["relays killed"] += 1


def check_pair(site, version, inviter, guest):
    """Two meet by invitation, and carry on in their private session through a restart."""
    relay = site.relay(version)
    peers = [site.peer(kind, "--private") for kind in [inviter, guest]]
    site.invite(*peers)
    site.converse(peers)
    site.outlive(relay, peers)
    site.check(peers)
    assert all(peer.event("reconnected") for peer in peers)
    assert peers[0].finish() == 0 and peers[1].event("left", id=peers[0].id, reason="left")
    site.tally["pairings"] += 1


def check_lobby(site, version, kinds):
    relay = site.relay(version)
    peers = [site.peer(kind) for kind in kinds]
    for reader, sender in itertools.permutations(peers, 2):
        assert reader.event("peer", id=sender.id)["info"] == {"kind": sender.kind}
    site.converse(peers)
    site.outlive(relay, peers)
    site.check(peers)
    eventually(lambda: all(peer.events("reconnected") for peer in peers))
    site.tally["lobbies"] += 1


def check_kept(site, senders, relay):
    """A reader of each language has every sender's numbers and large message, once and in order."""
    total = sum(sender.sent + 1 for sender in senders)
    for language in COMMANDS:
        reader = site.peer(f"new {language}", "--history", relays=[relay])
        eventually(lambda reader=reader: len(reader.events("kept")) >= total, reader.events)
        assert reader.finish() == 0 and len(reader.events("kept")) == total
        for sender in senders:
            texts = [e["text"] for e in reader.events("kept") if e["from"] == sender.id]
            large = texts.pop(100)
            assert texts == numbers(0, sender.sent), sender.name
            assert large == random.Random(sender.name).randbytes(300_000)[:50_000].hex()
        site.tally["kept messages"] += total


def check_keeping(site, kinds):
    relay = site.relay("new", keep=True)
    peers = [site.peer(kind) for kind in kinds]
    site.converse(peers)
    site.outlive(relay, peers, keep=True)
    site.check(peers)
    check_kept(site, peers, relay=0)

import collections
import json
import shutil
import signal
import sys
from pathlib import Path

from harness import REPOSITORY, Process, eventually, run

RELAYS, PEERS = "_eightway._tcp", "_eightway-peer._tcp"

# Publishes an advert with Python's zeroconf, and a new version of it for each line of input.
ZEROCONF = """
import socket, sys, zeroconf
address, peer = sys.argv[1:]
def advert(version, stage):
    return zeroconf.ServiceInfo(
        "_eightway-peer._tcp.local.", "python._eightway-peer._tcp.local.", port=9,
        server="python.local.", addresses=[socket.inet_aton(address)],
        properties={"_id": peer, "_s": "chat", "_d": "n", "_v": str(version), "stage": stage})
responder = zeroconf.Zeroconf(interfaces=[address])
responder.register_service(advert(1, "egg"))
print("published", flush=True)
for version, line in enumerate(sys.stdin, 2):
    responder.update_service(advert(version, line.strip()))
"""


def identity(host):
    path = host.folder / "me.pem"
    return path, run("id", path)[1].strip()


def test_thirty_peers_find_a_relay_and_get_a_whole_file_though_it_is_killed_halfway(lan):
    box, *rooms = lan.hosts(3)
    config = Path(shutil.copy(REPOSITORY / "config/relay.yaml", box.folder))
    relay = box.relay(config, listen=None)
    relay.logged("advertised as")
    peers = [rooms[n % 2].peer("--name", "iPad", "--info", f"seat={n}") for n in range(29)]
    piped = rooms[1].peer("--info", "seat=29", "--wait-for", 29, kind=Process)
    for peer in peers:
        eventually(lambda peer=peer: len(peer.roster) == 29, lambda peer=peer: peer.lines)

    for number, peer in enumerate(peers):
        seats = sorted(int(other["info"]["seat"]) for other in peer.roster.values())
        assert seats == [n for n in range(30) if n != number]
    meshes = [peers[0].event("joined"), *peers[0].roster.values()]
    assert sorted(collections.Counter(m["mesh"] for m in meshes).values()) == [6, 8, 8, 8]

    text = Path("/usr/share/common-licenses/GPL-3").read_bytes()
    third = len(text) // 3
    piped.write(text[:third])
    peers[0].event("message")
    piped.write(text[third : 2 * third])
    relay.kill()
    piped.write(text[2 * third :])
    piped.logged("lost the relay")
    box.relay(config, listen=None)

    assert piped.finish() == 0, piped.log
    for peer in peers:
        peer.event("left", reason="left")
        assert peer.texts == text.decode().splitlines()
        assert not peer.events("gap") + peer.events("moved") and len(peer.events("left")) == 1


def test_info_from_avahi_publish_reaches_a_peer_whichever_comes_first(lan):
    box, early, late = lan.hosts(3)
    box.relay("", listen="[::]:0")
    watcher = box.peer()
    (early_file, early_id), (late_file, late_id) = identity(early), identity(late)
    late.peer("--identity", late_file)
    assert watcher.event("peer", id=late_id)["info"] == {}

    def publish(host, name, *txt):
        host.start("avahi-publish", "-s", name, PEERS, 9, *txt).logged("Established")

    publish(early, "junk", "_id=nonsense")
    publish(early, "early", f"_id={early_id}", "_s=chat", "_d=n", "stage=알", "number=1")
    publish(late, "late", f"_id={late_id}", "_s=chat", "_d=n", "stage=chick")
    watcher.event("peer", id=late_id, info={"stage": "chick"})

    # The relay has seen the later advert, so it has seen this one, and the first word has it.
    early.peer("--identity", early_file)
    assert watcher.event("peer", id=early_id)["info"] == {"stage": "알", "number": "1"}


def test_an_advert_from_zeroconf_counts_and_updates_until_the_peer_states_its_own(lan):
    (box,), bare = lan.hosts(1), lan.bare_host()
    box.relay("", listen="[::]:7808")
    watcher, (path, peer_id) = box.peer(), identity(bare)
    publisher = bare.start(sys.executable, "-c", ZEROCONF, bare.address, peer_id)
    eventually(lambda: publisher.lines, lambda: publisher.log)
    peer = bare.peer("--identity", path, "--relay", box.address)
    watcher.event("peer", id=peer_id, info={"stage": "egg"})
    publisher.write(b"chick\n")
    watcher.event("peer", id=peer_id, info={"stage": "chick"})
    peer.send(info={"stage": "hen"})
    watcher.event("peer", id=peer_id, info={"stage": "hen"})


def test_peers_advertise_themselves_unless_their_service_is_keyed(lan):
    box, room = lan.hosts(2)
    key = ["--key-file", box.folder / "k.key"]
    run("keygen", key[1])
    box.relay("services: {chat: {open: yes}, team: {key_file: k.key}}", listen="[::]:0")
    hidden = [room.peer(*key, path="team"), room.peer("--no-publish")]
    assert all(peer.id for peer in hidden)
    tagged = room.peer(*key, "--publish", path="team")
    shown = room.peer("--name", "Mina", "--info", "stage=egg")

    def txt(name):
        return box.adverts(PEERS).get(name, "")

    eventually(lambda: '"stage=egg"' in txt(f"chat-{shown.id}"))
    assert all(f'"{s}"' in txt(f"chat-{shown.id}") for s in [f"_id={shown.id}", "_d=Mina", "_v=1"])
    shown.send(info={"stage": "chick"})
    eventually(lambda: '"stage=chick"' in txt(f"chat-{shown.id}"))
    eventually(lambda: '"_t=' in txt(f"team-{tagged.id}"))
    assert len(box.adverts(PEERS)) == 2
    shown.finish()
    eventually(lambda: len(box.adverts(PEERS)) == 1)


def test_peers_are_served_while_avahi_is_absent_starts_restarts_and_hangs(lan):
    (room,), box = lan.hosts(1), lan.bare_host()
    relay = box.relay("name: hall", listen="[::]:7808")
    sender, reader = (room.peer("--relay", box.address) for _ in range(2))
    sender.event("peer", id=reader.id)

    def check(stage, adverts):
        sender.send(text=stage)
        reader.event("message", text=stage)
        if adverts:
            relay.logged('advertised as "hall"', times=adverts)

    relay.logged("no discovery.*D-Bus")
    check("no bus", 0)
    box.start_bus()
    box.start_avahi()
    check("started late", 1)
    box.avahi.signal(signal.SIGTERM)
    box.avahi.finish()
    relay.logged("no discovery", times=2)
    box.start_avahi()
    check("daemon restarted", 2)

    box.avahi.signal(signal.SIGSTOP)
    local = box.peer("--relay", "localhost")
    assert local.event("joined")
    check("hung", 2)
    assert local.finish() == 0

    box.avahi.kill()
    box.bus.kill()
    box.start_bus()
    box.start_avahi()
    check("bus restarted", 3)
    assert room.peer().event("joined")
    assert not reader.events("disconnected")


def test_two_relays_with_one_name_are_both_usable_and_peers_gather_on_one(lan):
    *boxes, room = lan.hosts(3)
    ids = {}
    for box in boxes:
        (box.folder / "state").mkdir()
        ids[box] = run("id", box.folder / "state/relay.key")[1].strip()
    better, worse = sorted(boxes, key=ids.get)
    first = worse.relay("name: hall", listen="[::]:0")
    first.logged('advertised as "hall"')
    early = room.peer()
    early.event("joined")

    second = better.relay("name: hall", listen="[::]:0")
    # If the first box is slow to defend the name, it is the one that gives way.
    eventually(lambda: 'advertised as "hall #2"' in first.log + second.log)
    expected = sorted(f'"_id={relay_id}"' for relay_id in ids.values())
    eventually(lambda: sorted(room.adverts(RELAYS).values()) == expected)
    late = room.peer()
    early.event("peer", id=late.id)
    second.logged(f"{early.id}\\) joined")

    pinned = room.peer("--relay-id", ids[worse])
    first.logged(f"{pinned.id}\\) joined")


def test_a_network_with_only_link_local_ipv6_works(lan):
    box, room = lan.hosts(2)
    for host in [box, room]:
        host.shell("ip -4 address flush dev eth0")
    box.relay("", listen="[::]:0")
    assert room.peer().event("joined")


def test_discover_lists_relays_peers_and_stock_advertisers(lan):
    box, room = lan.hosts(2)
    relay = box.relay("name: hall", listen="[::]:7808")
    mina = room.peer("--name", "Mina\x1b[2J", "--info", "stage=egg", path="chat-app")
    room.peer("--name", "Other", path="other-app")
    room.start("avahi-publish", "-s", "3l0el499ubi6a", "_chat-app._tcp", 9, "_d=iPad", "level=3")
    room.start("avahi-publish", "-s", "A printer", "_chat-app._tcp", 9)

    def discover(*arguments):
        return run("discover", "--wait", 1, *arguments, prefix=box.prefix)[1]

    lines = eventually(lambda: (ls := discover("chat-app", "--json").splitlines())[2:] and ls)
    found = [json.loads(line) for line in lines]
    assert [(entry["kind"], entry["id"], entry["connectable"]) for entry in found] == [
        ("relay", relay.id, True),
        ("peer", mina.id, True),
        ("multipeer", "eba77f98453662c2", False),
    ]
    assert [entry.get("info") for entry in found[1:]] == [{"stage": "egg"}, {"level": "3"}]
    assert "not connectable" in eventually(lambda: "iPad" in (t := discover("chat-app")) and t)
    table = eventually(lambda: "Other" in (t := discover()) and box.address in t and t)
    assert "iPad" not in table and "\x1b" not in table


def test_discover_without_avahi_says_so():
    status, _, errors = run("discover", "--wait", 1)
    assert status == 1 and "avahi-daemon" in errors

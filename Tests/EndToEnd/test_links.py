"""Several relays, as real processes. Run with -s to see the times that some of these measure."""

import itertools
import os
import random
import shutil
import signal
import time
from pathlib import Path

import pytest
from harness import REPOSITORY, UNHURRIED_CHAT, Process, eventually, run

KEY = "ewk1-" + "ab" * 32
SLOW_DNS = """
import socket, threading
server = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
server.bind(("127.0.0.1", 53))
print("ready", flush=True)
is_released = threading.Event()
def answer(query, sender):
    is_released.wait()
    question = query[12 : query.index(0, 12) + 5]
    record = bytes.fromhex("c00c000100010000003c00040a4d0002") * (question[-3] == 1)
    head = query[:2] + bytes.fromhex("81800001") + bytes([0, bool(record), 0, 0, 0, 0])
    server.sendto(head + question + record, sender)
threading.Thread(target=lambda: (input(), is_released.set())).start()
while True:
    threading.Thread(target=answer, args=server.recvfrom(512)).start()
    print("asked", flush=True)
"""


def linked(host, *connect, extra="", key=KEY, state="state", listen="[::]:7808"):
    """Starts a relay that dials those addresses."""
    (host.folder / f"{state}.key").write_text(key)
    links = f"links: {{key_file: {state}.key, connect: {list(connect)}}}"
    return host.relay(f"discovery: no\n{links}\n{extra}", listen=listen, state=state)


def example(host, name):
    (host.folder / "links.key").write_text(KEY)
    return host.relay(Path(shutil.copy(REPOSITORY / "config" / name, host.folder)), listen=None)


def ring(lan, count):
    """The hosts, and a function that starts the relay of one."""
    hosts = [lan.bare_host() for _ in range(count)]

    def start(number):
        extra = f"{UNHURRIED_CHAT}name: r{number}"
        return linked(hosts[number], hosts[(number + 1) % count].address, extra=extra)

    return hosts, start


def relay_flags(hosts, first):
    return [flag for host in hosts[first:] + hosts[:first] for flag in ("--relay", host.address)]


def meet(*peers):
    for peer, other in itertools.permutations(peers, 2):
        peer.event("peer", id=other.id)


def test_two_rooms_with_one_config_find_each_other_and_share_a_session(lan):
    *rooms, stranger = lan.hosts(3)
    relays = [example(room, "two-rooms.yaml") for room in rooms]
    run("keygen", stranger.folder / "other.key")
    outsider = stranger.relay("links: {key_file: other.key}", listen="[::]:0")
    near, far = (room.peer("--relay", "localhost", path="chat-app") for room in rooms)
    meet(near, far)
    near.send(text="next door")
    far.event("message", text="next door")
    relays[0].logged("it has another link key")
    assert "linked to" not in outsider.log

    relays[1].kill()
    example(rooms[1], "two-rooms.yaml")
    near.send(text="after a restart")
    far.event("message", text="after a restart")


def test_the_chain_example_crosses_subnets_through_a_box_that_serves_neither_end(lan):
    a, b, c = (lan.bare_host() for _ in range(3))
    for host, addresses in [(a, ["1.1"]), (b, ["1.2", "2.2"]), (c, ["2.3"])]:
        host.shell("ip address flush dev eth0")
        for address in addresses:
            host.shell(f"ip address add 10.0.{address}/24 dev eth0")
    for host, name in [(c, "c"), (a, "a"), (b, "b")]:
        example(host, f"chain-{name}.yaml")
    first, last = (host.peer("--relay", "localhost", path="chat-app") for host in [a, c])
    meet(first, last)
    last.send(text="lossy", reliable=False)
    first.event("message", text="lossy")
    first.send(text="x" * 3_000_000)
    assert first.finish() == 0
    assert len(last.event("message")["text"]) == 3_000_000


def test_a_wrong_link_key_and_a_disputed_service_are_explained_once(here):
    def start(state, *connect, **options):
        return linked(here, *connect, state=state, listen="127.0.0.1:0", **options)

    hub = start("hub", extra="name: hub\nservices: {chat: {open: yes, mesh_size: 4}}")
    start("wrong", hub.address, key=KEY.replace("ab", "cd")).logged("the link keys differ")
    other = start("other", hub.address)
    other.logged('chat is not shared with "hub": mesh_size is 8 here and 4 there')
    hub.logged("refused")
    assert hub.log.count("refused") == 1
    assert KEY[5:20] not in hub.log + other.log


@pytest.mark.parametrize("fault", ["killed", "silent"])
def test_peers_fail_over_keep_their_seats_and_lose_nothing(lan, fault):
    hosts, start = ring(lan, 3)
    relays, room = [start(number) for number in range(3)], lan.bare_host()
    for relay in relays:
        relay.logged("in reach: 2")
    peers = [room.peer(*relay_flags(hosts, first)) for first in [0, 0, 1]]
    meet(*peers)
    began = time.monotonic()
    relays[0].signal(signal.SIGKILL if fault == "killed" else signal.SIGSTOP)
    for number, peer in enumerate(peers):
        peer.send(text=str(number))
    eventually(lambda: all(len(peer.texts) == 2 for peer in peers))
    print(f"\nrelay {fault}: all were talking again after {time.monotonic() - began:.2f} s")

    for number, peer in enumerate(peers):
        assert sorted(peer.texts) == [str(other) for other in range(3) if other != number]
        assert not peer.events("moved") + peer.events("left") + peer.events("gap")


def test_a_partition_is_reported_once_past_the_grace_and_then_heals(lan):
    a, b = lan.bare_host(), lan.bare_host()
    service = "services: {chat: {open: yes, grace: 2s}}"
    relay, _ = linked(a, b.address, extra=service), linked(b, a.address, extra=service)
    near, neighbour, far = (host.peer("--relay", "localhost") for host in [a, a, b])
    meet(near, neighbour, far)
    began = time.monotonic()
    a.drop(f"ip saddr {b.address}")
    # The next is sent to a peer that is away, and so may miss the end of the grace.
    near.send(text="unnoticed")
    relay.logged("lost the link")
    print(f"\nthe silent link was noticed after {time.monotonic() - began:.2f} s")
    near.send(text="during")
    far.send(info={"changed": "meanwhile"})
    neighbour.event("message", text="during")
    near.event("undelivered", to=far.id)
    far.event("left", id=near.id, reason="timeout")

    a.drop()
    near.event("peer", id=far.id, info={"changed": "meanwhile"})
    near.send(text="after")
    far.event("message", text="after")
    story = [e.get("text", "gap") for e in far.events() if e["event"] in ("gap", "message")]
    assert story[-2:] == ["gap", "after"]
    assert len(near.events("left")) == 1 and not near.events("disconnected")


def test_a_file_crosses_a_chain_whole_with_5_percent_packet_loss(lan):
    a, b, c = (lan.bare_host() for _ in range(3))
    service = "services: {chat: {open: yes, grace: 5m}}"
    for host, connect in [(a, [b.address]), (b, [c.address]), (c, [])]:
        host.shell("ip link set eth0 gso_max_segs 1")
        host.drop("iifname eth0 numgen random mod 100 lt 5")
        linked(host, *connect, extra=service)
    reader = c.peer("--relay", "localhost", "--stay", kind=Process)
    lines = [b"%d %s\n" % (number, b"x" * 200) for number in range(2000)]
    sender = a.peer("--relay", "localhost", "--wait-for", 1, kind=Process)
    sender.write(b"".join(lines))
    assert sender.finish() == 0
    eventually(lambda: len(reader.lines) >= len(lines))
    assert reader.lines == lines


def test_a_saturated_1_mbit_link_stays_up_and_lets_control_pass(lan):
    a, b = lan.bare_host(), lan.bare_host()
    a.shell("tc qdisc add dev eth0 root tbf rate 1mbit burst 10kb latency 50ms")
    relays = [linked(a, b.address), linked(b)]
    sender, neighbour, far = (host.peer("--relay", "localhost") for host in [a, a, b])
    meet(sender, neighbour, far)
    for number in range(20):
        sender.send(text=f"{number} " + "x" * 50_000)
    far.event("message")
    began = time.monotonic()
    neighbour.send(info={"urgent": "yes"})
    far.event("peer", info={"urgent": "yes"})
    print(f"\ninfo crossed the saturated link in {time.monotonic() - began:.2f} s")
    assert sender.finish() == 0

    far.event("left")
    order = [e.get("text", "info")[:2] for e in far.events() if "text" in e or e.get("info")]
    assert order.index("in") < order.index("19")
    assert [int(text[:2]) for text in far.texts] == list(range(20))
    assert all("lost the link" not in relay.log for relay in relays)


def test_peers_are_served_while_a_links_name_is_resolving(lan):
    a, b = lan.bare_host(), lan.bare_host()
    resolver = a.start("/usr/bin/python3", "-c", SLOW_DNS)
    eventually(lambda: resolver.lines, lambda: resolver.log)
    (a.folder / "resolv.conf").write_text("nameserver 127.0.0.1\noptions timeout:30 attempts:5\n")
    mount = f'mount --bind {a.folder}/resolv.conf /etc/resolv.conf && exec "$@"'
    a.prefix += ["sh", "-c", mount, "sh"]
    relay, _ = linked(a, "hall-b.example"), linked(b)
    eventually(lambda: b"asked\n" in resolver.lines)

    first, second = (a.peer("--relay", "127.0.0.1") for _ in range(2))
    meet(first, second)
    assert "link" not in relay.log.replace(str(a.folder), "")
    resolver.write(b"\n")
    relay.logged("linked to")


@pytest.mark.release
def test_a_jump_of_the_wall_clock_changes_nothing(here):
    offset = here.folder / "offset"
    offset.write_text("+0")
    (library,) = Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1")
    here.prefix = ["env", f"LD_PRELOAD={library}", f"FAKETIME_TIMESTAMP_FILE={offset}"]
    here.prefix += ["FAKETIME_NO_CACHE=1", "FAKETIME_DONT_FAKE_MONOTONIC=1"]
    # The library sets a variable as it loads, after which Swift cannot find its arguments.
    here.prefix += ["env"]
    first = linked(here, state="first", listen="127.0.0.1:0")
    second = linked(here, first.address, state="second", listen="127.0.0.1:0")
    near, far = here.peer(relay=first), here.peer(relay=second)
    meet(near, far)
    for jump in ["+365d", "-365d"]:
        (here.folder / "next").write_text(jump)
        (here.folder / "next").replace(offset)
        near.send(text=jump)
        far.event("message", text=jump)
    assert not near.events("disconnected") + far.events("disconnected")
    assert "lost the link" not in first.log

    second.kill()
    again = linked(here, first.address, state="second", listen=second.address)
    near.send(text="reconnected")
    far.event("message", text="reconnected")
    assert int(again.log[:4]) < int(first.log[:4])


@pytest.mark.parametrize("shape", ["chain", "mesh"])
def test_32_relays_converge(here, shape):
    addresses = [f"127.0.0.1:{7000 + number}" for number in range(32)]
    began = time.monotonic()
    relays = []
    for number, address in enumerate(addresses):
        connect = addresses[number + 1 : number + 2 if shape == "chain" else None]
        relays.append(linked(here, *connect, state=f"r{number}", listen=address))
    started = time.monotonic()
    for relay in relays:
        relay.logged("in reach: 31\n")
    print(f"\n{shape}: started in {started - began:.2f} s", end="")
    print(f", and converged {time.monotonic() - started:.2f} s after the last")
    first, last = here.peer(relay=relays[0]), here.peer(relay=relays[-1])
    meet(first, last)
    first.send(text="far")
    assert last.event("message")["text"] == "far"


@pytest.mark.release
def test_a_ring_loses_nothing_while_relays_are_killed_and_links_cut(lan):
    """`make soak` runs this with 100 peers for 5 minutes."""
    count, seconds = int(os.getenv("SOAK_PEERS", "20")), int(os.getenv("SOAK_SECONDS", "18"))
    hosts, start = ring(lan, 5)
    relays, room = [start(number) for number in range(5)], lan.bare_host()
    outputs = [room.folder / f"{number}.txt" for number in range(count)]
    peers = []
    for number, path in enumerate(outputs):
        with open(path, "w") as output:
            flags = [*relay_flags(hosts, number % 5), "--wait-for", count - 1, "--stay"]
            peers.append(room.peer(*flags, "--no-publish", kind=Process, stdout=output))
    for peer in peers:
        eventually(lambda peer=peer: peer.log.count(" is here") >= count - 1)

    # Each half second everyone sends. A killed relay is back after 2 s, and a cut link after 5.
    chance, repairs, faults = random.Random(1), {}, {"kills": 0, "cuts": 0}
    began, ticks = time.monotonic(), seconds * 2
    for tick in range(ticks + 11):
        time.sleep(max(0, began + tick / 2 - time.monotonic()))
        for number, peer in enumerate(peers * (tick < ticks)):
            peer.write(b"%d %d\n" % (number, tick))
        repairs.pop(tick, lambda: None)()
        if tick % 6 == 0 and tick < ticks:
            victim = chance.randrange(5)
            if tick % 12 == 0:
                relays[victim].kill()
                repairs[tick + 4] = lambda n=victim: relays.__setitem__(n, start(n))
                faults["kills"] += 1
            else:
                # In turn: silent one way, silent both ways, and reset as well.
                ends, kind = [hosts[victim], hosts[(victim + 1) % 5]], faults["cuts"] % 3
                for near, far in [ends, ends[::-1]][: kind + 1]:
                    near.drop(f"ip saddr {far.address}")
                    if kind == 2:
                        near.shell(f"ss -K dst {far.address} 2>&1")
                repairs[tick + 9] = lambda ends=ends: [end.drop() for end in ends]
                faults["cuts"] += 1

    sizes = [sum(len(f"{n} {tick}\n") for tick in range(ticks)) for n in range(count)]
    eventually(
        lambda: all(p.stat().st_size >= sum(sizes) - sizes[n] for n, p in enumerate(outputs)),
        lambda: "some never came:\n" + peers[0].log[-2000:],
    )
    totals = dict(delivered=0, lost=0, repeated=0, reordered=0)
    for path in outputs:
        streams = {}
        for line in path.read_text().splitlines():
            sender, tick = line.split()
            streams.setdefault(sender, []).append(int(tick))
        totals["lost"] += (count - 1) * ticks - sum(len(set(s)) for s in streams.values())
        for stream in streams.values():
            totals["delivered"] += len(stream)
            totals["repeated"] += len(stream) - len(set(stream))
            totals["reordered"] += sum(a > b for a, b in itertools.pairwise(stream))
    print(f"\n{faults} {totals}")
    assert totals == dict(delivered=count * (count - 1) * ticks, lost=0, repeated=0, reordered=0)
    assert not any(" left" in peer.log or "may " in peer.log for peer in peers)

"""Boxes with several addresses and names, which change, and IDs that are not unique."""

import json
import re
import shutil
import signal
import sys

import pytest
from harness import WATCHED, JSONPeer, eventually, run
from test_conformance import COMMANDS
from test_web_certificate import add_interface

LINKS = "links: {key_file: ../links.key, connect: [%s]}\n"
# Fills the caches of all who listen with the adverts of that many peers.
FLOOD = """
import socket, sys, time, zeroconf as z
kind, port = "_eightway-peer._tcp.local.", socket.socket(type=socket.SOCK_DGRAM)
port.bind(("", 5353))
port.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_IF, socket.inet_aton(sys.argv[1]))
for n in range(int(sys.argv[2])):
    advert = z.ServiceInfo(kind, f"p{n}.{kind}", 9, server=f"h{n}.local.", addresses=[bytes(4)])
    packet = z.DNSOutgoing(0x8400)
    records = [advert.dns_pointer(), advert.dns_service(), advert.dns_text()]
    for record in records + advert.dns_addresses():
        record.ttl = 4500
        packet.add_answer_at_time(record, 0)
    port.sendto(packet.packets()[0], ("224.0.0.251", 5353))
    time.sleep(0.002)
"""
finders = pytest.mark.parametrize("language", ["swift", "python"])


def peer(host, language, *flags, path="chat"):
    return host.start(*COMMANDS[language], path, "--json", *flags, kind=JSONPeer)


def status(host):
    return json.loads(run("status", "--json", prefix=host.prefix)[1])


def without_ipv6(*hosts):
    for host in hosts:
        host.shell("sysctl -qw net.ipv6.conf.all.disable_ipv6=1")


def discovered(host):
    lines = run("discover", "--json", "--wait", 1, prefix=host.prefix)[1].splitlines()
    return [a for entry in map(json.loads, lines) for a in entry.get("addresses", [])]


def test_every_address_of_an_advert_is_tried_and_they_are_followed_as_they_change(lan):
    box, room = lan.hosts(2)
    without_ipv6(box)
    box.shell("ip address flush dev eth0; ip address add 192.168.100.250/24 dev eth0")
    box.relay("", listen="[::]:7808").logged("advertised as")
    waiting = room.peer("--no-host")
    box.shell(
        f"ip address add {box.address}/24 dev eth0; ip address add 192.168.101.250/24 dev eth0"
    )
    assert waiting.event("joined")
    eventually(lambda: len(discovered(room)) == 3)


def test_a_relay_that_listens_on_one_address_advertises_only_that(lan):
    box, room = lan.hosts(2)
    box.shell("ip address add 10.77.0.11/24 dev eth0")
    box.relay("", listen="10.77.0.11:7808").logged("advertised as")
    assert eventually(lambda: discovered(room)) == ["10.77.0.11:7808"]
    assert room.peer("--no-host").event("joined")


@pytest.mark.parametrize("listen", ["[::]:7808", "0.0.0.0:7808"])
def test_datagrams_are_answered_from_the_address_that_was_dialled(lan, listen):
    box, room = lan.bare_host(), lan.bare_host()
    box.shell("ip address add 10.77.0.11/24 dev eth0")
    box.relay(WATCHED, listen=listen)
    room.drop("meta l4proto udp ip saddr != 10.77.0.11")
    assert "takes TCP and UDP" in run("doctor", "10.77.0.11", prefix=room.prefix)[1]


def test_a_link_local_address_keeps_its_zone(lan):
    box, room = lan.bare_host(), lan.bare_host()
    box.shell("ip address add fe80::7/64 dev eth0")
    relay = box.relay(WATCHED, listen="[fe80::7%eth0]:7808")
    assert relay.address == "[fe80::7%eth0]:7808"
    assert "takes TCP and UDP" in run("doctor", relay.address, prefix=room.prefix)[1]


def test_a_name_that_led_to_the_box_itself_is_linked_once_it_leads_to_another(lan, tmp_path):
    a, b = lan.bare_host(), lan.bare_host()
    run("keygen", tmp_path / "links.key")
    a.know({"hall-b.test": [a.address]})
    b.relay("discovery: no\n" + LINKS % "", listen="[::]:7808")
    relay = a.relay("discovery: no\n" + LINKS % "hall-b.test", listen="[::]:7808")
    relay.logged("status page")
    eventually(lambda: status(a)["own_dials"] == ["hall-b.test:7808"])
    assert status(a)["dials"] == [] and "refused" not in relay.log

    a.know({"hall-b.test": [b.address]})
    relay.logged('linked to "host2" at hall-b.test')
    assert status(a)["own_dials"] == []


def test_one_name_for_all_boxes_links_each_to_every_other_once(lan, tmp_path):
    boxes = [lan.bare_host() for _ in range(3)]
    run("keygen", tmp_path / "links.key")
    boxes[1].shell("ip address add 10.77.0.12/24 dev eth0")
    boxes[0].know({"halls.test": [box.address for box in boxes] + ["10.77.0.12", "10.77.0.99"]})
    for box in boxes[1:]:
        box.relay("discovery: no\n" + LINKS % "", listen="[::]:7808")
    relay = boxes[0].relay("discovery: no\n" + LINKS % "halls.test", listen="[::]:7808")
    relay.logged("other relays in reach: 2")
    eventually(lambda: status(boxes[1])["counts"]["connections"] == 1)
    assert status(boxes[0])["dials"] == [{"address": "halls.test:7808", "linked": True}]
    assert "cannot link" not in relay.log and "lost the link" not in relay.log

    sockets = "ss -Htn state established src :7808"
    used = eventually(lambda: re.fullmatch(r".*:([\d.]+)]:7808 .*\n", boxes[1].shell(sockets)))[1]
    boxes[1].drop(f"ip daddr {used}")
    relay.logged('linked to "host2"', times=2)
    boxes[2].started[-1].kill()
    eventually(lambda: [dial["linked"] for dial in status(boxes[0])["dials"]] == [True, False])
    assert status(boxes[0])["dials"][1]["address"] == f"{boxes[2].address}:7808"


@finders
def test_a_peer_tries_each_box_of_a_name_until_one_serves_it(lan, language):
    first, second, room = (lan.bare_host() for _ in range(3))
    room.know({"halls.test": [first.address, second.address]})
    first.relay("discovery: no\nservices: {art: {open: yes}}", listen="[::]:7808")
    second.relay("discovery: no\nservices: {maths: {open: yes}}", listen="[::]:7808")
    peers = [
        peer(room, language, "--relay", "halls.test", path=path) for path in ["art", "maths", "gym"]
    ]
    assert peers[0].event("joined") and peers[1].event("joined")
    assert peers[2].event("error")["reason"] == "unknown_service"


@pytest.mark.parametrize("links", ["", LINKS % ""])
def test_boxes_from_one_image_keep_their_peers_together_and_say_so(lan, tmp_path, links):
    first, second, room = lan.hosts(3)
    run("keygen", tmp_path / "links.key")
    original = second.relay("name: b\n" + links, listen="[::]:7808")
    original.logged("advertised as")
    early = [peer(room, language) for language in ["swift", "python"]]
    original.logged("joined", times=2)
    shutil.copytree(second.folder / "state", first.folder / "state")
    copy = first.relay("name: a\n" + links, listen="[::]:7808")
    for relay in [original, copy]:
        relay.logged("has this relay's ID.*remove relay.key")
    late = first.peer("--relay", "localhost")
    for each in early:
        late.event("peer", id=each.id)
    eventually(lambda: len(status(first)["warnings"]) == (0 if links else 1))


def test_relays_are_found_though_adverts_have_filled_every_cache(lan, tmp_path):
    (*boxes, room), crowd = lan.hosts(3), lan.bare_host()
    without_ipv6(*boxes, room)
    assert crowd.start(sys.executable, "-c", FLOOD, crowd.address, 1300).finish() == 0
    run("keygen", tmp_path / "links.key")
    relays = [box.relay(LINKS % "", listen="[::]:7808") for box in boxes]
    relays[0].logged("linked to")
    assert room.adverts("_eightway._tcp") == {}
    assert room.peer("--no-host").event("joined")
    eventually(lambda: len(discovered(room)) == 2)


def test_an_advert_stays_on_its_interface_and_a_denied_one_is_not_asked(lan):
    (box, room), private = lan.hosts(2), lan.bare_host()
    private.start_bus()
    private.start_avahi(settings="deny-interfaces=eth0")
    private.avahi.logged("startup complete")
    add_interface(box, "ap0", "192.168.4.1/24")
    for number, listen in enumerate(["192.168.4.1:7808", f"{box.address}:7809"]):
        box.relay(f"name: r{number}\nadmin: no", listen, f"r{number}").logged("advertised as")
    assert eventually(lambda: discovered(room)) == [f"{box.address}:7809"]
    assert discovered(private) == []


@finders
def test_txt_keys_ignore_case_and_a_value_need_not_be_text(lan, language):
    box, room = lan.hosts(2)
    relay = box.relay(WATCHED, listen="[::]:7900")
    txt = [f"_ID={relay.id.upper()}", "note=caf\udce9"]
    box.start("avahi-publish", "-s", "hall", "_eightway._tcp", 7900, *txt).logged("Established")
    relay.logged(f"{peer(room, language).id}\\) joined")


@finders
@pytest.mark.parametrize("family", ["-4", "-6"])
def test_a_peer_that_starts_before_its_network_finds_the_relay(lan, language, family):
    # Python needs no Avahi, whose own place in the multicast group would help it along.
    box, room = lan.hosts(2) if language == "swift" else (*lan.hosts(1), lan.bare_host())
    relay = box.relay("", listen="[::]:7808")
    room.shell("ip link set eth0 down; ip address flush dev eth0")
    early = peer(room, language, *["--no-host"] * (language == "swift"))
    # It has opened its sockets for discovery.
    eventually(lambda: f"pid={early.process.pid}," in room.shell("ss -aup"))
    address = f"ip address add {room.address}/24 dev eth0" if family == "-4" else ":"
    room.shell(f"{address}; ip link set eth0 up")
    relay.logged(f"{early.id}\\) joined")


def test_a_port_that_was_taken_at_the_start_is_used_once_it_is_free(here):
    script = """import socket, sys
udp, admin = socket.socket(type=socket.SOCK_DGRAM), socket.create_server(("127.0.0.1", 7809))
udp.bind(("127.0.0.1", 7808)), print(flush=True), sys.stdin.read()"""
    squatter = here.start(sys.executable, "-c", script)
    eventually(lambda: squatter.lines)
    relay = here.relay(listen="127.0.0.1:7808")
    relay.logged("(?s)will go over TCP.*no status page")
    squatter.finish()
    relay.logged("can use UDP now")
    assert relay.status["warnings"] == []


@pytest.mark.parametrize("language", ["swift", "python", "javascript"])
def test_a_relay_that_once_refused_is_used_when_the_other_is_lost(here, language):
    def relay(number, service):
        config = f"{WATCHED}web: {{listen: '127.0.0.1:{7100 + number}', tls: false}}\n"
        config += "services: {%s: {open: yes}}"
        started = here.relay(config % service, f"127.0.0.1:{7000 + number}", state=f"r{number}")
        started.logged("join page")
        return started, config

    (first, config), (second, _) = relay(0, "other"), relay(1, "chat")
    form = "ws://127.0.0.1:710%d/ws" if language == "javascript" else "127.0.0.1:700%d"
    mina = peer(here, language, "--relay", form % 0, "--relay", form % 1)
    first.logged("unknown_service")
    second.logged(f"{mina.id}\\) joined")
    first.reload(config % "chat")
    second.signal(signal.SIGKILL)
    first.logged(f"{mina.id}\\) joined")

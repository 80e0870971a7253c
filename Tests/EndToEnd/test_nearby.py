"""Invitations, files, datagrams, certificates, and peers with no daemon."""

import os
import random
import signal
import subprocess
import time

import pytest
from harness import EIGHTWAY, WATCHED, eventually, run


def test_invitations_cross_relays_and_merge_two_sessions(here):
    run("keygen", here.folder / "links.key")
    links = WATCHED + "links: {key_file: links.key, connect: %s}"
    first = here.relay(links % [], state="first")
    relays = [first, here.relay(links % [first.address], state="second")]
    a, b, c, d = (here.peer("--private", "--info", f"n={n}", relay=relays[n % 2]) for n in range(4))
    assert a.event("found", id=b.id)["info"] == {"n": "1"}

    def invite(inviter, invitee, context, answer):
        inviter.event("found", id=invitee.id)
        inviter.send(invite=invitee.id, context=context)
        invitee.send(**{answer: invitee.event("invitation", context=context)["number"]})

    invite(a, b, "no", "decline")
    a.event("not_connected", id=b.id, reason="declined")
    for inviter, invitee in [(a, b), (c, d), (a, d)]:
        invite(inviter, invitee, inviter.id, "accept")
        inviter.event("peer", id=invitee.id)
    eventually(lambda: all(len(peer.roster) == 3 for peer in [a, b, c, d]))
    b.send(text="all four")
    c.event("message", text="all four")
    assert not any(peer.events("left") + peer.events("gap") for peer in [a, b, c, d])
    assert d.finish() == 0 and a.event("lost", id=d.id)


def test_a_file_goes_on_after_a_failover_while_chat_passes(here):
    run("keygen", here.folder / "links.key")
    links = WATCHED + "links: {key_file: links.key, connect: %s}"
    source, inbox = here.folder / "big.bin", here.folder / "inbox"
    source.write_bytes(random.Random(1).randbytes(100_000_000))
    first = here.relay(links % [], state="first")
    sender = here.peer("--relay", first.address, "--relay", "127.0.0.1:7001")
    # Only now, or a sender that had no answer from the first in half a second would start here.
    sender.event("joined")
    second = here.relay(links % [first.address], listen="127.0.0.1:7001", state="second")
    receiver = here.peer("--receive-dir", inbox, relay=second)
    sender.event("peer", id=receiver.id)
    first.signal(signal.SIGSTOP)
    sender.send(file=str(source))
    sender.send(text="meanwhile")
    first.stop_when(
        lambda: receiver.texts == ["meanwhile"] and second.status["totals"]["sent_bytes"] > 1e6
    )
    assert not receiver.events("file")
    first.kill()
    assert receiver.event("file")["path"] == f"{inbox}/big.bin" and sender.finish() == 0
    assert (inbox / "big.bin").read_bytes() == source.read_bytes()


def test_names_stay_in_the_folder_and_overwrite_nothing(here):
    relay, inbox, source = here.relay(), here.folder / "a/b/inbox", here.folder / "note"
    source.write_text("new")
    receiver, sender = here.peer("--receive-dir", inbox, relay=relay), here.peer(relay=relay)
    sender.event("peer", id=receiver.id)
    (inbox / "x").write_text("old")
    (inbox / "link").symlink_to(here.folder / "target")
    names = {"../../x": "x (2)", '{"type": "a"}': "{_type__ _a_}", "..": "file", "link": "link (2)"}
    for name, saved in (names | {".bashrc\n": "bashrc_", "한" * 5000: "한" * 63}).items():
        sender.send(file=str(source), name=name)
        assert receiver.event("file", name=name)["path"] == f"{inbox}/{saved}"
    assert (inbox / "x").read_text() == "old" and len(os.listdir(inbox)) == 8
    assert os.listdir(here.folder / "a") == ["b"] and not (here.folder / "target").exists()


def test_send_says_who_has_the_file_and_why_the_others_do_not(here):
    relay, small, source = here.relay(), here.folder / "small", here.folder / "two.bin"
    source.write_bytes(bytes(2_000_000))
    small.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "none", small], check=True)
    receivers = {
        "ok": ["--receive-dir", here.folder / "ok"],
        "closed": [],
        "full": ["--receive-dir", small],
        "capped": ["--receive-dir", here.folder / "capped", "--max-file-size", "1MB"],
    }
    peers = {
        name: here.peer("--name", name, *flags, relay=relay) for name, flags in receivers.items()
    }
    assert all(peer.id for peer in peers.values())
    recipients = [word for name in receivers for word in ["--to", name]]
    status, output, errors = run("send", "chat", source, "--relay", relay.address, *recipients)
    assert status == 1 and output == f'"ok" has {source}.\n'
    for cause in ["takes no files", "No space left", "no file over 1000000"]:
        assert cause in errors
    assert "No space left" in peers["full"].event("file_failed")["message"]
    assert os.listdir(small) == [] and str(small) not in errors
    subprocess.run(["umount", "--lazy", small], check=True)


def test_a_sender_that_is_stopped_leaves_no_file_behind(here):
    relay, inbox, source = here.relay(), here.folder / "inbox", here.folder / "huge"
    with open(source, "w") as file:
        file.truncate(1 << 40)
    receiver = here.peer("--name", "Jun", "--receive-dir", inbox, relay=relay)
    receiver.event("joined")
    sender = here.start(EIGHTWAY, "send", "chat", source, "--to", "Jun", "--relay", relay.address)
    eventually(lambda: inbox.exists() and os.listdir(inbox))
    sender.signal(signal.SIGINT)
    assert sender.finish() == 1 and receiver.event("file_failed", reason="cancelled")
    assert os.listdir(inbox) == []


@pytest.mark.parametrize("end", ["sender", "receiver"])
def test_both_ends_see_a_file_progress_and_either_can_cancel_it(here, end):
    relay, inbox, source = here.relay(), here.folder / "inbox", here.folder / "huge"
    with open(source, "w") as file:
        file.truncate(1 << 40)
    receiver, sender = here.peer("--receive-dir", inbox, relay=relay), here.peer(relay=relay)
    sender.event("peer", id=receiver.id)
    sender.send(file=str(source))
    for peer, other in [(sender, {"to": receiver.id}), (receiver, {"from": sender.id})]:
        peer.event("file_progress", name="huge", size=1 << 40, **other)
    eventually(lambda: sender.events("file_progress")[-1]["completed"] > 0)
    canceller = sender if end == "sender" else receiver
    receiver.send(cancel="another")
    assert "another" in receiver.event("error")["message"] and not sender.events("file_failed")
    canceller.send(cancel="huge")
    assert all(peer.event("file_failed", reason="cancelled") for peer in [sender, receiver])
    assert os.listdir(inbox) == [] and sender.finish() == (0 if end == "sender" else 1)


def test_unreliable_messages_take_udp_and_fall_back_when_it_is_blocked(lan):
    box, room = lan.bare_host(), lan.bare_host()
    box.relay("discovery: no", listen="[::]:7808")
    # A second address, which is not the one that the relay answers from.
    box.shell("ip address add 10.77.0.99/24 dev eth0")
    sender, reader = (room.peer("--relay", "10.77.0.99") for _ in range(2))
    sender.event("peer", id=reader.id)

    def arrives(text):
        sender.send(text=text, reliable=False)
        return text in reader.texts

    eventually(
        lambda: (
            arrives("udp")
            and '"datagram_deliveries":0' not in box.shell(f"{EIGHTWAY} status --json")
        )
    )
    sender.send(text="x" * 5000, reliable=False)
    reader.event("message", text="x" * 5000)
    box.drop("udp dport 7808")
    eventually(lambda: arrives("tcp"))
    assert not sender.events("disconnected") + reader.events("disconnected")


def test_the_udp_port_speaks_dtls_with_a_cookie_and_answers_with_less_than_it_got(here):
    relay = here.relay()
    command = ["openssl", "s_client", "-dtls1_2", "-connect", relay.address, "-trace"]
    trace = subprocess.run(command, input=b"", capture_output=True, timeout=60).stdout.decode()
    hello, answer = (
        int(part.split("Length=")[1].split()[0])
        for part in [trace[trace.index(name) :] for name in ["ClientHello", "HelloVerifyRequest"]]
    )
    assert answer < hello and trace.index("HelloVerifyRequest") < trace.index("ServerHello,")
    assert "ECDHE-ECDSA-AES" in trace


def test_only_peers_certified_by_the_authority_are_heard_or_told(here):
    script = """
        new='-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
        openssl req -x509 $new -subj /CN=school -keyout ca.key -out ca.pem
        openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=pupil -CA ca.pem -CAkey ca.key \
          -keyout pupil.key -out pupil.pem
        openssl req -x509 $new -subj /CN=pupil -keyout forger.key -out forger.pem
        for name in pupil forger; do
          openssl pkcs12 -export -in $name.pem -inkey $name.key -certfile ca.pem \
            -passout pass:pw -out $name.p12
        done"""
    subprocess.run(["sh", "-ec", script], cwd=here.folder, check=True, capture_output=True)
    relay = here.relay()
    teacher = here.peer("--trust", here.folder / "ca.pem", relay=relay)
    assert "password" in run("peer", "chat", "--certificate", here.folder / "pupil.p12")[2]
    here.prefix = ["env", "EIGHTWAY_CERTIFICATE_PASSWORD=pw"]
    others = [
        here.peer("--certificate", here.folder / "forger.p12", relay=relay),
        here.peer(relay=relay),
    ]
    for other in others:
        other.send(text="let me in")
        other.event("left", id=teacher.id, reason="refused")
    pupil = here.peer("--certificate", here.folder / "pupil.p12", relay=relay)
    teacher.event("peer", id=pupil.id)
    teacher.send(text="answers")
    pupil.event("message", text="answers")
    assert list(teacher.roster) == [pupil.id] and teacher.texts == []
    assert all("answers" not in other.texts for other in others)


def talk(peers, word):
    for number, peer in enumerate(peers):
        peer.send(text=f"{word} {number}")


def assert_heard(peers, words):
    for number, peer in enumerate(peers):
        expected = [
            f"{word} {other}" for other in range(len(peers)) if other != number for word in words
        ]
        eventually(lambda peer=peer, expected=expected: len(peer.texts) >= len(expected))
        assert sorted(peer.texts, key=lambda text: int(text.split()[1])) == expected
        assert not peer.events("gap")


def hosting(hosts, peers):
    """The peers that run a relay on those hosts."""
    sockets = "".join(host.shell("ss -Hltnp") for host in hosts)
    return [peer for peer in peers if f"pid={peer.process.pid}," in sockets]


def sole_host(hosts, peers):
    """Peers that start together may each run a relay at first."""
    return eventually(lambda: len(found := hosting(hosts, peers)) == 1 and found)[0]


def test_twelve_peers_with_no_daemon_meet_outlive_their_host_and_move_to_a_daemon(lan):
    hosts = lan.hosts(3)
    began = time.monotonic()
    peers = [host.peer() for host in hosts * 4]
    eventually(
        lambda: all(sum(not p["away"] for p in peer.roster.values()) == 11 for peer in peers)
    )
    print(f"\ntwelve peers met in {time.monotonic() - began:.2f} s")
    victim = sole_host(hosts, peers)
    peers.remove(victim)
    talk(peers, "before")
    victim.kill()
    began = time.monotonic()
    talk(peers, "after")
    assert_heard(peers, ["before", "after"])
    print(f"all were talking again {time.monotonic() - began:.2f} s after their host was killed")

    daemon = hosts[0].relay("name: hall", listen="[::]:7808")
    talk(peers, "moving")
    daemon.logged(" joined ", 11)
    eventually(lambda: not hosting(hosts, peers))
    assert_heard(peers, ["before", "after", "moving"])


@pytest.mark.parametrize("is_keyed", [False, True])
def test_peers_on_one_machine_need_neither_a_daemon_nor_avahi(here, is_keyed):
    run("keygen", here.folder / "key")
    peers = [here.peer(*["--key-file", here.folder / "key"] * is_keyed) for _ in range(4)]
    eventually(lambda: all(len(peer.roster) == 3 for peer in peers))
    host = sole_host([here], peers)
    host.event("hosting")
    peers.remove(host)
    assert host.finish() == 0
    talk(peers, "after")
    assert_heard(peers, ["after"])


def test_peers_whose_host_is_frozen_carry_on_together_and_it_finds_them_again(here):
    peers = [here.peer() for _ in range(3)]
    eventually(lambda: all(len(peer.roster) == 2 for peer in peers))
    host = sole_host([here], peers)
    first, second = (peer for peer in peers if peer is not host)
    host.signal(signal.SIGSTOP)
    first.send(text="meanwhile")
    second.event("message", text="meanwhile")
    assert first.events("hosting") + second.events("hosting")
    host.signal(signal.SIGCONT)
    host.event("message", text="meanwhile")

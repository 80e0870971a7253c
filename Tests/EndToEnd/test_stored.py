"""What earlier versions wrote and said, in Tests/Stored, must stay good."""

import shutil
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from harness import REPOSITORY, run
from interface import interface
from school import School, refusal, sanctions
from test_conformance import COMMANDS, Site
from test_conformance_keeping import kept, service, write
from wire import RawPeer

STORED = REPOSITORY / "Tests/Stored"
# The ID of identity.pem.
MINA = "2d85936890fedbb8f9c75cc94e1967b3"


def test_its_config_keys_and_identities_still_open():
    status, output, errors = run("check", STORED / "relay.yaml")
    assert status == 0 and "chat-app: 1 key, meshes of 8" in output, errors
    assert run("id", STORED / "relay.key")[1] == "9fec774c8c53c981e4d30112668bd8e8\n"
    assert run("id", STORED / "identity.pem")[1] == MINA + "\n"


def test_the_settings_and_names_of_version_0_2_are_all_still_there(here):
    status, output, errors = run("check", STORED / "relay-0.2.yaml")
    assert (status, errors) == (0, "") and '"chat", "", but no files, for 7d' in output
    assert set((STORED / "interface-0.2.txt").read_text().splitlines()) - interface(here) == set()


def test_its_wire_exchange_still_goes_the_same_way(here):
    """Later versions may add fields to the end of a frame."""
    service = f"services: {{chat: {{key_file: {STORED}/chat.key, patience: 10m}}}}"
    relay = here.relay(f"discovery: no\nlimits: {{handshake_timeout: 5m}}\n{service}")
    key = bytes.fromhex((STORED / "chat.key").read_text()[5:])
    peers = {}
    for number, name in enumerate("ab", 1):
        peers[name] = RawPeer(relay.address)
        peers[name].authenticate(key, ec.derive_private_key(number, ec.SECP256R1()))
    lines = [
        line.split()
        for line in (STORED / "exchange.txt").read_text().splitlines()
        if line[0] != "#"
    ]
    assert len(lines) > 15
    for name, direction, text in lines:
        body = bytes.fromhex(text)
        if direction == "sends":
            peers[name].send(body[0], bytearray(body[1:]))
        else:
            assert peers[name].expect(body[0]).startswith(body[1:]), text
    for peer in peers.values():
        peer.close()


def serve_store(host, language):
    """Starts a box on a copy of store-1, the day after two runs of a box made it."""
    site = Site(host, language)
    site.extra = service("true")
    shutil.copytree(STORED / "store-1", host.folder / "r0/store")
    (library,) = Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1")
    clock = ["FAKETIME=@2026-12-30 12:00:00", "FAKETIME_DONT_FAKE_MONOTONIC=1"]
    # The library sets a variable as it loads, after which Swift cannot find its arguments.
    host.prefix = ["env", f"LD_PRELOAD={library}", *clock, "env"]
    relay = site.relay()
    host.prefix = []
    return site, relay


def keys(reader):
    return [(event["key"], event["text"]) for event in reader.events("state")]


@pytest.mark.release
def test_a_store_of_format_1_opens_whole_and_takes_more(here):
    site, relay = serve_store(here, "swift")
    sharer = site.peer("--history", "--identity", STORED / "identity.pem")
    listed = sharer.event("kept_file", name="handout.txt", size=16, **{"from": MINA})
    sharer.event("receipt", message_id=listed["message_id"], name="Jun")
    assert sharer.finish() == 0
    messages = sharer.events("kept")
    assert [(e["name"], e["topic"], e.get("text") or e["base64"]) for e in messages] == [
        ("민아", "chat", "one"),
        ("민아", "raw", "/wD+"),
        ("민아", "chat", "piece " * 12_000),
        ("Jun", "chat", "two"),
        ("민아", "chat", "three"),
    ]
    assert messages[0]["message_id"] == MINA + "fce1747208f0fb69-1-0"
    assert messages[0]["time"] == 1_798_534_607_549
    assert keys(sharer) == [("colour", "blue"), ("gone", None)]
    other = site.peer("--history", path="chat/other")
    assert other.finish() == 0 and kept(other) == ["elsewhere"]

    write(site.peer(), "four", {"topic": "board", "key": "colour", "text": "green"})
    reader = site.peer("--history", "--last", "2", "--receive-dir", here.folder / "inbox")
    assert reader.finish() == 0 and kept(reader) == ["four"]
    assert keys(reader) == [("gone", None), ("colour", "green")]
    assert (here.folder / "inbox/handout.txt").read_text() == "Bring a pencil.\n"
    assert relay.status["store"]["faults"] == 0


@pytest.mark.release
@pytest.mark.parametrize("language", COMMANDS)
def test_a_cursor_of_format_1_goes_on_from_the_middle_of_that_store(here, language):
    site, _ = serve_store(here, language)
    cursor = shutil.copy(STORED / "cursor-1.txt", here.folder)
    reader = site.peer("--history", "--cursor", cursor)
    assert reader.finish() == 0 and not reader.events("history_gap")
    assert [event.get("text") for event in reader.events("kept")] == ["three"]
    assert keys(reader) == [("gone", None)] and len(reader.events("kept_file")) == 1


def serve_school(host, language):
    """Starts a box with the key of pass-1.txt, on a day before that expires."""
    site = School(host, language)
    (host.folder / "chat.key").write_text(f"ewk1-{bytes(range(32)).hex()}")
    with site.clock("2026-12-30"):
        return site, site.relay()


@pytest.mark.release
@pytest.mark.parametrize("language", COMMANDS)
def test_a_pass_of_format_1_still_joins(here, language):
    site, _ = serve_school(here, language)
    pupil = site.peer(key=STORED / "pass-1.txt", path="chat/7b")
    pupil.event("rights", role="pupil", name="Mina", sessions=["7b", "club-*"])
    site.peer(path="chat/7b").event("peer", id=pupil.id, name="Mina", verified=True)


@pytest.mark.release
def test_sanctions_of_format_1_still_hold(here):
    """They ban pass-1.txt and mute identity.pem in 7b, and a ban on the latter has been lifted."""
    (here.folder / "r0").mkdir()
    shutil.copy(STORED / "sanctions-1.txt", here.folder / "r0/sanctions")
    site, box = serve_school(here, "swift")
    listed = [
        [sanction[field] for field in ["kind", "target", "name", "sessions", "by", "time"]]
        for sanction in sanctions(site.teacher())
    ]
    assert sorted(listed) == [
        ["ban", "0000000000000007", "Mina", "7b", "Ms Park", 1_798_545_471_326],
        ["mute", MINA, "민아", "7b", "Ms Park", 1_798_545_471_350],
    ]
    assert refusal(site.peer(key=STORED / "pass-1.txt", path="chat/7b"))["reason"] == "banned"
    site.peer(key=STORED / "pass-1.txt", path="chat/club-chess").event("joined")
    site.peer("--identity", STORED / "identity.pem", path="chat/7b").event("rights", muted=True)
    assert box.status["access_problems"] == []

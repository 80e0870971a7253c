"""The conformance suite's part on keeping: history, state and shared files in all three clients."""

import base64
import random
import signal
import time

import pytest
from harness import HOSTILE, UNHURRIED, eventually
from test_conformance import COMMANDS, Site, numbers


def service(keep):
    return f"services: {{chat: {{key_file: chat.key, {UNHURRIED}, keep: {keep}}}}}\n"


@pytest.fixture(params=COMMANDS)
def site(request, here):
    site = Site(here, request.param)
    site.extra = service("{topics: [chat, board]}")
    return site


def kept(peer):
    return [event["text"] for event in peer.events("kept")]


def state(peer):
    values = {event["key"]: event["text"] for event in peer.events("state")}
    return {key: text for key, text in values.items() if text is not None}


def write(peer, *lines):
    for line in lines:
        peer.send(**(line if isinstance(line, dict) else {"text": line}))
    assert peer.finish() == 0, peer.events()


def test_a_late_reader_gets_what_is_kept_and_then_follows(site):
    site.relay()
    witness, early = site.swift(), site.peer("--name", HOSTILE)
    early.event("peer", id=witness.id)
    large = base64.b64encode(b"\xff" + random.Random(1).randbytes((4 << 20) - 1)).decode()
    unkept = [{"topic": "other"}, {"to": "mesh"}, {"to": [witness.id]}, {"reliable": False}]
    write(early, "a", *[{"text": "no", **way} for way in unkept], {"base64": large}, "b")

    late = site.peer("--history")
    late.event("caught_up")
    first, second, third = late.events("kept")
    assert (first["text"], second["base64"], third["text"]) == ("a", large, "b")
    assert (first["from"], first["name"], first["topic"]) == (early.id, HOSTILE, "chat")
    assert abs(first["time"] / 1000 - time.time()) < 600
    assert witness.event("message", base64=large)["message_id"] == second["message_id"]

    late.send(text="own")
    witness.event("message", text="own")
    witness.send(text="theirs")
    live = late.event("message", text="theirs")
    assert late.event("kept", text="theirs")["message_id"] == live["message_id"]
    assert late.event("kept", text="own")["from"] == late.id
    assert late.finish() == 0 and len(late.events("caught_up")) == 1


def test_a_cursor_goes_on_in_another_client_on_another_box(site, tmp_path):
    site.relay()
    write(site.peer(), *numbers(0, 50))
    flags = ("--history", "--cursor", tmp_path / "cursor")
    first = site.peer(*flags, "--last", "20")
    assert first.finish() == 0 and kept(first) == numbers(30, 50)

    write(site.swift(), *numbers(50, 60))
    site.relay(1)
    second = site.swift(*flags, relays=(1,))
    second.event("kept", text="59")
    assert second.finish() == 0 and kept(second) == numbers(50, 60)

    write(site.peer(relays=(1,)), "60")
    third = site.peer(*flags, relays=(1,))
    assert third.finish() == 0 and kept(third) == ["60"]

    elsewhere = site.peer(*flags, path="chat/other")
    assert "chat/lobby" in elsewhere.event("error", reason="invalid")["message"]
    assert elsewhere.finish() == 1

    (tmp_path / "cursor").write_text("ewc1-01ff")
    broken = site.peer(*flags)
    assert broken.event("error")["reason"] == "invalid" and broken.finish() == 1


def test_a_writer_and_a_reader_that_fail_over_leave_no_hole_and_no_repeat(site):
    first = site.relay()
    writer, reader = site.peer(relays=(0, 1)), site.peer("--history", relays=(0, 1))
    writer.event("peer", id=reader.id)
    second = site.relay(1)
    second.logged("linked to")
    # A recipient that is frozen keeps everything unconfirmed, so all of it is sent to both boxes.
    frozen = site.swift(relays=(1,))
    writer.event("peer", id=frozen.id)
    frozen.signal(signal.SIGSTOP)
    for text in numbers(0, 200):
        writer.send(text=text)
    reader.event("kept", text="199")
    eventually(lambda: second.status["store"]["services"][0]["messages"] == 200)
    first.kill()
    frozen.signal(signal.SIGCONT)
    write(writer, *numbers(200, 400))
    reader.event("kept", text="399")
    fresh = site.peer("--history", relays=(1,))
    assert fresh.finish() == 0 and kept(fresh) == kept(reader) == numbers(0, 400)


def test_a_reader_outlasts_a_relay_that_keeps_nothing(site):
    box = site.relay()
    site.extra, keeping = service("false"), site.extra
    reader = site.peer("--history", relays=(0, 1))
    reader.event("caught_up")
    spare = site.relay(1)
    box.kill()
    reader.event("reconnected")
    site.extra = keeping
    site.relay()
    spare.kill()
    write(site.swift(), "back")
    reader.event("kept", text="back")
    assert reader.finish() == 0


def test_a_shared_file_that_cannot_be_saved_fails_the_run(site, tmp_path):
    site.relay()
    (tmp_path / "handout").write_text("the right bytes")
    write(site.swift(), {"share": str(tmp_path / "handout")})
    (stored,) = tmp_path.glob("r0/store/files/*")
    stored.write_text("the wrong bytes")
    reader = site.peer("--history", "--receive-dir", tmp_path / "inbox")
    assert reader.event("file_failed")["reason"] == "damaged" and reader.finish() == 1


def test_keys_replace_and_remove_and_a_write_after_seeing_another_wins(site):
    site.relay()
    ours, theirs = site.pair("--history")
    for turn in range(20):
        writer, reader = (ours, theirs) if turn % 2 else (theirs, ours)
        # A burst takes its versions ahead of the clock.
        for count in range(50):
            writer.send(topic="board", key="키", text=f"{turn}.{count}")
        reader.event("message", text=f"{turn}.49")
    theirs.send(topic="board", key="gone", text="soon")
    ours.event("state", key="gone", text="soon", **{"from": theirs.id})
    ours.send(topic="board", key="gone", remove=True)
    ours.send(topic="board", key="", text="")
    assert theirs.event("state", key="gone", text=None)["from"] == ours.id
    assert ours.finish() == 0
    late = site.peer("--history", "--last", "0")
    assert late.finish() == 0 and state(late) == {"키": "19.49", "": ""} and not kept(late)


@pytest.mark.parametrize(
    "line",
    [
        {"key": "k"},
        {"key": "k", "text": "v", "remove": True},
        {"key": "k", "text": "v", "to": "mesh"},
        {"key": "k", "text": "v", "reliable": False},
        {"remove": True},
        {"key": "k" * 256, "text": "v"},
    ],
)
def test_a_malformed_write_to_a_key_is_refused_and_the_rest_go_on(site, line):
    site.relay()
    peer = site.peer("--history")
    peer.send(**line)
    peer.send(text="next")
    peer.event("kept", text="next")
    assert peer.event("error")["reason"] in ("invalid", "too_large")
    assert peer.finish() == 1 and not peer.events("state")


def test_what_a_box_does_not_keep_is_said_with_the_cause(site, tmp_path):
    site.extra = service("{topics: [chat], files: false}")
    relay = site.relay()
    (tmp_path / "note").write_text("note")
    peer = site.peer()
    peer.send(topic="board", key="k", text="v")
    peer.send(share=str(tmp_path / "note"))
    assert '"board"' in peer.event("not_kept", count=1, reason="not_kept")["message"]
    assert "keep.files" in peer.event("file_failed", reason="not_kept", to=None)["message"]
    assert peer.finish() == 1

    relay.reload(relay.path.read_text().split("\n", 1)[1].replace(site.extra, service("false")))
    reader = site.peer("--history")
    assert "does not keep chat" in reader.event("error", reason="not_kept")["message"]
    assert reader.finish() == 1


@pytest.mark.parametrize("size", [0, 5_000_001])
def test_a_shared_file_reaches_late_readers_on_any_box_and_its_sender_is_told(site, tmp_path, size):
    site.relay()
    content = random.Random(2).randbytes(size)
    (tmp_path / "handout").write_bytes(content)
    sharer = site.peer()
    sharer.send(share=str(tmp_path / "handout"), name="../" + HOSTILE)
    shared = sharer.event("shared", name="../" + HOSTILE)["message_id"]

    site.relay(1)
    for start, folder in [(site.peer, "ours"), (site.swift, "theirs")]:
        reader = start("--history", "--receive-dir", tmp_path / folder, relays=(1,))
        listed = reader.event("kept_file", message_id=shared, size=size, name="../" + HOSTILE)
        assert listed["from"] == sharer.id
        assert reader.event("file", message_id=shared)["from"] == sharer.id
        assert [path.read_bytes() for path in (tmp_path / folder).iterdir()] == [content]
        sharer.event("receipt", message_id=shared, **{"from": reader.id})
        assert reader.finish() == 0 and not reader.events("receipt")
    assert sharer.finish() == 0 and len(sharer.events("receipt")) == 2


def test_a_share_and_a_fetch_go_on_after_their_box_is_killed(site, tmp_path):
    relay = site.relay()
    content = random.Random(3).randbytes(30_000_000)
    (tmp_path / "video").write_bytes(content)

    def restart_once_begun(pattern):
        relay.stop_when(lambda: sum(f.stat().st_size for f in tmp_path.glob(pattern)) > 100_000)
        relay.kill()
        return site.relay()

    sharer = site.peer()
    sharer.event("joined")
    relay.signal(signal.SIGSTOP)
    sharer.send(share=str(tmp_path / "video"))
    relay = restart_once_begun("r0/store/files/*")
    sharer.event("shared")

    reader = site.peer("--history", "--receive-dir", tmp_path / "inbox")
    relay = restart_once_begun("inbox/.*")
    reader.event("file")
    assert reader.finish() == 0 and len(reader.events("kept_file")) == 1
    assert [path.read_bytes() == content for path in (tmp_path / "inbox").iterdir()] == [True]


def test_a_reader_whose_cursor_has_expired_is_told_of_the_gap(site, tmp_path):
    site.extra = service("{size: 1MB}")
    site.relay()
    flags = ("--history", "--cursor", tmp_path / "cursor")
    write(site.swift(), "first")
    assert site.peer(*flags).finish() == 0
    write(site.swift(), *[f"{number} " + "x" * 50_000 for number in range(40)])
    old, new = site.peer(*flags), site.peer("--history")
    assert old.finish() == new.finish() == 0
    kinds = [event["event"] for event in old.events() if event["event"] in ("kept", "history_gap")]
    assert kinds == ["history_gap"] + ["kept"] * len(kept(new)) and not new.events("history_gap")
    assert kept(old) == kept(new) and 15 < len(kept(new)) < 20 and kept(new)[-1].startswith("39 ")

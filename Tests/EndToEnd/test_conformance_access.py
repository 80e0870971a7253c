"""The conformance suite's part on access: passes, rights and moderation in all three clients."""

import itertools
import random
import time

import pytest
from harness import HOSTILE, eventually
from raw_member import batch
from school import RATE, School, act, refusal, sanctions
from test_conformance import COMMANDS, numbers
from test_conformance_keeping import kept, write
from test_links import meet

HANDOUT = random.Random(1).randbytes(300_000)


@pytest.fixture(params=COMMANDS)
def site(request, here):
    (here.folder / "handout").write_bytes(HANDOUT)
    return School(here, request.param)


@pytest.fixture(params=["by it", "to it"])
def languages(request, site):
    """Those of the moderator and of the pupil."""
    if (site.language, request.param) == ("swift", "to it"):
        return "python", "javascript"
    return (site.language, "swift") if request.param == "by it" else ("swift", site.language)


def test_a_pass_joins_with_its_rights_and_others_see_its_role_and_name(site):
    site.relay()
    named = site.enter(site.issue("pupil", HOSTILE, ["lobby", "club-*"]), "--name", "Ms Park")
    unnamed, operator = site.enter(site.issue("member"), "--name", "Jun"), site.peer("--history")
    assert named.event("rights") == {
        "event": "rights",
        "session": "lobby",
        "role": "pupil",
        "name": HOSTILE,
        "sessions": ["lobby", "club-*"],
        "topics": ["chat"],
        "messages_per_second": RATE,
        "bytes_per_second": 2_000_000,
        "files": True,
        "private": False,
        "moderate": False,
        "muted": False,
    }
    unnamed.event("rights", role="member", name=None, topics=None, messages_per_second=None)
    meet(named, unnamed, operator)
    assert named.event("peer", id=operator.id, role=None, verified=False)

    for peer, who in [
        (named, {"name": HOSTILE, "role": "pupil", "verified": True}),
        (unnamed, {"name": "Jun", "role": "member", "verified": False}),
    ]:
        peer.send(text="hello")
        peer.send(key=peer.id, text="here")
        peer.send(share=str(site.folder / "handout"))
        for kind in ["peer", "message", "kept", "state"]:
            operator.event(kind, **who)
        operator.event("kept_file", **who | {"name": "handout", "from": peer.id})
    assert not operator.events("rights")


def test_a_pass_opens_only_its_own_sessions_and_only_when_whole(site):
    site.relay()
    held = site.issue("pupil", "Mina", ["7b", "club-*"])
    club, staff, private = (
        site.enter(held, path="chat/club-chess"),
        site.enter(held, path="chat/staff"),
        site.enter(held, "--private"),
    )
    club.event("joined", session="club-chess")
    error = refusal(staff)
    assert error["reason"] == "forbidden" and 'not for "staff"' in error["message"]
    assert refusal(private)["reason"] == "forbidden"

    (site.folder / "cut.pass").write_text(held.text[:-1])
    cut = site.peer(key="cut.pass")
    assert cut.finish() != 0
    said = cut.log + b"".join(cut.lines).decode()
    assert "whole pass" in said and held.secret.hex()[:16] not in said


def test_a_forbidden_call_fails_in_the_client_and_the_run_goes_on(site):
    box = site.relay()
    teacher, guest = site.teacher(), site.enter(site.issue("guest", "Jun"))
    meet(teacher, guest)
    calls = [{"text": "no"}, {"text": "no", "reliable": False}, {"key": "k", "text": "no"}]
    calls += [{"key": "k", "remove": True}, {"kick": teacher.id}, {"sanctions": True}]
    for line in calls + [{way: str(site.folder / "handout")} for way in ["file", "share"]]:
        guest.send(**line)
    teacher.send(text="listen")
    guest.event("message", text="listen")
    assert guest.finish() == 1
    assert [e["reason"] for e in guest.events("error")] == ["forbidden"] * len(calls)
    assert [e["reason"] for e in guest.events("file_failed")] == ["forbidden"] * 2
    teacher.event("left", id=guest.id, reason="left")
    assert not teacher.texts and box.status["drops"]["forbidden"] == 0
    assert not box.status["refusals"].get("forbidden")


def test_a_reload_changes_the_rights_of_those_who_are_seated(site):
    box = site.relay()
    teacher, pupil = site.teacher(), site.enter(site.issue("pupil", "Mina"))
    meet(teacher, pupil)
    site.reload(box, pupil="{topics: [quiz], files: false}")
    pupil.event("rights", topics=["quiz"], files=False, messages_per_second=None)
    pupil.send(text="no")
    pupil.send(text="yes", topic="quiz")
    teacher.event("message", text="yes")
    assert pupil.event("error")["reason"] == "forbidden" and teacher.texts == ["yes"]
    assert not pupil.events("disconnected") and len(teacher.events("rights")) == 1


def test_a_rate_slows_reliable_messages_and_loses_none(site):
    site.relay()
    teacher, pupil = site.teacher(), site.enter(site.issue("pupil", "Mina"))
    meet(teacher, pupil)
    texts, start = numbers(0, 3 * RATE), time.monotonic()
    write(pupil, *texts)
    teacher.event("message", text=texts[-1])
    # A second's worth goes at once, and a fifth of a second's in the last batch.
    assert time.monotonic() - start > 1.75
    assert teacher.texts == texts and not pupil.events("disconnected")


def test_each_act_of_moderation_reaches_a_pupil_on_another_box(site, languages):
    near, far = site.boxes()
    held = site.issue("pupil", "Mina")

    def enter():
        return site.enter(held, box=1, language=languages[1])

    def listed():
        fields = ["kind", "target", "name", "sessions", "by"]
        return [[sanction[field] for field in fields] for sanction in sanctions(teacher)]

    teacher, pupil = site.teacher(language=languages[0]), enter()
    meet(teacher, pupil)
    act(teacher, "move", pupil.id, mesh="red")
    pupil.event("moved", mesh="red")
    teacher.event("peer", id=pupil.id, mesh="red")

    act(teacher, "mute", pupil.id)
    pupil.event("rights", muted=True, topics=[], files=False)
    pupil.send(text="muted")
    assert "muted" in pupil.event("error", reason="forbidden")["message"]
    assert listed() == [["mute", held.id, "Mina", "*", "Ms Park"]]
    act(teacher, "unmute", pupil.id)
    eventually(lambda: not pupil.events("rights")[-1]["muted"])
    pupil.send(text="heard")
    teacher.event("message", text="heard")
    assert teacher.texts == ["heard"] and listed() == []

    act(teacher, "kick", pupil.id)
    assert "Ms Park" in pupil.event("error", reason="kicked")["message"] and pupil.finish() == 1
    teacher.event("left", id=pupil.id, reason="kicked")

    pupil = enter()
    meet(teacher, pupil)
    act(teacher, "ban", pupil.id)
    teacher.event("left", id=pupil.id, reason="banned")
    assert refusal(pupil)["reason"] == refusal(enter())["reason"] == "banned"
    assert listed() == [["ban", held.id, "Mina", "*", "Ms Park"]]
    act(teacher, "unban", held.id)
    far.logged('unbanned "Mina"')
    meet(teacher, enter())

    for deed in ["moved", "muted", "unmuted", "kicked", "banned", "unbanned"]:
        near.logged(rf'"Ms Park" \(pass \w+\) {deed} "Mina"')
    teacher.send(kick="0" * 32)
    assert teacher.event("error")["reason"] == "unknown_peer" and teacher.finish() == 1


def test_a_muted_pupil_is_still_sent_a_file(site):
    site.relay()
    teacher = site.teacher()
    pupil = site.enter(
        site.issue("pupil", "Mina"), "--history", "--receive-dir", site.folder / "in"
    )
    meet(teacher, pupil)
    act(teacher, "mute", pupil.id)
    pupil.event("rights", muted=True)
    teacher.send(file=str(site.folder / "handout"), name="sent")
    teacher.send(share=str(site.folder / "handout"), name="shared")
    teacher.event("file_sent", to=pupil.id)
    teacher.event("receipt", **{"from": pupil.id})
    assert pupil.finish() == 0
    assert [path.read_bytes() for path in (site.folder / "in").iterdir()] == [HANDOUT] * 2


def test_what_is_forgotten_is_gone_from_both_boxes_and_followers_are_told(site):
    site.boxes()
    teacher = site.teacher(language=site.language)
    followers = [site.peer("--history", relays=(box,)) for box in (0, 1)]
    with site.intruder(site.issue("pupil", "Mina")) as pupil:
        pupil.join()
        pupil.post(batch("chat", "before", "rude", "after"))
    teacher.send(share=str(site.folder / "handout"))
    for follower in followers:
        message, file = follower.event("kept", text="rude"), follower.event("kept_file")
    eventually(lambda: len(list(site.folder.glob("r?/store/files/*"))) == 2)

    for gone in [message["message_id"], file["message_id"]]:
        act(teacher, "forget", gone)
        for follower in followers:
            follower.event("forgotten", message_id=gone, name="Ms Park", **{"from": teacher.id})
    for reader in [site.peer("--history", relays=(box,)) for box in (0, 1)]:
        assert reader.finish() == 0 and not reader.events("kept_file")
        assert kept(reader) == ["before", "after"]
        ids = [event["message_id"] for event in reader.events("kept")]
        assert ids == [message["message_id"][:-1] + place for place in "02"]
    eventually(lambda: not list(site.folder.glob("r?/store/files/*")))


def test_it_brings_every_client_into_a_private_session_across_boxes(site):
    site.boxes()
    host = site.enter(site.issue("member", "Host"), "--private")
    guests = [
        site.enter(site.issue("member", language), "--private", box=1, language=language)
        for language in COMMANDS
    ]
    for guest in guests:
        host.event("found", id=guest.id)
        host.send(invite=guest.id)
        guest.send(accept=guest.event("invitation")["number"])
        meet(host, guest)
    meet(host, *guests)
    for peer in [host, *guests]:
        peer.send(text=peer.id)
    for reader, sender in itertools.permutations([host, *guests], 2):
        reader.event("message", text=sender.id, role="member", verified=True)

"""Passes at the relay, against a client that ignores its rights, and on the command line."""

import contextlib
import html
import io
import os
import pty
import re
import subprocess
import threading
import time

import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from harness import EIGHTWAY, HOSTILE, TIMEOUT, Process, eventually, run
from raw_member import (
    CLOSE,
    DELIVER,
    ENDED,
    LEAVE,
    MERGE,
    SEND,
    SLICE,
    RawReader,
    batch,
    read_bytes,
    read_failure,
    read_uint,
)
from school import RATE, School, act, read_key, refusal, sanctions, set_clock
from test_conformance import COMMANDS, numbers
from test_conformance_keeping import kept
from test_links import meet
from wire import Pass, encode, frame

DATAGRAMS, PROBE, NOTE, SHARE, MODERATE = 0x06, 0x07, 0x30, 0x35, 0x37
WELCOME, FORBIDDEN, FINISHED = 0x42, 0x68, 0x74
SIGNALS, PIECES = 1, 2
INVITE, OPEN, DATA, END, ABORT = 1, 4, 5, 6, 7
BRIDGE = "bridges: [{from: chat/lobby, to: chat/staff, topics: [chat, announce]}]"


@pytest.fixture
def site(here):
    return School(here)


def turned_away(box, held, **options):
    """The reason and the message with which the box ends the handshake."""
    with RawReader(box.address) as raw:
        raw.prove(held.secret, claims=held.claims, **options)
        return read_failure(io.BytesIO(raw.expect(CLOSE)))


def try_joining(site, held, session="lobby", life=None, **options):
    """The reason why a new connection gets no seat, or None if it gets one."""
    with site.intruder(held, **options) as raw:
        return raw.join(session, life)


def signals(*lists, topic=""):
    return batch(topic, *(bytes(encode(*fields)) for fields in lists), kind=SIGNALS)


def heard(raw):
    """The next batch that is delivered to it."""
    body = raw.read_to(DELIVER)
    _lane, _number = read_uint(body), read_uint(body)
    return read_bytes(body)


# Rights


def live(raw, topic):
    raw.post(batch(topic, "one", "two"))


def unreliably(raw, topic):
    raw.send(SEND, raw.slot, 0, 0, batch(topic, "one", "two"))


def as_slices(raw, topic):
    whole = batch(topic, "one", "two")
    for start, end in [(0, 3), (3, len(whole))]:
        raw.send(SLICE, raw.slot, 0, start, len(whole), whole[start:end])


def as_pieces(raw, topic):
    for offset, part in [(0, "one"), (3, "two")]:
        raw.post(batch(topic, bytes(encode(offset, 6, part)), kind=PIECES))


def as_state(raw, topic):
    for key in ["one", "two"]:
        raw.send(NOTE, raw.slot, 1, key, 1)
        raw.post(batch(topic, "value"))


def as_receipts(raw, topic):
    for text in ["one", "two"]:
        raw.send(NOTE, raw.slot, 3, "", 0)
        raw.post(batch(topic, text))


@pytest.mark.parametrize("route", [live, unreliably, as_slices, as_pieces, as_state, as_receipts])
def test_a_forbidden_topic_is_dropped_and_counted_on_every_route(site, route):
    site.configure(extra=BRIDGE)
    box = site.relay()
    classmate, bridged = site.peer("--history"), site.peer(path="chat/staff")
    with site.intruder(site.issue("pupil", "Mina")) as raw:
        raw.join()
        raw.track(classmate.id)
        raw.track(bridged.id)
        route(raw, "announce")
        raw.post(batch("chat", "allowed"))
        assert box.status["drops"]["forbidden"] == 2
        assert bool(raw.frames[FORBIDDEN]) == (route not in (unreliably, as_slices))
    for witness in [classmate, bridged]:
        witness.event("message", text="allowed")
        assert witness.texts == ["allowed"] and not witness.events("gap")
    classmate.event("kept", text="allowed")
    assert kept(classmate) == ["allowed"] and not classmate.events("state")


def test_a_forbidden_topic_in_a_datagram_is_dropped_and_counted(site, here):
    box, witness, token = site.relay(), site.peer(), os.urandom(32)
    with site.intruder(site.issue("pupil", "Mina")) as raw:
        raw.join()
        raw.track(witness.id)
        raw.send(DATAGRAMS, token)
        raw.sync()
        dtls = here.start("openssl", "s_client", "-dtls1_2", "-quiet", "-connect", box.address)
        sends = [frame(SEND, 1, 1, 0, batch(topic, topic)) for topic in ["announce", "chat"]]

        def has_arrived():
            dtls.write(frame(PROBE, token, 0) + b"".join(sends))
            return witness.texts

        eventually(has_arrived)
        dtls.kill()
        raw.post(batch("chat", "last"))
    witness.event("message", text="last")
    assert set(witness.texts) == {"chat", "last"} and box.status["drops"]["forbidden"] > 0


@pytest.mark.parametrize(
    "role, size", [("pupil", 0), ("guest", 0), ("guest", 6)], ids=["topic", "stream", "file"]
)
def test_a_forbidden_stream_or_file_arrives_as_an_abort(site, role, size):
    box = site.relay()
    with site.intruder(site.issue(role)) as raw, site.intruder(site.issue("member")) as witness:
        witness.join()
        raw.join()
        raw.track(witness.id)
        raw.number += 1
        raw.send(SEND, 1, 1, 1, 1, 0, signals([OPEN, 9, size, "rude"]))
        assert heard(witness) == signals([ABORT, 9, "forbidden", ""])
        assert box.status["drops"]["forbidden"] == 1
        if role == "guest":
            raw.send(SEND, 1, 2, 1, 1, 0, signals([DATA, 9, bytearray(b"rude!")], [END, 9, b""]))
            assert heard(witness) == signals(*[[ABORT, 9, "forbidden", ""]] * 2)
            assert box.status["drops"]["forbidden"] == 3


def test_a_box_refuses_a_share_and_an_act_of_moderation_that_the_role_lacks(site):
    site.relay()
    teacher = site.teacher("--history")
    with site.intruder(site.issue("guest")) as raw:
        raw.join()
        raw.send(SHARE, 1, raw.slot, bytearray(8), 4, bytes(32), "rude")
        raw.send(MODERATE, 2, raw.slot, 2, teacher.id, "")
        for _ in range(2):
            body = raw.read_to(FINISHED)
            assert read_uint(body) in (1, 2) and read_failure(body)[0] == "forbidden"
    assert sanctions(teacher) == [] and not teacher.events("kept_file")


def test_signals_with_a_topic_do_not_cross_a_bridge_that_carries_it(site):
    site.configure(extra=BRIDGE)
    box = site.relay()
    staff = site.issue("member", sessions=["staff"])
    with site.intruder(site.issue("pupil")) as raw, site.intruder(staff) as witness:
        witness.join("staff")
        raw.join()
        raw.track(witness.id)
        raw.send(SEND, 1, 1, 1, 1, 0, signals([OPEN, 9, 6, "rude"], topic="chat"))
        raw.send(SEND, 1, 2, 0, batch("chat", "allowed"))
        assert heard(witness) == batch("chat", "allowed")
    assert box.status["drops"]["forbidden"] == 1


def test_a_flood_in_one_batch_is_shed_if_unreliable_and_otherwise_slowed(site):
    box, witness = site.relay(), site.peer()
    texts = numbers(0, 4 * RATE)
    with site.intruder(site.issue("pupil", "Mina")) as raw:
        raw.join()
        raw.track(witness.id)
        start = time.monotonic()
        raw.send(SEND, raw.slot, 0, 0, batch("chat", *["shed"] * 1000))
        raw.post(batch("chat", *texts))
        # The relay allows two seconds' worth at once.
        assert time.monotonic() - start > 1.5
    witness.event("message", text=texts[-1])
    assert witness.texts == texts and box.status["drops"]["over_rate"] == 1000


# Admission


def test_edited_claims_are_refused_and_the_name_on_a_pass_is_the_one_shown(site):
    box, held = site.relay(), site.issue("pupil", "Mina", ["7b"])
    for old, new in [("7b", "staff"), ("7b", "*"), ("pupil", "teacher"), ("Mina", "Ms Park")]:
        assert turned_away(box, held.edited(old, new))[0] == "bad_key"
    for claims in [b"", held.claims[:-1], held.claims + b"\0"]:
        assert turned_away(box, held._replace(claims=claims))[0] == "bad_key"

    witness = site.peer(path="chat/7b")
    with site.intruder(held, name="Ms Park") as raw:
        for session in ["staff", "lobby", "*private", "*advertising", "*browsing"]:
            assert raw.join(session) == "forbidden"
        assert raw.join("7b") is None
        witness.event("peer", id=raw.id, name="Mina", role="pupil", verified=True)


def test_a_pass_opens_no_link_even_if_it_was_made_with_the_link_key(site):
    box, key = site.relay(), read_key(site.folder / "links.key")
    held = Pass.make(key, "teacher", ["*"], service="link")
    for claims in [held.claims, b""]:
        assert turned_away(box, held._replace(claims=claims), is_link=True)[0] == "bad_key"
    with RawReader(box.address) as relay:
        relay.prove(key, is_link=True)
        relay.expect(WELCOME)

    (site.folder / "links.key").write_text(held.text)
    status, output, errors = run("check", box.path)
    assert status == 1 and "pass" in errors and held.secret.hex() not in output + errors


def test_a_pass_for_another_service_is_refused_though_the_key_is_the_same(site):
    reason, message = turned_away(site.relay(), site.issue("pupil", service="quiz"))
    assert (reason, message) == ("forbidden", "the pass is for quiz, and not for chat")


@pytest.mark.parametrize(
    "change, reason, cause",
    [
        ({"pupil": None}, "forbidden", "has the role pupil, which chat does not have"),
        ({"key_file": "new.key"}, "bad_key", "was not made with a key that the relay has"),
    ],
    ids=["a removed role", "a rotated key"],
)
def test_a_reload_that_voids_a_pass_drops_its_holder_and_keeps_it_out(site, change, reason, cause):
    run("keygen", site.folder / "new.key")
    site.configure(key_file="[chat.key, new.key]")
    box, held = site.relay(), site.issue("pupil", "Mina")
    witness = site.enter(Pass.make(read_key(site.folder / "new.key"), "teacher"))
    with site.intruder(held) as raw:
        raw.join()
        witness.event("peer", id=raw.id)
        site.reload(box, **{"key_file": "[chat.key, new.key]"} | change)
        for said in [read_failure(raw.read_to(CLOSE)), turned_away(box, held)]:
            assert said[0] == reason and cause in said[1]
    witness.event("left", id=raw.id, reason=reason)


@pytest.mark.release
def test_a_pass_that_expires_while_connected_is_dropped_and_stays_out(site):
    with site.clock("2030-01-01") as clock:
        box = site.relay()
    held, witness = site.issue("pupil", "Mina", expires=1_900_000_000), site.peer()
    pupils = [site.enter(held, language=language) for language in COMMANDS]
    meet(witness, *pupils)
    set_clock(clock, "2030-06-01")
    for pupil in pupils:
        assert refusal(pupil)["reason"] == "expired"
        witness.event("left", id=pupil.id, reason="expired")
    reason, message = turned_away(box, held)
    assert reason == "expired" and re.search("at 2030-03-17.*clock says 2030-06-01", message)


@pytest.mark.release
def test_a_box_whose_clock_says_1970_says_so_until_it_is_set(site):
    with site.clock("1970-01-02") as clock:
        box = site.relay()
    assert try_joining(site, site.issue("pupil", expires=1_900_000_000)) is None
    problem = "the box's clock says 1970-01-02"
    box.logged(problem)
    assert [text.startswith(problem) for text in box.status["access_problems"]] == [True]
    assert problem in run("status", "--admin", box.admin)[1]
    set_clock(clock, "2030-01-01")
    eventually(lambda: box.status["access_problems"] == [])


def test_a_kicked_life_stays_out_and_a_fresh_one_gets_in_until_a_ban(site):
    site.boxes()
    held, identity = site.issue("pupil", "Mina"), ec.generate_private_key(ec.SECP256R1())
    teacher = site.teacher(box=1)
    with site.intruder(held, identity=identity) as raw:
        raw.join()
        teacher.event("peer", id=raw.id)
        act(teacher, "kick", raw.id)
        teacher.event("left", id=raw.id, reason="kicked")
        assert raw.join(life=raw.life) == "kicked"
    for box in (0, 1):
        assert try_joining(site, held, life=raw.life, box=box, identity=identity) == "kicked"
    with site.intruder(held, identity=identity) as fresh:
        assert fresh.join() is None
        act(teacher, "ban", raw.id)
        assert b"banned" in fresh.read_to(ENDED).read()
    for box in (0, 1):
        assert try_joining(site, held, box=box, identity=identity) == "banned"
        assert try_joining(site, held, box=box) == "banned"


@pytest.mark.parametrize("language", COMMANDS)
def test_an_invitation_admits_only_its_guest_and_only_once(site, language):
    site.relay()
    held = site.issue("member")
    host, last = site.enter(held, "--private", language=language), site.enter(held, "--private")

    def knock(raw):
        raw.join("*private")
        raw.send(MERGE, raw.slot, 1, way_in)
        raw.sync()

    with site.intruder(held) as guest, site.intruder(held) as thief:
        guest.join("*advertising")
        host.event("found", id=guest.id)
        host.send(invite=guest.id)
        body = io.BytesIO(heard(guest)[2:])
        invitation = io.BytesIO(read_bytes(body))
        assert read_uint(invitation) == INVITE and read_uint(invitation) >= 0
        way_in = bytearray.fromhex(host.id) + invitation.read(8)

        knock(thief)
        knock(guest)
        host.event("peer", id=guest.id)
        guest.send(LEAVE, guest.slot)
        host.event("left", id=guest.id)
        knock(guest)
        knock(thief)

        # The host has had those knocks before that of the last.
        host.event("found", id=last.id)
        host.send(invite=last.id)
        last.send(accept=last.event("invitation")["number"])
        meet(host, last)
        assert host.roster.keys() == {last.id}
        assert thief.id not in [event["id"] for event in host.events("peer")]


# What the operator sees


def test_the_status_lists_recent_refusals_and_nothing_shows_a_secret(site):
    box, held = site.relay(), site.issue("pupil", HOSTILE, ["7b"])
    before = int(time.time() * 1000)
    for _ in range(3):
        turned_away(box, held.edited("pupil", "teacher"))
    assert try_joining(site, held, "staff") == "forbidden"
    # The box also refuses its own dial, since it is in its own list of links.
    wrong_session, forged = (e for e in box.status["recent_refusals"] if e["reason"] != "invalid")
    assert (forged["reason"], forged["count"]) == ("bad_key", 3)
    assert (wrong_session["reason"], wrong_session["count"]) == ("forbidden", 1)
    assert held.id in wrong_session["message"] and 'not for "staff"' in wrong_session["message"]
    for entry in [forged, wrong_session]:
        assert entry["time"] >= before and re.fullmatch(r"127\.0\.0\.1:\d+", entry["address"])

    teacher, pupil = site.teacher(path="chat/7b"), site.enter(held, path="chat/7b")
    meet(teacher, pupil)
    act(teacher, "mute", pupil.id)
    # A pass that is pasted where its ID should be.
    for action in ["ban", "forget"]:
        teacher.send(**{action: held.text})
    eventually(lambda: len(teacher.events("error")) == 2)
    table = run("status", "--admin", box.admin)[1]
    assert f"pupil {held.id}" in table and 'not for "staff"' in table and "\x1b" not in table
    shown = [table, box.log, box.get("/status.json")[1], box.get("/metrics")[1]]
    shown += [peer.log + b"".join(peer.lines).decode() for peer in (teacher, pupil)]
    shown += [(site.folder / "r0/sanctions").read_text()]
    secrets = [*site.folder.glob("*.pass"), *site.folder.glob("*.key")]
    assert len(secrets) == 4
    for path in secrets:
        assert not [text for text in shown if path.read_text().strip()[-64:][:16] in text]


def test_check_says_who_may_do_what(site):
    status, output, _ = run("check", config(site))
    assert status == 0
    for sentence in [
        "teacher may send on any topic; may send files and use private sessions and moderate",
        'pupil may send on "chat", up to 20 messages and 1953 KiB a second; may send files;',
        "guest may send on no topic; may use private sessions; may not send files or moderate",
        "whoever has the key itself may do all but moderate",
    ]:
        assert f"chat: {sentence}" in output


@pytest.mark.parametrize(
    "service, hint",
    [
        ("open: yes, roles: {pupil: {}}", "needs a key_file"),
        ("key_file: chat.key, roles: {pupil: {topic: [chat]}}", "did you mean topics?"),
        ("key_file: chat.key, roles: {pupil: {messages_per_second: 0}}", "use `topics: []`"),
    ],
)
def test_check_explains_a_mistake_in_roles(site, service, hint):
    site.extra = f"services: {{chat: {{{service}}}}}"
    status, _, errors = run("check", config(site))
    assert status == 1 and hint in errors


# The file of bans and mutes


def test_a_damaged_file_of_bans_is_set_aside_and_a_linked_box_restores_them(site):
    near, far = site.boxes()
    held, path = site.issue("pupil", "Mina"), site.folder / "r1/sanctions"
    act(site.teacher(box=1), "ban", held.id)
    near.logged("banned")
    far.kill()
    damaged = path.read_text()[:-10]
    path.write_text(damaged)
    far = site.relay(1)
    (problem,) = far.status["access_problems"]
    assert "was damaged" in problem and problem in far.log
    assert [aside.read_text() for aside in path.parent.glob("sanctions.damaged*")] == [damaged]
    far.logged(f"banned .*{held.id}")
    assert try_joining(site, held, box=1) == "banned"


def test_a_file_of_bans_of_a_later_format_stops_the_box_and_is_left_alone(site):
    (site.folder / "state").mkdir()
    (site.folder / "state/sanctions").write_text("ews2-00\n")
    status, _, errors = run("serve", "--config", config(site), "--listen", "127.0.0.1:0")
    assert status == 1 and "state/sanctions" in errors and "later version" in errors
    assert (site.folder / "state/sanctions").read_text() == "ews2-00\n"


def test_a_ban_that_cannot_be_saved_holds_and_is_saved_with_the_next(site):
    box, held, path = site.relay(), site.issue("pupil", "Mina"), site.folder / "r0/sanctions"
    # Permissions would not stop root.
    path.mkdir()
    teacher = site.teacher()
    teacher.send(ban=held.id)
    message = teacher.event("error", reason="not_kept")["message"]
    assert "in force" in message and str(site.folder) not in message
    assert try_joining(site, held) == "banned"
    (problem,) = box.status["access_problems"]
    assert "not being saved" in problem and box.logged("not being saved")

    path.rmdir()
    act(teacher, "mute", "0" * 32)
    assert box.status["access_problems"] == []
    box.kill()
    site.relay()
    assert try_joining(site, held) == "banned"


# The command line


def config(site):
    path = site.folder / "school.yaml"
    path.write_text(f"discovery: no\nstate_dir: state\n{site.extra}")
    return path


def make_passes(site, *flags, role="pupil", names=None):
    if names is not None:
        (site.folder / "names.txt").write_bytes(names.encode())
        flags += ("--names", site.folder / "names.txt")
    return run("pass", "chat", "--config", config(site), "--role", role, "--session", "7b", *flags)


def print_sheet(site, chromium, names):
    """Returns the links in the QR codes, by name, as a camera sees them."""
    sheet, picture = site.folder / "sheet.html", site.folder / "sheet.png"
    flags = ["--sheet", sheet, "--url", "http://127.0.0.1:7100"]
    status, output, errors = make_passes(site, *flags, names="\n".join(names))
    assert status == 0 and sheet.stat().st_mode & 0o777 == 0o600, errors
    size = {"width": 760, "height": 200 * -(-len(names) // 2), "deviceScaleFactor": 2}
    chromium.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size | {"mobile": False})
    chromium.driver.get(sheet.as_uri())
    chromium.driver.save_screenshot(str(picture))
    scan = ["zbarimg", "--quiet", "--raw", "--nodbus", "-Sdisable", "-Sqrcode.enable", picture]
    links = subprocess.check_output(scan, text=True, timeout=TIMEOUT).split()
    assert set(links) == set(map(html.unescape, re.findall('href="(.*?)"', sheet.read_text())))
    rows = [line.split("\t") for line in output.splitlines()]
    return {name: next(link for link in links if link.endswith(text)) for name, _, text in rows}


def test_pass_prints_one_that_has_the_claims_asked_for(site):
    flags = ["--session", "club-*", "--name", "민아", "--expires", "2100-01-01T00:00:00Z"]
    status, output, errors = make_passes(site, *flags)
    held = Pass.parse(output)
    assert status == 0 and output == held.text + "\n" and held.id in errors
    assert held.claims[8:] == encode("chat", "pupil", 2, "7b", "club-*", "민아", 4_102_444_800)
    site.relay()
    assert try_joining(site, held, "club-chess") is None


@pytest.mark.parametrize(
    "flags, role, hint",
    [
        ([], "pupl", "it has guest, member, pupil, teacher"),
        (["--expires", "2001-01-01"], "pupil", "has passed already"),
        (["--expires", "2100-02-30"], "pupil", "a date like"),
        (["--name", "Mina", "--names", "list"], "pupil", "not both"),
    ],
)
def test_pass_explains_a_mistake_and_prints_none(site, flags, role, hint):
    status, output, errors = make_passes(site, *flags, role=role)
    assert status != 0 and output == "" and hint in errors


def test_pass_takes_names_as_they_are_pasted_from_a_spreadsheet(site):
    pasted = '\ufeffFirst name\tLast name\r\nMina\tKim\r\n\r\n"Lee, Jun"\r\n"Ada ""Al"" Ng"\t\r\n'
    status, output, errors = make_passes(site, names=pasted + "  민아\u00a0 박,\r\n")
    rows = [line.split("\t") for line in output.splitlines()]
    assert status == 0 and "names.txt:1 is taken for a heading" in errors
    assert [name for name, _, _ in rows] == ["Mina Kim", "Lee, Jun", 'Ada "Al" Ng', "민아 박"]
    assert len({id for _, id, _ in rows}) == 4
    for name, id, text in rows:
        assert Pass.parse(text).claims == bytes.fromhex(id) + encode(
            "chat", "pupil", 1, "7b", name, 0
        )


@pytest.mark.parametrize("heading", ["Student name", "Last name, First name", "First\tLast"])
def test_a_heading_gets_no_pass(site, heading):
    output = make_passes(site, names=heading + "\nJun\n")[1]
    assert [line.split("\t")[0] for line in output.splitlines()] == ["Jun"]


def test_a_space_before_a_trailing_comma_is_no_part_of_a_name(site):
    assert make_passes(site, names="Mina Kim ,\n")[1].split("\t")[0] == "Mina Kim"


@pytest.mark.parametrize(
    "names, hint",
    [
        ("Mina Kim\nJun\nMina\tKim\n", ':3: "Mina Kim" is on line 1 too'),
        ("Ren\u00e9\nRene\u0301\n", "is on line 1 too"),
        ("Jun\nMina\tmina@school.example\n", "copy only the columns with names"),
        ("Jun\nMi\x1b[2Jna\n", "cannot be shown"),
        ("Jun\n\u202ekraP sM\n", "cannot be shown"),
        ("Jun\n" + "x" * 64, ":2: "),
        ("Name\n\n", "has no names"),
        ("Class 7b\nName\nJun\n", ":2: this is a heading"),
        ("Name\tRemarks\nJun\tlate\n", '"Remarks" is no heading of names'),
    ],
)
def test_pass_makes_none_from_a_list_that_could_give_a_wrong_name(site, names, hint):
    status, output, errors = make_passes(site, names=names)
    assert (status, output) == (1, "") and hint in errors
    assert "\x1b" not in errors and "\u202e" not in errors


def test_a_code_on_the_sheet_takes_a_browser_into_its_session_under_its_name(site, chromium):
    site.relay()
    name, teacher = "<img src=x onerror=alert(1)> & 'Jun'", site.teacher(path="chat/7b")
    links = print_sheet(site, chromium, ["민아", name])
    assert chromium.texts("h2") == ["민아", name] and chromium.texts("img, script") == []
    chromium.resize(400, 700)
    chromium.join(links[name], "Ms Park")
    teacher.event("peer", name=name, role="pupil", verified=True)
    chromium.say("hello")
    teacher.event("message", text="hello", name=name)
    assert chromium.faults == []

    chromium.open(links[name].replace("session=7b", "session=staff"))
    chromium.type("Ms Park\n")
    eventually(lambda: "your pass does not allow this session" in chromium.dump()[0], chromium.dump)
    chromium.driver.get("about:blank")


def test_moderate_acts_on_a_name_or_an_id_and_never_guesses(site):
    box, held = site.relay(), site.issue("pupil", "Jun")
    teachers = site.file(site.issue("teacher", "Ms Park"))

    def moderate(*words, key=teachers):
        return run("moderate", "chat", *words, "--key-file", key, "--relay", box.address)

    def fails(*words, **options):
        status, _, errors = moderate(*words, **options)
        assert status == 1
        return errors

    jun, namesake = site.enter(held, "--history"), site.enter(site.issue("member"), "--name", "Jun")
    meet(jun, namesake)
    assert f"{jun.id} (pupil)" in fails("kick", "Jun")
    assert "(forbidden)" in fails("kick", jun.id, key=site.folder / "chat.key")
    assert moderate("kick", namesake.id[:8])[0] == 0 and refusal(namesake)["reason"] == "kicked"
    assert 'did you mean "Jun"?' in fails("kick", "Jum")

    jun.send(text="rude")
    rude = jun.event("kept", text="rude")["message_id"]
    assert moderate("forget", rude)[0] == 0 and jun.event("forgotten", message_id=rude)
    assert moderate("move", "Jun", "red")[0] == 0 and jun.event("moved", mesh="red")
    assert moderate("mute", "Jun")[0] == 0 and jun.event("rights", muted=True)
    assert moderate("ban", "Jun")[0] == 0 and refusal(jun)["reason"] == "banned"
    listed = moderate("list")[1]
    for state in ["banned from", "muted in"]:
        assert f'"Jun" ({held.id}) is {state} lobby, by "Ms Park"' in listed
    assert moderate("unban", "Jun")[0] == moderate("unmute", held.id)[0] == 0
    assert moderate("list")[:2] == (0, "") and try_joining(site, held) is None


def test_a_moderator_acts_only_in_the_sessions_of_its_pass(site):
    site.relay()
    held = site.issue("pupil", "Jun", ["lobby", "7b"])
    head, tutor = site.teacher(), site.enter(site.issue("teacher", "Mr Lee"))
    elsewhere = site.enter(held, path="chat/7b")
    tutor.send(kick=elsewhere.id)
    tutor.event("error", reason="unknown_peer")
    act(tutor, "ban", held.id)
    assert (try_joining(site, held), try_joining(site, held, "7b")) == ("banned", None)
    act(head, "mute", held.id)
    tutor.send(unmute=held.id)
    tutor.event("error", reason="forbidden")


def test_the_chat_forgets_mutes_and_bans(site, here):
    box, pupil = site.relay(), site.enter(site.issue("pupil", "Jun Lee"), "--history")
    keyboard, terminal = pty.openpty()
    flags = ["--key-file", site.file(site.issue("teacher", "Ms Park")), "--relay", box.address]
    options = dict(stdin=terminal, stdout=terminal, env=os.environ | {"TERM": "xterm"})
    chat, screen = (
        here.start(EIGHTWAY, "peer", "chat", *flags, kind=Process, **options),
        bytearray(),
    )
    os.close(terminal)

    def watch():
        with contextlib.suppress(OSError), open(keyboard, "rb", buffering=0) as output:
            while piece := output.read(4096):
                screen.extend(piece)

    def shown(text):
        eventually(lambda: text.encode() in screen, lambda: screen)

    threading.Thread(target=watch, daemon=True).start()
    pupil.event("peer", name="Ms Park")
    pupil.send(text="something rude")
    shown("something rude")
    shown("[pupil] ")
    # A message that is forgotten before a reader reaches it is never shown to that reader.
    kept = pupil.event("kept", text="something rude")
    os.write(keyboard, b"/forget rude\r")
    pupil.event("forgotten", message_id=kept["message_id"], name="Ms Park")
    os.write(keyboard, b"/mute Jun Lee\r")
    pupil.event("rights", muted=True)
    os.write(keyboard, b"/ban Jun Lee\r")
    assert refusal(pupil)["reason"] == "banned"
    os.write(keyboard, b"/bans\r")
    shown('is banned from lobby, by "Ms Park"')
    os.write(keyboard, b"\x04")
    assert chat.finish() == 0


# A whole class


def test_no_abuse_works_in_a_class_of_30_on_printed_passes_and_a_ban_lasts(site, chromium):
    """Run with -s to see how long the ban took."""
    site.relay(2).kill()
    boxes = site.boxes()
    links = print_sheet(site, chromium, [f"Pupil {number}" for number in range(30)])
    passes = [Pass.parse(link.split("key=")[1]) for link in links.values()]
    pupils = [site.enter(held, path="chat/7b", box=n % 2) for n, held in enumerate(passes)]
    teacher, staff = site.teacher(path="chat/7b"), site.teacher(path="chat/staff", box=1)
    meet(teacher, *pupils)
    staff.event("joined")
    assert {peer["name"] for peer in teacher.roster.values()} == links.keys()
    rogue, others = passes[0], [teacher, *pupils[1:]]

    for number, box in enumerate(boxes):
        assert try_joining(site, rogue, "staff", box=number) == "forbidden"
        for edit in [("7b", "staff"), ("Pupil 0", "Ms Park"), ("pupil", "teacher")]:
            assert turned_away(box, rogue.edited(*edit))[0] == "bad_key"
    with site.intruder(rogue, name="Ms Park", box=1) as raw:
        raw.join("7b")
        for peer in others:
            raw.track(peer.id)
        raw.post(batch("announce", "school is closed"))
        raw.send(SEND, raw.slot, 0, 0, batch("chat", *["flood"] * 1000))
        raw.send(MODERATE, 1, raw.slot, 2, teacher.id, "")
        assert b"forbidden" in raw.read_to(FINISHED).read()
        raw.post(batch("chat", "I am Ms Park"))
        for peer in others:
            peer.event("message", text="I am Ms Park", name="Pupil 0", role="pupil")
            assert peer.texts == ["I am Ms Park"]
        assert not staff.events("peer")
        drops = boxes[1].status["drops"]
        assert (drops["forbidden"], drops["over_rate"]) == (1, 1000)

        start = time.monotonic()
        teacher.send(ban=pupils[0].id)
        assert b"banned" in raw.read_to(ENDED).read()
        pupils[0].event("error", reason="banned")
        print(f"\nThe ban held on both boxes after {1000 * (time.monotonic() - start):.0f} ms.")
    for peer in others:
        for id in [raw.id, pupils[0].id]:
            peer.event("left", id=id, reason="banned")

    teacher.event("moderated", action="ban")
    eventually((site.folder / "r1/sanctions").exists)
    for box in boxes:
        box.kill()
    # Each starts alone, so that it has only its own disk to go by.
    far = site.relay(1)
    assert try_joining(site, rogue, "7b", box=1) == "banned"
    far.kill()
    site.relay(0)
    assert try_joining(site, rogue, "7b") == "banned"

    site.relay(1)
    site.relay(2).logged('banned "Pupil 0"')
    assert try_joining(site, rogue, "7b", box=2) == "banned"
    teacher.send(text="back to work")
    for pupil in pupils[1:]:
        pupil.event("message", text="back to work")

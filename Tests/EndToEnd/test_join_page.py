"""The join page with passes and a box that keeps, and the whiteboard, in Chromium and WebKit."""

import base64
import json
import re
import subprocess
import zipfile

import pytest
from classroom import Classroom, hand_in, look, split
from harness import REPOSITORY, UNHURRIED, UNHURRIED_CHAT, eventually, run
from selenium.webdriver import ActionChains
from selenium.webdriver.common.keys import Keys
from web_boxes import digest, random_file, web_relay

KEPT_CHAT = f"services: {{chat: {{open: yes, {UNHURRIED}, keep: true}}}}"
PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJ"
    "RU5ErkJggg=="
)


@pytest.fixture
def room(here):
    with Classroom(here, engine=None) as room:
        room.start()
        yield room


def teacher_link(room, session="class-3a"):
    return room.print_passes("teacher", ["Ms Park"], [session, "*"])["Ms Park"]


def test_a_reload_and_a_second_tab_are_the_same_person_with_the_same_chat(here, tab):
    relay = web_relay(here, UNHURRIED_CHAT)
    jun = here.peer("--name", "Jun", relay=relay)
    tab.join(f"{relay.page}#service=chat", "Mina")
    mina = jun.event("peer", name="Mina")["id"]
    tab.find("#status").send_keys("at the back", Keys.ENTER)
    jun.send(text="only for you", to=[mina])
    tab.shows(".message p", "only for you")
    tab.say("thanks")
    tab.shows(".outcome", "delivered")
    [group] = tab.texts("#meshes h3")
    assert re.fullmatch("[A-Z][a-z]+ [A-Z][a-z]+", group)

    def is_as_it_was():
        tab.shows("#state", "connected")
        assert tab.texts(".message p") == ["only for you", "thanks"]
        assert all(re.search(r"\d:\d\d", text) for text in tab.texts(".message time"))
        eventually(lambda: jun.roster.get(mina, {}).get("info") == {"status": "at the back"})

    tab.reload()
    is_as_it_was()
    # The bare address is enough.
    first = tab.driver.current_window_handle
    tab.driver.switch_to.new_window("tab")
    tab.open(relay.page)
    is_as_it_was()
    tab.driver.close()
    tab.driver.switch_to.window(first)
    eventually(lambda: "another tab" in tab.texts("#problem")[0], tab.dump)
    look(tab, "second-tab")
    tab.find("#join").click()
    is_as_it_was()
    assert {event["id"] for event in jun.events("peer")} == {mina}


def test_a_shared_device_forgets_one_pupil_for_the_next(room, tab):
    links, teacher = room.print_passes("pupil", ["Jun", "Ada"]), room.terminal("Mr Lee", "teacher")
    stored = "return JSON.stringify(Object.entries(localStorage)) + location.href"
    tab.join(links["Jun"])
    assert "ewp1-" not in tab.driver.current_url
    jun = teacher.event("peer", name="Jun")["id"]
    teacher.send(text="your mark is 3", topic="chat", to=[jun])
    tab.shows(".message p", "your mark is 3")

    tab.open(links["Ada"])
    assert "remembers Jun. Joining as someone else removes" in tab.texts("#remembered")[0]
    look(tab, "shared-device")
    tab.type(Keys.ENTER)
    ada = teacher.event("peer", name="Ada")["id"]
    tab.shows("#state", "connected")
    assert ada != jun and tab.texts(".message") == []
    assert "mark" not in tab.run(stored) and links["Jun"][-64:] not in tab.run(stored)

    tab.run("people.open = true")
    tab.find("#forget").click()
    tab.answer("Forget")
    teacher.event("left", id=ada)
    eventually(lambda: tab.is_shown("#door"))
    tab.reload()
    assert tab.run(stored) == f"[]{links['Ada'].split('&key')[0]}" and tab.is_shown("#door")
    tab.join(links["Ada"])
    eventually(lambda: len({event["id"] for event in teacher.events("peer")}) == 3)


@pytest.mark.parametrize("is_handed_on", [False, True])
def test_a_page_that_is_left_while_it_stores_keeps_nobody_out_and_goes_on_only_for_its_owner(
    room, webkit, is_handed_on
):
    """Chromium keeps no page that has a WebSocket for the Back button."""
    links = room.print_passes("pupil", ["Jun", "Ada"])
    webkit.join(links["Jun"])
    webkit.run("""addEventListener("pageshow", () => window.isBack = true);
        Promise.all([import("./eightway/browser-store.js"), import("./storage.js")])
        .then(async ([{inBrowserStore}, {FileShelf}]) => {
          inBrowserStore("eightway-page-1-files", function dawdle(table) {
            window.steps = (window.steps || 0) + 1;
            return Object.assign(table.count(), {onsuccess: () => window.isBack || dawdle(table)});
          });
          window.kept = [await new FileShelf("home", "received").put("1", new Blob(["essay"]))];
        })""")
    eventually(lambda: webkit.run("return window.steps > 100"))
    if is_handed_on:
        webkit.join(links["Ada"])
        webkit.driver.back()
    else:
        webkit.driver.get("about:blank")
    webkit.driver.back()
    assert eventually(lambda: webkit.run("return window.kept")) == [not is_handed_on]
    assert webkit.is_shown("#door") == is_handed_on and webkit.faults == []
    webkit.driver.get("about:blank")


def test_the_next_person_gets_no_pass_draft_or_message_of_the_last(room, tab):
    teacher = room.terminal("Mr Lee", "teacher")
    flags = ["--config", room.boxes["near"].path, "--role", "teacher", "--session", "class-3a"]
    unnamed, page = run("pass", "school", *flags)[1].strip(), room.boxes["near"].page
    tab.join(f"{page}#service=school&session=class-3a&key={unnamed}", "Ms Park")
    tab.type("a draft")
    tab.find("#leave").click()
    tab.type(Keys.END, "er", Keys.ENTER)
    eventually(lambda: "key" in tab.texts("#problem")[0], tab.dump)

    first, second = (room.print_passes("pupil", ["Jun"])["Jun"] for _ in range(2))
    tab.join(first)
    assert tab.run("return text.value") == ""
    teacher.send(text="your mark is 3", topic="chat", to=[teacher.event("peer", name="Jun")["id"]])
    tab.shows(".message p", "your mark is 3")
    tab.open(second)
    assert "Joining as someone else" in tab.texts("#remembered")[0]
    tab.type(Keys.ENTER)
    tab.shows("#state", "connected")
    assert tab.texts(".message") == []


def test_a_tab_that_slept_keeps_what_another_collected_meanwhile(here, chromium):
    relay, tab = web_relay(here, "services: {chat: {open: yes, grace: 1s}}"), chromium
    jun = here.peer("--name", "Jun", relay=relay)
    tab.join(f"{relay.page}#service=chat", "Ms Park")
    teacher, first = jun.event("peer", name="Ms Park")["id"], tab.driver.current_window_handle
    tab.driver.execute_cdp_cmd("Page.setWebLifecycleState", {"state": "frozen"})
    jun.event("left", reason="timeout")
    tab.driver.switch_to.new_window("tab")
    tab.open(relay.page)
    eventually(lambda: teacher in jun.roster)
    jun.send(file=str(random_file(here.folder / "essay.txt", 900)), to=[teacher])
    tab.press("Accept essay.txt")
    tab.shows("#inbox-count", "Files: 1 received")
    tab.driver.close()
    eventually(lambda: teacher not in jun.roster)
    tab.driver.switch_to.window(first)
    tab.driver.execute_cdp_cmd("Page.setWebLifecycleState", {"state": "active"})
    tab.shows("#inbox-count", "Files: 1 received")
    tab.reload()
    assert tab.digest("essay.txt") == digest(here.folder / "essay.txt")
    tab.driver.get("about:blank")


def test_what_the_page_stored_in_format_1_still_opens(here, chromium):
    relay = web_relay(here)
    chromium.open(relay.page)
    sample = json.loads((REPOSITORY / "Tests/Stored/page-1.json").read_text())
    chromium.run("Object.assign(localStorage, arguments[0])", sample)
    chromium.open(relay.page)
    chromium.shows("#meshes .name", "Mina")
    chromium.shows(".info", "at the back")
    assert chromium.texts(".entry p") == ["only for you", "thanks", "notes.txt"]
    assert chromium.faults == []


def test_with_no_history_an_absence_is_one_line(here, tab):
    relay = web_relay(here, "services: {chat: {open: yes, grace: 1s, patience: 1s}}")
    others = [here.peer("--name", f"P{number}", relay=relay) for number in range(4)]
    tab.join(f"{relay.page}#service=chat", "Mina")
    tab.shows("#count", "5 here")
    with tab.frozen():
        for peer in others:
            peer.event("left", reason="timeout")
            peer.send(text="missed", topic="chat")
        eventually(lambda: all(len(peer.texts) == 3 for peer in others))
    for peer in others:
        eventually(lambda peer=peer: len(peer.roster) == 4)
        peer.send(text="back", topic="chat")
    eventually(lambda: tab.texts(".message p").count("back") == 4, tab.dump)
    tab.shows(".note", "You may have missed some messages here")
    assert len(tab.texts(".note")) == 1 and tab.texts(".bad") == []


def test_a_message_says_whether_it_was_delivered(here, tab):
    relay = web_relay(here, "services: {chat: {open: yes, grace: 5s}}")
    tab.join(f"{relay.page}#service=chat", "Mina")
    tab.say("anyone?")
    tab.shows(".outcome", "nobody was here to get it")
    jun = here.peer("--name", "Jun", relay=relay)
    tab.choose("Jun")
    jun.kill()
    tab.say("still there?")
    tab.shows(".outcome", "may not have reached Jun")
    tab.say("a secret")
    tab.shows(".note", "They are no longer here, so nothing was sent")
    look(tab, "undelivered")


def test_only_web_addresses_become_links_and_they_show_where_they_lead(here, tab):
    relay = web_relay(here, KEPT_CHAT)
    jun = here.peer("--name", "Jun", relay=relay)
    texts = {
        "(see https://a.example/b_c?d=1&e#f).": ["https://a.example/b_c?d=1&e#f"],
        "http://a.example/Etna_(volcano), yes": ["http://a.example/Etna_(volcano)"],
        "https://аpple.example/": ["https://xn--pple-43d.example/"],
        'https://a.example/"onclick="x\u202efdp.exe': ["https://a.example/"],
        "javascript:alert(1) data:text/html,x https://bank.example@a.example https://[": [],
    }
    for text in texts:
        jun.send(text=text, topic="chat")
    assert jun.finish() == 0
    tab.join(f"{relay.page}#service=chat", "Mina")
    eventually(lambda: len(tab.texts(".message")) == len(texts), tab.dump)
    script = """return [...document.querySelectorAll(".message p")].map((p) =>
        [...p.children].map((a) => [a.href, a.textContent, a.rel, a.target]))"""
    assert tab.run(script) == [
        [[link, link, "noopener noreferrer", "_blank"] for link in links]
        for links in texts.values()
    ]


def test_the_page_offers_only_what_the_pass_allows(room, tab):
    room.terminal("Ms Park", "teacher", "teachers"), room.terminal("Ada")
    key = ["--key-file", room.folder / "school.key", "--name", "Ms Park ✓ teacher"]
    room.host.peer(*key, path="school/class-3a", relay=room.boxes["near"])
    tab.join(room.print_passes("pupil", ["Jun"])["Jun"])
    tab.shows("#count", "4 here")
    # The teacher in the staff room can be heard, but cannot hear.
    assert tab.texts("#to option")[2:] == ["Ada (pupil)", "Ms Park ✓ teacher"]
    assert tab.texts("#meshes .badge.verified") == ["✓ pupil", "✓ pupil", "✓ teacher"]
    assert not tab.is_shown("#moderation, #switch, #elsewhere, .person button")
    tab.join(room.print_passes("guest", ["Visitor"])["Visitor"])
    tab.shows("#silenced", "Your pass lets you read, but not send.")
    assert not tab.is_shown("#composer")
    look(tab, "guest")


def test_the_keyboard_alone_mutes_removes_bans_and_lifts(room, tab):
    jun, ada = room.terminal("Jun"), room.terminal("Ada")
    tab.join(teacher_link(room))
    tab.shows("#count", "3 here")

    def press(*labels):
        for label in labels:
            tab.tab_to(label)
            tab.type(Keys.ENTER)

    press("Moderate Jun")
    look(tab, "moderate")
    tab.resize(1000, 700)
    press("Mute")
    jun.event("rights", muted=True)
    tab.shows(".badge.muted", "muted")
    look(tab, "roster")
    tab.resize(1000, 700)
    press("Moderate Ada", "Remove")
    ada.event("error", reason="kicked")
    tab.shows("#count", "2 here")
    press("Moderate Jun", "Ban")
    jun.event("error", reason="banned")
    tab.shows("#count", "Only you are here")
    press("Bans and mutes")
    tab.shows("dialog small", "Banned by Ms Park", "Muted by Ms Park")
    look(tab, "bans")
    tab.resize(1000, 700)
    press("Lift the ban on Jun")
    eventually(lambda: tab.texts("dialog small") == ["Muted by Ms Park"], tab.dump)
    press("Close")
    key = ["--key-file", room.folder / "Jun.pass"]
    room.host.peer(*key, path="school/class-3a", relay=room.boxes["near"]).event("joined")


def test_one_who_is_removed_stays_at_the_door_even_after_a_reload(room, tab):
    teacher = room.terminal("Ms Park", "teacher")
    tab.join(room.print_passes("pupil", ["Jun"])["Jun"])
    teacher.send(kick=teacher.event("peer", name="Jun")["id"])
    tab.shows("#problem", "You are no longer in the session: a moderator removed you.")
    tab.reload()
    assert tab.is_shown("#door") and tab.texts("#state") == [""]


def test_a_class_of_24_is_split_evenly_and_a_handout_counts_them(room, chromium):
    pupils = [
        room.terminal(
            f"P{n}", "pupil", "class-3a", "--history", "--receive-dir", room.folder / f"{n}"
        )
        for n in range(22)
    ]
    pupils += [room.terminal(name) for name in ["Jun", "Ada"]]
    colleague = room.terminal("Mr Lee", "teacher")
    chromium.resize(1000, 700)
    chromium.join(teacher_link(room))
    chromium.shows("#count", "26 here")
    sizes = """return [...document.querySelectorAll("#meshes section")]
        .filter((e) => e.textContent.startsWith("Table"))
        .map((e) => e.querySelectorAll("li").length)"""
    for size, tables in [(5, [5, 5, 5, 5, 4]), (8, [8, 8, 8]), (3, [3] * 8), (7, [6] * 4)]:
        split(chromium, size)
        eventually(lambda tables=tables: chromium.run(sizes) == tables, chromium.dump)
    assert colleague.events("moved") == [] and colleague.finish() == 0
    chromium.offer(random_file(room.folder / "sheet.pdf", 50_000))
    chromium.shows(".handout .outcome", "50 kB · 22 of 24 have it")
    assert sorted(chromium.texts(".handout li")) == ["Ada", "Jun"]
    assert pupils[-1].finish() == 0
    chromium.shows(".handout li", "Ada: not here")
    chromium.reload()
    chromium.shows(".handout .outcome", "50 kB · 22 of 24 have it")
    assert (len(chromium.texts(".file")), chromium.texts(".bad"), chromium.faults) == (1, [], [])


def test_a_flood_hides_no_handout_announcement_or_new_message(room, tab):
    teacher, files = room.terminal("Ms Park", "teacher"), room.folder / "files"
    sheet = random_file(room.folder / "sheet.pdf", 9_000)
    teacher.send(text="Exam on Friday", topic="announce")
    teacher.send(share=str(sheet))
    teacher.event("shared")
    tab.join(room.print_passes("pupil", ["Jun"])["Jun"])
    assert tab.digest("sheet.pdf") == digest(sheet)

    # With the key, since a pupil's rate would make this take minutes.
    files.mkdir()
    flags = ["--key-file", room.folder / "school.key", "--relay", room.boxes["near"].address]
    memes = [random_file(files / f"{number}.gif", 9) for number in range(1010)]
    assert run("send", "school/class-3a", *memes, "--share", *flags)[0] == 0
    teacher.send(text="Stop that", topic="chat")
    for _ in ["live", "from the history"]:
        tab.shows(".entry p", "Exam on Friday", "sheet.pdf", "Stop that")
        assert tab.digest("sheet.pdf") == digest(sheet) and len(tab.texts(".entry")) <= 1002
        tab.reload()
    # What is not from staff takes a tap.
    tab.press("Get 1009.gif")
    assert tab.digest("1009.gif") == digest(memes[-1]) and len(tab.texts(".file a")) <= 2


def test_a_box_that_keeps_no_files_leaves_the_page_to_offer_them_to_latecomers(here, tab):
    relay = web_relay(here, UNHURRIED_CHAT)
    tab.join(f"{relay.page}#service=chat", "Mina")
    tab.offer(random_file(here.folder / "sheet.pdf", 9_000))
    tab.shows(".outcome", "9 kB · nobody else is here yet")
    here.peer("--receive-dir", here.folder / "in", relay=relay).event("file")
    tab.shows(".outcome", "9 kB · 1 of 1 has it")


def test_homework_outlasts_a_reload_and_unpacks_under_safe_names(here, tab):
    relay = web_relay(here, UNHURRIED_CHAT)
    tab.join(f"{relay.page}#service=chat", "Ms Park")
    path = random_file(here.folder / "work", 5_000_000)
    sent = {"../Jun": ["../../a.txt", "A.txt", "a.txt"], "민아": ["CON", "é:?.pdf"], "민아 ": [""]}
    for sender, names in sent.items():
        peer = here.peer("--name", sender, relay=relay)
        for name in names:
            peer.send(
                file=str(path), name=name or "…", to=[peer.event("peer", name="Ms Park")["id"]]
            )
        # The offers come in any order.
        tab.shows(".offered p", *(name or "…" for name in names))
        tab.find("#accept-all").click()
        eventually(lambda peer=peer, names=names: len(peer.events("file_sent")) == len(names))
    tab.shows("#inbox-count", "Files: 6 received")
    tab.reload()
    tab.shows("#inbox-count", "Files: 6 received")
    tab.find("#save-all").click()
    saved = tab.folder / "saved/lobby files.zip"
    if not tab.is_chromium:
        saved = here.folder / saved.name
        saved.write_bytes(tab.content(saved.name))
    eventually(saved.exists)
    subprocess.run(["unzip", "-tq", saved], check=True)
    archive = zipfile.ZipFile(saved)
    assert sorted(name.lower() for name in archive.namelist()) == [
        *["_jun/_.._a.txt", "_jun/a (2).txt", "_jun/a.txt"],
        *["민아 (2)/…", "민아/con_", "민아/é__.pdf"],
    ]
    assert {archive.read(name) for name in archive.namelist()} == {path.read_bytes()}
    tab.find("#clear-files").click()
    tab.answer("Clear")
    tab.reload()
    tab.shows("#state", "connected")
    assert (tab.texts(".file"), tab.faults) == ([], [])


@pytest.mark.parametrize("width", [1000, 360])
def test_no_button_of_the_inbox_moves_as_files_come_in(here, tab, width):
    tab.resize(width, 700)
    eventually(lambda: (tab.run("return innerWidth") > 700) == (width > 700))
    relay = web_relay(here, UNHURRIED_CHAT)
    tab.join(f"{relay.page}#service=chat", "Ms Park")
    jun = here.peer("--name", "Jun", relay=relay)
    teacher = jun.event("peer", name="Ms Park")["id"]
    script = """const origin = composer.getBoundingClientRect();
        return [...document.querySelectorAll("#inbox button")].map((e) => e.getBoundingClientRect())
          .map((e) => [e.x - origin.x, e.y - origin.y, e.width, e.height].map(Math.round))"""

    def places(counts):
        tab.shows("#inbox-count", f"Files: {counts}")
        look(tab, f"inbox-{width}", width)
        return tab.run(script)

    jun.send(file=str(random_file(here.folder / "essay", 5_000_000)), to=[teacher])
    first = places("1 waiting")
    tab.find("#accept-all").click()
    assert places("1 received") == first
    jun.send(file=str(random_file(here.folder / "note", 9)), to=[teacher])
    assert places("1 waiting, 1 received") == first


def test_homework_is_offered_again_to_a_teacher_who_comes_back(room, tab):
    flags = ["--identity", room.folder / "park.pem", "--receive-dir", room.folder / "in"]
    teacher = room.terminal("Ms Park", "teacher", "class-3a", *flags)
    tab.join(room.print_passes("pupil", ["Jun"])["Jun"])
    teacher.kill()
    essay = random_file(room.folder / "essay.txt", 9_000)
    tab.offer(essay)
    tab.find("dialog select")
    look(tab, "hand-in")
    tab.answer("Cancel")
    hand_in(tab, essay)
    room.terminal("Ms Park", "teacher", "class-3a", *flags).event("file")
    tab.shows(".outcome", "9 kB · sent")
    assert digest(room.folder / "in/essay.txt") == digest(essay) and len(tab.texts(".file")) == 1


def test_the_whiteboard_shares_strokes_photos_and_cursors(here, chromium, webkit):
    example = REPOSITORY / "Examples/WebWhiteboard"
    assert run("check", example / "relay.yaml")[0] == 0
    services = "services:" + (example / "relay.yaml").read_text().split("services:")[1]
    relay = web_relay(here, services, web=f", root: {example}/site")
    link = run("invite", "board", "--app", "--url", relay.page, "--config", relay.path)[1].split()[
        0
    ]
    (here.folder / "photo.png").write_bytes(base64.b64decode(PIXEL))
    shapes = """return [...document.querySelectorAll("polyline, image")]
        .map((e) => e.getAttribute("points") || e.tagName)"""

    def scribble(tab, offset):
        pen = ActionChains(tab.driver).move_to_element(tab.find("#board")).click_and_hold()
        pen.move_by_offset(offset, 30).move_by_offset(20, -60).release().perform()

    for tab in [chromium, webkit]:
        tab.resize(600, 700)
    chromium.open(link)
    chromium.shows("#state", "connected")
    scribble(chromium, 50)
    chromium.find("#photo").send_keys(str(here.folder / "photo.png"))
    chromium.find("image")
    webkit.open(link)
    webkit.shows("#state", "connected")
    scribble(webkit, -50)
    chromium.find("circle")
    eventually(lambda: len(chromium.run(shapes)) == 3)
    eventually(lambda: sorted(chromium.run(shapes)) == sorted(webkit.run(shapes)))
    look(chromium, "whiteboard")

    identity = """import("./eightway/index.js").then(({Identity}) => Identity.stored())
        .then(({id}) => arguments[0](id))"""
    before = webkit.driver.execute_async_script(identity)
    webkit.reload()
    assert webkit.driver.execute_async_script(identity) == before
    chromium.find("#undo").click()
    eventually(lambda: len(webkit.run(shapes)) == len(chromium.run(shapes)) == 2)
    webkit.find("#clear").click()
    eventually(lambda: webkit.run(shapes) == chromium.run(shapes) == [])
    for tab in [chromium, webkit]:
        assert (tab.texts("#state"), tab.faults) == (["connected"], [])
        tab.driver.get("about:blank")

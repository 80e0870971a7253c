"""The status page in headless Chromium. SCREENSHOT=FILE saves what it shows."""

import os
import re
import signal

import pytest
from harness import HOSTILE, UNHURRIED, WATCHED, eventually, run
from school import School
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from test_store import Boxes

NAMES = "Mina Jun Ada Tomas Priya Kofi Lena Omar Yuki Ines Sam Noor Ravi Elif Hugo Wen".split()


@pytest.fixture
def browser(tmp_path):
    options = webdriver.ChromeOptions()
    for flag in ["headless", "no-sandbox", "no-proxy-server", "window-size=1240,1130"]:
        options.add_argument(f"--{flag}")
    options.add_argument(f"--user-data-dir={tmp_path}/browser")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(service=Service("/usr/bin/chromedriver"), options=options) as driver:
        yield driver


def texts(browser, selector):
    script = "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)"
    return browser.execute_script(script, selector)


def test_the_page_draws_relays_meshes_peers_and_rates_as_they_change(here, browser):
    run("keygen", here.folder / "links.key")
    relays, base = [], WATCHED + f"services: {{chat-app: {{open: yes, {UNHURRIED}}}}}\n"
    for name, connect in [("hall-a", []), ("hall-b", [0]), ("library", [0, 1]), ("gym", [2])]:
        links = f"links: {{key_file: links.key, connect: {[relays[n].address for n in connect]}}}"
        relays.append(here.relay(f"{base}name: {name}\n{links}", state=name))
    browser.get(f"http://{relays[0].admin}/")
    eventually(lambda: len(texts(browser, "#relays line")) == 4)
    assert texts(browser, "#peers") == ["Nobody has joined."]
    assert not browser.find_element("id", "store").is_displayed()

    peers = []
    for number, name in enumerate(NAMES):
        path = "chat-app/lobby" if number < 13 else "chat-app/teachers/staff"
        relay = relays[0 if number < 10 else 1 if number < 13 else number % 3]
        info = ["--info", f"stage={['egg', 'chick', 'hen'][number % 3]}"]
        peers.append(here.peer("--name", name, *info, path=path, relay=relay))
        peers[-1].event("joined")
    peers[2].kill()
    eventually(lambda: texts(browser, ".seat.away title") == ["Ada: away"])

    def seats():
        return [len(texts(browser, selector)) for selector in [".mesh", ".seat", ".seat.free"]]

    eventually(lambda: seats() == [4, 32, 16], seats)

    def is_charted():
        peers[0].send(text="x" * 200)
        script = "return document.querySelector('#rates polyline').points.length"
        return browser.execute_script(script) > (20 if os.getenv("SCREENSHOT") else 3)

    eventually(is_charted)
    eventually(lambda: is_charted() and "KiB" in "".join(texts(browser, "#peers tr.away")))
    eventually(lambda: not texts(browser, "#rates b")[1].endswith("peak 0"))
    assert any("Mina" in row and "stage=egg" in row for row in texts(browser, "#peers tr"))
    if path := os.getenv("SCREENSHOT"):
        browser.save_screenshot(path)
    assert [e for e in browser.get_log("browser") if not e["message"].startswith("chrome:")] == []

    relays[0].signal(signal.SIGKILL)
    eventually(lambda: texts(browser, "#state") == ["no answer; retrying"])


def test_the_page_shows_the_store_its_lag_and_its_faults_while_there_is_one(here, browser):
    boxes = Boxes(here)
    box = boxes.start("a", keep="{size: 10MiB}")
    boxes.write(box, "one", "two")
    browser.get(f"http://{box.admin}/")
    cells = eventually(lambda: texts(browser, "#kept td"))
    assert re.fullmatch(r"\d+ B of 10 MiB", cells.pop(1))
    assert cells == ["chat", "2", "0", "no other box in reach keeps it"]
    assert browser.find_element("id", "store").is_displayed() and not texts(browser, "#problems li")

    (here.folder / "b/store").mkdir(parents=True)
    (here.folder / "b/store/store.db").write_text("damaged")
    (here.folder / "c").mkdir()
    (here.folder / "c/store").write_text("in the way")
    damaged, faulty = (boxes.start(name, dials="a") for name in "bc")
    behind = {"b by 0 s", "c by 0 s (its store has a fault)"}
    eventually(lambda: set(texts(browser, "#kept td")[-1].split(", ")) == behind)
    for other, problem in [
        (damaged, f"A damaged store was moved to {damaged.store}.damaged-1"),
        (faulty, "Nothing is being kept, since the store has a fault: its folder cannot be made"),
    ]:
        browser.get(f"http://{other.admin}/")
        assert eventually(lambda: texts(browser, "#problems li"))[0].startswith(problem)
        assert texts(browser, "#faults") == ["faults since the relay started: 1"]
    eventually(lambda: re.search(r"a by [1-9]\d* s", texts(browser, "#kept tr.faulty td")[-1]))

    faulty.reload(boxes.config("c", dials="a", keep=None))
    eventually(lambda: not browser.find_element("id", "store").is_displayed())
    assert not texts(browser, "#problems li")


def test_the_page_shows_roles_refusals_and_access_problems_as_text(here, browser):
    site = School(here)
    (here.folder / "r0").mkdir()
    (here.folder / "r0/sanctions").write_text("damaged")
    box, held = site.relay(), site.issue("pupil", "<img src=x onerror=alert(1)>")
    with site.intruder(held) as pupil:
        assert [pupil.join(name) for name in ["<i>", "<i>", "lobby"]] == ["forbidden"] * 2 + [None]
        browser.get(f"http://{box.admin}/")
        cells = eventually(lambda: texts(browser, "#peers td"))
    assert dict(zip(texts(browser, "#peers th"), cells, strict=True))["Role"] == "pupil"

    (refusal,) = (e for e in box.status["recent_refusals"] if e["reason"] == "forbidden")
    cells = texts(browser, "#refusals td")
    time, *rest = cells[cells.index("forbidden") - 3 :][:5]
    assert time == browser.execute_script(f"return new Date({refusal['time']}).toLocaleString()")
    assert rest == [refusal["address"], "2", "forbidden", refusal["message"]]
    assert "<img" in refusal["message"] and "<i>" in refusal["message"]
    problems = texts(browser, "#problems li")
    assert any(text.startswith("The file of bans and mutes was damaged") for text in problems)
    assert texts(browser, "img, i, body script") == []


def test_behind_a_token_a_hostile_name_stays_text_and_fits_a_phone(here, browser):
    run("keygen", here.folder / "token")
    token = (here.folder / "token").read_text().strip()
    relay = here.relay("discovery: no\nadmin: {listen: 0, token_file: token}")
    here.peer("--name", HOSTILE, "--info", "<b>=<script>x", path="chat/<i>", relay=relay)
    metrics = {"width": 360, "height": 700, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    browser.get(f"http://admin:{token}@{relay.admin}/")
    cells = eventually(lambda: texts(browser, "#peers td"))
    assert (cells[0], cells[-1]) == (HOSTILE, "<b>=<script>x")
    assert texts(browser, "img, i, body script") == []
    assert browser.execute_script("return document.documentElement.scrollWidth") <= 360

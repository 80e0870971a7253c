"""The JavaScript client in Node.js, and the join page in Chromium and WebKit."""

import json
import os
import signal
import subprocess

import browsers
import pytest
from harness import HOSTILE, REPOSITORY, TIMEOUT, UNHURRIED_CHAT, JSONPeer, eventually, run
from selenium.webdriver.common.keys import Keys
from web_boxes import digest, random_file, web_relay

CLIENT = REPOSITORY / "clients/js"
# Node.js 18 has no WebSocket of its own, and the client is then given node-ws.
HAS_WEBSOCKET = b"experimental-websocket" in subprocess.check_output(["node", "--help"])
NODE = ["node", "--no-warnings", *["--experimental-websocket"] * HAS_WEBSOCKET]


def succeed(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize(
    "name",
    "wire roster files access rates moderation knocks pacing pieces signals dialling".split(),
)
def test_the_clients_own_tests_that_need_no_relay(name):
    assert "# fail 0" in succeed(*NODE, CLIENT / f"test/{name}.test.js")


def test_streams_files_back_pressure_and_throttled_timers_in_node(here):
    relay = web_relay(here, "services: {chat: {open: true, patience: 1s}}", web=", tls: false")
    environment = os.environ | {"RELAY": relay.socket}
    assert "# fail 0" in succeed(*NODE, CLIENT / "test/relay.test.js", env=environment)


def test_the_packed_module_installs_and_imports(tmp_path):
    npm = ["npm", "--offline", "--no-update-notifier", "--cache", tmp_path / "cache"]
    [packed] = json.loads(succeed(*npm, "pack", "--json", CLIENT, cwd=tmp_path))
    assert {"index.d.ts", "LICENSE"} <= {file["path"] for file in packed["files"]}
    (tmp_path / "package.json").write_text("{}")
    succeed(*npm, "install", "--no-audit", f"./{packed['filename']}", cwd=tmp_path)
    script = 'import * as all from "eightway"; console.log(...Object.keys(all))'
    exports = succeed("node", "--input-type=module", "-e", script, cwd=tmp_path)
    assert exports.split() == ["EightwayError", "Identity", "Peer"]


def test_the_example_invites_a_swift_peer_and_they_trade_files(here):
    relay = web_relay(here, web=", tls: false")
    flags = ["--private", "--receive-dir", here.folder / "inbox"]
    swift = here.peer(*flags, "--accept", relay=relay)
    example = [*NODE, CLIENT / "examples/peer.js", "chat", "--relay", relay.socket, *flags]
    node = here.start(*example, kind=JSONPeer)
    node.send(invite=node.event("found")["id"])
    path = random_file(here.folder / "notes", 300_000)
    for sender, reader in [(node, swift), (swift, node)]:
        sender.event("peer", id=reader.id)
        sender.send(file=str(path), name="../a.bin")
        sender.event("file_sent")
    saved = sorted((here.folder / "inbox").iterdir())
    assert [(p.name, digest(p)) for p in saved] == [
        (name, digest(path)) for name in ["a (2).bin", "a.bin"]
    ]
    node.send(text="bye")
    assert node.finish() == 0
    assert swift.event("left")["reason"] == "left" and swift.texts == ["bye"]


def test_a_key_admits_and_hostile_text_stays_text_on_a_phone(here, tab):
    run("keygen", here.folder / "chat.key")
    key = (here.folder / "chat.key").read_text().strip()
    relay = web_relay(here, "services: {chat: {key_file: chat.key}}")
    tab.open(f"{relay.page}#service=chat&key=ewk1-{'0' * 64}")
    tab.type("Mina", Keys.ENTER)
    eventually(lambda: "key" in tab.texts("#problem")[0], tab.dump)

    flags = [
        "--name",
        HOSTILE,
        "--info",
        "<b>=" + "w" * 200,
        "--key-file",
        here.folder / "chat.key",
    ]
    peer = here.peer(*flags, relay=relay)
    tab.join(f"{relay.page}#service=chat&key={key}", "Mina")
    peer.event("peer", name="Mina")
    peer.send(text="<script>alert(1)</script>" + "w" * 300, topic="<i>")
    peer.send(file=str(here.folder / "state.yaml"), name="<img src=x>" + "w" * 300)
    tab.resize(360, 700)
    tab.shows(".name", HOSTILE)
    tab.shows(".info", "<b>=" + "w" * 200)
    tab.shows(".message p", "<script>alert(1)</script>" + "w" * 300)
    tab.find(".offered")
    assert tab.texts("img, b, i, body script") == []
    wide = """return [...document.querySelectorAll("body *")]
        .filter((e) => e.getBoundingClientRect().right > 360).map((e) => e.outerHTML)"""
    eventually(lambda: not tab.run(wide), lambda: tab.run(wide))
    assert key not in relay.log

    # Had the page broken its policy, it would have shown as this does.
    assert tab.faults == []
    tab.run("new Image().src = 'https://127.0.0.1:1/'")
    eventually(lambda: "img-src" in tab.faults)
    tab.open(relay.page)


def test_the_keyboard_alone_joins_invites_accepts_and_chats(here, tab):
    relay = web_relay(here)
    jun, ada = (here.peer("--private", "--name", name, relay=relay) for name in ["Jun", "Ada"])
    tab.open(relay.page)
    tab.type("Mina", Keys.TAB)
    tab.type("chat", Keys.ENTER)
    tab.shows("#title", "chat / lobby")
    tab.tab_to("Start a private session")
    tab.type(Keys.ENTER)
    tab.shows("#nearby .name", "Jun", "Ada")
    tab.tab_to("Invite Jun")
    tab.type(Keys.ENTER)
    jun.send(accept=jun.event("invitation", name="Mina")["number"])
    tab.shows("#meshes .name", "Jun")

    mina = ada.event("found", name="Mina")["id"]
    for answer in ["Decline", "Accept"]:
        ada.send(invite=mina, context="join us")
        tab.shows(".invitation.open small", "join us")
        tab.tab_to(f"{answer} the invitation of Ada")
        tab.type(Keys.SPACE)
        ada.event("not_connected", reason="declined")
    tab.shows("#meshes .name", "Mina", "Jun", "Ada")

    tab.tab_to("Message")
    tab.type("hello", Keys.ENTER)
    for peer in [jun, ada]:
        peer.event("message", name="Mina", topic="chat", text="hello")
    tab.tab_to("Leave")
    tab.type(Keys.ENTER)
    jun.event("left", id=mina, reason="left")


def test_the_card_of_a_file_that_has_stopped_says_what_it_waits_for(here, tab):
    relay = web_relay(here, UNHURRIED_CHAT)
    jun = here.peer("--name", "Jun", relay=relay)
    tab.join(f"{relay.page}#service=chat", "Mina")
    tab.shows("#meshes .name", "Jun")
    jun.kill()
    tab.choose("Jun")
    tab.offer(random_file(here.folder / "notes.txt", 48_000))
    tab.shows(".outcome", "48 kB · waiting for the other person to reconnect")


def test_files_are_declined_cancelled_and_saved(here, tab):
    relay = web_relay(here, UNHURRIED_CHAT)
    jun = here.peer(
        "--name", "Jun", "--info", "stage=egg", "--receive-dir", here.folder / "in", relay=relay
    )
    ada = here.peer("--name", "Ada", "--info", "status=At the back", relay=relay)
    here.peer("--name", "Tomas", path="chat/lobby/blue", relay=relay).event("joined")
    tab.join(f"{relay.page}#service=chat", "Mina")
    tab.shows("#meshes .name", "Jun", "Ada")
    ada.signal(signal.SIGSTOP)
    notes = random_file(here.folder / "notes.txt", 48_000)
    tab.offer(notes)
    assert jun.event("file")["size"] == 48_000
    tab.shows(".outcome", "48 kB · 1 of 3 have it")
    tab.shows(".file li", "Tomas: the receiver takes no files")
    tab.press("Cancel notes.txt")
    tab.shows(".file li", "Ada: it was cancelled")
    ada.kill()
    tab.shows(".away .name", "Ada")

    slides = random_file(here.folder / "slides.pdf", 2_400_000)
    to = [jun.event("peer", name="Mina")["id"]]
    jun.send(file=str(slides), name="draft.pdf", to=to)
    tab.press("Decline draft.pdf")
    jun.event("file_failed", name="draft.pdf", reason="declined")
    tab.say("Does anyone have today's slides?")
    jun.event("message")
    jun.send(text="Yes, here they come.")
    jun.send(file=str(slides), to=to)
    tab.press("Accept slides.pdf")
    assert tab.digest("slides.pdf") == digest(slides)
    jun.event("file_sent", name="slides.pdf")


def test_without_webcrypto_the_page_says_why(here, chromium):
    port = browsers.free_port()
    web_relay(here, web=", tls: false, hosts: [hall.test]", port=port)
    chromium.open(f"http://hall.test:{port}/#service=chat")
    assert "HTTPS" in chromium.texts("#problem")[0]
    assert not chromium.find("#door").is_displayed()


def test_frozen_tabs_miss_nothing(here, chromium, webkit):
    relay = web_relay(here, UNHURRIED_CHAT)
    jun = here.peer("--name", "Jun", relay=relay)
    tabs = {"Chromium": chromium, "WebKit": webkit}
    for name, tab in tabs.items():
        tab.join(f"{relay.page}#service=chat", name)
        jun.event("peer", name=name)
    texts = [f"{number}" for number in range(200)]
    with chromium.frozen(), webkit.frozen():
        for text in texts[:100]:
            jun.send(text=text)
        for name in tabs:
            jun.event("peer", name=name, away=True)
        for text in texts[100:]:
            jun.send(text=text)
    for tab in tabs.values():
        tab.shows(".message p", texts[-1])
        assert tab.texts(".message p") == texts
        is_at_end = "return log.scrollHeight - log.scrollTop - log.clientHeight < 2"
        eventually(lambda tab=tab, script=is_at_end: tab.run(script))
    for name, tab in tabs.items():
        tab.say(f"{name} is back")
        jun.event("message", text=f"{name} is back")
        assert (tab.texts(".bad"), tab.texts("#state"), tab.faults) == ([], ["connected"], [])
    assert jun.events("left") + jun.events("undelivered") == []
    chromium.driver.refresh()
    jun.event("left", reason="left")


def test_four_kinds_of_peer_on_two_relays_lose_nothing_to_a_restart(here, chromium, webkit):
    run("keygen", here.folder / "links.key")
    near = web_relay(here, UNHURRIED_CHAT + "links: {key_file: links.key}", state="near")
    links = UNHURRIED_CHAT + f'links: {{key_file: links.key, connect: ["{near.address}"]}}'
    far_options = dict(port=browsers.free_port(), listen=f"127.0.0.1:{browsers.free_port()}")
    far = web_relay(here, links, state="far", **far_options)

    def flags(name):
        return ["--name", name, "--info", f"status=on {name}", "--receive-dir", here.folder / name]

    python = REPOSITORY / "clients/python"
    peers = {
        "Swift": here.peer(*flags("Swift"), relay=near),
        "Python": here.start(
            *["/usr/bin/python3", "-B", python / "examples/peer.py", "chat", "--json"],
            *["--relay", far.address, *flags("Python")],
            kind=JSONPeer,
            env=os.environ | {"PYTHONPATH": str(python / "src")},
        ),
    }
    tabs = {"Chromium": chromium, "WebKit": webkit}
    names = [*peers, *tabs]
    for (name, tab), relay in zip(tabs.items(), [near, far], strict=True):
        tab.resize(1000, 700)
        tab.join(f"{relay.page}#service=chat", name)
        tab.find("#status").send_keys(f"on {name}", Keys.ENTER)
    for tab in tabs.values():
        tab.shows(".info", *(f"on {name}" for name in names))
    for own, peer in peers.items():
        for name in set(names) - {own}:
            peer.event("peer", name=name, info={"status": f"on {name}"})

    def everyone_says(word):
        for name, peer in peers.items():
            peer.send(text=f"{name} {word}")
        for name, tab in tabs.items():
            tab.say(f"{name} {word}")

    # Each sends a file to the next, which always crosses the link.
    everyone_says("before")
    files = {name: random_file(here.folder / f"{name}.bin", 20_000_000) for name in names}
    ids = {event["name"]: event["id"] for peer in peers.values() for event in peer.events("peer")}
    peers["Python"].send(file=str(files["Python"]), to=[ids["Chromium"]])
    for name, reader in [("Chromium", "WebKit"), ("WebKit", "Swift")]:
        tabs[name].choose(reader)
    chromium.offer(files["Chromium"])
    chromium.find(".offered")
    webkit.find(".offered")
    peers["Swift"].send(file=str(files["Swift"]), to=[ids["Python"]])
    webkit.offer(files["WebKit"])
    chromium.press("Accept Python.bin")
    # A call to the browser could take longer than the whole transfer.
    far.signal(signal.SIGSTOP)
    webkit.run("document.querySelector('.offered button').click()")
    progress = "return document.querySelector('.file:not(.own) progress').value"
    far.stop_when(lambda: webkit.run(progress) > 0)
    far.kill()
    webkit.shows("#state", "reconnecting")
    assert webkit.run(progress) < 100
    for tab in tabs.values():
        tab.choose("Everyone")
    everyone_says("during")
    web_relay(here, links, state="far", **far_options)
    webkit.shows("#state", "connected")
    everyone_says("after")

    assert chromium.digest("Python.bin") == digest(files["Python"])
    assert webkit.digest("Chromium.bin") == digest(files["Chromium"])
    for reader, sender in [("Swift", "WebKit"), ("Python", "Swift")]:
        peers[reader].event("file", name=f"{sender}.bin")
        assert digest(here.folder / reader / f"{sender}.bin") == digest(files[sender])
    heard = {name: lambda p=peer: p.texts for name, peer in peers.items()}
    heard |= {name: lambda t=tab: t.texts(".message:not(.own) p") for name, tab in tabs.items()}
    for own, texts in heard.items():
        eventually(lambda texts=texts: len(texts()) >= 9, texts)
        for name in set(names) - {own}:
            said = [f"{name} {word}" for word in ["before", "during", "after"]]
            assert [text for text in texts() if text.startswith(name)] == said
    for peer in peers.values():
        assert not {"left", "gap", "undelivered"} & {event["event"] for event in peer.events()}
    for tab in tabs.values():
        tab.shows(".outcome", "20 MB · sent")
        assert (tab.texts(".bad"), tab.faults) == ([], [])

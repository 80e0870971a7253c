"""The admin listener, `eightway status` and the log."""

import base64
import json
import os
import re
import signal
import subprocess

from harness import EIGHTWAY, HOSTILE, WATCHED, eventually, run
from wire import dial

CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]")


def ask(relay, request):
    with dial(relay.admin) as connection:
        try:
            connection.sendall(request)
            return connection.makefile("rb").read()
        except ConnectionError:
            return b""


def test_status_and_metrics_follow_the_traffic_and_pass_promtool(here):
    relay = here.relay(WATCHED)
    first, second = here.peer("--info", "someKey=1", relay=relay), here.peer(relay=relay)
    first.event("peer", id=second.id)
    for number in range(5):
        first.send(text=str(number))
    second.event("message", text="4")

    assert relay.get("/healthz") == (200, "ok\n")
    peers = [p for mesh in relay.status["sessions"][0]["meshes"] for p in mesh["peers"]]
    assert {p["id"]: p["info"] for p in peers}[first.id] == {"someKey": "1"}
    metrics = relay.get("/metrics")[1]
    subprocess.run(["promtool", "check", "metrics"], input=metrics.encode(), check=True)
    samples = dict(line.rsplit(" ", 1) for line in metrics.splitlines() if line[0] != "#")
    assert all(name.startswith("eightway_") for name in samples)
    assert samples["eightway_messages_total"] == samples["eightway_deliveries_total"] == "5"
    assert samples['eightway_drops_total{reason="shed"}'] == "0"
    assert "chat" not in metrics and first.id not in metrics


def test_without_a_token_only_local_host_names_are_answered(here):
    relay = here.relay(WATCHED)
    for host in ["localhost:1", "127.0.0.1", "[::1]:7809"]:
        assert relay.get("/status.json", Host=host)[0] == 200
    for host in ["rebound.example", "127.0.0.1.rebound.example", "localhost.example:7809"]:
        assert relay.get("/status.json", Host=host)[0] == 403
    assert b" 403 " in ask(relay, b"GET /metrics HTTP/1.0\r\n\r\n")


def test_a_token_is_needed_can_be_changed_and_is_never_shown(here):
    for name in ["old", "new"]:
        run("keygen", here.folder / name)
    old, new = ((here.folder / name).read_text().strip() for name in ["old", "new"])
    relay = here.relay("discovery: no\nadmin: {listen: '[::1]:0', token_file: old}")
    password = "Basic " + base64.b64encode(f"me:{old}".encode()).decode()
    assert [relay.get(path)[0] for path in ["/", "/metrics", "/healthz"]] == [401, 401, 200]
    assert relay.get("/metrics", Authorization=password)[0] == 200
    assert "--token-file" in run("status", "--admin", relay.admin)[2]

    relay.reload("discovery: no\nadmin: {listen: '[::1]:0', token_file: new}")
    assert relay.get("/metrics", Authorization=f"Bearer {old}")[0] == 401
    status, output, _ = run("status", "--admin", relay.admin, "--token-file", here.folder / "new")
    assert status == 0 and relay.id in output
    assert not re.search(f"{old[5:20]}|{new[5:20]}", output + relay.log)


def test_bad_requests_and_idle_connections_do_the_listener_no_harm(here):
    relay = here.relay(WATCHED)
    host = b" HTTP/1.1\r\nHost: localhost\r\n"
    for request in [
        bytes(range(256)) * 100,
        b"GET /" + b"a" * 100_000 + host + b"\r\n",
        b"POST /metrics" + host + b"Content-Length: 5\r\n\r\nhello",
        b"GET /../../etc/passwd" + host + b"\r\n",
        b"GET /status.json?limit=-1" + host + b"\r\n",
        b"GET /" + host + b"Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n",
    ]:
        assert b" 200 " not in ask(relay, request)
    assert ask(relay, b"HEAD /metrics" + host + b"\r\n").endswith(b"\r\n\r\n")
    for _ in range(50):
        with dial(relay.admin) as impatient:
            impatient.sendall(b"GET /status.json" + host + b"\r\n")

    idle = [dial(relay.admin) for _ in range(200)]
    assert here.peer(relay=relay).event("joined")
    for connection in idle:
        with connection:
            assert connection.recv(1) == b""
    assert relay.get("/healthz")[0] == 200


def test_a_second_relay_does_without_the_default_port_but_not_without_one_it_was_given(here):
    here.relay(state="first").logged("status page is at http://127.0.0.1:7809/")
    assert run("status")[0] == 0
    here.relay(state="second").logged("no status page or metrics.*in use")
    (here.folder / "third.yaml").write_text("state_dir: third\nlisten: 0\nadmin: {listen: 7809}")
    status, _, errors = run("serve", "--config", here.folder / "third.yaml")
    assert status == 1 and "admin.listen: cannot listen on 127.0.0.1:7809" in errors


def test_status_says_why_it_has_none(here):
    assert "no status from 127.0.0.1:7809: connection refused" in run("status")[2]
    status, _, errors = run("status", "--admin", here.relay(WATCHED).address)
    assert status == 1 and "no status from" in errors


def test_a_hostile_name_stays_text_in_the_table_the_json_and_the_log(here):
    relay = here.relay(WATCHED)
    here.peer("--name", HOSTILE, "--info", f"k={HOSTILE}", relay=relay).event("joined")
    table, raw = (run("status", "--admin", relay.admin, *flags)[1] for flags in [[], ["--json"]])
    assert json.loads(raw)["sessions"][0]["meshes"][0]["peers"][0]["name"] == HOSTILE
    assert r"onerror=alert(1)>\u{1b}[2J\n" in table and "(1/8)" in table
    assert not CONTROLS.search(table + raw + relay.logged(".* joined .*"))


def test_the_log_takes_a_level_and_a_format_and_changes_them_on_reload(here):
    relay = here.relay(WATCHED)
    relay.reload(WATCHED + "log: {format: json, level: debug}")
    assert here.peer("--name", HOSTILE, relay=relay).finish() == 0
    entry = json.loads(relay.logged(".* joined .*"))
    assert (entry["level"], entry["kind"]) == ("info", "roster") and "<img" in entry["message"]
    relay.logged('"level":"debug"')

    relay.path.write_text(WATCHED + "state_dir: state\nname: other\nlog: {level: warning}")
    relay.signal(signal.SIGHUP)
    relay.logged("warning: the change to name needs a restart")
    assert here.peer(relay=relay).finish() == 0
    relay.process.terminate()
    assert relay.finish() == 0 and relay.log.count(" joined ") == 1


def test_the_journal_gets_levels_as_prefixes_and_no_time(here):
    with open(here.folder / "journal", "w") as journal:
        file = os.fstat(journal.fileno())
        environment = [f"JOURNAL_STREAM={file.st_dev}:{file.st_ino}", f"HOME={here.folder}"]
        here.start("env", "-i", *environment, EIGHTWAY, "serve", stderr=journal)
    eventually(lambda: "\n<4>every service is open" in (here.folder / "journal").read_text())
    assert (here.folder / "journal").read_text().startswith("<6>relay ")

"""`eightway bench`, against sound relays and faulty ones."""

import json
import signal
import sys
from pathlib import Path

import pytest
from harness import EIGHTWAY, REPOSITORY, WATCHED, eventually, make_certificate, run

FAULTS = ["lost", "repeated", "reordered", "damaged"]


def bench(*flags):
    status, output, errors = run("bench", "--json", *flags)
    assert output, errors
    return status, json.loads(output)


def test_with_no_relay_it_starts_one_and_writes_a_page_that_needs_nothing_else(tmp_path):
    page = tmp_path / "report.html"
    status, output, _ = run("bench", "--peers", 12, "--duration", "1s", "--html", page)
    assert status == 0 and "120 sent, 1,320 deliveries checked" in output and "PASSED" in output
    assert page.read_text().count("<polyline") == 4 and "http" not in page.read_text()


@pytest.mark.parametrize("flags", ["--rate max --senders 1 --size 100KiB", "--rate echo --peers 2"])
def test_closed_loops_deliver_all_that_they_send(flags):
    status, report = bench("--duration", "500ms", *flags.split())
    assert (
        status == 0
        and report["delivered"] == report["sent"] * (report["scenario"]["peers"] - 1) > 0
    )


def test_churn_over_linked_relays_with_a_key_loses_nothing_and_leaves_no_seat(here):
    for name in ["links.key", "chat.key"]:
        run("keygen", here.folder / name)
    config = (
        WATCHED
        + "services: {chat: {key_file: chat.key}}\nlinks: {key_file: links.key, connect: %s}"
    )
    first = here.relay(config % [], state="first")
    second = here.relay(config % [first.address], state="second")
    flags = ["--relay", first.address, "--relay", second.address, "--service", "chat"]
    flags += ["--key-file", here.folder / "chat.key", "--max-p99", "1h"]
    scenario = [REPOSITORY / "config/bench/classroom.yaml", "--peers", 24, "--rate", 20]
    status, report = bench(*scenario, *flags, "--churn", 20, "--duration", "3s")
    assert status == 0 and report["outage"]["count"] > 0 and report["join"]["count"] > 24
    assert first.status["totals"]["joins"] > 0 < second.status["totals"]["joins"]
    eventually(lambda: first.status["counts"]["sessions"] == 0)


def test_bystanders_time_a_session_of_their_own_for_the_whole_test(here):
    relay = here.relay(WATCHED)
    test = here.start(
        EIGHTWAY, "bench", "--json", "--bystander", "--relay", relay.address, "--duration", "1h"
    )
    eventually(lambda: relay.status["counts"]["peers"] == 10)
    assert relay.status["counts"]["sessions"] == 2
    eventually(lambda: relay.status["totals"]["messages"] > 100)
    test.signal(signal.SIGINT)
    assert test.finish() == 1
    report = json.loads(test.lines[0])
    assert report["problems"] == ["the test was stopped early"]
    assert report["bystander"]["count"] == relay.status["totals"]["messages"] - report["sent"] > 0


@pytest.mark.parametrize("fault", [*FAULTS, "stalled"])
def test_each_kind_of_fault_is_found_and_fails_the_test(here, fault):
    make_certificate(here.folder)
    relay = here.relay(WATCHED + "tls: {cert_file: cert.pem, key_file: key.pem}")
    script = Path(__file__).with_name("faulty.py")
    proxy = here.start(sys.executable, "-B", script, relay.address, fault, cwd=here.folder)
    flags = ["--relay", proxy.logged(r"listening on (\S+)"), "--peers", 2, "--senders", 1]
    flags += ["--max-p99", "600ms" if fault == "stalled" else "1h"]
    status, report = bench(*flags, "--rate", 5, "--duration", "1s")
    # A repeat or a damaged message stands where a sound one should have been.
    expected = {fault, "lost"} if fault in ["repeated", "damaged"] else {fault} - {"stalled"}
    assert {kind: report[kind] for kind in FAULTS} == {kind: kind in expected for kind in FAULTS}
    assert status == 1 and any(fault.replace("stalled", "p99") in p for p in report["problems"])


def test_time_spent_waiting_to_send_counts_and_a_stalled_generator_is_owned_up_to(here):
    relay = here.relay(WATCHED)
    test = here.start(EIGHTWAY, "bench", "--json", "--relay", relay.address, "--duration", "3s")
    eventually(lambda: relay.status["totals"]["messages"] > 0)
    test.signal(signal.SIGSTOP)
    resume = relay.status["uptime_seconds"] + 1
    eventually(lambda: relay.status["uptime_seconds"] > resume)
    test.signal(signal.SIGCONT)
    assert test.finish() == 0
    report = json.loads(test.lines[0])
    assert report["sent"] == 240 and report["latency"]["max_us"] > 900_000
    assert report["generator"]["was_limit"]


def test_mistakes_and_refusals_are_named(here):
    for flags, code, cause in [
        ("--peers 5000", 2, "of 2 to 1024"),
        ("--size 8", 2, "--size"),
        ("--html /nowhere/r.html", 1, "cannot write /nowhere/r.html"),
        (
            f"--relay {here.relay(WATCHED + 'services: {a: {open: yes}}').address}",
            1,
            "does not serve bench",
        ),
    ]:
        status, _, errors = run("bench", *flags.split())
        assert status == code and cause in errors

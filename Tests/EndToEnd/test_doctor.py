"""`eightway doctor`, on a healthy box and on each kind of sick one."""

import os
import re
import time

from harness import WATCHED, make_certificate, run

SCHOOL = "services: {school: {key_file: school.key, keep: {size: 10MB}}}\n"


def doctor(host, *arguments):
    status, output, errors = run("doctor", *arguments, prefix=host.prefix)
    assert errors == "" and status == ("PROBLEM" in output), output + errors
    return re.sub(" +", " ", output)


def test_a_healthy_box_has_no_problem_and_is_left_as_it_was(lan):
    box, room = lan.hosts(2)
    run("keygen", box.folder / "school.key")
    relay = box.relay(SCHOOL + "web: true", listen="[::]:7808")
    relay.logged("advertised as")
    relay.logged("join page")
    log = relay.log
    report = doctor(box, "--config", relay.path)
    for subject in ["config", "address", "service", "discovery", "web", "disk"]:
        assert f"ok {subject} " in report, report
    assert "clock it says" in report and "host1.local:7810/ takes browsers" in report
    assert report.endswith("No problems.\n")
    assert doctor(room, box.address).count(" ok ") == 3
    assert relay.log == log


def test_from_another_machine_it_finds_a_firewall(lan):
    box, room = lan.hosts(2)
    box.drop("meta l4proto udp")
    room.drop("meta l4proto udp")
    box.relay("", listen="[::]:7808")
    report = doctor(room, box.address)
    assert "cure: let UDP 7808 through the firewall" in report
    assert "note discovery its advert is not seen here" in report
    assert "note web no join page" in report


def test_it_names_what_is_wrong_on_the_box(here):
    for name in ["school.key", "links.key"]:
        run("keygen", here.folder / name)
    make_certificate(here.folder, "localhost")
    config = WATCHED.replace("0}", "7809}") + SCHOOL.replace("10MB", "1TB")
    config += "links: {key_file: links.key, connect: ['127.0.0.1:1']}\n"
    config += "web: {hosts: [localhost], tls: {cert_file: cert.pem, key_file: key.pem}}"
    relay = here.relay(config)
    relay.logged("join page")
    make_certificate(here.folder, "localhost")
    (here.folder / "school.key").unlink()
    run("keygen", here.folder / "school.key")
    os.utime(here.folder / "state/relay.key", (0, time.time() + 86_400))
    report = doctor(here, "--config", relay.path)
    for line in [
        "PROBLEM service school refuses",
        "does not present the one that the config names\n cure: reload the relay",
        "PROBLEM status no link to 127.0.0.1:1: connection refused\n cure: ",
        "PROBLEM clock",
        "cure: lower keep.size",
    ]:
        assert line in report, report


def test_with_no_relay_it_says_to_start_one(here):
    assert "cure: start the relay" in doctor(here)


def test_with_a_config_that_cannot_be_read_it_says_only_that(here):
    (here.folder / "c.yaml").write_text(SCHOOL)
    assert doctor(here, "--config", here.folder / "c.yaml").endswith("\n1 problem.\n")

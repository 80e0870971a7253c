"""A mistake in the set-up is named as what it is."""

import json
import os
import ssl
from pathlib import Path

import proxy
import pytest
from harness import EIGHTWAY, WATCHED, eventually, make_certificate, run
from test_backbone import nats, site
from test_conformance import COMMANDS
from web_boxes import web_relay

TLS = "{cert_file: cert.pem, key_file: key.pem}"


def check(folder, config):
    (folder / "c.yaml").write_text(config)
    return run("check", folder / "c.yaml")


@pytest.mark.parametrize(
    "line, warning",
    [
        ("name: ${HOSTNAME}", "name has a variable"),
        ("name: '{{ host }}'", "name has a variable"),
        ("state_dir: $HOME/x", "write its value, or ~/"),
        ("state_dir: state/%N", "state_dir has a variable"),
        ("links: {key_file: k, connect: ['[fe80::1]:7808']}", "needs its interface"),
        ("links: {key_file: k, connect: ['a.test;b.test']}", "is taken as one item"),
        ("web: {listen: 0, tls: false}", "browsers cannot join"),
        ("state_dir: ~pi/x", "is not expanded"),
        ("links: {key_file: k, connect: ['$PEER:7808']}", "connect[1] has a variable"),
        ("links: {key_file: k, connect: 'a.test,b.test'}", 'write several as ["a", "b"]'),
        ("services: {a: {open: yes, keep: {topics: 'chat, board'}}}", "topics is taken as one"),
        ("web: {listen: 7808}", "listen and web both have 7808"),
    ],
)
def test_check_and_the_log_warn_of_what_is_valid_but_not_meant(here, line, warning):
    run("keygen", here.folder / "k")
    status, output, errors = check(here.folder, f"discovery: no\n{line}\n")
    assert status == 0 and "is valid" in output
    assert "c.yaml:2: warning: " in errors and warning in errors
    relay = here.start(
        EIGHTWAY,
        "serve",
        "--config",
        here.folder / "c.yaml",
        "--listen",
        "127.0.0.1:0",
        env=os.environ | {"STATE_DIRECTORY": str(here.folder)},
    )
    relay.logged("warning: .*c.yaml:2: ")


@pytest.mark.parametrize(
    "names, key, days, warning",
    [
        (["hall.test"], "P-256", -60, "expired on"),
        (["hall.test"], "P-256", -27, "expires on"),
        (["hall.test"], "P-256", 9, "is not valid before"),
        (["other.test"], "rsa:2048", 0, "names other.test and not hall.test"),
        ([], "P-256", 0, "has no subjectAltName"),
        (["hall.test"], "ed25519", 0, "ED25519 key, which browsers refuse"),
        (["hall.test"], "secp256k1", 0, "secp256k1 key, which TLS 1.3 cannot use"),
        (["hall.test"], "ed448", 0, "unreliable messages cannot use UDP"),
        (["*.test.example"], "P-384", 0, "clients of 0.1 cannot use UDP"),
    ],
)
def test_check_judges_a_certificate_by_its_dates_names_and_key(tmp_path, names, key, days, warning):
    (library,) = Path("/usr/lib").glob("*/faketime/libfaketime.so.1")
    make_certificate(
        tmp_path, *names, key=key, prefix=["env", f"LD_PRELOAD={library}", f"FAKETIME={days:+}d"]
    )
    status, _, errors = check(tmp_path, f"tls: {TLS}\nweb: {{hosts: [hall.test]}}")
    assert status == 0 and warning in errors


def test_a_good_config_and_certificate_bring_no_warning(tmp_path):
    make_certificate(tmp_path, "*.school.test")
    status, output, errors = check(
        tmp_path, f"name: US$5 hall\nweb: {{hosts: [a.school.test], tls: {TLS}}}"
    )
    assert (status, errors) == (0, "") and "P-256, for *.school.test, valid until" in output


def test_topics_and_passwords_that_only_look_like_mistakes_bring_no_warning(tmp_path):
    run("keygen", tmp_path / "k")
    config = "services: {a: {open: yes, keep: {topics: [$SYS, 'a,b']}}}\nlinks: {key_file: k}\n"
    assert check(tmp_path, config + "backbone: {nats: 'nats://u:pa$wo,rd@h'}")[::2] == (0, "")


def test_each_renewal_is_presented_whatever_its_key_and_datagrams_work(here):
    config = f"{WATCHED}tls: {TLS}\nweb: {{listen: '127.0.0.1:7810'}}"
    make_certificate(here.folder)
    relay = here.relay(config)
    relay.logged("join page")
    for key in ["rsa:2048", "P-384", "P-256"]:
        make_certificate(here.folder, key=key)
        relay.reload(config)
        assert (
            ssl.get_server_certificate(("127.0.0.1", 7810))
            == (here.folder / "cert.pem").read_text()
        )
        assert "takes TCP and UDP" in run("doctor", relay.address)[1]


@pytest.mark.parametrize(
    "lines, header",
    [
        (proxy.UPGRADE + "proxy_set_header Host $host;", "Host"),
        (proxy.UPGRADE, "Host"),
        ("proxy_set_header Host $http_host;", "Upgrade"),
    ],
)
def test_the_page_the_log_and_the_doctor_name_the_header_that_a_proxy_spoils(
    here, chromium, lines, header
):
    make_certificate(here.folder, "localhost")
    run("keygen", here.folder / "k")
    relay = web_relay(here, "services: {chat: {key_file: k}}", web=", tls: false")
    proxy.nginx(here, proxy.server(8443, relay.page, lines))
    key = (here.folder / "k").read_text().strip()
    chromium.open(f"https://localhost:8443/#service=chat&key={key}")
    chromium.find("#name").send_keys("Mina\n")
    eventually(lambda: f"the {header} header" in chromium.texts("#problem")[0], chromium.dump)
    relay.logged(f"refused .* a proxy has .* the {header} header")
    assert header in run("doctor", relay.address, "--url", "https://localhost:8443")[1]
    chromium.driver.get("about:blank")


@pytest.mark.parametrize("language", ["swift", "python"])
@pytest.mark.parametrize("tls", ["true", "false"])
def test_a_peer_that_dials_the_web_port_is_told_so(here, language, tls):
    relay = web_relay(here, web=f", tls: {tls}")
    peer = here.start(*COMMANDS[language], "chat", "--json", "--relay", relay.page.split("/")[2])
    assert peer.finish() == 1
    assert "a relay's own port is 7808" in json.loads(peer.lines[-1])["message"]


def test_a_peer_with_a_misspelt_service_says_who_refused_and_that_nobody_heard(lan):
    box, room = lan.hosts(2)
    config = "services: {%s: {open: yes}}"
    relay = box.relay(config % "school", listen="[::]:7808")
    relay.logged("advertised as")
    _, _, errors = run("peer", "shcool", stdin=b"hi\n", prefix=room.prefix)
    assert "refused by relay " in errors and "(unknown_service)" in errors
    assert "nobody heard" in errors and "no relay was found" not in errors

    staying = room.peer(path="shcool")
    assert staying.event("hosting")["reason"] == "unknown_service"
    relay.reload(config % "shcool")
    relay.logged(f"{staying.id}\\) joined")


@pytest.mark.parametrize(
    "password, written",
    [("a/b@c", "a/b@c"), ('a"b\\c:d', "a%22b%5Cc%3Ad"), ("100%41", "100%41")],
)
def test_a_nats_password_may_hold_anything(here, password, written):
    nats(here, 4222, f"authorization {{user: site, password: {json.dumps(password)}}}")
    relay = site(here, "a", backbone=f"nats: 'nats://site:{written}@127.0.0.1:4222'")
    relay.logged("connected to the backbone")
    assert written not in relay.log + relay.get("/status.json")[1]


def test_with_a_ca_file_the_systems_authorities_do_not_count(here, monkeypatch):
    (here.folder / "other").mkdir()
    for folder in [here.folder, here.folder / "other"]:
        make_certificate(folder, "localhost")
    nats(here, 4222, 'tls {cert_file: "cert.pem", key_file: "key.pem"}')
    monkeypatch.setenv("SSL_CERT_FILE", str(here.folder / "cert.pem"))
    url = "nats: 'tls://localhost:4222'"
    site(here, "trusting", backbone=url).logged("connected to the backbone")
    site(here, "strict", backbone=f"{url}, ca_file: other/cert.pem").logged(
        "no backbone: .*(SSL|certificate)"
    )


def test_a_nats_port_that_wants_tls_first_is_named(here):
    make_certificate(here.folder)
    here.start(
        "openssl",
        "s_server",
        "-accept",
        "127.0.0.1:4222",
        "-www",
        "-cert",
        "cert.pem",
        "-key",
        "key.pem",
        cwd=here.folder,
    )
    site(here, "a", backbone="nats: 'tls://127.0.0.1:4222'").logged(
        "no backbone: .*handshake_first"
    )


NAMES = [b"caf\xe9.txt", "\U0010ff80\u0301 \n.txt".encode(), b"-\xff\xfe"]


def test_paths_are_bytes(here):
    home = here.folder / os.fsdecode(b"h\xf6me")
    home.mkdir()
    assert run("keygen", home / "k")[0] == 0
    (home / "r.yaml").write_text(
        f"{WATCHED}state_dir: s\nservices: {{chat: {{key_file: k, keep: yes}}}}"
    )
    relay = here.relay(home / "r.yaml")
    paths = [home / os.fsdecode(name) for name in NAMES]
    for path in paths:
        path.write_bytes(os.fsencode(path.name))
    flags = ["--key-file", home / "k", "--relay", relay.address]
    jun = here.peer("--name", "Jun", "--receive-dir", home / "in", *flags)
    status, output, _ = run("send", "chat", *paths, "--to", "Jun", *flags)
    assert status == 0 and "h\\xf6me/caf\\xe9.txt" in output
    assert run("send", "chat", *paths, "--share", *flags)[0] == 0

    mina = here.peer(*flags)
    mina.event("peer", id=jun.id)
    mina.send(file=str(paths[0]), to=[jun.id])
    jun.event("file", **{"from": mina.id})
    assert [Path(file["path"]).read_bytes() for file in jun.events("file")] == NAMES + NAMES[:1]
    assert jun.events("file")[0]["name"] == "caf\ufffd.txt"
    mina.send(text="caf\udce9")
    assert "only a path" in mina.event("error")["message"]

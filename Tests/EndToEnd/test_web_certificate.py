"""How a phone gets in: the box's certificate, its names, and what `invite` offers."""

import contextlib
import datetime
import shutil
import subprocess
import sys
from pathlib import Path

import browsers
import pytest
from cryptography import x509
from harness import REPOSITORY, TIMEOUT, WATCHED, eventually, make_certificate, run
from web_boxes import web_relay

WEB = "discovery: no\nweb: true\n"
# Prints the certificate that a host presents, after checking it against a file if one is named.
FETCH = """import socket, ssl, sys
_, address, name, *trusted = sys.argv
context = ssl._create_unverified_context()
if trusted:
    context = ssl.create_default_context(cafile=trusted[0])
with context.wrap_socket(socket.create_connection((address, 7810)), server_hostname=name) as tls:
    print(ssl.DER_cert_to_PEM_cert(tls.getpeercert(True)), end="")
"""


def presented(host, name="localhost", *trusted):
    command = [*host.prefix, sys.executable, "-c", FETCH, "127.0.0.1", name, *trusted]
    return subprocess.check_output(command, text=True, timeout=TIMEOUT)


def names(pem):
    extensions = x509.load_pem_x509_certificate(pem.encode()).extensions
    return {
        str(name.value)
        for name in extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    }


def start(host, config=WEB):
    relay = host.relay(config)
    relay.logged("join page is at")
    return relay


def invite(host, *flags, config=None):
    """The links and the warnings."""
    if config:
        (host.folder / "state.yaml").write_text(config)
    command = ["invite", "chat", "--config", host.folder / "state.yaml", *flags]
    status, output, errors = run(*command, prefix=host.prefix)
    assert status == 0, errors
    lines = [line.removeprefix("Or: ") for line in output.splitlines() if "://" in line]
    return [line.removesuffix("#service=chat") for line in lines], errors


def add_interface(host, name, address):
    host.shell(f"ip link add {name} type veth peer name far-{name}; ip link set far-{name} up")
    host.shell(f"ip address add {address} dev {name}; ip link set {name} up")
    eventually(lambda: "state UP" in host.shell(f"ip link show {name}"))


def test_it_names_the_box_as_avahi_does_and_meets_apples_rules(lan):
    namesake, box = lan.bare_host(), lan.bare_host()
    for host in [namesake, box]:
        host.start_bus()
        host.start_avahi(name=box.name)
        host.avahi.logged("startup complete")
    relay = start(box, "discovery: no\nweb: {hosts: [Hall.example, 203.0.113.9]}")
    status, exported, errors = run("certificate", "--config", relay.path)
    assert status == 0 and "host2-2.local" in errors and "PRIVATE" not in exported
    (box.folder / "box.crt").write_text(exported)
    for name in ["host2", "host2-2.local", "hall.example", "203.0.113.9", box.address]:
        assert presented(box, name, box.folder / "box.crt") == exported
    assert "replaced" not in relay.log

    certificate = x509.load_pem_x509_certificate(exported.encode())
    usage = certificate.extensions.get_extension_for_class(x509.ExtendedKeyUsage).value
    assert list(usage) == [x509.oid.ExtendedKeyUsageOID.SERVER_AUTH]
    assert certificate.signature_hash_algorithm.name == "sha256"
    # A later start would limit it to 825 days.
    since = getattr(certificate, "not_valid_before_utc", None) or certificate.not_valid_before
    assert since.date() < datetime.date(2019, 7, 1)

    pages = ["hall.example", "203.0.113.9", box.address, "host2-2.local"]
    assert invite(box) == ([f"https://{name}:7810/" for name in pages], "")
    by_name = "--cacert box.crt --resolve host2-2.local:7810:127.0.0.1 https://host2-2.local:7810/"
    assert "<title>Eightway" in box.shell(f"cd {box.folder} && curl -sS --noproxy '*' {by_name}")


def test_it_is_replaced_only_when_it_lacks_a_name_and_the_id_stays(lan):
    box = lan.bare_host()
    relay = start(box)
    first, identity = presented(box), relay.id

    # Containers, tunnels, IPv6 prefixes and restarts come and go.
    add_interface(box, "docker0", "172.17.0.1/16")
    add_interface(box, "wg0", "10.8.0.2/24")
    box.shell("ip address add 2001:db8::5/64 dev eth0")
    relay.reload(WEB)
    relay.kill()
    relay = start(box)
    assert presented(box) == first and "replaced" not in relay.log

    # Nor does a start with only IPv6 up yet, or one that fails.
    box.shell("ip -4 address flush dev eth0")
    relay.kill()
    relay.path.write_text("state_dir: state\nweb: {listen: '10.9.9.9:7810'}")
    assert run("serve", "--config", relay.path, prefix=box.prefix)[0] == 1
    relay = start(box)
    assert presented(box) == first and "replaced" not in relay.log

    box.shell("ip address add 192.168.4.1/24 dev eth0")
    relay.logged("replaced .*web.crt: it did not name 192.168.4.1")
    eventually(lambda: presented(box) != first)
    second = presented(box)
    box.shell(f"ip -4 address flush dev eth0; ip address add {box.address}/24 dev eth0")
    relay.reload(WEB)
    assert presented(box) == second and {box.address, "192.168.4.1"} <= names(second)

    # A second network counts once someone comes by it.
    add_interface(box, "br-lan", "192.168.9.1/24")
    (box.folder / "state/web.crt").unlink()
    relay.reload(WEB)
    assert presented(box) == second == (box.folder / "state/web.crt").read_text()
    box.shell("curl -s --noproxy '*' http://192.168.9.1:7810/")
    eventually(lambda: "192.168.9.1" in names(presented(box)))

    relay.reload("discovery: no\nweb: {hosts: hall.example}")
    assert "hall.example" in names(presented(box))
    assert run("certificate", "--config", relay.path)[1] == presented(box)
    relay.kill()
    assert start(box).id == identity


def test_its_key_vouches_for_no_other_site(lan):
    box = lan.bare_host()
    start(box, "discovery: no\nweb: {hosts: hall.example}")

    def verdict(name):
        request = "openssl req -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout leaf.key"
        issue = f"-CA state/web.crt -CAkey state/relay.key -addext subjectAltName={name}"
        verify = "openssl verify -CAfile state/web.crt leaf.pem"
        make = f"{request} -subj /O=leaf {issue} -out leaf.pem 2>/dev/null"
        return box.shell(f"cd {box.folder} && {make} && {verify} 2>&1 || true")

    assert "OK" in verdict("DNS:hall.example")
    for name in ["DNS:bank.example", "DNS:bank.host1", "DNS:mail.hall.example", "IP:198.51.100.7"]:
        assert "subtree violation" in verdict(name)


@pytest.mark.parametrize("damage", ["cut", "flipped", "other key"])
def test_a_damaged_one_is_replaced_with_a_warning(here, damage):
    relay = start(here)
    relay.kill()
    path = here.folder / "state/web.crt"
    text = path.read_text()
    if damage == "other key":
        (here.folder / "state/relay.key").unlink()
    else:
        flipped = text[:-60] + "AB"[text[-60] == "A"] + text[-59:]
        path.write_text(text[:200] if damage == "cut" else flipped)
        assert "restart the relay" in run("certificate", "--config", relay.path)[2]
    start(here).logged("replaced .*web.crt: it is damaged")
    assert presented(here, "localhost", path) == path.read_text() != text


def test_one_that_cannot_be_read_stops_the_relay_and_is_left_alone(here):
    relay = start(here)
    relay.kill()
    path = here.folder / "state/web.crt"
    before = path.read_text()
    path.chmod(0)
    unprivileged = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"]
    status, _, errors = run("serve", "--config", relay.path, prefix=unprivileged)
    path.chmod(0o600)
    assert status == 1 and "web.crt: Permission denied" in errors and path.read_text() == before


def test_a_stored_one_of_format_1_is_still_presented(lan):
    box, stored = lan.bare_host(), REPOSITORY / "Tests/Stored"
    (box.folder / "state").mkdir()
    shutil.copy(stored / "relay.key", box.folder / "state")
    shutil.copy(stored / "web-1.crt", box.folder / "state/web.crt")
    start(box)
    assert presented(box, box.address, stored / "web-1.crt") == (stored / "web-1.crt").read_text()


def test_the_command_says_why_there_is_none(here):
    make_certificate(here.folder)
    for web, cause in [
        ("false", "no `web` with TLS"),
        ("true", "start the relay once"),
        ("{tls: {cert_file: cert.pem, key_file: key.pem}}", "the cert_file that the config names"),
    ]:
        (here.folder / "relay.yaml").write_text(f"state_dir: state\nweb: {web}")
        status, output, errors = run("certificate", "--config", here.folder / "relay.yaml")
        assert (status, output) == (1, "") and cause in errors
    assert not (here.folder / "state").exists()


def test_invite_offers_the_rooms_address_and_warns_of_dead_ends(lan):
    box = lan.bare_host()
    box.shell("ip address flush dev eth0")
    assert "no network address" in invite(box, config=WEB)[1]
    add_interface(box, "docker0", "172.17.0.1/16")
    assert "docker0, which looks like a container's" in invite(box)[1]
    add_interface(box, "wlan0", "192.168.4.1/24")
    links, warnings = invite(box)
    assert links == ["https://192.168.4.1:7810/"] and "nothing listens on port 7810" in warnings
    start(box)
    assert invite(box) == (links, "")
    assert "the phone itself" in invite(box, "--url", "https://localhost:7810")[1]
    assert "withholds WebCrypto" in invite(box, "--url", "http://192.168.4.1:7810")[1]
    assert "withholds WebCrypto" in invite(box, config="web: {tls: false}")[1]
    assert "xn-- form" in invite(box, config="web: {hosts: bücher.example}")[1]
    assert "only this machine" in invite(box, config="web: {listen: '127.0.0.1:7810'}")[1]


def refusals(relay):
    return [each["message"] for each in relay.status["recent_refusals"]]


def test_a_browser_that_has_clicked_through_is_no_refusal_and_outlasts_a_restart(here, tmp_path):
    port, config = browsers.free_port(), "admin: {listen: 0}"
    relay = web_relay(here, config, port=port)
    with browsers.chromium(tmp_path / "browser") as tab:
        with contextlib.suppress(browsers.WebDriverException):
            tab.driver.get(relay.page)
        eventually(lambda: "trust the certificate" in "".join(refusals(relay)))
        tab.join(f"http://127.0.0.1:{port}/#service=chat", "Mina")
        assert (tab.warnings, tab.driver.current_url) == (1, f"{relay.page}#service=chat")

        tab.run("""window.dials = 0;
            const construct = (...all) => (dials++, Reflect.construct(...all));
            WebSocket = new Proxy(WebSocket, {construct})""")
        relay.kill()
        tab.shows("#state", "reconnecting")
        probes = "return performance.getEntriesByName(`${location.origin}/ws`).length"
        eventually(lambda: tab.run(probes) >= 8)
        relay = web_relay(here, config, port=port)
        tab.shows("#state", "connected")
        # It has waited with plain requests, which browsers do not hold against a page.
        assert tab.run("return dials") <= 4
        tab.reload()
        tab.shows("#state", "connected")
        assert (tab.warnings, tab.faults, refusals(relay)) == (1, [], [])


def test_webkit_does_not_load_a_box_that_it_has_not_been_told_to_trust(here, webkit):
    relay = here.relay(WATCHED + "web: {listen: '127.0.0.1:0'}")
    address = relay.logged(r"join page is at \S+, listening on (\S+)")
    webkit.run("location = arguments[0]", f"https://{address}/")
    assert "certificate" in eventually(lambda: refusals(relay))[0]


@pytest.mark.parametrize("engine", [browsers.chromium, browsers.webkit])
def test_a_certificate_for_a_domain_and_dns_on_the_box_bring_no_warning(lan, tmp_path, engine):
    """The authority stands for a public one, which browsers trust already."""
    box, name = lan.bare_host(), "hall.school.example"
    new = "openssl req -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 90"
    extensions = f"-addext subjectAltName=DNS:{name} -addext basicConstraints=CA:FALSE"
    box.shell(f"""cd {box.folder} && exec 2>/dev/null
        {new} -x509 -subj /CN=Authority -keyout authority.key -out authority.pem
        {new} -subj /CN={name} {extensions} -CA authority.pem -CAkey authority.key \\
          -keyout key.pem -out chain.pem""")
    tls = "{cert_file: chain.pem, key_file: key.pem}"
    start(box, f"discovery: no\nweb: {{hosts: [{name}], tls: {tls}}}")
    # As in docs/deployment.md, but with no upstream server and no change of user.
    flags = ["--no-daemon", "--conf-file=/dev/null", "--no-resolv", "--pid-file="]
    dns = box.start("dnsmasq", *flags, f"--host-record={name},{box.address}", f"--local=/{name}/")
    dns.logged("started")
    links, warnings = invite(box)
    assert (links, warnings) == ([f"https://{name}:7810/"], "")

    lan.join()
    (tmp_path / "resolv.conf").write_text(f"nameserver {box.address}\n")
    (tmp_path / "phone").mkdir()
    mounts = {Path("/etc/resolv.conf").resolve(): tmp_path / "resolv.conf"}
    with engine(tmp_path / "phone", [box.folder / "authority.pem"], mounts) as tab:
        tab.join(links[0] + "#service=chat", "Mina")
        assert (tab.warnings, tab.faults) == (0, [])


@pytest.mark.parametrize("engine", [browsers.chromium, browsers.webkit])
def test_a_tablet_that_has_the_exported_certificate_gets_no_warning(here, tmp_path, engine):
    relay = web_relay(here)
    (tmp_path / "box.crt").write_text(run("certificate", "--config", relay.path)[1])
    with engine(tmp_path / "tablet", [tmp_path / "box.crt"]) as tab:
        for page in [relay.page, relay.page.replace("127.0.0.1", "localhost")]:
            tab.join(page + "#service=chat", "Mina")
        assert (tab.warnings, tab.faults) == (0, [])

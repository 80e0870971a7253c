"""The web listener and `eightway invite`, from outside a browser."""

import http.client
import ssl
import subprocess

from harness import REPOSITORY, TIMEOUT, WATCHED, make_certificate, run

UPGRADE = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
UPGRADE |= {"Sec-WebSocket-Key": "A" * 22 + "==", "Sec-WebSocket-Protocol": "eightway"}


def dial(relay):
    address = relay.logged(r"join page is at https://\S+, listening on (\S+)")
    return http.client.HTTPSConnection(
        address, timeout=TIMEOUT, context=ssl._create_unverified_context()
    )


def get(relay, path, **headers):
    connection = dial(relay)
    connection.request("GET", path, headers=headers)
    return connection.getresponse()


def test_only_its_own_names_and_origins_get_a_websocket(here):
    relay = here.relay(
        WATCHED
        + "web: {listen: '127.0.0.1:0', hosts: Hall.example, origins: 'https://app.example'}"
    )
    for headers, status in [
        ({}, 101),
        ({"Host": "hall.example", "Origin": "https://hall.example"}, 101),
        ({"Origin": "https://app.example"}, 101),
        ({"Host": "middle.example"}, 403),
        ({"Host": "10.9.9.9"}, 403),
        ({"Origin": "https://middle.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "https://" + "a" * 5000}, 403),
    ]:
        assert get(relay, "/ws", **UPGRADE, **headers).status == status, headers
    assert b"web.hosts" in get(relay, "/", Host="other.example").read()


def test_the_page_and_the_client_are_served_as_they_are_in_the_repository(here):
    relay = here.relay(WATCHED + "web: {listen: '127.0.0.1:0'}")
    connection = dial(relay)
    for prefix, folder in [("/", "Sources/EightwayWeb/Join"), ("/eightway/", "clients/js/src")]:
        for file in (REPOSITORY / folder).iterdir():
            if file.suffix in [".js", ".css"]:
                connection.request("GET", prefix + file.name)
                assert connection.getresponse().read() == file.read_bytes() and connection.sock
    assert "default-src 'none'" in get(relay, "/").headers["content-security-policy"]
    assert get(relay, "/../etc/passwd").status != 200


def test_the_web_certificate_is_renewed_by_a_reload_and_leaves_the_relays_id_alone(here):
    config = WATCHED + "web: {listen: '127.0.0.1:0', tls: {cert_file: cert.pem, key_file: key.pem}}"
    make_certificate(here.folder)
    relay = here.relay(config)
    make_certificate(here.folder)
    relay.reload(config)
    connection = dial(relay)
    connection.connect()
    assert connection.sock.getpeercert(True) == ssl.PEM_cert_to_DER_cert(
        (here.folder / "cert.pem").read_text()
    )
    assert relay.status["id"] == relay.id


def test_invite_prints_a_link_with_the_key_in_its_fragment_and_a_code_that_scans(here):
    run("keygen", here.folder / "chat.key")
    config = here.folder / "relay.yaml"
    config.write_text("web: {hosts: hall.example}\nservices: {chat: {key_file: chat.key}}")
    link, *rows = run("invite", "chat/room 4&", "--config", config)[1].splitlines()
    key = (here.folder / "chat.key").read_text().strip()
    assert link == f"https://hall.example:7810/#service=chat&session=room%204%26&key={key}"

    dots = [
        [cell in dark for cell in row for _ in range(4)]
        for row in rows
        for dark in ["▀█"] * 4 + ["▄█"] * 4
    ]
    pixels = bytes(0 if dot else 255 for line in dots for dot in line)
    (here.folder / "code.pgm").write_bytes(b"P5 %d %d 255\n" % (len(dots[0]), len(dots)) + pixels)
    scan = ["zbarimg", "--quiet", "--raw", "--nodbus", here.folder / "code.pgm"]
    assert subprocess.check_output(scan, text=True).strip() == link
    assert "does not serve" in run("invite", "other", "--config", config)[2]

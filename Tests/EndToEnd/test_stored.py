"""What version 0.1 wrote and said, in Tests/Stored, must stay good."""

from cryptography.hazmat.primitives.asymmetric import ec
from harness import REPOSITORY, run
from wire import RawPeer

STORED = REPOSITORY / "Tests/Stored"


def test_its_config_keys_and_identities_still_open():
    status, output, errors = run("check", STORED / "relay.yaml")
    assert status == 0 and "chat-app: 1 key, meshes of 8" in output, errors
    assert run("id", STORED / "relay.key")[1] == "9fec774c8c53c981e4d30112668bd8e8\n"
    assert run("id", STORED / "identity.pem")[1] == "2d85936890fedbb8f9c75cc94e1967b3\n"


def test_its_wire_exchange_still_goes_the_same_way(here):
    """Later versions may add fields to the end of a frame."""
    service = f"services: {{chat: {{key_file: {STORED}/chat.key, patience: 10m}}}}"
    relay = here.relay(f"discovery: no\nlimits: {{handshake_timeout: 5m}}\n{service}")
    key = bytes.fromhex((STORED / "chat.key").read_text()[5:])
    peers = {}
    for number, name in enumerate("ab", 1):
        peers[name] = RawPeer(relay.address)
        peers[name].authenticate(key, ec.derive_private_key(number, ec.SECP256R1()))
    lines = [
        line.split()
        for line in (STORED / "exchange.txt").read_text().splitlines()
        if line[0] != "#"
    ]
    assert len(lines) > 15
    for name, direction, text in lines:
        body = bytes.fromhex(text)
        if direction == "sends":
            peers[name].send(body[0], bytearray(body[1:]))
        else:
            assert peers[name].expect(body[0]).startswith(body[1:]), text
    for peer in peers.values():
        peer.close()

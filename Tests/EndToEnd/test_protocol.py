import hashlib
import hmac
import os
import re

from cryptography.hazmat.primitives.asymmetric import ec
from harness import REPOSITORY
from wire import Pass, RawPeer, encode

KEY = bytes(range(32))


def vector(name):
    page = (REPOSITORY / "docs/protocol.md").read_text()
    return bytes.fromhex(re.search(rf"^{name}:((?:\s+[0-9a-f]{{2,}}\b(?!:))+)", page, re.M)[1])


def test_the_documented_proofs_are_what_another_library_computes():
    point = ec.derive_private_key(1, ec.SECP256R1()).public_key().public_numbers()
    public = b"\x04" + point.x.to_bytes(32, "big") + point.y.to_bytes(32, "big")
    peer_id = hashlib.sha256(public).digest()[:16]
    transcript = encode(1, 1, 1, "chat", public, b"\xaa" * 32, 1, b"\xbb" * 32, b"\xcc" * 32)
    advert = encode("eightway advert", "chat", bytearray(peer_id), "Mina", 1, 2, 1, "stage", "egg")

    assert (vector("public-key"), vector("peer-id")) == (public, peer_id)
    for name in ["peer", "relay"]:
        message = encode(f"eightway {name} key") + transcript
        assert vector(f"{name}-key-proof") == hmac.digest(KEY, message, "sha256")
    assert vector("advert-tag") == hmac.digest(KEY, advert, "sha256")[:16]


def test_the_documented_pass_is_what_another_library_computes():
    claims = encode(bytearray(7) + b"\7", "chat", "pupil", 2, "7b", "club-*", "Mina", 1_900_000_000)
    secret = hmac.digest(KEY, encode("eightway pass", bytes(claims)), "sha256")
    assert (vector("pass-claims"), vector("pass-secret")) == (claims, secret)
    assert Pass.parse((REPOSITORY / "Tests/Stored/pass-1.txt").read_text()) == (claims, secret)


def test_a_client_written_from_the_page_joins_a_keyed_service_and_talks(here):
    (here.folder / "chat.key").write_text(f"ewk1-{KEY.hex()}\n")
    relay = here.relay("discovery: no\nservices: {chat: {key_file: chat.key, patience: 10m}}")
    other = here.peer("--key-file", here.folder / "chat.key", relay=relay)
    other_id = other.id
    peer = RawPeer(relay.address)
    public = peer.authenticate(KEY)

    random = bytearray(os.urandom(8))
    peer.send(0x03, random, 1, "Python", 2, 1, 1, "made", "by hand")
    peer.send(0x7F, "a frame from the future")
    peer.send(0x10, 1, random, "lobby", "", "", 0, 0, b"")
    life = bytearray(peer.expect(0x50)[2:26])
    assert life[:16].hex() == other_id
    peer.expect(0x52)

    peer.send(0x20, 1, 0, life, 0, 1)
    peer.send(0x22, 1, 1, 0, bytes(encode(1, "", b"an unknown kind")))
    peer.send(0x22, 1, 2, 0, bytes(encode(0, "chat", b"one", b"two")))
    while peer.expect(0x63) != encode(1, 2):
        pass
    other.event("message", text="two")
    assert other.texts == ["one", "two"]
    assert other.event("peer")["id"] == hashlib.sha256(public).hexdigest()[:32]
    assert other.event("peer")["info"] == {"made": "by hand"}

    other.send(text="back")
    assert peer.expect(0x60) == encode(1, 1, life, 0, 1)
    assert peer.expect(0x61) == encode(1, 1, bytes(encode(0, "chat", b"back")))
    peer.send(0x24, 1, 1)
    assert other.finish() == 0
    peer.close()

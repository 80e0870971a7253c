"""The released program against this one. `make compat` runs it, with test_released_clients.py."""

import concurrent.futures
import contextlib
import itertools
import signal
import threading

import pytest
from harness import EIGHTWAY, eventually
from school import act, read_key, refusal
from test_backbone import nats
from test_conformance import COMMANDS
from test_links import meet
from versions import (
    KINDS,
    UNBUILT_PAIRS,
    VERSIONS,
    MixedSite,
    check_keeping,
    check_kept,
    check_lobby,
    check_pair,
)
from wire import Pass

LACKED = ["fields", "allowances", "pacing", "keeping", "passes", "knocks", "quiet"]
ROLES = "{teacher: {moderate: true}, pupil: {}}"
PAIRINGS = [
    (version, *pair)
    for version in VERSIONS
    for pair in itertools.product(KINDS, repeat=2)
    if version == "old" or pair not in UNBUILT_PAIRS
]


@pytest.fixture
def site(here, released, tally):
    return MixedSite(here, released, tally)


@pytest.mark.parametrize("relay, inviter, guest", PAIRINGS)
def test_a_pair_keeps_a_private_session_through_a_restart(site, relay, inviter, guest):
    check_pair(site, relay, inviter, guest)


@pytest.mark.parametrize("relay", VERSIONS)
def test_all_share_a_lobby_through_a_restart(site, relay):
    check_lobby(site, relay, KINDS)


def check_status(site, relays):
    """A new relay says what each old one lacks, and either program reads either's status."""
    for relay in relays:
        # An old relay has no such list.
        expected = {
            other.id: LACKED * (other.version == "old") if relay.version == "new" else None
            for other in relays
        }

        def lacks(relay=relay):
            return {entry["id"]: entry.get("lacks") for entry in relay.status["relays"]}

        eventually(lambda expected=expected, lacks=lacks: lacks() == expected, lacks)
        for version, host in site.hosts.items():
            command = host.start(EIGHTWAY, "status", "--admin", relay.admin)
            assert command.finish() == 0, command.log
            table, lacking = b"".join(command.lines).decode(), sum(map(bool, expected.values()))
            assert relay.id in table
            assert table.count("lacks fields") == lacking * (version == "new"), table


def check_ends(site, relays, victim, **options):
    """Every kind of client at each end meets every kind at the other, and outlives the victim."""
    ends = [0, len(relays) - 1]
    lobby = [site.peer(kind, relays=[end]) for end in ends for kind in KINDS]
    site.converse(lobby)
    # Each kind invites once from each end, and its guest is of the other version.
    guests = KINDS[len(KINDS) // 2 :] + KINDS[: len(KINDS) // 2]
    pairs = []
    for near, far in [ends, ends[::-1]]:
        for inviter, guest in zip(KINDS, guests, strict=True):
            pair = [
                site.peer(inviter, "--private", relays=[near]),
                site.peer(guest, "--private", relays=[far]),
            ]
            site.invite(*pair)
            site.say(pair, 100)
            pairs.append(pair)
    check_status(site, relays)
    site.outlive(relays[victim], [*lobby, *itertools.chain(*pairs)], number=victim, **options)
    for peers in [lobby, *pairs]:
        site.check(peers)
    site.tally["mixed networks"] += 1


@pytest.mark.parametrize("chain", ["old new", "new old", "new old new", "old new old"])
def test_a_chain_in_which_each_relay_dials_the_next(site, chain):
    versions = chain.split()
    dials = [[number + 1] for number in range(len(versions) - 1)] + [[]]
    relays = [site.relay(version, n, dials[n]) for n, version in enumerate(versions)]
    check_ends(site, relays, victim=1, dials=dials[1])


@pytest.mark.parametrize("pair", ["old new", "new old"])
def test_two_relays_that_meet_over_nats(here, site, pair):
    nats(here, 4222)
    extra = "backbone: {nats: 'nats://127.0.0.1:4222'}"
    relays = [site.relay(version, n, extra=extra) for n, version in enumerate(pair.split())]
    check_ends(site, relays, victim=1, extra=extra)


@pytest.mark.parametrize("version", VERSIONS)
def test_senders_on_another_relay_take_turns_in_a_memory_that_cannot_hold_them_all(site, version):
    short = site.relay("new", 0, dials=[1], extra="limits: {memory: 16MiB}")
    site.relay(version, 1)
    reader = site.peer("new swift", relays=[0])
    # A released client sends a large message as one batch, which no allowance holds back.
    senders = [site.peer("old swift", relays=[1]) for _ in range(8)]
    meet(reader, *senders)
    reader.signal(signal.SIGSTOP)
    for sender in senders:
        sender.send(text="x" * 3_000_000, to=[reader.id])
    short.logged("has to wait")
    reader.signal(signal.SIGCONT)
    for sender in senders:
        assert len(reader.event("message", **{"from": sender.id})["text"]) == 3_000_000
    assert ("starting over" in short.log) == (version == "old")


def test_a_box_keeps_the_messages_of_released_clients_through_a_restart(site):
    check_keeping(site, KINDS)


def test_boxes_that_keep_catch_up_across_a_released_relay_whose_peers_carry_on(site):
    relays = [site.relay("new", 0, dials=[1], keep=True), site.relay("old", 1)]
    near = [site.peer(kind, relays=[0]) for kind in ["old swift", "new swift"]]
    far = [site.peer(kind, relays=[1]) for kind in ["old swift", "new swift"]]
    site.converse(near + far)
    site.outlive(relays[1], near + far, number=1)
    site.check(near + far)
    site.relay("new", 2, dials=[1], keep=True)
    # A message is first stored by its sender's box, so those on the released relay have none kept.
    check_kept(site, near, relay=2)
    refused = site.peer("new swift", "--history", relays=[1])
    assert refused.event("error")["reason"] == "unsupported" and refused.finish() == 1


def issue(site, role):
    """Writes a pass for every session, and returns its file."""
    path = site.folder / f"{role}.pass"
    path.write_text(Pass.make(read_key(site.folder / "chat.key"), role, ["*"]).text)
    return path


@pytest.mark.parametrize("language", COMMANDS)
def test_a_released_relay_refuses_a_pass_as_a_bad_key(site, language):
    relay = site.relay("old")
    assert refusal(site.peer(f"new {language}", key=issue(site, "pupil")))["reason"] == "bad_key"
    assert relay.status["refusals"]["bad_key"] == 1


@pytest.mark.parametrize("language", COMMANDS)
def test_a_released_client_with_the_key_can_be_kicked_and_banned_but_not_muted(site, language):
    site.relay("new", roles=ROLES)
    teacher = site.peer("new swift", key=issue(site, "teacher"))
    # The released JavaScript example has a new ID in each run.
    identity = ["--identity", site.folder / "old.pem"] * (language != "javascript")

    def join():
        return site.peer(f"old {language}", *identity)

    old = join()
    meet(teacher, old)
    teacher.send(mute=old.id)
    assert "too old" in teacher.event("error", reason="unsupported")["message"]
    old.send(text="still heard")
    teacher.event("message", text="still heard", role=None, verified=False)

    act(teacher, "kick", old.id)
    assert refusal(old)["reason"] == "kicked"
    again = join()
    meet(teacher, again)
    act(teacher, "ban", again.id)
    assert refusal(again)["reason"] == "banned"
    assert not identity or refusal(join())["reason"] == "banned"


@pytest.mark.parametrize("language", COMMANDS)
def test_a_released_client_with_the_key_meets_holders_of_passes_in_private(site, language):
    site.relay("new", roles=ROLES)
    old, key = site.peer(f"old {language}", "--private"), issue(site, "pupil")
    inviter, guest = (site.peer(f"new {language}", "--private", key=key) for _ in range(2))
    site.invite(inviter, old)
    site.invite(old, guest)
    meet(inviter, old, guest)
    site.say([inviter, old, guest], 10)
    site.catch_up([inviter, old, guest])


@contextlib.contextmanager
def traffic(site, peers):
    """Each sends its next number 20 times a second."""
    is_over = threading.Event()

    def send():
        while not is_over.wait(0.05):
            site.say(peers, 1)

    site.say(peers, 1)
    with concurrent.futures.ThreadPoolExecutor() as pool:
        sending = pool.submit(send)
        try:
            yield
        finally:
            is_over.set()
        sending.result()


def test_a_ring_is_upgraded_and_downgraded_one_relay_at_a_time_under_traffic(site):
    def start(version, number):
        return site.relay(version, number, dials=[(number + 1) % 3])

    def settle():
        eventually(lambda: all(relay.status["counts"]["links"] == 2 for relay in relays))
        goal = lobby[0].sent + 20
        eventually(lambda: lobby[0].sent >= goal)
        for peers in [lobby, private]:
            site.catch_up(peers)

    relays = [start("old", number) for number in range(3)]
    # Some know every relay. The rest go where theirs sends them, or wait for it.
    roaming = [
        site.peer(kind, relays=[n % 3, (n + 1) % 3, (n + 2) % 3]) for n, kind in enumerate(KINDS)
    ]
    lobby = roaming + [site.peer(kind, relays=[(n + 1) % 3]) for n, kind in enumerate(KINDS)]
    private = [site.peer(kind, "--private", relays=[(n + 2) % 3]) for n, kind in enumerate(KINDS)]
    for inviter, guest in itertools.pairwise(private):
        site.invite(inviter, guest)
    for peers in [lobby, private]:
        meet(*peers)

    with traffic(site, lobby + private):
        settle()
        for version, number in itertools.product(["new", "old"], range(3)):
            before, config = relays[number], relays[number].path.read_text()
            before.signal(signal.SIGTERM)
            assert before.finish() == 0
            site.catch_up(roaming)
            relays[number] = after = start(version, number)
            assert (after.id, after.path.read_text()) == (before.id, config)
            settle()
            check_status(site, relays)
            site.tally["upgrades" if version == "new" else "downgrades"] += 1
    for peers in [lobby, private]:
        site.check(peers)
        assert all(peer.events("reconnected") for peer in peers)

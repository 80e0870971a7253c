"""The programs in Examples/, as `swift test` builds them, with no daemon unless one keeps."""

import re
from pathlib import Path

from harness import REPOSITORY, eventually


def start(host, name, *arguments, user="someone"):
    program = REPOSITORY / f".build/debug/Eightway{name}"
    return host.start("env", f"TMPDIR={host.folder}", f"NAME={user}", program, *arguments)


def said(program, pattern):
    return eventually(
        lambda: re.search(pattern, b"".join(program.lines).decode()),
        lambda: program.lines + [program.log],
    )


def test_chat_invites_confirms_and_sends_text_and_a_file(here):
    mina, jun, ada = (start(here, "Chat", name) for name in ["Mina", "Jun", "Ada"])
    for guest, name, answer in [(jun, "Jun", "yes"), (ada, "Ada", "no")]:
        said(mina, f"{name} is nearby")
        mina.write(f"/invite {name}\n".encode())
        said(guest, "Mina invites you")
        guest.write(f"/{answer}\n".encode())
    said(mina, "Jun is connected")
    said(mina, "Ada is not connected")
    mina.write(f"hello\n/send {__file__}\n".encode())
    said(jun, "Mina: hello")
    assert (
        Path(said(jun, r"Mina sent test_examples.py: (.*)")[1]).read_text()
        == Path(__file__).read_text()
    )


def test_twelve_at_a_whiteboard_all_see_a_note_and_a_photo(here):
    boards = [start(here, "Whiteboard", f"p{number}") for number in range(12)]
    for board in boards:
        said(board, "12 at the board")
    boards[0].write(b"an idea\n")
    boards[11].write(f"photo {__file__}\n".encode())
    for board in boards[1:11]:
        assert said(board, "p0 pinned a text: an idea") and said(board, "p11 pinned a photo: /")


def test_every_bird_in_the_nest_knows_the_others_stage(here):
    birds = [start(here, "Nest", number) for number in [1, 2]]
    birds[1].write(b"\n")
    said(birds[0], "nest: 2 chick")
    assert said(start(here, "Nest", 3), "nest: 1 egg, 2 chick")


def test_a_latecomer_sees_the_hours_that_suit_all_even_those_who_left(here):
    here.relay((REPOSITORY / "config/schedule.yaml").read_text(), listen="[::]:7808")
    mina = start(here, "Schedule", 9, 10, 14, user="Mina")
    jun = start(here, "Schedule", 10, 14, 15, user="Jun")
    said(mina, r"free for all 2: \[10, 14\]")
    # Only the box has Jun's answer from here on.
    jun.kill()
    for program in [mina, start(here, "Schedule", 8, 14, user="Ada")]:
        assert said(program, r"free for all 3: \[14\]")

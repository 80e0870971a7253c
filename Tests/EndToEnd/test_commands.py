import re
import shutil

import pytest
from harness import REPOSITORY, run


@pytest.mark.parametrize(
    "command", ["serve", "peer", "pass", "moderate", "check", "doctor", "keygen", "id"]
)
def test_every_command_has_help_with_an_example(command):
    status, output, _ = run(command, "--help")
    assert status == 0
    assert re.search(rf"Examples?:\n  eightway {command}", output)
    assert f"\n  {command} " in run("--help")[1]


def test_the_version_is_printed():
    assert re.fullmatch(r"eightway \d+\.\d+\.\d+ \(protocol 1\)\n", run("--version")[1])


@pytest.mark.parametrize(
    "arguments, hint",
    [
        (["sreve"], "did you mean serve?"),
        (["peer"], "SERVICE[/SESSION[/MESH]] is missing"),
        (["peer", "chat", "--keyfile", "k"], "did you mean --key-file?"),
        (["peer", "chat", "--name"], "--name needs a value"),
        (["peer", "chat", "--info", "stage"], "KEY=VALUE"),
        (["serve", "relay.yaml"], '"relay.yaml" was not expected'),
    ],
)
def test_a_mistake_on_the_command_line_is_explained(arguments, hint):
    status, output, errors = run(*arguments)
    assert (status, output) == (2, "")
    assert hint in errors


def test_keygen_writes_a_private_key_and_never_overwrites(tmp_path):
    path = tmp_path / "chat.key"
    status, output, _ = run("keygen", path)
    key = path.read_text()
    assert status == 0 and re.fullmatch(r"ewk1-[0-9a-f]{64}\n", key) and key[5:20] not in output
    assert path.stat().st_mode & 0o777 == 0o600
    assert run("keygen", path)[0] == 1 and path.read_text() == key


def test_id_makes_an_identity_that_a_peer_then_has(here, tmp_path):
    path = tmp_path / "me.pem"
    first = run("id", path)[1]
    assert re.fullmatch(r"[0-9a-f]{32}\n", first) and run("id", path)[1] == first
    assert here.peer("--identity", path, relay=here.relay()).id == first.strip()


@pytest.mark.parametrize(
    ("name", "key", "line"),
    [
        ("classroom.yaml", "school.key", 'school/teachers to school/class-*: "announce"'),
        ("field-team.yaml", "team.key", "observer"),
    ],
)
def test_check_says_what_a_good_file_does(tmp_path, name, key, line):
    run("keygen", tmp_path / key)
    status, output, _ = run("check", shutil.copy(REPOSITORY / "config" / name, tmp_path))
    assert status == 0
    assert line in output


@pytest.mark.parametrize(("item", "status"), [('""', 0), ("", 1)])
def test_a_role_may_list_the_empty_topic_but_only_in_quotes(tmp_path, item, status):
    run("keygen", tmp_path / "a.key")
    path = tmp_path / "relay.yaml"
    path.write_text(
        f"services:\n a:\n  key_file: a.key\n  roles:\n   r:\n    topics:\n    - {item}"
    )
    result = run("check", path)
    assert (result[0], 'r may send on ""' in result[1]) == (status, status == 0)


@pytest.mark.parametrize("command", [["check"], ["serve", "--config"]])
def test_a_bad_file_stops_check_and_serve_with_its_line(tmp_path, command):
    path = tmp_path / "relay.yaml"
    path.write_text("name: a\nlissen: 1\n")
    status, _, errors = run(*command, path)
    assert status == 1
    assert errors.startswith(f"{path}:2: lissen is not a setting; did you mean listen?")

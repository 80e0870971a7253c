"""What is in deploy/."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import EIGHTWAY, REPOSITORY, WATCHED, run

DEPLOY = REPOSITORY / "deploy"
pytestmark = pytest.mark.release


def output(*command, **options):
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    return Path(output(DEPLOY / "build-deb", "1.0", tmp_path_factory.mktemp("deb")).strip())


@pytest.fixture(scope="module")
def root(package):
    output("dpkg-deb", "--raw-extract", package, package.parent / "root")
    return package.parent / "root"


def test_the_package_passes_lintian_and_needs_no_swift(package, root):
    output("lintian", "--allow-root", "--fail-on", "error", package)
    depends = output("dpkg-deb", "--field", package, "Depends")
    for (
        library
    ) in "libuv1 libssl3 libavahi-client3 libyaml libwebsockets-evlib-uv libsqlite3".split():
        assert library in depends
    assert not re.search("swift|Foundation|dispatch", output("ldd", root / "usr/bin/eightway"))
    assert (root / "DEBIAN/conffiles").read_text() == "/etc/eightway/relay.yaml\n"
    assert run("check", root / "etc/eightway/relay.yaml")[0] == 0


@pytest.mark.parametrize(
    "swift, cause",
    [
        (None, "no swift on your PATH"),
        ("Swift version 6.0.3", "is Swift 6.0.3"),
        ("", "not a working"),
    ],
)
def test_make_says_which_swift_to_install(tmp_path, swift, cause):
    for tool in ["make", "sed", "head", "sort"]:
        (tmp_path / tool).symlink_to(shutil.which(tool))
    if swift is not None:
        (tmp_path / "swift").write_text(f"#!/bin/sh\necho {swift}")
        (tmp_path / "swift").chmod(0o755)
    done = subprocess.run(
        ["make", "run"], cwd=REPOSITORY, env={"PATH": str(tmp_path)}, capture_output=True, text=True
    )
    assert done.returncode != 0 and cause in done.stderr and "swift.org/install" in done.stderr


def test_the_unit_is_valid_and_its_exposure_is_at_most_2(tmp_path):
    unit = tmp_path / "eightway.service"
    unit.write_text((DEPLOY / unit.name).read_text().replace("/usr/bin/eightway", EIGHTWAY))
    output("systemd-analyze", "verify", "--man=no", "--recursive-errors=no", unit)
    print(output("systemd-analyze", "security", "--offline=true", "--threshold=20", unit)[-80:])


def test_the_man_page_and_completions_know_the_commands_and_flags(root):
    page = output("man", "--local-file", root / "usr/share/man/man1/eightway.1.gz")
    assert "eightway discover [SERVICE]" in page and "--token-file FILE" in page
    assert "eightway pass SERVICE" in page and "eightway moderate SERVICE[/SESSION]" in page

    share = root / "usr/share"
    script = f". {share}/bash-completion/completions/eightway; COMP_WORDS=(eightway peer --rel)"
    script += '; COMP_CWORD=2; _eightway eightway --rel peer; echo "${COMPREPLY[@]}"'
    assert output("bash", "-c", script) == "--relay --relay-id\n"
    script = f"source {share}/fish/vendor_completions.d/eightway.fish; complete -C 'eightway st'"
    assert output("fish", "--no-config", "-c", script).startswith("status\t")
    output("zsh", "-n", share / "zsh/vendor-completions/_eightway")


def test_the_alerts_fire_when_they_should_and_use_only_real_metrics(here):
    output("promtool", "check", "rules", DEPLOY / "alerts.yaml")
    output("promtool", "test", "rules", Path(__file__).with_name("alerts_test.yaml"))
    metrics = here.relay(WATCHED).get("/metrics")[1]
    for series in re.findall(r"eightway_\w+(?:{.*?})?", (DEPLOY / "alerts.yaml").read_text()):
        assert re.search(f"\n{re.escape(series)}[ {{]", metrics)


def test_the_compose_file_is_valid_and_its_two_configs_link(lan, tmp_path):
    """No container runs: namespaces stand in for the two, with the files where Docker puts them."""
    folder = Path(shutil.copytree(DEPLOY, tmp_path / "deploy")) / "docker"
    (folder / "secrets").mkdir(exist_ok=True)
    run("keygen", folder / "secrets/links.key")
    assert "hall-b" in output("docker-compose", "--file", folder / "compose.yaml", "config")

    hosts = [lan.bare_host() for _ in range(2)]
    (folder / "hosts").write_text(f"{hosts[0].address} hall-a\n{hosts[1].address} hall-b\n")
    shutil.copytree(folder / "secrets", "/run/secrets", dirs_exist_ok=True)
    mounts = f'mount --bind {folder}/hosts /etc/hosts && mount -t tmpfs - /var/lib && exec "$@"'
    for host, name in zip(hosts, ["hall-a", "hall-b"], strict=True):
        plain, host.prefix = host.prefix, [*host.prefix, "sh", "-c", mounts, "sh"]
        host.relay(folder / f"{name}.yaml", listen=None)
        host.prefix = plain
    peers = [host.peer("--relay", "127.0.0.1") for host in hosts]
    assert peers[0].event("peer", id=peers[1].id)

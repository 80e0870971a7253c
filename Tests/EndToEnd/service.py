"""The package under a real systemd, in a container with its own network. For `make service`."""

import json
import shutil
import subprocess

import pytest
from guides import blocks
from harness import REPOSITORY, TIMEOUT, Process, eventually, make_certificate

CONFIG = "/etc/eightway/relay.yaml"
PEER = "eightway peer chat --key-file /etc/eightway/chat.key --no-host"


class Guest:
    def __init__(self, root):
        self.root = root
        self.boot()

    def boot(self):
        flags = ["--boot", "--private-network", "--register=no", "--keep-unit", "--console=pipe"]
        self.container = Process("systemd-nspawn", "--directory", self.root, *flags)
        eventually(self.find_init, lambda: self.container.log)
        eventually(
            lambda: (
                self.try_to("systemctl is-system-running").stdout.strip() in ["running", "degraded"]
            )
        )
        self.run("ip link add eth0 type veth peer name far; ip link set far up")
        self.run("ip address add 10.77.0.1/24 dev eth0; ip link set eth0 up")

    def find_init(self):
        pid = self.container.process.pid
        found = subprocess.run(
            ["pgrep", "-x", "-P", str(pid), "systemd"], capture_output=True, text=True
        )
        self.init = found.stdout.strip()
        return self.init

    def halt(self):
        self.try_to("systemctl poweroff")
        self.container.finish()

    def try_to(self, script):
        enter = [
            "nsenter",
            "--target",
            self.init,
            "--mount",
            "--net",
            "--pid",
            "--uts",
            "--ipc",
            "--root",
            "--wd",
        ]
        command = [*enter, "env", "-i", "PATH=/usr/sbin:/usr/bin:/sbin:/bin", "sh", "-ec", script]
        return subprocess.run(
            command, capture_output=True, text=True, timeout=TIMEOUT, stdin=subprocess.DEVNULL
        )

    def run(self, script):
        done = self.try_to(script)
        assert done.returncode == 0, done.stdout + done.stderr + self.journal
        return done.stdout.strip()

    @property
    def journal(self):
        return self.try_to("journalctl -u eightway -o cat").stdout

    @property
    def status(self):
        return json.loads(self.run("eightway status --json"))

    @property
    def pid(self):
        return self.run("systemctl show -p MainPID --value eightway")

    def configure(self, text):
        (self.root / CONFIG[1:]).write_text(f"state_dir: /var/lib/eightway\n{text}\n")


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    root = tmp_path_factory.mktemp("guest") / "root"
    subprocess.run(["cp", "-a", REPOSITORY / ".build/guest", root], check=True)
    for name, tree in [("old", REPOSITORY / ".build/released"), ("new", REPOSITORY)]:
        package = subprocess.check_output([tree / "deploy/build-deb"], text=True).strip()
        shutil.copy(tree / package, root / f"{name}.deb")
    guest = Guest(root)
    yield guest
    guest.halt()


def test_an_upgrade_from_the_release_keeps_the_config_and_the_id(guest):
    guest.run("dpkg -i /old.deb")
    guest.run("eightway keygen /etc/eightway/chat.key && chown eightway /etc/eightway/chat.key")
    guest.run(f"echo 'services: {{chat: {{key_file: chat.key}}}}' >>{CONFIG}")
    guest.run("systemctl reload eightway")
    before = guest.status
    guest.run("dpkg -i /new.deb")
    after = guest.status
    assert (before["version"], after["version"]) == (
        "0.1.0",
        guest.run("eightway --version").split()[1],
    )
    assert after["id"] == before["id"] and after["version"] != before["version"]
    assert guest.try_to("eightway peer chat --relay localhost").returncode == 1
    guest.run(PEER)


def test_a_reload_applies_a_good_file_and_fails_for_a_bad_one(guest):
    pid = guest.pid
    guest.configure("lissen: 1")
    assert guest.try_to("systemctl reload eightway").returncode != 0
    guest.configure("services: {chat: {key_file: chat.key, keep: true}}\nweb: true")
    guest.run("systemctl reload eightway")
    eventually(lambda: guest.status["needs_restart"] == ["web"])
    assert guest.pid == pid


def test_the_sandbox_allows_the_store_the_web_port_and_discovery(guest):
    guest.run("systemctl restart eightway")
    guest.run(f"echo kept | {PEER}")
    guest.run("eightway send chat /etc/os-release --share --key-file /etc/eightway/chat.key")
    assert guest.run("stat -c '%U %a' /var/lib/eightway/store") == "eightway 700"
    assert guest.run("eightway doctor").endswith("No problems.")
    assert guest.run(f"grep Seccomp: /proc/{guest.pid}/status").split()[1] == "2"
    assert guest.try_to(f"nsenter -t {guest.pid} -m touch /etc/eightway/x").returncode != 0


def test_a_key_can_be_a_credential_that_only_root_may_read(guest):
    guest.run("chown root /etc/eightway/chat.key; mkdir /etc/systemd/system/eightway.service.d")
    (guest.root / "etc/systemd/system/eightway.service.d/key.conf").write_text(
        "[Service]\nLoadCredential=chat.key:/etc/eightway/chat.key\n"
    )
    guest.configure("services: {chat: {key_file: $CREDENTIALS_DIRECTORY/chat.key, keep: true}}")
    guest.run("systemctl daemon-reload; systemctl restart eightway; systemctl reload eightway")
    guest.run(PEER)
    assert "chat admits its key" in guest.run("eightway doctor")


def test_the_watchdog_leaves_a_healthy_relay_and_restarts_one_that_hangs(guest):
    pid, show = guest.pid, "systemctl show -p WatchdogTimestampMonotonic --value eightway"
    first = guest.run(show)
    eventually(lambda: guest.run(show) != first)
    guest.run(f"kill -STOP {pid}")
    eventually(lambda: guest.pid not in ["0", pid], lambda: guest.journal)
    assert "Watchdog timeout" in guest.journal


def test_it_starts_at_boot_with_what_it_kept_and_a_purge_removes_that(guest):
    guest.halt()
    guest.boot()
    assert guest.run(f"{PEER} --history") == "kept"
    guest.run("dpkg --purge eightway; test ! -e /var/lib/eightway")


@pytest.mark.parametrize("guide", ["school", "web-app"])
def test_a_guide_works_as_it_is_written(guest, guide):
    certificate = guest.root / "etc/ssl/hall"
    certificate.mkdir(parents=True, exist_ok=True)
    make_certificate(certificate, "hall.example")
    guest.run("dpkg --purge eightway; rm -rf /etc/eightway /etc/systemd/system/eightway.service.d")
    guest.run(
        "cp /new.deb /root/eightway_new.deb; echo 127.0.0.1 hall.example $(hostname) >>/etc/hosts"
    )
    assert "No problems." in guest.run("cd /root; USER=root\n" + "".join(blocks(guide)))

"""A package elsewhere that depends on this one by git URL, built with the thread sanitizer."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import REPOSITORY

pytestmark = pytest.mark.release
MANIFEST = """// swift-tools-version: 6.0
import PackageDescription

func uses(_ name: String) -> [Target.Dependency] { [.product(name: name, package: "eightway")] }

let package = Package(
  name: "outside",
  dependencies: [.package(url: "file://%s", branch: "main")],
  targets: [
    .executableTarget(name: "hello", dependencies: uses("EightwayClient")),
    .executableTarget(
      name: "dozen", dependencies: uses("MultipeerConnectivity"),
      swiftSettings: [.swiftLanguageMode(.v5)]),
  ]
)
"""


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    origin, app = tmp_path_factory.mktemp("git") / "eightway", tmp_path_factory.mktemp("outside")
    for name in ["Sources", "Tests", "Examples", "scripts", "clients"]:
        shutil.copytree(REPOSITORY / name, origin / name)
    shutil.copy(REPOSITORY / "Package.swift", origin)
    commit = "git init -qb main && git add . && git -c user.name=t -c user.email=t@t commit -qm t"
    subprocess.run(commit, shell=True, cwd=origin, check=True)

    page = (REPOSITORY / "docs/client.md").read_text()
    sources = {
        "hello": re.search(r"```swift\n(import EightwayClient\n.*?)```", page, re.S)[1],
        "dozen": Path(__file__).with_name("Dozen.swift").read_text(),
    }
    (app / "Package.swift").write_text(MANIFEST % origin)
    for name, source in sources.items():
        (app / "Sources" / name).mkdir(parents=True)
        (app / "Sources" / name / "main.swift").write_text(source)
    # Other groups of tests run meanwhile, and the compiler is the one that can wait.
    command = ["nice", "swift", "build", "--sanitize", "thread"]
    build = subprocess.run(command, cwd=app, capture_output=True, text=True)
    assert build.returncode == 0 and "warning" not in build.stdout + build.stderr, (
        build.stdout + build.stderr
    )
    return app / ".build/debug"


def test_the_documented_example_talks(here, programs):
    other = here.peer("--name", "Jun", relay=here.relay(listen="[::]:7808"), path="chat-app")
    other.event("joined")
    hello = here.start(programs / "hello")
    assert other.event("message", name="Mina")["text"] == "Hello, Jun"
    other.send(text="bye")
    assert hello.finish() == 0
    assert hello.lines == [b"Jun: bye\n"]


@pytest.mark.parametrize("has_daemon", [True, False])
def test_a_dozen_peers_on_apples_api_exchange_data_streams_and_files(here, programs, has_daemon):
    relay = f"EIGHTWAY_RELAY={here.relay().address if has_daemon else ''}"
    dozen = here.start("env", relay, f"TMPDIR={here.folder}", programs / "dozen")
    assert dozen.finish() == 0, dozen.log[:6000]
    assert dozen.lines == [b"396 arrived\n"]

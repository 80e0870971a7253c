import re
import shutil
import subprocess

import pytest
from harness import REPOSITORY

MANIFEST = """// swift-tools-version: 6.0
import PackageDescription

let package = Package(
  name: "hello",
  dependencies: [.package(url: "file://%s", branch: "main")],
  targets: [
    .executableTarget(
      name: "hello", dependencies: [.product(name: "EightwayClient", package: "eightway")])
  ]
)
"""


@pytest.mark.release
def test_an_outside_package_builds_the_documented_example_by_git_url_and_talks(here):
    origin, app = here.folder / "eightway", here.folder / "hello"
    for name in ["Sources", "Tests"]:
        shutil.copytree(REPOSITORY / name, origin / name)
    shutil.copy(REPOSITORY / "Package.swift", origin)
    commit = "git init -qb main && git add . && git -c user.name=t -c user.email=t@t commit -qm t"
    subprocess.run(commit, shell=True, cwd=origin, check=True)

    page = (REPOSITORY / "docs/client.md").read_text()
    (app / "Sources/hello").mkdir(parents=True)
    (app / "Package.swift").write_text(MANIFEST % origin)
    example = re.search(r"```swift\n(import EightwayClient\n.*?)```", page, re.S)[1]
    (app / "Sources/hello/main.swift").write_text(example)
    build = subprocess.run(["swift", "build"], cwd=app, capture_output=True, text=True)
    assert build.returncode == 0 and "warning" not in build.stdout + build.stderr, build

    other = here.peer("--name", "Jun", relay=here.relay(listen="[::]:7808"), path="chat-app")
    other.event("joined")
    hello = here.start(app / ".build/debug/hello")
    assert other.event("message", name="Mina")["text"] == "Hello, Jun"
    other.send(text="bye")
    assert hello.finish() == 0
    assert hello.lines == [b"Jun: bye\n"]

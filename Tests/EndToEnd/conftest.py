import collections
import contextlib
import subprocess

import browsers
import pytest
from harness import EIGHTWAY, REPOSITORY, Host
from lan import LAN, ip
from web_boxes import certificates

pytest.register_assert_rewrite("python_client", "versions", "wire")


def pytest_addoption(parser):
    parser.addoption("--released", help="the last release's program, for compat.py")


@pytest.fixture
def here(tmp_path):
    """A host with only loopback, and neither D-Bus nor Avahi."""
    with contextlib.closing(Host(tmp_path)) as host:
        yield host


@pytest.fixture
def lan(tmp_path):
    network = LAN(tmp_path)
    yield network
    with contextlib.ExitStack() as stack:
        stack.callback(ip, "link delete switch")
        for host in network.members:
            stack.callback(host.close)


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    with browsers.chromium(tmp_path_factory.mktemp("chromium")) as tab:
        yield tab


@pytest.fixture(scope="module")
def webkit(tmp_path_factory):
    with browsers.webkit(tmp_path_factory.mktemp("webkit"), certificates()) as tab:
        yield tab


@pytest.fixture(params=["chromium", "webkit"])
def tab(request):
    """Chromium clicks through the warning, and WebKit has been given the boxes' certificates."""
    tab = request.getfixturevalue(request.param)
    tab.resize(1000, 700)
    yield tab
    assert tab.faults == []
    tab.driver.get("about:blank")


@pytest.fixture(scope="session")
def released(request, tmp_path_factory):
    """The last release's counterpart of each path. It has the program only in `make compat`."""
    folder = tmp_path_factory.mktemp("released")
    subprocess.run([REPOSITORY / "scripts/released", "clients", folder], check=True)
    paths = {str(REPOSITORY / "clients"): str(folder / "clients")}
    if program := request.config.getoption("released"):
        paths[EIGHTWAY] = program
    return paths


@pytest.fixture(scope="session")
def tally():
    """Counts what the tests have checked. Run with -s to see it."""
    counts = collections.Counter()
    yield counts
    print("\nChecked:", ", ".join(f"{count:,} {what}" for what, count in counts.items()))

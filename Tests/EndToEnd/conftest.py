import contextlib

import pytest
from harness import Host
from lan import LAN, ip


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

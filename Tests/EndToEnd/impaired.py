"""A slow, distant or lossy link between two network namespaces.

Not every kernel has netem, so a process carries the packets between two TUN devices.
"""

import collections
import contextlib
import ctypes
import fcntl
import mmap
import os
import random
import select
import struct
import subprocess
import sys
import time

from harness import Host, Process
from lan import ip

TUNSETIFF, IFF_TUN, IFF_NO_PI = 0x400454CA, 0x0001, 0x1000
# How long one draw of jitter holds. With a draw per packet, keeping the order would hold nearly
# every packet back for the longest delay.
JITTER_PERIOD = 0.1


class State(ctypes.Structure):
    """Shared with the pump. Each setting applies to each direction on its own."""

    _fields_ = [
        ("rate", ctypes.c_double),  # Bits a second, or 0 for no limit.
        ("round_trip", ctypes.c_double),  # Seconds.
        ("jitter", ctypes.c_double),  # Up to this many seconds more on the round trip.
        ("loss", ctypes.c_double),  # From 0 to 1.
        ("queue", ctypes.c_double),  # A packet that would wait more seconds is dropped.
        ("largest", ctypes.c_int64),  # Larger IP packets vanish, with no ICMP.
        ("is_out", ctypes.c_bool),
        ("carried", ctypes.c_int64 * 2),  # IP bytes delivered to the far end, and to the near one.
        ("lag", ctypes.c_double),  # The most seconds that a busy machine has added to a packet.
    ]


class Box(Host):
    """A network namespace with only loopback, until it is given a link."""

    def __init__(self, folder):
        assert os.environ.get("EIGHTWAY_ISOLATED") == "yes", "use scripts/isolated"
        super().__init__(folder)
        hold = "ip link set lo up && echo && exec cat"
        pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.holder = subprocess.Popen(["unshare", "--net", "sh", "-c", hold], **pipes)
        assert self.holder.stdout.readline(), "could not make a network namespace"
        self.prefix = ["nsenter", f"--net=/proc/{self.holder.pid}/ns/net"]

    def close(self):
        with self.holder:
            super().close()


class Link:
    """Joins two boxes, at `near_address` and `far_address`. The settings are those of `State`.
    The links of one box need different numbers."""

    def __init__(self, near, far, number=0, **settings):
        self.near, self.far = near, far
        self.near_address, self.far_address = f"10.88.{number}.1", f"10.88.{number}.2"
        memory = os.memfd_create("link")
        os.ftruncate(memory, ctypes.sizeof(State))
        self.state = State.from_buffer(mmap.mmap(memory, 0))
        self.set(**dict(queue=0.5, largest=1500) | settings)
        descriptors = [
            memory,
            add_device(near, f"link{number}", self.near_address, self.far_address),
            add_device(far, f"link{number}", self.far_address, self.near_address),
        ]
        self.pump = Process(sys.executable, "-B", __file__, *descriptors, pass_fds=descriptors)
        for descriptor in descriptors:
            os.close(descriptor)
        self.pump.logged("ready")

    def set(self, **settings):
        for name, value in settings.items():
            assert hasattr(State, name), name
            setattr(self.state, name, value)

    @property
    def carried_to_far(self):
        return self.state.carried[0]

    @property
    def carried_to_near(self):
        return self.state.carried[1]

    def close(self):
        assert self.pump.finish() == 0, self.pump.log


def add_device(box, name, address, other):
    device = os.open("/dev/net/tun", os.O_RDWR | os.O_NONBLOCK)
    made = fcntl.ioctl(device, TUNSETIFF, struct.pack("16sH22x", b"tun%d", IFF_TUN | IFF_NO_PI))
    given = made[:16].rstrip(b"\0").decode()
    # The kernel's own queue is long, so that only the pump drops packets.
    ip(f"link set {given} netns {box.holder.pid} name {name} txqueuelen 20000")
    # Phones and most boxes use cubic, whatever this kernel's default is.
    box.shell(
        f"ip address add {address}/32 dev {name} && ip link set {name} up"
        f" && ip route add {other} dev {name} congctl cubic"
    )
    return device


class Direction:
    def __init__(self, state, index, source, target):
        self.state, self.index, self.source, self.target = state, index, source, target
        self.in_flight = collections.deque()
        self.idle_at = self.redraw_at = self.draw = 0

    def accept(self, now):
        with contextlib.suppress(BlockingIOError):
            for _ in range(64):
                self.send(os.read(self.source, 2048), now)

    def send(self, packet, now):
        state = self.state
        if state.is_out or len(packet) > state.largest or self.idle_at - now > state.queue:
            return
        self.idle_at = max(self.idle_at, now) + (len(packet) * 8 / state.rate if state.rate else 0)
        # As on a radio, a lost packet has used its time on the link.
        if random.random() < state.loss:
            return
        if self.idle_at >= self.redraw_at:
            self.redraw_at, self.draw = self.idle_at + JITTER_PERIOD, random.random()
        due = self.idle_at + (state.round_trip + self.draw * state.jitter) / 2
        self.in_flight.append((max(due, self.in_flight[-1][0]) if self.in_flight else due, packet))

    def deliver(self, now):
        while self.in_flight and self.in_flight[0][0] <= now:
            due, packet = self.in_flight.popleft()
            self.state.lag = max(self.state.lag, now - due)
            if not self.state.is_out:
                self.state.carried[self.index] += os.write(self.target, packet)


def pump(memory, near, far):
    """Runs until its input ends, as it does when the process that made the link has gone."""
    state = State.from_buffer(mmap.mmap(memory, 0))
    directions = [Direction(state, 0, near, far), Direction(state, 1, far, near)]
    # A descriptor may be beyond the reach of select.
    poll = select.poll()
    for descriptor in (0, near, far):
        poll.register(descriptor, select.POLLIN)
    with contextlib.suppress(PermissionError):
        os.nice(-10)
    print("ready", file=sys.stderr, flush=True)
    while True:
        due = [each.in_flight[0][0] for each in directions if each.in_flight]
        ready = dict(poll.poll(max(0, min(due) - time.monotonic()) * 1000 if due else None))
        if 0 in ready:
            return
        now = time.monotonic()
        for direction in directions:
            if direction.source in ready:
                direction.accept(now)
            direction.deliver(now)


if __name__ == "__main__":
    pump(*map(int, sys.argv[1:]))

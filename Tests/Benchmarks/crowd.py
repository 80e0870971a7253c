"""Raw peers by the thousand, which take little of the core that they share with the bystanders."""

import contextlib
import hashlib
import os
import select
import threading
import time

from wire import ATTACH, PING, RawPeer, encode, frame

INFO, JOIN, LEAVE, TRACK, SEND = 0x04, 0x10, 0x11, 0x20, 0x22


def join(session, slot=1):
    """The life's number is that of the slot."""
    return frame(JOIN, slot, bytearray(slot.to_bytes(8, "big")), session, "", "", 0, 0, b"")


def track(peers, slot=1):
    """For the life in each one's first slot."""
    lives = [bytearray(peer.id + (1).to_bytes(8, "big")) for peer in peers]
    return b"".join(frame(TRACK, slot, ref, life, 0, 1) for ref, life in enumerate(lives))


def send(number=0, size=16, topic="t", audience=(0,), slot=1):
    return frame(SEND, slot, number, *audience, bytes(encode(0, topic, bytes(size))))


class Member(RawPeer):
    def __init__(self, address):
        super().__init__(address)
        self.id = hashlib.sha256(self.authenticate()).digest()[:16]
        self.sendall(frame(ATTACH, bytearray(8), 1, "Raw", 0, 0, 0))

    def try_ping(self):
        """One that is busy writing needs none."""
        if self._lock.acquire(blocking=False):
            with contextlib.suppress(OSError):
                self.socket.sendall(frame(PING))
            self._lock.release()


class Crowd(contextlib.ExitStack):
    """One thread pings for them all, and throws away what comes without decrypting it."""

    def __init__(self, address):
        super().__init__()
        self.address, self.peers, self._poll = address, [], select.epoll()
        self._done = threading.Event()
        thread = threading.Thread(target=self._run)
        thread.start()
        self.callback(self.hang_up)
        self.callback(thread.join)
        self.callback(self._done.set)

    def add(self, count=1, reads=True):
        for _ in range(count):
            peer = Member(self.address)
            if reads:
                self._poll.register(peer.socket, select.EPOLLIN)
            self.peers.append(peer)
        return self.peers[-count:]

    def seat(self, count, session, reads=True):
        peers = self.add(count, reads)
        for peer in peers:
            peer.sendall(join(session))
        return peers

    def hang_up(self):
        peers, self.peers = self.peers, []
        for peer in peers:
            peer.close()

    def _run(self):
        pinged = time.monotonic()
        while not self._done.is_set():
            for file, _ in self._poll.poll(0.1):
                with contextlib.suppress(OSError):
                    if not os.read(file, 1 << 18):
                        self._poll.unregister(file)
            if time.monotonic() > pinged + 2:
                pinged = time.monotonic()
                for peer in list(self.peers):
                    peer.try_ping()

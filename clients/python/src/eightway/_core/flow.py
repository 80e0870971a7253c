"""How much may be on its way, or waiting."""

from typing import NamedTuple


class FlowLimits(NamedTuple):
    """Sizes are in bytes. Only tests change these, so that a short run reaches each."""

    # How much a sender may have unconfirmed in one session. Part of the protocol.
    window: int = 8 << 20
    # A slow reader has to get through a whole batch within the patience. A larger message
    # travels in pieces.
    batch: int = 64 << 10
    # Unreliable messages wait while this much is unsent on the connection, and this much of them.
    congestion: int = 1 << 20
    # What is sent at a time on a slow path. With its headers it fits one packet.
    slice: int = 1200
    # The most that is on its way over one path, however fast and long that is.
    in_flight: int = 4 << 20
    # A receiver acknowledges this far ahead of what its app has read.
    acknowledged_ahead: int = 1 << 20
    # A receiver asks for a pause when this much is unread, until half of that is.
    unread: int = 2 << 20
    # How many files may be offered to one peer and unfinished. Further offers wait.
    offered_files: int = 512
    # How many files from one peer have credit at a time. Further reads wait.
    accepted_files: int = 16

    @property
    def piece(self) -> int:
        """Of a message. With its headers it fits a relay's buffer of 16 KiB."""
        return self.batch * 125 // 512

    @property
    def bulk(self) -> int:
        """Streams and files leave a quarter of the window for messages."""
        return self.window // 4 * 3


FLOW = FlowLimits()

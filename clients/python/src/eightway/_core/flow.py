"""How much may be on its way, or waiting."""

from typing import NamedTuple


class FlowLimits(NamedTuple):
    """Sizes are in bytes. Only tests change these, so that a short run reaches each."""

    # How much a sender may have unconfirmed in one session. Part of the protocol.
    window: int = 8 << 20
    # A slow reader has to get through a whole batch within the patience.
    batch: int = 64 << 10
    # Unreliable messages are shed while more than this waits on the connection.
    congestion: int = 1 << 20
    # A receiver acknowledges this far ahead of what its app has read.
    acknowledged_ahead: int = 1 << 20
    # A receiver asks for a pause when this much is unread, until half of that is.
    unread: int = 2 << 20
    # How many files may be offered to one peer and unfinished. Further offers wait.
    offered_files: int = 512
    # How many files from one peer have credit at a time. Further reads wait.
    accepted_files: int = 16


FLOW = FlowLimits()

"""An asyncio client for Eightway, a relay for nearby peers. Start with `Peer`."""

from ._core.errors import EightwayError
from ._core.events import (
    Changed,
    Connecting,
    Disconnected,
    Event,
    Found,
    Gap,
    Joined,
    Left,
    Lost,
    Member,
    Message,
    NotConnected,
    NotKept,
    Reconnected,
    Seated,
    Undelivered,
)
from ._files import IncomingFile
from ._history import History, Receipts
from ._kept import Author, CaughtUp, HistoryGap, HistoryItem, KeptMessage, Receipt, StateChange
from ._keys import Identity, ServiceKey
from ._nearby import Advertiser, Browser, Invitation
from ._peer import JoinOptions, Peer
from ._session import Session
from ._shared_files import SharedFile
from ._state import SharedState
from ._streams import IncomingStream, OutgoingStream

__all__ = [
    "Advertiser",
    "Author",
    "Browser",
    "CaughtUp",
    "Changed",
    "Connecting",
    "Disconnected",
    "EightwayError",
    "Event",
    "Found",
    "Gap",
    "History",
    "HistoryGap",
    "HistoryItem",
    "Identity",
    "IncomingFile",
    "IncomingStream",
    "Invitation",
    "JoinOptions",
    "Joined",
    "KeptMessage",
    "Left",
    "Lost",
    "Member",
    "Message",
    "NotConnected",
    "NotKept",
    "OutgoingStream",
    "Peer",
    "Receipt",
    "Receipts",
    "Reconnected",
    "Seated",
    "ServiceKey",
    "Session",
    "SharedFile",
    "SharedState",
    "StateChange",
    "Undelivered",
]

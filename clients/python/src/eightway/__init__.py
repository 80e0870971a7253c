"""An asyncio client for Eightway, a relay for nearby peers. Start with `Peer`."""

from ._core.errors import EightwayError
from ._core.events import (
    Changed,
    Connecting,
    Disconnected,
    Event,
    Forbidden,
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
    RightsChanged,
    Seated,
    Undelivered,
)
from ._core.rights import Rights
from ._files import IncomingFile
from ._history import History, Receipts
from ._kept import (
    Author,
    CaughtUp,
    Forgotten,
    HistoryGap,
    HistoryItem,
    KeptMessage,
    Receipt,
    StateChange,
)
from ._keys import Identity, ServiceKey
from ._moderation import Sanction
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
    "Forbidden",
    "Forgotten",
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
    "Rights",
    "RightsChanged",
    "Sanction",
    "Seated",
    "ServiceKey",
    "Session",
    "SharedFile",
    "SharedState",
    "StateChange",
    "Undelivered",
]

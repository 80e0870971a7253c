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
    Reconnected,
    Seated,
    Undelivered,
)
from ._files import IncomingFile
from ._keys import Identity, ServiceKey
from ._nearby import Advertiser, Browser, Invitation
from ._peer import JoinOptions, Peer
from ._session import Session
from ._streams import IncomingStream, OutgoingStream

__all__ = [
    "Advertiser",
    "Browser",
    "Changed",
    "Connecting",
    "Disconnected",
    "EightwayError",
    "Event",
    "Found",
    "Gap",
    "Identity",
    "IncomingFile",
    "IncomingStream",
    "Invitation",
    "JoinOptions",
    "Joined",
    "Left",
    "Lost",
    "Member",
    "Message",
    "NotConnected",
    "OutgoingStream",
    "Peer",
    "Reconnected",
    "Seated",
    "ServiceKey",
    "Session",
    "Undelivered",
]

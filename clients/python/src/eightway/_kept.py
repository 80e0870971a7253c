"""What an app is shown of what a box keeps. Names, topics, keys and data are peers' own text."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from ._core.events import as_text
from ._core.records import Entry

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Author:
    """The peer that wrote something which is kept. It may have left long ago."""

    id: str
    name: str
    #: Its `SERVICE/SESSION`, which differs across a bridge.
    home: str
    #: The role on its pass.
    role: str | None = None
    #: Whether its name is the one on its pass, and not its own choice.
    verified: bool = False


class HistoryItem:
    """Something that is kept, or news of the stream. Later versions may add kinds."""


@dataclass(frozen=True)
class KeptMessage(HistoryItem):
    """A message with no key."""

    sender: Author
    topic: str
    data: bytes
    #: The same on every box, and as the `id` of its live copy.
    id: str
    #: When the sender's box stored it, or None if no box knew the date. It decides nothing.
    time: datetime | None

    @property
    def text(self) -> str | None:
        """The data as text, or None if it is not UTF-8."""
        return as_text(self.data)


@dataclass(frozen=True)
class StateChange(HistoryItem):
    """The latest write to a key. In a history, one may come again after a failover."""

    topic: str
    key: str
    #: None once the key has no value.
    data: bytes | None
    #: None if the key has only been found to be gone.
    sender: Author | None
    time: datetime | None

    @property
    def text(self) -> str | None:
        """The value as text, or None if there is none or it is not UTF-8."""
        return None if self.data is None else as_text(self.data)


@dataclass(frozen=True)
class Forgotten(HistoryItem):
    """A moderator has removed a message or a file. An app that has shown it should remove it."""

    #: That of what is gone.
    id: str
    #: The moderator.
    sender: Author
    time: datetime | None


@dataclass(frozen=True)
class HistoryGap(HistoryItem):
    """Some of what came after the cursor may have expired before it was read."""


@dataclass(frozen=True)
class CaughtUp(HistoryItem):
    """All that the box had has been given. It comes once."""


@dataclass(frozen=True)
class Receipt:
    """A peer has saved a file that this peer's ID shared."""

    #: As `Session.share` returned it.
    file_id: str
    reader: Author
    time: datetime | None


def author_of(entry: Entry) -> Author:
    return Author(entry.sender.id, entry.name, entry.home, entry.role, entry.verified)


def time_of(entry: Entry) -> datetime | None:
    return date_of(entry.time)


def date_of(milliseconds: int) -> datetime | None:
    try:
        return EPOCH + timedelta(milliseconds=milliseconds) if milliseconds else None
    except OverflowError:
        return None


def change_by(entry: Entry) -> StateChange:
    return StateChange(entry.topic, entry.note.key, entry.value, author_of(entry), time_of(entry))

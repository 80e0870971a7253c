"""What a box has stored: one record for each batch."""

from typing import NamedTuple

from .errors import EightwayError
from .events import as_text
from .notes import FILE, FORGOTTEN, VALUE, Note
from .send_window import MESSAGES
from .signals import MAX_NAME
from .wire import MAX_BATCH, MAX_MESSAGE, Life, Reader, blob, text, uint


class EntryID(NamedTuple):
    """Where a record was first stored."""

    log: int
    stamp: int

    @classmethod
    def read(cls, reader: Reader) -> "EntryID":
        return cls(reader.uint(), reader.uint())

    def encode(self) -> bytes:
        return uint(self.log) + uint(self.stamp)


class FileOffer(NamedTuple):
    size: int
    digest: bytes
    name: str

    @classmethod
    def parse(cls, message: bytes) -> "FileOffer | None":
        reader = Reader(message)
        try:
            offer = cls(reader.uint(), reader.blob(32), reader.text(MAX_NAME))
        except EightwayError:
            return None
        return offer if len(offer.digest) == 32 else None

    def encode(self) -> bytes:
        return uint(self.size) + blob(self.digest) + text(self.name)


class Entry(NamedTuple):
    # In milliseconds since 1970, or 0 if no box knew it.
    time: int
    id: EntryID
    sender: Life
    # Its log has all that the sender had kept from batch `first` to this one, which is `number`.
    first: int
    number: int
    name: str
    home: str
    note: Note
    batch_kind: int
    topic: str
    messages: list[bytes]
    role: str | None = None
    verified: bool = False

    @classmethod
    def parse(cls, record: bytes) -> "Entry":
        r = Reader(record)
        time, id, _ = r.u64(), EntryID.read(r), r.uint()
        sender, first, number = r.life(), r.uint(), r.uint()
        name, service, session, _ = (r.text(255) for _ in range(4))
        home, note, batch = f"{service}/{session}", Note.read(r), Reader(r.blob(MAX_BATCH))
        kind, topic, messages = batch.uint(), batch.text(255), []
        while batch.remaining:
            messages.append(batch.blob(MAX_MESSAGE))
        role = r.text(255) if r.remaining else ""
        verified = bool(r.remaining) and r.flag()
        entry = cls(time, id, sender, first, number, name, home, note, kind, topic, messages)
        return entry._replace(role=role or None, verified=verified)

    @property
    def is_known(self) -> bool:
        """Whether this version can show it."""
        if self.batch_kind != MESSAGES or not self.messages:
            return False
        return self.note.kind < FILE or self.file is not None or self.forgotten is not None

    @property
    def forgotten(self) -> str | None:
        """The ID of what a moderator has removed."""
        return as_text(self.messages[0]) if self.note.kind == FORGOTTEN else None

    @property
    def file(self) -> FileOffer | None:
        return FileOffer.parse(self.messages[0]) if self.note.kind == FILE else None

    @property
    def value(self) -> bytes | None:
        return self.messages[0] if self.note.kind == VALUE else None

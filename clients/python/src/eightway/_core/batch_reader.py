"""Takes a batch that has arrived apart."""

from collections.abc import Iterable, Iterator

from . import events
from .errors import EightwayError
from .pieces import Piece
from .receiver import ReceiveState
from .wire import MAX_MESSAGE, Life, Reader


def messages_in(reader: Reader) -> Iterator[bytes]:
    while reader.remaining:
        try:
            yield reader.blob(MAX_MESSAGE)
        except EightwayError:
            return


def assembled(reader: Reader, state: ReceiveState) -> Iterator[bytes]:
    """The messages that a batch of pieces completes."""
    for message in messages_in(reader):
        try:
            piece = Piece.read(Reader(message), MAX_MESSAGE)
        except EightwayError:
            continue
        if whole := state.message.add(piece):
            yield whole


def message_events(
    sender: events.Member, topic: str, bodies: Iterable[bytes], life: Life, number: int
) -> Iterator[events.Message]:
    """With a `number` of 0 they have no IDs."""
    for index, data in enumerate(bodies):
        message = events.Message(sender, topic, data)
        if number:
            object.__setattr__(message, "_place", (life, number, index))
        yield message

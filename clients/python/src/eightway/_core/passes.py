"""A pass as text."""

import contextlib
import re

from .errors import EightwayError
from .names import invalid
from .wire import Reader

MAX_CLAIMS, SECRET_SIZE = 1024, 32


def _are_whole(claims: bytes) -> bool:
    """The relay judges what they say. Their shape shows a pass that was cut short in copying."""
    r = Reader(claims)
    with contextlib.suppress(EightwayError):
        _id, _service, _role = r.u64(), r.text(255), r.text(255)
        _sessions, _name, _expires = r.array(lambda: r.text(255), 32), r.text(255), r.uint()
        return len(claims) <= MAX_CLAIMS and not r.remaining
    return False


def parse_pass(text: str) -> tuple[bytes, bytes]:
    """Returns its claims and its secret."""
    if match := re.fullmatch("ewp1-((?:[0-9a-fA-F]{2})+)", text):
        data = bytes.fromhex(match[1])
        if _are_whole(claims := data[:-SECRET_SIZE]):
            return claims, data[-SECRET_SIZE:]
    raise invalid("This is not a whole pass. Copy all of it, from ewp1- to its last digit.")

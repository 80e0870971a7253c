"""Checks what the app supplies, since a relay answers a bad name by closing the connection."""

import re
import unicodedata
from collections.abc import Mapping
from typing import NamedTuple

from .errors import EightwayError

ADVERTISING, BROWSING, PRIVATE = "*advertising", "*browsing", "*private"
_BANNED = re.compile("[/*\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


class JoinPath(NamedTuple):
    service: str
    session: str
    mesh: str = ""


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def invalid(message: str) -> EightwayError:
    return EightwayError("invalid", message)


def utf8(value: str, what: str) -> bytes:
    try:
        return value.encode()
    except UnicodeEncodeError:
        raise invalid(f"{what} is not valid Unicode.") from None


def sized(value: str, what: str, least: int, most: int) -> str:
    size = len(utf8(value, what))
    if not least <= size <= most:
        raise invalid(f"{what} is {size} bytes, but must be {least} to {most}.")
    return value


def canonical(name: str) -> str:
    return unicodedata.normalize("NFC", name)


def service(name: str) -> str:
    shaped = re.fullmatch("[A-Za-z0-9]+(-[A-Za-z0-9]+)*", name)
    if not shaped or len(name) > 15 or not re.search("[A-Za-z]", name):
        raise invalid(f"{name!r} is no service type: use 1 to 15 letters, digits and hyphens.")
    return name.lower()


def session_or_mesh(name: str) -> str:
    if _BANNED.search(sized(name, "A session or mesh name", 1, 63)):
        raise invalid(f"{name!r} has a /, a * or a control character, which no name may.")
    return name


def join_path(path: str) -> JoinPath:
    first, *rest = path.split("/", 2)
    for name in rest:
        session_or_mesh(name)
    return JoinPath(service(first), *(rest or ["lobby"]))


def info_pairs(info: Mapping[str, str]) -> tuple[tuple[str, str], ...]:
    total = 0
    for key, value in info.items():
        if not key or "=" in key or key.startswith("_"):
            raise invalid(f"The info key {key!r} is empty, has an = or starts with _.")
        total += len(sized(f"{key}={value}", f"The info pair {key!r}", 2, 255).encode())
    if total > 1024:
        raise invalid(f"The info is {total} bytes, but may be at most 1024.")
    return tuple(sorted(info.items()))


def hex_id(value: str) -> str:
    if not re.fullmatch("[0-9a-fA-F]{32}", value):
        raise invalid(f"{value!r} is not an ID, which is 32 hexadecimal digits.")
    return value.lower()


def address(value: str) -> Address:
    match = re.fullmatch(r"(?:\[([\w:.%-]+)\]|([\w.-]+))(?::([0-9]{1,5}))?", value)
    if not match or not 0 < int(match[3] or 7808) < 65536:
        raise invalid(f"{value!r} is not an address: write HOST:PORT, or [IPV6]:PORT.")
    return Address(match[1] or match[2], int(match[3] or 7808))


def safe_file_name(name: str) -> str:
    """One visible path component, with room for a number before its extension."""
    last = re.split(r"[/\\]", name.rstrip("/\\"))[-1]
    plain = "".join(c if c.isprintable() and c not in '<>:"|?*' else "_" for c in last)
    plain = plain.lstrip(". -").rstrip(". ") or "file"
    if re.match(r"(?i)(con|prn|aux|nul|com\d|lpt\d) *(\.|$)", plain):
        plain = "_" + plain
    stem, dot, extension = plain.rpartition(".")
    if not dot or len(extension.encode()) > 20:
        stem, dot, extension = plain, "", ""
    return stem.encode()[:200].decode(errors="ignore") + dot + extension

"""What a peer may do. The relay enforces it, so these checks only make a call fail early."""

from dataclasses import dataclass

from .errors import EightwayError


@dataclass(frozen=True)
class Rights:
    """What this peer's pass and role allow. The defaults are those of a peer with no pass."""

    role: str | None = None
    #: The name on its pass, which others see in place of its own.
    name: str | None = None
    #: The sessions that it may join, in which `*` stands for any text. None is all of them.
    sessions: tuple[str, ...] | None = None
    #: The topics that it may send on. None is all of them. They do not limit what it hears.
    topics: tuple[str, ...] | None = None
    messages_per_second: int | None = None
    bytes_per_second: int | None = None
    #: Whether it may send and share files. A stream needs this and the empty topic.
    files: bool = True
    #: Whether it may start private sessions, advertise and browse.
    private: bool = True
    moderate: bool = False
    #: A muted peer has no `topics` and no `files`.
    muted: bool = False


def _forbidden(rights: Rights, act: str) -> EightwayError:
    if rights.muted:
        return EightwayError("forbidden", f"A moderator has muted this peer, so it may not {act}.")
    who = f"The role {rights.role!r}" if rights.role else "This peer"
    return EightwayError("forbidden", f"{who} may not {act}.")


def topic_refusal(rights: Rights, topic: str) -> EightwayError | None:
    if rights.topics is None or topic in rights.topics:
        return None
    return _forbidden(rights, f"send on the topic {topic!r}")


def transfer_refusal(rights: Rights, is_stream: bool) -> EightwayError | None:
    if rights.files and not (is_stream and topic_refusal(rights, "")):
        return None
    return _forbidden(rights, "open streams" if is_stream else "send or share files")


def moderation_refusal(rights: Rights) -> EightwayError | None:
    if rights.moderate and not rights.muted:
        return None
    if rights.role or rights.muted:
        return _forbidden(rights, "moderate")
    return EightwayError("forbidden", "Moderating needs a pass whose role has `moderate: true`.")

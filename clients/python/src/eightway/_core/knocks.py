"""Decides who may enter a private session through this life."""

from collections import OrderedDict
from dataclasses import dataclass

from .errors import EightwayError
from .roster import Roster
from .sender import REMEMBERED
from .wire import Life


@dataclass(eq=False)
class OpenInvitation:
    id: str
    deadline: float
    # The first life of that peer to knock, and the only one that it admits.
    guest: Life | None = None
    # Why the relay would not merge with that life.
    error: EightwayError | None = None


class Knocks:
    def __init__(self, roster: Roster) -> None:
        self.invitations: list[OpenInvitation] = []
        self._roster = roster
        # Former members that were cut off, and did not choose to go.
        self._lost: OrderedDict[Life, None] = OrderedDict()

    def departed(self, life: Life, reason: str) -> None:
        """To be called while it is still in the roster."""
        self._lost.pop(life, None)
        if reason in ("timeout", "unknown_service") and not self._roster.members[life].refused:
            self._lost[life] = None
            if len(self._lost) > REMEMBERED:
                self._lost.popitem(last=False)

    def unmerged(self, life: Life, error: EightwayError) -> None:
        for invitation in self.invitations:
            if invitation.guest == life:
                invitation.error = error

    def admits(self, life: Life, now: float) -> bool:
        """The first knock for an invitation uses it up."""
        invitations = [i for i in self.invitations if i.id == life.id and now < i.deadline]
        if any(invitation.guest == life for invitation in invitations):
            return True
        if unused := next((i for i in invitations if i.guest is None), None):
            unused.guest = life
            return True
        member = self._roster.members.get(life)
        return not member.refused if member else life in self._lost

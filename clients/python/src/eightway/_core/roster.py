"""Who is in a session, and how each is shown to the app."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from types import MappingProxyType

from .errors import malformed
from .events import Changed, Event, Joined, Member
from .names import JoinPath, canonical
from .relay_frames import Record
from .wire import Life, precedes

# A session holds 1,024, but bridges add the members of others.
MAX_MEMBERS = 16_384


@dataclass
class RosterEntry:
    record: Record
    path: JoinPath
    snapshot: Member
    # Hidden from the app, but kept so that it is still acknowledged.
    refused: bool = False


def _snapshot(record: Record, missing: bool = False, has_room: bool = True) -> Member:
    mesh = record.mesh if record.seated and has_room else None
    info, away = MappingProxyType(dict(record.info.pairs)), record.away or missing
    return Member(
        record.life.id, record.name, info, mesh, away, f"{record.service}/{record.session}"
    )


def _path(record: Record) -> JoinPath:
    return JoinPath(record.service, canonical(record.session), canonical(record.mesh))


class Roster:
    def __init__(self, emit: Callable[[Event], None]) -> None:
        self.members: dict[Life, RosterEntry] = {}
        # Known, but not listed since the last join.
        self.missing: set[Life] = set()
        self._unlisted: set[Life] = set()
        self._emit = emit

    def visible(self) -> dict[Life, Member]:
        return {life: m.snapshot for life, m in self.members.items() if not m.refused}

    def lives(self, id: str) -> list[Life]:
        return [life for life, m in self.members.items() if life.id == id and not m.refused]

    def seated_in(self, path: JoinPath) -> list[Life]:
        return [life for life, m in self.members.items() if m.path == path and m.record.seated]

    def twins(self, record: Record) -> list[Life]:
        """For a life that is new to the roster, the others with its ID and session."""
        if record.life in self.members:
            return []
        same_id = (life for life in self.members if life.id == record.life.id)
        return [life for life in same_id if self.members[life].path[:2] == _path(record)[:2]]

    def has_ended(self, record: Record) -> bool:
        """Whether a life that is new to the roster is shown only by a relay that is out of touch.

        Where generations cannot tell, a life that is away yields to a twin that is missing.
        """
        for life in self.twins(record):
            twin = self.members[life].record.generation
            is_missing = life in self.missing or life in self._unlisted
            if precedes(record.generation, twin):
                return True
            if record.away and is_missing and not precedes(twin, record.generation):
                return True
        return False

    def update(self, record: Record) -> RosterEntry:
        self.missing.discard(record.life)
        self._unlisted.discard(record.life)
        member = self.members.get(record.life)
        if member is None:
            if len(self.members) >= MAX_MEMBERS:
                raise malformed("too many members")
            member = self.members[record.life] = RosterEntry(
                record, _path(record), _snapshot(record)
            )
            self._emit(Joined(member.snapshot))
            return member
        if member.record.info[:2] > record.info[:2]:
            record = replace(record, info=member.record.info)
        if record.generation is None:
            # A relay without the feature `fields` does not pass it on.
            record = replace(record, generation=member.record.generation)
        member.record, member.path = record, _path(record)
        self._show(member, _snapshot(record))
        return member

    def remove(self, life: Life) -> None:
        del self.members[life]
        self.missing.discard(life)
        self._unlisted.discard(life)

    def begin_listing(self) -> None:
        self._unlisted = set(self.members)

    def end_listing(self) -> None:
        self.missing, self._unlisted = self._unlisted, set()

    def show_missing(self, own: JoinPath, mesh_size: int, arriving: Record | None = None) -> None:
        """Shows them as away, and in their seats only where nobody else has taken those."""
        if not self.missing:
            return
        records = {life: m.record for life, m in self.members.items() if life not in self.missing}
        if arriving:
            records[arriving.life] = arriving
        taken = Counter([own, *(_path(record) for record in records.values() if record.seated)])
        for life, member in self.members.items():
            if life not in records:
                taken[member.path] += member.record.seated
                self._show(member, _snapshot(member.record, True, taken[member.path] <= mesh_size))

    def _show(self, member: RosterEntry, snapshot: Member) -> None:
        if snapshot != member.snapshot:
            member.snapshot = snapshot
            if not member.refused:
                self._emit(Changed(snapshot))

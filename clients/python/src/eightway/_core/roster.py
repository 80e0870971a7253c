"""Who is in a session, and how each is shown to the app."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from types import MappingProxyType

from .errors import malformed
from .events import Changed, Event, Joined, Member
from .names import Place, canonical
from .relay_frames import Record
from .wire import Life

# A session holds 1,024, but bridges add the members of others.
MAX_MEMBERS = 16_384


@dataclass
class Entry:
    record: Record
    place: Place
    member: Member
    # Hidden from the app, but kept so that it is still acknowledged.
    refused: bool = False


def _member(record: Record, missing: bool = False, has_room: bool = True) -> Member:
    mesh = record.mesh if record.seated and has_room else None
    info, away = MappingProxyType(dict(record.info.pairs)), record.away or missing
    return Member(
        record.life.id, record.name, info, mesh, away, f"{record.service}/{record.session}"
    )


def _place(record: Record) -> Place:
    return Place(record.service, canonical(record.session), canonical(record.mesh))


class Roster:
    def __init__(self, emit: Callable[[Event], None]) -> None:
        self.entries: dict[Life, Entry] = {}
        # Known, but not listed since the last join.
        self.missing: set[Life] = set()
        self._unlisted: set[Life] = set()
        self._emit = emit

    def visible(self) -> dict[Life, Member]:
        return {life: e.member for life, e in self.entries.items() if not e.refused}

    def lives(self, id: str) -> list[Life]:
        return [life for life, e in self.entries.items() if life.id == id and not e.refused]

    def seated_in(self, place: Place) -> list[Life]:
        return [life for life, e in self.entries.items() if e.place == place and e.record.seated]

    def replaced_by(self, record: Record) -> list[Life]:
        if record.life in self.entries:
            return []
        same_id = (life for life in self.entries if life.id == record.life.id)
        return [life for life in same_id if self.entries[life].place[:2] == _place(record)[:2]]

    def is_outlived(self, record: Record) -> bool:
        """A relay may keep the seat of a life that ended on another, which it is not linked to."""
        twins = self.replaced_by(record)
        return record.away and any(life in self.missing or life in self._unlisted for life in twins)

    def update(self, record: Record) -> Entry:
        self.missing.discard(record.life)
        self._unlisted.discard(record.life)
        entry = self.entries.get(record.life)
        if entry is None:
            if len(self.entries) >= MAX_MEMBERS:
                raise malformed("too many members")
            entry = self.entries[record.life] = Entry(record, _place(record), _member(record))
            self._emit(Joined(entry.member))
            return entry
        if entry.record.info[:2] > record.info[:2]:
            record = replace(record, info=entry.record.info)
        entry.record, entry.place = record, _place(record)
        self._show(entry, _member(record))
        return entry

    def remove(self, life: Life) -> None:
        del self.entries[life]
        self.missing.discard(life)
        self._unlisted.discard(life)

    def begin_listing(self) -> None:
        self._unlisted = set(self.entries)

    def end_listing(self) -> None:
        self.missing, self._unlisted = self._unlisted, set()

    def show_missing(self, own: Place, mesh_size: int, arriving: Record | None = None) -> None:
        """Shows them as away, and in their seats only where nobody else has taken those."""
        if not self.missing:
            return
        records = {life: e.record for life, e in self.entries.items() if life not in self.missing}
        if arriving:
            records[arriving.life] = arriving
        taken = Counter([own, *(_place(record) for record in records.values() if record.seated)])
        for life, entry in self.entries.items():
            if life not in records:
                taken[entry.place] += entry.record.seated
                self._show(entry, _member(entry.record, True, taken[entry.place] <= mesh_size))

    def _show(self, entry: Entry, member: Member) -> None:
        if member != entry.member:
            entry.member = member
            if not entry.refused:
                self._emit(Changed(member))

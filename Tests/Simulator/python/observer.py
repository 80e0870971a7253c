"""Turns what a client shows its app into reports."""

from base64 import b64encode
from typing import Any

import eightway as ew
from eightway._core import roster
from eightway._core.relay_frames import Record
from eightway._core.session_core import SessionCore

Fields = dict[str, Any]

_snapshot = roster._snapshot


def _snapshot_with_record(record: Record, *rest: bool) -> ew.Member:
    """The audit needs a member's life and its info's version, which an app is not shown."""
    member = _snapshot(record, *rest)
    vars(member)["record"] = record
    return member


vars(roster)["_snapshot"] = _snapshot_with_record


def failure(error: ew.EightwayError | None) -> Fields:
    return {"reason": error.reason, "message": error.message} if error else {}


class Observer:
    def __init__(self) -> None:
        self.reports: list[Fields] = []
        self._members: dict[tuple[object, ...], int] = {}
        self._states: dict[SessionCore, object] = {}

    def report(self, kind: str, **fields: Any) -> None:
        self.reports.append({"kind": kind, **fields})

    def member(self, shown: ew.Member, latest: Record | None = None) -> int:
        record: Record = latest or vars(shown)["record"]
        key = (record.life, shown, record.mesh, record.info[:2], record.features)
        if key not in self._members:
            self._members[key] = len(self._members)
            source, version, _ = record.info
            fields = {
                "id": shown.id,
                "life": f"{record.life.number:x}",
                "name": shown.name,
                "home": shown.home,
                "mesh": shown.mesh or record.mesh,
                "isSeated": shown.mesh is not None,
                "isAway": shown.is_away,
                "source": source,
                "version": version,
                "info": dict(shown.info),
                "features": record.features,
            }
            self.report("member", number=self._members[key], record=fields)
        return self._members[key]

    def state(self, session: int, core: SessionCore) -> None:
        """Reports it only if it has changed."""
        present = [(m.snapshot, m.record) for m in core.roster.members.values() if not m.refused]
        if self._states.get(core) != (state := (core.mesh, core.error, present)):
            self._states[core] = state
            members = [self.member(*entry) for entry in present]
            ending = failure(core.error)
            self.report("state", session=session, mesh=core.mesh, roster=members, **ending)

    def event(self, session: int, event: object) -> None:
        fields: Fields = {}
        match event:
            case ew.Seated():
                fields = {"mesh": event.mesh}
            case ew.Left():
                fields = {"reason": event.reason}
            case ew.Message():
                fields = {"topic": event.topic, "bytes": b64encode(event.data).decode()}
            case ew.Undelivered():
                fields = {"number": event.count}
            case ew.NotKept() | ew.Forbidden():
                fields = {"number": event.count, **failure(event.error)}
            case ew.Disconnected() | ew.NotConnected():
                fields = failure(event.error)
        name = type(event).__name__
        self.happened(session, name[0].lower() + name[1:], event, **fields)

    def happened(self, session: int, kind: str, event: object, **fields: Any) -> None:
        if member := getattr(event, "member", None) or getattr(event, "sender", None):
            fields["member"] = self.member(member)
        self.report("event", session=session, event=kind, **fields)

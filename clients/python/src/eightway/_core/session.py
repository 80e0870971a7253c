"""One slot: joins the roster, the outbox, the inbox and the transfers."""

from collections.abc import Callable, Iterator

from . import events, peer_frames, signals
from . import relay_frames as frames
from .backlog import ACK_AHEAD, EVENT_COST, LIMIT, PAUSE_AT, Backlog
from .errors import EightwayError
from .inbox import Inbox
from .names import ADVERTISING, BROWSING, PRIVATE, Place, canonical
from .outbox import Outbox
from .replay import MESSAGES, SIGNALS
from .roster import Entry, Roster
from .signals import Signal
from .transfers import Transfers
from .wire import MAX_MESSAGE, Life, Reader


def _messages(reader: Reader) -> Iterator[bytes]:
    while reader.remaining:
        try:
            yield reader.blob(MAX_MESSAGE)
        except EightwayError:
            return


class SessionCore:
    """Inputs are `handle`, `tick` and the app's calls; `poll` gives the frames to write."""

    def __init__(self, slot: int, life: int, place: Place) -> None:
        self.slot, self.life, self.place = slot, life, place
        self.terms = frames.Terms(8, 30)
        self.mesh: str | None = None
        self.error: EightwayError | None = None
        self.leaving = False
        # Whether anything was undelivered since the last flush.
        self.missed = False
        self.offline_since: float | None = None
        # The lives to merge with, and the relay's answer if it was no.
        self.merging: dict[Life, EightwayError | None] = {}
        self.on_invitation_signal: Callable[[Life, Signal], None] = lambda life, signal: None
        self._frames: list[bytes] = []
        self.backlog, self.inbox = Backlog(), Inbox()
        self.roster = Roster(self.emit)
        self.outbox = Outbox(slot, self._frames.append)
        self.transfers = Transfers(self.outbox.signal)
        self._has_events = place.session not in (ADVERTISING, BROWSING)
        self._paused = self._discarding = self._retrying = self._disconnected = False
        self._missing_until = 0.0

    @property
    def own_place(self) -> Place:
        return Place(self.place.service, canonical(self.place.session), canonical(self.mesh or ""))

    def emit(self, event: events.Event, cost: int = 0) -> None:
        self._push(iter([event]), cost)

    def join(self) -> None:
        self.outbox.online = self._retrying = False
        self.inbox.unbind_all()
        self.roster.begin_listing()
        _, session, mesh = self.place
        last, known = self.mesh or "", self.roster.entries
        join = peer_frames.join(self.slot, self.life, session, mesh, last, self._paused, known)
        self._frames.append(join)

    def disconnect(self, error: EightwayError, now: float) -> None:
        self._frames.clear()
        self.inbox.unbind_all()
        self.outbox.online = self._retrying = False
        if self.mesh is not None and not self._disconnected:
            self._disconnected, self.offline_since = True, now
            self.emit(events.Disconnected(error))

    def leave(self) -> None:
        """The last frames of this slot."""
        self._frames += self.inbox.take_acks(self.backlog.queued)
        self._frames.append(peer_frames.leave(self.slot))
        self.inbox.unbind_all()

    def end(self, error: EightwayError) -> None:
        self.error = self.error or error
        self.outbox.online = False
        for life in self.roster.entries:
            self.transfers.depart(life, error)

    def handle(self, frame: frames.Frame, now: float) -> None:
        if self.error:
            return
        match frame:
            case frames.Deliver() if frame.lane in self.inbox.lanes:
                self._deliver(frame)
            case frames.Hurry() if frame.lane in self.inbox.lanes:
                self.inbox.hurry(self.inbox.lanes[frame.lane])
            case frames.Open():
                self.inbox.unbind(frame.lane)
                entry = self.roster.entries.get(frame.life) if frame.slot == self.slot else None
                if entry and self.inbox.open(frame, self.backlog.queued):
                    self._gap(entry)
            case frames.Confirm():
                self.outbox.log.confirm(frame.number)
            case frames.Stuck():
                self.outbox.handle_stuck(frame)
            case frames.Allow():
                self.outbox.log.allowance = frame.cost
            case frames.Record():
                self._member(frame)
            case frames.Left() if frame.life in self.roster.entries:
                if frame.due > self.inbox.highest(frame.life):
                    self._gap(self.roster.entries[frame.life])
                self._remove(frame.life, frame.reason, frame.acked)
            case frames.Joined():
                self._joined(frame.mesh, now)
            case frames.Unmerged() if frame.life in self.merging:
                self.merging[frame.life] = EightwayError(frame.reason, frame.message)
            case frames.Ended(reason="moved"):
                self.join()
            case frames.Ended(reason="busy") if self.mesh is not None:
                self.disconnect(EightwayError(frame.reason, frame.message), now)
                self._retrying = True
            case frames.Ended():
                self.end(EightwayError(frame.reason, frame.message))

    def tick(self, now: float) -> None:
        """To be called every 250 ms while there is a connection."""
        if self._retrying:
            self.join()
        if self.outbox.online and now >= self._missing_until:
            for life in list(self.roster.missing):
                self._remove(life, "timeout")
        self.merge()

    def merge(self) -> None:
        if self.outbox.online and self.place.session == PRIVATE:
            if lives := [*self.merging, *self.roster.missing]:
                self._frames.append(peer_frames.merge(self.slot, lives))

    def write_batches(self) -> None:
        self.outbox.admit()
        for life, count in self.outbox.give_up():
            self._undelivered(self.roster.entries[life], count)
            self.transfers.fail(life, EightwayError("undelivered", "A stuck peer was given up."))
        self.outbox.admit()
        self.outbox.write_batches()

    def poll(self) -> bytes:
        if not self.error:
            self.write_batches()
            # Two peers that are leaving and no longer read must not wait for each other.
            ahead = LIMIT if self.leaving else ACK_AHEAD
            self._frames += self.inbox.take_acks(self.backlog.read + ahead)
            behind = self.backlog.size > (ACK_AHEAD if self._paused else PAUSE_AT)
            if self.outbox.online and self._paused != (behind and not self.leaving):
                self._paused = not self._paused
                self._frames.append(peer_frames.pause(self.slot, self._paused))
        data = b"".join(self._frames)
        self._frames.clear()
        return data

    def _push(self, items: Iterator[events.Event], cost: int) -> None:
        if not self._has_events or self._discarding:
            return
        if self.backlog.size <= LIMIT:
            self.backlog.push(items, cost + EVENT_COST)
            return
        self._discarding = True
        if not self.leaving:
            self._frames.append(peer_frames.leave(self.slot))
            self.end(EightwayError("slow", "The app does not read this session's events."))

    def _joined(self, mesh: str, now: float) -> None:
        self.roster.end_listing()
        self._missing_until, self.offline_since = now + self.terms.grace, None
        if self._disconnected:
            self._disconnected = False
            self.emit(events.Reconnected())
        moved, self.mesh = mesh != self.mesh, mesh
        self.roster.show_missing(self.own_place, self.terms.mesh_size)
        if moved:
            self.emit(events.Seated(mesh))
        self.outbox.resume()
        self.merge()

    def _member(self, record: frames.Record) -> None:
        if self.roster.is_outlived(record):
            return
        for life in self.roster.replaced_by(record):
            self._remove(life, "replaced")
        # First, so that the app never sees a mesh with one too many.
        self.roster.show_missing(self.own_place, self.terms.mesh_size, record)
        entry, track = self.roster.update(record), self.outbox.tracks.get(record.life)
        if entry.refused or (track and track.reach == record.reach):
            return
        self._undelivered(entry, self.outbox.untrack(record.life))
        if track:
            self.transfers.fail(record.life, EightwayError("undelivered", "A bridge changed."))
        if record.reach is None or record.reach:
            self.outbox.track(record.life, record.reach)

    def _remove(self, life: Life, reason: str, acked: int = 0) -> None:
        self._part_with(self.roster.entries[life], reason, acked)
        self.roster.remove(life)
        self.inbox.depart(life)

    def _part_with(self, entry: Entry, reason: str, acked: int = 0) -> None:
        if entry.refused:
            return
        life = entry.record.life
        self.transfers.depart(life, EightwayError(reason, "The other peer has left."))
        # The aborts take a number before `untrack`, so that if it returns it sees a gap.
        self.outbox.admit()
        self._undelivered(entry, self.outbox.untrack(life, acked) + self.outbox.waiting_for(life))
        self.emit(events.Left(entry.member, reason))

    def _undelivered(self, entry: Entry, count: int) -> None:
        if count:
            self.missed = True
            self.emit(events.Undelivered(entry.member, count))

    def _gap(self, entry: Entry) -> None:
        if not entry.refused:
            self.emit(events.Gap(entry.member))
            self.transfers.fail(entry.record.life, EightwayError("undelivered", "Part was lost."))

    def _deliver(self, frame: frames.Deliver) -> None:
        sender = self.inbox.lanes[frame.lane]
        entry, reader = self.roster.entries[sender.life], Reader(frame.batch)
        if frame.number:
            if not self.inbox.advance(sender, frame.number, self.backlog.queued):
                return
        elif self.backlog.size > PAUSE_AT:
            return
        try:
            kind, topic = reader.uint(), reader.text(255)
        except EightwayError:
            return  # Dropping the connection would only bring the same batch again.
        if kind == MESSAGES and not entry.refused:
            member = entry.member
            messages = (events.Message(member, topic, data) for data in _messages(reader))
            self._push(messages, len(frame.batch))
        elif kind == SIGNALS and frame.number:
            for signal in map(signals.decode, _messages(reader)):
                if signal and not entry.refused and not self.error:
                    self._signal(entry, signal)

    def _signal(self, entry: Entry, signal: Signal) -> None:
        life = entry.record.life
        if signal.kind == signals.REFUSE:
            self._part_with(entry, "refused")
            entry.refused = True
        elif not self._has_events:
            self.on_invitation_signal(life, signal)
        elif opened := self.transfers.handle(life, entry.member, signal):
            self.emit(opened, opened.limit + len(opened.name))

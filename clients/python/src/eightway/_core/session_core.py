"""One slot: ties together the roster, the sender, the receiver and the transfers."""

from collections.abc import Callable, Iterable, Iterator

from . import events, peer_frames
from . import relay_frames as frames
from .arrivals import Arrivals
from .departures import Departures
from .errors import EightwayError, malformed
from .flow import FLOW, FlowLimits
from .inbox import EVENT_COST, LIMIT, Inbox
from .knocks import Knocks
from .moderation import NO_PASSES
from .names import ADVERTISING, BROWSING, PRIVATE, JoinPath, canonical
from .notes import RECEIPT, Note
from .receiver import Receiver
from .rights import Rights, moderation_refusal, transfer_refusal
from .roster import MAX_MEMBERS, Roster, RosterEntry
from .send_queue import SendQueue
from .send_window import MESSAGES
from .sender import QueuedSend, Sender
from .signals import REFUSE, Signal
from .stalls import StallWatch
from .store_client import StoreClient
from .store_requests import NEVER_KEPT, UNSUPPORTED, StoreChannel
from .throttle import Throttle, messages_per_batch
from .transfers import Outgoing, Transfer, Transfers, Wait
from .wire import TRANSFERS, Generation, Life

# With this many provoked answers waiting, a peer that provokes another is refused.
MAX_PROVOKED = 65_536
UNREACHABLE = EightwayError("unreachable", "No relay has answered within the grace.")


class SessionCore:
    """Inputs are `handle`, `tick` and the app's calls.

    `poll` gives the frames that never wait, and `next_paced` the batches and chunks.
    """

    def __init__(
        self,
        slot: int,
        life: int,
        path: JoinPath,
        generation: Generation,
        flow: FlowLimits = FLOW,
        channel: StoreChannel | None = None,
        throttle: Throttle | None = None,
    ) -> None:
        self.flow = flow
        self.slot, self.life, self.path, self.generation = slot, life, path, generation
        self.terms = frames.Terms(8, 30)
        self.mesh: str | None = None
        self.error: EightwayError | None = None
        self.leaving = False
        # Why the relay dropped some message or did not keep it, until a flush has raised that.
        self.flush_error: EightwayError | None = None
        self.rights = Rights()
        self.offline_since: float | None = None
        # The lives to merge with, and the relay's answer if it was no.
        self.merging: dict[Life, EightwayError | None] = {}
        self.on_invitation_signal: Callable[[Life, Signal], None] = lambda life, signal: None
        self._frames: list[bytes] = []
        self.inbox, self.receiver = Inbox(), Receiver()
        self.roster = Roster(self.emit)
        self.knocks = Knocks(self.roster)
        self.sender = Sender(slot, self._frames.append, flow)
        self.send_queue = SendQueue(self.sender)
        self.transfers = Transfers(self.send_queue, flow)
        self.departures = Departures(
            self.roster,
            self.knocks,
            self.receiver,
            self.sender,
            self.send_queue,
            self.transfers,
            self.emit,
        )
        self.may_be_kept = path.session not in (ADVERTISING, BROWSING, PRIVATE)
        self.arrivals = Arrivals(
            self.roster,
            self.receiver,
            self.inbox,
            self.transfers,
            self.push,
            self._signal,
            most_unread=flow.unread,
            may_be_kept=self.may_be_kept,
        )
        self.stalls = StallWatch(self.transfers, self._waits_for)
        refusal = None if self.may_be_kept else NEVER_KEPT
        self.store = StoreClient(slot, channel or StoreChannel(flow), refusal)
        self.sender.writer.on_unsupported = lambda: self._not_kept(1, UNSUPPORTED._copy())
        self._was_chunk = False
        self.has_events = path.session not in (ADVERTISING, BROWSING)
        self._throttle = throttle or Throttle()
        # Whether the relay that last seated this life knows moderation.
        self._has_passes = False
        self._paused = self._discarding = self._retrying = self._disconnected = False
        self._missing_until = 0.0
        # A relay's whole roster is gathered until `joined`, and applied as one.
        self._listing: list[frames.Record] | None = []
        self._listed_rights = Rights()

    @property
    def own_path(self) -> JoinPath:
        return JoinPath(self.path.service, canonical(self.path.session), canonical(self.mesh or ""))

    def mesh_members(self) -> frozenset[Life]:
        return frozenset(self.roster.seated_in(self.own_path))

    def recipients(self, ids: Iterable[str], topic: str) -> frozenset[Life]:
        own = self.own_path
        return frozenset(filter(None, (self.roster.recipient(id, topic, own) for id in ids)))

    def emit(self, event: events.Event, cost: int = 0) -> None:
        self.push(iter([event]), cost)

    def send_receipt(self, file_id: str) -> None:
        if not self.error:
            receipt = QueuedSend(MESSAGES, file_id, frozenset(), b"", note=Note(RECEIPT))
            self.send_queue.messages.append(receipt)

    def join(self) -> None:
        self.store.suspend()
        self.sender.suspend()
        self._retrying = False
        self.receiver.unbind_all()
        self._listing, self._listed_rights = [], Rights()
        _, session, mesh = self.path
        last, known = self.mesh or "", self.roster.members
        join = peer_frames.join(
            self.slot, self.life, session, mesh, last, self._paused, known, self.generation
        )
        self._frames.append(join)

    def disconnect(self, error: EightwayError, now: float) -> None:
        self._frames.clear()
        self.store.suspend()
        self.receiver.unbind_all()
        self.sender.suspend()
        self._retrying = False
        if self.mesh is not None and not self._disconnected:
            self._disconnected, self.offline_since = True, now
            self.emit(events.Disconnected(error))

    def leave(self, now: float) -> None:
        """The last frames of this slot. Its batches cannot wait for echoes.

        Those past a rate are left out, since they would hold up the `leave` and other sessions.
        """
        self._advance()
        while self.sender.online and now >= self._throttle.due and (batch := self._next_batch(now)):
            self._frames.append(batch)
        self._frames += self.receiver.take_acks(self.inbox.queued)
        self._frames.append(peer_frames.leave(self.slot))
        self.receiver.unbind_all()

    def end(self, error: EightwayError) -> None:
        if self.error:
            return
        self.error = error
        self.store.end(error)
        self.sender.suspend()
        for life, member in self.roster.members.items():
            self.transfers.depart(life, error)
            self.departures.undelivered(member, self.sender.untrack(life))

    def handle(self, frame: frames.Frame, now: float) -> None:
        if self.error:
            return
        match frame:
            case frames.Deliver() if frame.lane in self.receiver.lanes:
                self.arrivals.deliver(frame.lane, frame.number, frame.batch, now)
            case frames.Slice() if frame.lane in self.receiver.lanes:
                if batch := self.receiver.join_slices(frame):
                    self.arrivals.deliver(frame.lane, frame.number, batch, now)
            case frames.Hurry() if frame.lane in self.receiver.lanes:
                self.receiver.hurry(self.receiver.lanes[frame.lane])
            case frames.Open():
                self.receiver.unbind(frame.lane)
                if frame.slot == self.slot and frame.life in self.roster.members:
                    self.arrivals.open(frame, self.roster.members[frame.life])
            case frames.Confirm():
                self.sender.window.confirm(frame.number)
            case frames.Release():
                self.sender.release(frame.number)
            case frames.Unkept():
                self._not_kept(frame.count, EightwayError(frame.reason, frame.message))
            case frames.Forbidden():
                self.flush_error = EightwayError(frame.reason, frame.message)
                self.emit(events.Forbidden(frame.count, self.flush_error._copy()))
            case frames.Granted() if self._listing is not None:
                self._listed_rights = frame.rights
            case frames.Granted():
                self._set_rights(frame.rights)
            case frames.Knock() if self.path.session == PRIVATE:
                if self.knocks.admits(frame.life, now) or frame.life in self.merging:
                    self._frames.append(peer_frames.merge(self.slot, [frame.life]))
            case frames.Stuck():
                self.sender.handle_stuck(frame, now)
            case frames.Allow():
                self.sender.window.allowance = frame.cost
            case frames.Record() if self._listing is not None:
                if len(self._listing) >= MAX_MEMBERS:
                    raise malformed("too many members")
                self._listing.append(frame)
            case frames.Record():
                self._listed(frame)
            case frames.Left() if frame.life in self.roster.members:
                if frame.due > self.receiver.highest(frame.life):
                    self.arrivals.gap(self.roster.members[frame.life])
                self.departures.remove(frame.life, frame.reason, frame.acked)
            case frames.Joined():
                self._joined(frame.mesh, frame.held, now)
            case frames.Unmerged():
                error = EightwayError(frame.reason, frame.message)
                self.knocks.unmerged(frame.life, error)
                if frame.life in self.merging:
                    self.merging[frame.life] = error
            case frames.Ended(reason="moved"):
                self.join()
            case frames.Ended(reason="busy") if self.mesh is not None:
                self.disconnect(EightwayError(frame.reason, frame.message), now)
                self._retrying = True
            case frames.Ended():
                self.end(EightwayError(frame.reason, frame.message))

    def tick(self, now: float, round_trip: float = 0) -> None:
        """To be called every 250 ms while there is a connection."""
        if self._retrying:
            self.join()
        if self.sender.online and now >= self._missing_until:
            for life in list(self.roster.missing):
                self.departures.remove(life, "timeout")
        for life in self.sender.overdue(now - self.terms.grace):
            self.departures.give_up(life)
            self.departures.drop_signals(life)
        if self.offline_since is not None and now - self.offline_since > self.terms.grace:
            self.store.fail_shares(UNREACHABLE)
            self.store.fail_moderations(UNREACHABLE)
        self.stalls.tick(now, round_trip)
        self.merge()

    def merge(self) -> None:
        if self.sender.online and self.path.session == PRIVATE:
            # The relay takes any `merge` as the answer to a knock.
            missing = (x for x in self.roster.missing if not self.roster.members[x].refused)
            if lives := [*self.merging, *missing]:
                self._frames.append(peer_frames.merge(self.slot, lives))

    def check_moderation(self) -> None:
        if refusal := moderation_refusal(self.rights):
            raise refusal if self._has_passes else NO_PASSES._copy()

    def open_transfer(self, life: Life, name: str, size: int | None) -> Outgoing:
        if refusal := transfer_refusal(self.rights, is_stream=size is None):
            raise refusal
        record = self.roster.members[life].record
        if not record.features & TRANSFERS:
            who = f"{record.name!r} ({life.id})"
            raise EightwayError("unsupported", f"The client of {who} takes no streams or files.")
        return self.transfers.open(life, name, size)

    def poll(self) -> bytes:
        if not self.error:
            self._advance()
            self.store.advance(self.sender.online)
            # Two peers that are leaving and no longer read must not wait for each other.
            ahead = LIMIT if self.leaving else self.flow.acknowledged_ahead
            self._frames += self.receiver.take_acks(self.inbox.read + ahead)
            behind = self.inbox.size > self.flow.unread // (2 if self._paused else 1)
            if self.sender.online and self._paused != (behind and not self.leaving):
                self._paused = not self._paused
                self._frames.append(peer_frames.pause(self.slot, self._paused))
        data = b"".join(self._frames)
        self._frames.clear()
        return data

    def next_paced(self, is_congested: bool, piece: int | None, now: float) -> bytes:
        """A batch or a chunk of a shared file, in turns, or nothing."""
        if now < self._throttle.due:
            return b""
        if self._was_chunk and (batch := self._next_batch(now, is_congested, piece)):
            self._was_chunk = False
            return batch
        chunk, size = self.store.next_chunk(min(piece or self.flow.batch, self.flow.batch))
        self._was_chunk = bool(chunk)
        if not chunk:
            return self._next_batch(now, is_congested, piece)
        self._throttle.wrote(0, size, self.rights, now)
        return chunk

    def _next_batch(
        self, now: float, is_congested: bool = False, piece: int | None = None
    ) -> bytes:
        if batch := self.sender.writer.next_batch(is_congested, piece):
            self._throttle.wrote(*self.sender.writer.last_charge, self.rights, now)
        return batch

    def _set_rights(self, rights: Rights) -> None:
        self._listed_rights = rights
        if rights == self.rights:
            return
        self.rights = rights
        self.sender.window.messages_per_batch = messages_per_batch(rights)
        self.emit(events.RightsChanged(rights))
        self.transfers.abort_forbidden(rights)
        if refusal := transfer_refusal(rights, is_stream=False):
            self.store.fail_shares(refusal)

    def _advance(self) -> None:
        """Moves what waits into the window, past any stuck member that is in the way."""
        self.send_queue.admit()
        for life in self.sender.overfull():
            self.departures.drop_signals(life)
        if blockers := self.sender.blockers(self.send_queue):
            for life in blockers:
                self.departures.give_up(life)
            self.send_queue.admit()

    def _waits_for(self, file: Transfer) -> Wait | None:
        if file.error or file.is_complete:
            return None
        if not self.sender.online:
            return "relay"
        is_away = self.roster.members[file.life].snapshot.is_away
        return "peer" if is_away else self.transfers.obstacle(file)

    def push(self, items: Iterator[events.Event], cost: int) -> None:
        if not self.has_events or self._discarding:
            return
        if self.inbox.size <= LIMIT:
            self.inbox.push(items, cost + EVENT_COST)
            return
        self._discarding = True
        if not self.leaving:
            self._frames.append(peer_frames.leave(self.slot))
            self.end(EightwayError("slow", "The app does not read this session's events."))

    def _signal(self, member: RosterEntry, signal: Signal, now: float) -> None:
        if self.error:
            return
        life, provoked = member.record.life, self.send_queue.provoked
        if signal.kind == REFUSE:
            # It has acknowledged everything, and thrown it all away.
            discarded = self.sender.sent_since_tracking(life)
            self.departures.report_left(member, "refused", discarded=discarded)
            self.roster.refused_by(member)
        elif not self.has_events:
            self.on_invitation_signal(life, signal)
        elif opened := self.transfers.handle(life, member.snapshot, signal, now):
            self.emit(opened, opened.limit + len(opened.name))
        # Signals are never dropped, so this is what bounds those that a peer can cause.
        if MAX_PROVOKED <= provoked < self.send_queue.provoked:
            self.departures.reject(member)

    def _joined(self, mesh: str, held: range, now: float) -> None:
        listing, self._listing = self._listing or [], None
        self.roster.mark_missing(listing)
        self._missing_until, self.offline_since = now + self.terms.grace, None
        if self._disconnected:
            self._disconnected = False
            self.emit(events.Reconnected())
        before, self.mesh = self.mesh, mesh
        if before not in (None, mesh):
            # Ahead of the roster, which may show another peer in the seat that this one had.
            self.roster.make_room(self.own_path, self.terms.mesh_size - 1)
            self.emit(events.Seated(mesh))
        for record in listing:
            self._listed(record)
        self.roster.show_missing()
        if before is None:
            self.emit(events.Seated(mesh))
        self._has_passes = self.store.channel.has_passes
        self._set_rights(self._listed_rights)
        self.sender.writer.takes_notes = self.store.channel.is_supported
        self.sender.resume(held)
        self.store.wake()
        self.merge()

    def _listed(self, record: frames.Record) -> None:
        if self.roster.has_ended(record):
            return
        for life in self.roster.twins(record):
            self.departures.remove(life, "replaced")
        # First, so that the app never sees a mesh with one too many.
        self.roster.make_room_for(record, self.own_path, self.terms.mesh_size)
        member, track = self.roster.update(record), self.sender.tracks.get(record.life)
        if track:
            track.resumes = member.resumes
        if member.refused or (track and track.reach == record.reach):
            return
        # Signals have no topic.
        goes_on = member.resumes and (record.reach is None or "" in record.reach)
        self.departures.undelivered(member, self.sender.untrack(record.life, keeps_signals=goes_on))
        if track and not goes_on:
            self.transfers.fail(record.life, EightwayError("undelivered", "A bridge changed."))
        if record.reach is None or record.reach:
            self.sender.track(record.life, record.reach, member.resumes)

    def _not_kept(self, count: int, error: EightwayError) -> None:
        self.flush_error = error
        self.emit(events.NotKept(count, error))

"""The sending half of a life: its window, each recipient's floor, and who is given up."""

import heapq
from collections import OrderedDict
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass, field

from . import peer_frames
from .batch_writer import BatchWriter
from .flow import FlowLimits
from .notes import FOR_SESSION, Note
from .relay_frames import Reach, Stuck
from .send_window import MESSAGES, SIGNALS, Batch, SendWindow
from .signal_replay import OutgoingSignals
from .wire import Life

REMEMBERED = 4096
MAX_HELD_SIGNALS = 65_536


@dataclass
class History:
    """What is kept about a recipient when it leaves, in case it returns."""

    # How many messages this life had sent when it first learned of the member.
    sent_before: int
    signals: OutgoingSignals = field(default_factory=OutgoingSignals)


@dataclass
class Track:
    ref: int
    reach: Reach
    floor: int
    first: bool
    history: History
    # Whether it has the feature `resume`.
    resumes: bool
    acked: int = 0
    stuck_since: float | None = None

    def carries(self, topic: str) -> bool:
        return self.reach is None or topic in self.reach

    def is_owed(self, batch: Batch) -> bool:
        listed = batch.refs is None or self.ref in batch.refs
        return listed and batch.number > max(self.floor, self.acked) and self.carries(batch.topic)


@dataclass(eq=False)
class QueuedSend:
    """A message that has no place in the window yet. With no recipients, it is for everyone."""

    kind: int
    topic: str
    lives: frozenset[Life] | None
    data: bytes
    admitted: bool = False
    # An answer to a peer that went past a limit.
    provoked: bool = False
    # In place of `lives`, since the roster may change while a message waits.
    choose: Callable[[], frozenset[Life]] | None = None
    # The peers that `choose` picks lives of. With None, it picks this life's mesh.
    ids: frozenset[str] | None = None
    # Set if a box may keep it. It is then sent even if nobody is there.
    note: Note | None = None

    def recipients(self) -> frozenset[Life] | None:
        return self.choose() if self.choose else self.lives

    def note_for(self, refs: frozenset[int] | None) -> Note | None:
        """A box keeps a plain message for everyone without being told."""
        return None if refs is None and self.note is FOR_SESSION else self.note


@dataclass(eq=False)
class Flush:
    """The app waits for the batches up to `last`, and for the signals that are held."""

    last: int


class Sender:
    def __init__(self, slot: int, write: Callable[[bytes], None], flow: FlowLimits) -> None:
        self.window = SendWindow(flow)
        self.writer = BatchWriter(slot, self.window)
        self.tracks: dict[Life, Track] = {}
        self.flushes: set[Flush] = set()
        self.online = False
        self._slot, self._write = slot, write
        self._departed: OrderedDict[Life, History] = OrderedDict()
        self._refused: set[Life] = set()
        self._by_ref: dict[int, Track] = {}
        self._free_refs: list[int] = []
        # By ref.
        self._stuck: dict[int, Life] = {}
        # The recipients with signals that wait to be sent again.
        self._resuming: dict[Life, Track] = {}
        # The refs that a message for everyone lists while anyone is refused. None when out of date.
        self._unrefused: frozenset[int] | None = None
        self._sent = 0

    def track(self, life: Life, reach: Reach, resumes: bool) -> None:
        ref = heapq.heappop(self._free_refs) if self._free_refs else len(self.tracks)
        history = self._departed.pop(life, None)
        track = Track(ref, reach, 0, history is None, history or History(self._sent), resumes)
        self.tracks[life] = self._by_ref[ref] = track
        self._unrefused = None
        # Their audiences were chosen without it, and may name its ref.
        self.writer.unreliable.shed_all()
        self._set_floor(life)

    def untrack(self, life: Life, acked: int = 0, keeps_signals: bool = False) -> int:
        """Returns how many messages are undelivered."""
        self._refused.discard(life)
        track = self.tracks.pop(life, None)
        if track is None:
            return 0
        del self._by_ref[track.ref]
        heapq.heappush(self._free_refs, track.ref)
        self._stuck.pop(track.ref, None)
        self._resuming.pop(life, None)
        self._unrefused = None
        self._departed[life] = track.history
        if len(self._departed) > REMEMBERED:
            self._departed.popitem(last=False)
        if self.online:
            self._write(peer_frames.untrack(self._slot, track.ref))
        track.acked = max(track.acked, acked)
        self._take_back_signals(track)
        if not keeps_signals:
            track.history.signals.lose()
        return self._owed(track)

    def reject(self, life: Life) -> int:
        """Sends it no more messages, and returns how many are unconfirmed.

        It stays tracked, or the `refuse` would not reach it.
        """
        if life not in self.tracks:
            return 0
        self._refused.add(life)
        self._unrefused = None
        return self._owed(self.tracks[life])

    def sent_since_tracking(self, life: Life) -> int:
        return self._sent - self.tracks[life].history.sent_before if life in self.tracks else 0

    def handle_stuck(self, frame: Stuck, now: float) -> None:
        if track := self.tracks.get(frame.life):
            track.acked = max(track.acked, frame.acked)
            track.stuck_since = now if frame.stuck else None
            if frame.stuck:
                self._stuck[track.ref] = frame.life
            else:
                self._stuck.pop(track.ref, None)

    def release(self, number: int) -> None:
        ref = self.window.release(number)
        if ref is not None and (track := self._by_ref.get(ref)):
            track.acked = max(track.acked, number)

    def resume(self, held: range) -> None:
        self.online = True
        self.writer.rewind(held)
        self._stuck.clear()
        for life, track in self.tracks.items():
            track.stuck_since = None
            self._write_track(life)

    def suspend(self) -> None:
        # Not at `resume`, since the next `allow` may come before `joined`.
        self.online, self.window.allowance = False, self.window.flow.window
        self.writer.unreliable.shed_all()

    def send_unreliable(self, pending: QueuedSend, now: float) -> None:
        refs, queue = self._refs(pending), self.writer.unreliable
        if not self.online:
            queue.on_shed(1)
        elif refs is None or refs:
            queue.append(Batch.of(MESSAGES, pending.topic, refs, pending.data), now)

    def send(self, pending: QueuedSend, room: int) -> bool:
        add = self._add_signal if pending.kind == SIGNALS else self._add_message
        pending.admitted = add(pending, room)
        return pending.admitted

    def resume_signals(self) -> None:
        """Puts held signals in the window, for the recipients that are moving again."""
        if not self._resuming:
            return
        window = self.window
        for life, track in [(life, t) for life, t in self._resuming.items() if self._moves(t)]:
            signals, refs = track.history.signals, frozenset([track.ref])
            while signals.is_pending:
                if not window.add(SIGNALS, "", refs, signals.next, window.flow.window):
                    return
                signals.advance()
                # A flush covers the signals that came before it, wherever they end up.
                for flush in self.flushes:
                    flush.last = self.writer.flush_to = window.latest
            del self._resuming[life]

    def lose_signals(self, life: Life) -> None:
        self.tracks[life].history.signals.lose()

    def extend(self, flush: Flush) -> None:
        """Makes it cover all that is in the window."""
        flush.last = self.writer.flush_to = self.window.seal()

    def is_flushed(self, flush: Flush) -> bool:
        holds_signals = (track.history.signals.held for track in self._resuming.values())
        return self.window.confirmed >= flush.last and not any(holds_signals)

    def blockers(self, waiting: Iterable[QueuedSend]) -> list[Life]:
        """The stuck members that hold up others."""
        oldest = next(iter(self.window), None) if self.online and self._stuck else None
        if not (oldest and self._others_wait(waiting)):
            return []
        return [life for life in self._stuck.values() if self.tracks[life].is_owed(oldest)]

    def overdue(self, since: float) -> list[Life]:
        """The members that have been stuck since then, and that a flush waits for."""
        if not (self.online and self._stuck and self.flushes):
            return []
        last = max(flush.last for flush in self.flushes)

        def is_overdue(track: Track) -> bool:
            if track.stuck_since is None or track.stuck_since > since:
                return False
            owed = any(batch.number <= last for batch in self._owed_batches(track))
            return owed or bool(track.history.signals.held)

        return [life for life in self._stuck.values() if is_overdue(self.tracks[life])]

    def overfull(self) -> list[Life]:
        """The members for which too many signals are held."""
        tracks = self._resuming.items()
        return [life for life, t in tracks if len(t.history.signals.held) >= MAX_HELD_SIGNALS]

    def give_up(self, life: Life) -> int:
        """Sets a new floor, and returns how many messages are undelivered."""
        track = self.tracks[life]
        count, track.first = self._owed(track), False
        self._take_back_signals(track)
        self._set_floor(life)
        return count

    def _add_message(self, pending: QueuedSend, room: int) -> bool:
        refs, topic, data = self._refs(pending), pending.topic, pending.data
        if pending.note or (self.tracks if refs is None else refs):
            if not self.window.takes(len(data), room):
                return False
            if len(data) > self.window.flow.batch and (split := self._split(refs, topic)):
                able, others = split
                self.window.add_in_pieces(topic, able, others, data, pending.note_for(able))
            elif not self.window.add(MESSAGES, topic, refs, data, room, pending.note_for(refs)):
                return False
        # What is only for the box lists nobody.
        if pending.lives is None or not pending.note:
            self._sent += 1
        return True

    def _split(
        self, refs: frozenset[int] | None, topic: str
    ) -> tuple[frozenset[int] | None, frozenset[int]] | None:
        """The audience of a large message's pieces, and those who need it whole.

        None if nobody takes pieces, unless it is only for a box to keep.
        """
        able, others = self._addressed(refs, topic, True), self._addressed(refs, topic, False)
        if not able and (others or refs is not None):
            return None
        return able if others else refs, others

    def _add_signal(self, pending: QueuedSend, room: int) -> bool:
        [life] = pending.lives or frozenset[Life]()
        track = self.tracks.get(life)
        if track and track.history.signals.is_pending:
            track.history.signals.held.append(pending.data)
            return True
        # A signal to one that has left still takes a number, so that it sees a gap if it returns.
        refs = frozenset([track.ref] if track else [])
        if not self.window.add(SIGNALS, "", refs, pending.data, room):
            return False
        if history := track.history if track else self._departed.get(life):
            history.signals.count()
        return True

    def _addressed(self, refs: frozenset[int] | None, topic: str, resumes: bool) -> frozenset[int]:
        tracks = self.tracks.values() if refs is None else map(self._by_ref.__getitem__, refs)
        return frozenset(t.ref for t in tracks if t.resumes == resumes and t.carries(topic))

    def _refs(self, pending: QueuedSend) -> frozenset[int] | None:
        """None stands for everyone who is tracked."""
        lives = pending.recipients()
        if lives is not None:
            return self._refs_of(lives, self._refused if pending.kind == MESSAGES else ())
        if self._refused and self._unrefused is None:
            self._unrefused = self._refs_of(self.tracks, self._refused)
        return self._unrefused if self._refused else None

    def _refs_of(self, lives: Iterable[Life], excluded: Container[Life]) -> frozenset[int]:
        tracks = self.tracks
        return frozenset(tracks[x].ref for x in lives if x in tracks and x not in excluded)

    def _unstuck(self, refs: frozenset[int] | None) -> Iterator[Track]:
        for ref in self._by_ref if refs is None else refs:
            if ref in self._by_ref and ref not in self._stuck:
                yield self._by_ref[ref]

    def _others_wait(self, waiting: Iterable[QueuedSend]) -> bool:
        if any(map(self._moves, self._resuming.values())):
            return True
        for pending in waiting:
            if pending.note and pending.note.is_only_for_box:
                return True
            if any(track.carries(pending.topic) for track in self._unstuck(self._refs(pending))):
                return True
        held = self.window.past_allowance()
        return any(track.is_owed(batch) for batch in held for track in self._unstuck(batch.refs))

    def _moves(self, track: Track) -> bool:
        return track.ref not in self._stuck

    def _owed_batches(self, track: Track) -> Iterator[Batch]:
        return filter(track.is_owed, self.window.addressed_to(track.ref))

    def _owed(self, track: Track) -> int:
        return sum(batch.count for batch in self._owed_batches(track) if batch.kind != SIGNALS)

    def _take_back_signals(self, track: Track) -> None:
        if track.resumes:
            batches = (batch for batch in self._owed_batches(track) if batch.kind == SIGNALS)
            track.history.signals.take_back([s for batch in batches for s in batch.messages()])

    def _set_floor(self, life: Life) -> None:
        track = self.tracks[life]
        track.floor = self.window.seal()
        self._write_track(life)
        track.history.signals.floor_changed()
        if track.history.signals.is_pending:
            self._resuming[life] = track

    def _write_track(self, life: Life) -> None:
        if self.online:
            track = self.tracks[life]
            self._write(peer_frames.track(self._slot, track.ref, life, track.floor, track.first))

"""The sending half of a life: its window, each recipient's floor, and who is given up."""

import heapq
from collections import OrderedDict
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass

from . import peer_frames
from .flow import FlowLimits
from .relay_frames import Reach, Stuck
from .send_window import MESSAGES, Batch, SendWindow
from .wire import Life

REMEMBERED = 4096


@dataclass
class Track:
    ref: int
    reach: Reach
    floor: int
    first: bool
    # How many messages this life had sent when it first learned of the member.
    sent_before: int
    acked: int = 0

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

    def recipients(self) -> frozenset[Life] | None:
        return self.choose() if self.choose else self.lives


class Sender:
    def __init__(self, slot: int, write: Callable[[bytes], None], flow: FlowLimits) -> None:
        self.window = SendWindow(flow)
        self.tracks: dict[Life, Track] = {}
        self.online = False
        self._slot, self._write = slot, write
        # Each with its `sent_before`.
        self._departed: OrderedDict[Life, int] = OrderedDict()
        self._refused: set[Life] = set()
        self._by_ref: dict[int, Track] = {}
        self._free_refs: list[int] = []
        # By ref.
        self._stuck: dict[int, Life] = {}
        # The refs that a message for everyone lists while anyone is refused. None when out of date.
        self._unrefused: frozenset[int] | None = None
        self._flush_to = self._flushed = self._sent = 0

    def track(self, life: Life, reach: Reach) -> None:
        ref = heapq.heappop(self._free_refs) if self._free_refs else len(self.tracks)
        first, sent_before = life not in self._departed, self._departed.pop(life, self._sent)
        track = Track(ref, reach, self.window.seal(), first, sent_before)
        self.tracks[life] = self._by_ref[ref] = track
        self._unrefused = None
        self._write_track(life)

    def untrack(self, life: Life, acked: int = 0) -> int:
        """Returns how many messages are undelivered."""
        self._refused.discard(life)
        track = self.tracks.pop(life, None)
        if track is None:
            return 0
        del self._by_ref[track.ref]
        heapq.heappush(self._free_refs, track.ref)
        self._stuck.pop(track.ref, None)
        self._unrefused = None
        self._departed[life] = track.sent_before
        if len(self._departed) > REMEMBERED:
            self._departed.popitem(last=False)
        if self.online:
            self._write(peer_frames.untrack(self._slot, track.ref))
        track.acked = max(track.acked, acked)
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
        return self._sent - self.tracks[life].sent_before if life in self.tracks else 0

    def handle_stuck(self, frame: Stuck) -> None:
        if track := self.tracks.get(frame.life):
            track.acked = max(track.acked, frame.acked)
            if frame.stuck:
                self._stuck[track.ref] = frame.life
            else:
                self._stuck.pop(track.ref, None)

    def resume(self) -> None:
        self.online, self._flushed = True, 0
        self.window.rewind()
        self._stuck.clear()
        for life in self.tracks:
            self._write_track(life)

    def send_unreliable(self, pending: QueuedSend) -> None:
        batch = Batch.of(pending.kind, pending.topic, self._refs(pending), pending.data)
        if batch.refs is None or batch.refs:
            self._write(peer_frames.send(self._slot, 0, batch.refs, batch.body))

    def send(self, pending: QueuedSend, room: int) -> bool:
        refs = self._refs(pending)
        # A signal to one that has left still takes a number, so that it sees a gap if it returns.
        nobody = pending.kind == MESSAGES and not (self.tracks if refs is None else refs)
        pending.admitted = nobody or self.window.add(
            pending.kind, pending.topic, refs, pending.data, room
        )
        self._sent += pending.admitted and pending.kind == MESSAGES
        return pending.admitted

    def flush(self) -> int:
        self._flush_to = self.window.seal()
        return self._flush_to

    def give_up(self, waiting: Iterable[QueuedSend]) -> list[tuple[Life, int]]:
        """Sets new floors for the stuck members that hold up others, and says what each lost."""
        oldest = next(iter(self.window), None)
        if not (self.online and self._stuck and oldest and self._others_wait(waiting)):
            return []
        losses = []
        for life in self._stuck.values():
            track = self.tracks[life]
            if track.is_owed(oldest):
                losses.append((life, self._owed(track)))
                track.floor, track.first = self.window.seal(), False
                self._write_track(life)
        return losses

    def write_batches(self) -> None:
        if not self.online:
            return
        for batch in self.window.take_writable():
            self._write(peer_frames.send(self._slot, batch.number, batch.refs, batch.body))
        if max(self._flushed, self.window.confirmed) < min(self._flush_to, self.window.written):
            self._flushed = self.window.written
            self._write(peer_frames.flush(self._slot))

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
        for pending in waiting:
            if any(track.carries(pending.topic) for track in self._unstuck(self._refs(pending))):
                return True
        held = self.window.past_allowance()
        return any(track.is_owed(batch) for batch in held for track in self._unstuck(batch.refs))

    def _owed(self, track: Track) -> int:
        batches = self.window.addressed_to(track.ref)
        return sum(b.count for b in batches if b.kind == MESSAGES and track.is_owed(b))

    def _write_track(self, life: Life) -> None:
        if self.online:
            track = self.tracks[life]
            self._write(peer_frames.track(self._slot, track.ref, life, track.floor, track.first))

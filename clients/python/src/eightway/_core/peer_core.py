"""All of a client's logic for one service."""

from collections import deque
from itertools import count

from . import peer_frames
from . import relay_frames as frames
from .errors import EightwayError
from .flow import FLOW, FlowLimits
from .names import JoinPath
from .outbox import Outbox
from .session_core import SessionCore
from .store_requests import StoreChannel
from .throttle import Throttle
from .wire import KEEPING, PACING, PASSES, Generation, Info

MAX_SESSIONS = 64


class PeerCore:
    """Holds the sessions that share a connection, and gives each the frames that are for it."""

    def __init__(self, name: str, run: int, flow: FlowLimits = FLOW) -> None:
        self.flow = flow
        self.sessions: dict[int, SessionCore] = {}
        self.outbox = Outbox(flow)
        self._channel, self._throttle = StoreChannel(flow), Throttle()
        # When to poll again, if the last poll left something waiting for a rate.
        self.deadline: float | None = None
        # Slots that have sent `leave`, and wait for `ended`.
        self.leaving: set[int] = set()
        # Those of the present relay. One that states none has none.
        self.relay_features = 0
        # None while there is no connection.
        self._terms: frames.Terms | None = None
        self._name, self._run = name, run
        self._numbers, self._slots = count(1), count(1)
        # The slot that last wrote a batch.
        self._last_writer = 0

    def join(self, path: JoinPath, life: int, generation: Generation) -> SessionCore:
        if len(self.sessions) >= MAX_SESSIONS:
            raise EightwayError("busy", f"A peer may be in at most {MAX_SESSIONS} sessions.")
        session = SessionCore(
            next(self._slots), life, path, generation, self.flow, self._channel, self._throttle
        )
        self.sessions[session.slot] = session
        if self._terms:
            session.terms = self._terms
            session.join()
        return session

    def attach(self, terms: frames.Terms, info: Info) -> None:
        """For a connection that has been welcomed."""
        self._forget_relay()
        self.outbox.add(peer_frames.attach(self._run, next(self._numbers), self._name, info))
        self._set_terms(terms)
        for session in self.sessions.values():
            session.join()

    def detach(self, error: EightwayError, now: float) -> None:
        self._forget_relay()
        for session in self.sessions.values():
            session.disconnect(error, now)

    def handle(self, frame: frames.Frame, now: float) -> None:
        match frame:
            case frames.LaneFrame():
                for session in self.sessions.values():
                    session.handle(frame, now)
            case frames.SlotFrame() if frame.slot in self.sessions:
                self.sessions[frame.slot].handle(frame, now)
            case frames.Mark():
                self.outbox.add(peer_frames.echo(frame.number))
            case frames.Echo() if self.outbox.pacer:
                self.outbox.pacer.echoed(frame.number, now)
            case frames.Answer():
                self._channel.handle(frame)
            case frames.Clock():
                self._channel.versions.set(frame.version, now)
                for session in self.sessions.values():
                    session.store.wake()
            case frames.Ended():
                self.leaving.discard(frame.slot)
            case frames.Terms():
                self._set_terms(frame)
            case frames.Features():
                self.relay_features = frame.features
                self._channel.is_supported = bool(frame.features & KEEPING)
                self._channel.has_passes = bool(frame.features & PASSES)
                if frame.features & PACING:
                    self.outbox.start_pacing()

    def tick(self, now: float) -> None:
        for session in self.sessions.values():
            session.tick(now, self.outbox.round_trip or 0)

    def poll(self, now: float, unsent: int = 0) -> list[bytes]:
        """Returns the writes to make, and forgets the sessions that have ended.

        `unsent` is how much of the earlier writes the connection still holds.
        """
        outbox, writing, self.deadline = self.outbox, {}, None
        for slot, session in list(self.sessions.items()):
            outbox.add(session.poll())
            if session.error:
                del self.sessions[slot]
            elif session.sender.online and (
                not session.sender.writer.is_idle or session.store.has_chunk
            ):
                writing[slot] = session
                session.sender.writer.unreliable.shed_late(now, outbox.round_trip or 0)
        outbox.add(self._channel.take_frames())
        if not writing:
            return outbox.take(now)
        writes: list[bytes] = []
        while True:
            unsent += self._add_batches(writing, unsent, now)
            for session in writing.values():
                outbox.add(session.sender.writer.flush_frame())
            was_full = not outbox.has_room
            writes += outbox.take(now)
            if not (was_full and outbox.has_room):
                if now < self._throttle.due:
                    self.deadline = self._throttle.due
                return writes

    def fail(self, error: EightwayError) -> None:
        for session in self.sessions.values():
            session.end(error)

    def _forget_relay(self) -> None:
        self._terms, self.relay_features, self.outbox = None, 0, Outbox(self.flow)
        self._throttle.reset()
        self._channel.is_supported = self._channel.has_passes = False
        self._channel.frames.clear()

    def _add_batches(self, writing: dict[int, SessionCore], unsent: int, now: float) -> int:
        """Sessions take turns, so that one with bulk starves no other. Returns the bytes added."""
        slots, added = deque(sorted(writing, key=lambda slot: slot <= self._last_writer)), 0
        while slots and self.outbox.has_room:
            slot = slots.popleft()
            is_congested = unsent + added >= self.flow.congestion
            if frame := writing[slot].next_paced(is_congested, self.outbox.piece, now):
                self.outbox.add(frame)
                added, self._last_writer = added + len(frame), slot
                slots.append(slot)
        return added

    def _set_terms(self, terms: frames.Terms) -> None:
        self._terms = terms
        for session in self.sessions.values():
            session.terms = terms

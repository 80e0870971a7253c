"""All of a client's logic for one service."""

from itertools import count

from . import peer_frames
from . import relay_frames as frames
from .errors import EightwayError
from .flow import FLOW, FlowLimits
from .names import JoinPath
from .session_core import SessionCore
from .wire import Generation, Info

MAX_SESSIONS = 64


class PeerCore:
    """Holds the sessions that share a connection, and gives each the frames that are for it."""

    def __init__(self, name: str, run: int, flow: FlowLimits = FLOW) -> None:
        self.flow = flow
        self.sessions: dict[int, SessionCore] = {}
        # Slots that have sent `leave`, and wait for `ended`.
        self.leaving: set[int] = set()
        # Those of the present relay. One that states none has none.
        self.relay_features = 0
        # None while there is no connection.
        self._terms: frames.Terms | None = None
        self._name, self._run = name, run
        self._numbers, self._slots = count(1), count(1)

    def join(self, path: JoinPath, life: int, generation: Generation) -> SessionCore:
        if len(self.sessions) >= MAX_SESSIONS:
            raise EightwayError("busy", f"A peer may be in at most {MAX_SESSIONS} sessions.")
        session = SessionCore(next(self._slots), life, path, generation, self.flow)
        self.sessions[session.slot] = session
        if self._terms:
            session.terms = self._terms
            session.join()
        return session

    def attach(self, terms: frames.Terms, info: Info) -> bytes:
        """Returns the first frame for a connection that has been welcomed. `poll` has the joins."""
        self.relay_features = 0
        self._set_terms(terms)
        for session in self.sessions.values():
            session.join()
        return peer_frames.attach(self._run, next(self._numbers), self._name, info)

    def detach(self, error: EightwayError, now: float) -> None:
        self._terms, self.relay_features = None, 0
        for session in self.sessions.values():
            session.disconnect(error, now)

    def handle(self, frame: frames.Frame, now: float) -> None:
        match frame:
            case frames.LaneFrame():
                for session in self.sessions.values():
                    session.handle(frame, now)
            case frames.SlotFrame() if frame.slot in self.sessions:
                self.sessions[frame.slot].handle(frame, now)
            case frames.Ended():
                self.leaving.discard(frame.slot)
            case frames.Terms():
                self._set_terms(frame)
            case frames.Features():
                self.relay_features = frame.features

    def tick(self, now: float) -> None:
        for session in self.sessions.values():
            session.tick(now)

    def poll(self) -> bytes:
        """Returns the frames to write, and forgets the sessions that have ended."""
        data = b"".join(session.poll() for session in self.sessions.values())
        self.sessions = {slot: s for slot, s in self.sessions.items() if not s.error}
        return data

    def fail(self, error: EightwayError) -> None:
        for session in self.sessions.values():
            session.end(error)

    def _set_terms(self, terms: frames.Terms) -> None:
        self._terms = terms
        for session in self.sessions.values():
            session.terms = terms

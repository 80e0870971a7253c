"""Decides when each of a life's requests goes to its box."""

from collections import deque

from .errors import EightwayError
from .file_requests import Fetch, Share
from .moderation import NO_PASSES, Moderation
from .store_requests import NEVER_KEPT, UNSUPPORTED, Request, StoreChannel

# Fetches that one session has at a time, and shares that one connection may.
MAX_FETCHES, MAX_SHARES = 32, 4


class StoreClient:
    def __init__(self, slot: int, channel: StoreChannel, refusal: EightwayError | None) -> None:
        self.channel = channel
        self._slot, self._refusal = slot, refusal
        self._reads: list[Request] = []
        self._fetches: list[Request] = []
        self._shares: list[Share] = []
        self._moderations: list[Request] = []
        self._queued_fetches: deque[Fetch] = deque()
        self._queued_shares: deque[Share] = deque()

    @property
    def has_chunk(self) -> bool:
        return any(share.pending for share in self._shares)

    def start(self, request: Request) -> None:
        if isinstance(request, Moderation) and self._refusal in (None, NEVER_KEPT):
            self._moderations.append(request)
        elif self._refusal:
            request.end(self._refusal)
        elif isinstance(request, Fetch):
            self._queued_fetches.append(request)
        elif isinstance(request, Share):
            self._queued_shares.append(request)
        else:
            self._reads.append(request)

    def advance(self, is_seated: bool) -> None:
        if not (self._active or self._queued_fetches or self._queued_shares):
            return
        self._reads = [read for read in self._reads if not read.is_over]
        self._fetches = [fetch for fetch in self._fetches if not fetch.is_over]
        self._shares = [share for share in self._shares if not share.is_over]
        self._moderations = [act for act in self._moderations if not act.is_over]
        while self._queued_fetches and len(self._fetches) < MAX_FETCHES:
            if not (fetch := self._queued_fetches.popleft()).is_over:
                self._fetches.append(fetch)
        while self._queued_shares and len(self._shares) < MAX_SHARES:
            if not (share := self._queued_shares.popleft()).is_over:
                self._shares.append(share)
        for request in self._active:
            if is_seated and request.id is None and not request.is_resting:
                self._make(request)

    def next_chunk(self, limit: int) -> tuple[bytes, int]:
        """A frame, or nothing, and how much of a file it holds. Shares take turns."""
        for share in self._shares:
            if share.pending:
                self._shares.remove(share)
                self._shares.append(share)
                size = min(limit, len(share.pending))
                return share.next_chunk(limit), size
        return b"", 0

    def suspend(self) -> None:
        """A box forgets a slot's requests with the slot."""
        for request in self._active:
            request.forget()

    def wake(self) -> None:
        """For a new seat or a `clock`, after either of which the relay may keep."""
        for request in self._active:
            request.is_resting = False

    def fail_shares(self, error: EightwayError) -> None:
        for share in [*self._shares, *self._queued_shares]:
            share.end(error)

    def fail_moderations(self, error: EightwayError) -> None:
        for act in self._moderations:
            act.end(error)

    def end(self, error: EightwayError) -> None:
        self.suspend()
        self._refusal = error
        for request in [*self._active, *self._queued_fetches, *self._queued_shares]:
            request.end(error)

    @property
    def _active(self) -> list[Request]:
        return [*self._reads, *self._fetches, *self._shares, *self._moderations]

    def _make(self, request: Request) -> None:
        shares = (other for other in self.channel.open.values() if isinstance(other, Share))
        if isinstance(request, Moderation):
            if self.channel.has_passes:
                request.make(self._slot)
            else:
                request.end(NO_PASSES)
        elif not self.channel.is_supported:
            request.refuse(UNSUPPORTED)
        elif not isinstance(request, Share) or len(list(shares)) < MAX_SHARES:
            request.make(self._slot)

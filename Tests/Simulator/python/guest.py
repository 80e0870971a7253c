"""One client, and an app that does with it what the simulator says."""

import asyncio
import contextlib
import re
from base64 import b64decode, b64encode
from collections.abc import Coroutine
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast
from unittest.mock import patch

import eightway as ew
import transfers
from eightway._connection import ConnectionSettings
from eightway._core import names
from eightway._core.flow import FlowLimits
from eightway._core.relay_frames import Terms
from eightway._core.sender import QueuedSend
from eightway._core.wire import Generation, Info
from eightway._session_driver import SessionDriver
from eightway._uplink import Uplink
from kept import KeptItems
from network import SimulatedDialler
from observer import Fields, Observer, failure
from virtual_loop import VirtualLoop


def _snake_case(name: str) -> str:
    return re.sub("[A-Z]", lambda capital: "_" + capital[0].lower(), name)


class LastingUplink(Uplink):
    """A simulated peer stays connected while it is in no session."""

    def _close_if_idle(self) -> None:
        pass


@dataclass
class Seat:
    driver: SessionDriver
    #: A `Session`, an `Advertiser` or a `Browser`.
    api: Any = None
    #: How many events the app may read in all.
    allowed: int = 0
    may_read: asyncio.Event = field(default_factory=asyncio.Event)


class Guest:
    """Each kind of call is the method of that name, in lower case."""

    def __init__(self, start: Fields, folder: Path) -> None:
        self._loop, self._observer, self._folder = VirtualLoop(start["now"]), Observer(), folder
        self._loop.enter()
        self._info = Info()
        self._kept = KeptItems(self._observer, folder)
        self._seats: list[Seat] = []
        self._handles: list[Any] = []
        self._tasks: set[asyncio.Task[None]] = set()
        # The request of each message that has no place in the window yet. No two are alike.
        self._unadmitted: dict[bytes, int] = {}
        flow = FlowLimits(**{_snake_case(name): limit for name, limit in start["flow"].items()})
        settings = ConnectionSettings("", (names.Address("relay", 0),), frozenset(), None)
        identity = cast(ew.Identity, None)
        with patch("secrets.randbits", lambda _: int(start["run"], 16)):
            self._uplink = LastingUplink(
                settings, identity, start["name"], lambda: self._info, flow
            )
        self._dialler = vars(self._uplink)["dialler"] = SimulatedDialler(self._observer)
        self._watch(self._uplink._tasks[0])

    def run(self, calls: list[Fields], backlog: int) -> list[Fields]:
        loop, observer = self._loop, self._observer
        loop.enter()
        for call in calls:
            if call.get("now", 0) > loop.milliseconds:
                loop.run_until_idle()
                loop.milliseconds = call["now"]
            if self._dialler.socket:
                self._dialler.socket.backlog = backlog
            # Behind the tasks of earlier calls, so that all start in order.
            loop.call_soon(getattr(self, "_" + call["kind"].lower()), call)
            if call["kind"] not in ("send", "write", "read"):
                loop.run_until_idle()
        loop.run_until_idle()
        for number, seat in enumerate(self._seats):
            observer.state(number, seat.driver.core)
        observer.report("deadline", number=loop.deadline)
        reports, observer.reports = observer.reports, []
        return reports

    def stop(self) -> None:
        self._loop.enter()
        for task in self._tasks:
            task.cancel()
        # Its run is over, and has been judged.
        with contextlib.suppress(Exception):
            self._loop.run_until_idle()
        self._loop.close()

    def _setinfo(self, call: Fields) -> None:
        self._info = Info(2, call["number"], names.info_pairs(call["info"]))
        self._uplink.state_info()

    def _attach(self, call: Fields) -> None:
        self._dialler.welcome(call["number"], Terms(call["meshSize"], call["grace"] / 1000))

    def _receive(self, call: Fields) -> None:
        self._dialler.socket.feed(b64decode(call["bytes"]))

    def _closed(self, call: Fields) -> None:
        self._dialler.socket.reader.feed_eof()

    def _fail(self, call: Fields) -> None:
        self._dialler.refuse(ew.EightwayError(call["reason"], call["message"]))

    def _turn(self, call: Fields) -> None:
        pass

    def _join(self, call: Fields) -> None:
        number, path = call["session"], names.JoinPath(*call["path"])
        generation = Generation(int(call["lineage"], 16), call["number"])
        with patch("secrets.randbits", lambda _: int(call["life"], 16)):
            seat = Seat(SessionDriver(self._uplink, path, generation))
        self._seats.append(seat)
        if path.session in (names.ADVERTISING, names.BROWSING):
            self._observe_nearby(number, seat)
        else:
            seat.api = ew.Session(seat.driver)
            self._observe_admissions(number, seat)
            self._spawn(self._read_events(number, seat))

    def _read(self, call: Fields) -> None:
        seat = self._seats[call["session"]]
        seat.allowed = call["number"]
        seat.may_read.set()

    def _send(self, call: Fields) -> None:
        data, to = b64decode(call["bytes"]), call.get("scope") or call["peers"]
        self._unadmitted[data] = call["request"]
        session = self._seats[call["session"]].api
        self._request(
            call, session.send(data, topic=call["topic"], to=to, reliable=call["isReliable"])
        )

    def _write(self, call: Fields) -> None:
        session, key, topic = self._seats[call["session"]].api, call["name"], call["topic"]
        if call.get("bytes") is None:
            self._request(call, session.remove(key, topic=topic))
            return
        data = b64decode(call["bytes"])
        self._unadmitted[data] = call["request"]
        self._request(call, session.send(data, topic=topic, key=key))

    def _history(self, call: Fields) -> None:
        self._spawn(self._kept.read(self._seats[call["session"]].api, call))

    def _share(self, call: Fields) -> None:
        driver, content = self._seats[call["session"]].driver, b64decode(call["bytes"])
        self._request(call, self._kept.share(driver, content, call["name"], int(call["life"], 16)))

    def _fetch(self, call: Fields) -> None:
        self._request(call, self._kept.fetch(self._seats[call["session"]].driver, call["name"]))

    def _flush(self, call: Fields) -> None:
        self._request(call, self._seats[call["session"]].api.flush())

    def _leave(self, call: Fields) -> None:
        self._spawn(self._seats[call["session"]].driver.leave(flush=False))

    def _invite(self, call: Fields) -> None:
        browser, session = self._seats[call["nearby"]].api, self._seats[call["session"]].api
        context, timeout = b64decode(call["bytes"]), call["timeout"] / 1000
        self._request(
            call, browser.invite(*call["peers"], to=session, context=context, timeout=timeout)
        )

    def _accept(self, call: Fields) -> None:
        session = self._seats[call["session"]].api
        self._request(call, self._handles[call["handle"]].accept(into=session))

    def _decline(self, call: Fields) -> None:
        self._handles[call["handle"]].decline()

    def _open(self, call: Fields) -> None:
        session = self._seats[call["session"]].api
        self._transfer(call, transfers.write(session, call["name"], call["peers"][0], self._folder))

    def _take(self, call: Fields) -> None:
        self._transfer(call, transfers.read(self._handles[call["handle"]], self._folder))

    async def _read_events(self, number: int, seat: Seat) -> None:
        count = 0
        # Its state tells of the ending.
        with contextlib.suppress(ew.EightwayError):
            async for event in seat.api.events:
                if isinstance(event, ew.IncomingStream | ew.IncomingFile):
                    self._hand_over(number, "offered", event, name=event.name)
                else:
                    self._observer.event(number, event)
                count += 1
                while count >= seat.allowed:
                    seat.may_read.clear()
                    await seat.may_read.wait()

    def _observe_nearby(self, number: int, seat: Seat) -> None:
        """Their cores keep no events, so the audit is given each as it happens."""
        core = seat.driver.core
        core.arrivals.push = lambda events, _: self._observer.event(number, next(events))
        vars(core)["push"] = core.arrivals.push
        if core.path.session == names.BROWSING:
            seat.api = ew.Browser(seat.driver)
            return
        advertiser = seat.api = ew.Advertiser(seat.driver)

        def signal(*arguments: Any) -> None:
            advertiser._signal(*arguments)
            while advertiser._waiting:
                invitation = advertiser._waiting.popleft()
                context = b64encode(invitation.context).decode()
                self._hand_over(number, "invited", invitation, bytes=context)

        core.on_invitation_signal = signal

    def _observe_admissions(self, number: int, seat: Seat) -> None:
        """By the time that `send` returns, the roster may have changed again."""
        sender = seat.driver.core.sender
        send = sender.send

        def observed(pending: QueuedSend, room: int) -> bool:
            is_message = not (pending.note and pending.note.is_only_for_box)
            if send(pending, room) and is_message and pending.data in self._unadmitted:
                self._done(number, self._unadmitted.pop(pending.data), None)
            return pending.admitted

        vars(sender)["send"] = observed

    def _hand_over(self, session: int, kind: str, handle: object, **fields: Any) -> None:
        self._observer.happened(session, kind, handle, handle=len(self._handles), **fields)
        self._handles.append(handle)

    def _done(
        self, session: int, request: int, error: ew.EightwayError | None, **fields: Any
    ) -> None:
        """The simulator ignores any after the first."""
        self._observer.state(session, self._seats[session].driver.core)
        self._observer.report("done", request=request, **failure(error), **fields)

    def _request(self, call: Fields, work: Coroutine[Any, Any, Fields | None]) -> None:
        async def run() -> None:
            try:
                fields = await work or {}
                self._done(call["session"], call["request"], None, **fields)
            except ew.EightwayError as error:
                self._done(call["session"], call["request"], error)

        self._spawn(run())

    def _transfer(self, call: Fields, work: Coroutine[Any, Any, int]) -> None:
        async def run() -> None:
            try:
                outcome = {"number": await work}
            except ew.EightwayError as error:
                outcome = {"number": 0, **failure(error)}
            self._observer.report("transferred", request=call["request"], **outcome)

        self._spawn(run())

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        self._watch(self._loop.create_task(work))

    def _watch(self, task: asyncio.Task[None]) -> None:
        """What it raises fails the run."""
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        task.add_done_callback(lambda _: task.cancelled() or task.result())

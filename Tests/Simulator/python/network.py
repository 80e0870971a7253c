"""Stands in for sockets and dialling. The simulation makes each connection and its handshake."""

import asyncio
from base64 import b64encode
from typing import Any

from eightway import EightwayError
from eightway._connection import Connection, Refusal
from eightway._core.names import Address
from eightway._core.relay_frames import Terms
from observer import Observer, failure


class Socket:
    """Both a `StreamWriter` and its transport, as far as a `Connection` uses them."""

    def __init__(self, number: int, observer: Observer) -> None:
        self.transport, self.reader = self, asyncio.StreamReader()
        self.backlog = 0
        self._number, self._observer, self._is_closed = number, observer, False

    def get_write_buffer_size(self) -> int:
        return self.backlog

    def is_closing(self) -> bool:
        return self._is_closed

    def write(self, data: bytes) -> None:
        self._observer.report("write", number=self._number, bytes=b64encode(data).decode())

    def feed(self, data: bytes) -> None:
        if not self._is_closed:
            self.reader.feed_data(data)

    def abort(self) -> None:
        self._is_closed = True
        self.reader.feed_eof()
        self._observer.report("lost", number=self._number)


class SimulatedDialler:
    """Has the methods of `Dialler`. An address's port is the number of its connection."""

    def __init__(self, observer: Observer) -> None:
        self.socket: Any = None
        self._observer, self._change = observer, asyncio.Event()
        self._welcomed: Connection | None = None
        self._refusal: EightwayError | None = None

    def welcome(self, number: int, terms: Terms) -> None:
        if self._welcomed:
            self._welcomed.close()
        socket: Any = Socket(number, self._observer)
        self.socket = socket
        self._welcomed = Connection(Address("relay", number), socket.reader, socket)
        self._welcomed.terms = terms
        self._change.set()

    def refuse(self, error: EightwayError) -> None:
        self._refusal = error
        self._change.set()
        if self.socket:
            self.socket.abort()

    async def connect(self) -> Connection:
        while not (self._welcomed or self._refusal):
            self._change.clear()
            await self._change.wait()
        if self._refusal:
            raise self._refusal
        connection, self._welcomed = self._welcomed, None
        assert connection
        return connection

    async def improve_on(self, current: Connection) -> Connection:
        while self._refusal or not self._welcomed:
            self._change.clear()
            await self._change.wait()
        return await self.connect()

    def add_elsewhere(self, addresses: tuple[str, ...], dialled: Address) -> None:
        pass

    def lost(self, address: Address, error: EightwayError) -> None:
        may_retry = not isinstance(error, Refusal)
        self._observer.report("lost", number=address.port, mayRetry=may_retry, **failure(error))

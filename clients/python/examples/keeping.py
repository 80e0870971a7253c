"""Shows what a box keeps as JSON lines, for peer.py."""

import asyncio
import contextlib
import os
from collections.abc import Callable, Coroutine
from datetime import datetime
from pathlib import Path

import eightway as ew
from json_lines import content, standing, why

SAVE_INTERVAL = 0.25


def milliseconds(time: datetime | None) -> int | None:
    return round(time.timestamp() * 1000) if time else None


def written(by: ew.Author | None, time: datetime | None) -> dict[str, object]:
    return {"from": by and by.id, "name": by and by.name, "time": milliseconds(time)}


class CursorFile:
    """Holds one cursor, and is replaced whole."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            self.text = "".join(path.read_text(errors="replace").split()) if path.exists() else ""
        except OSError as error:
            raise ew.EightwayError("file", f"Cannot read the cursor: {error}.") from error

    def save(self, cursor: str) -> None:
        draft = self._path.with_name(f".{self._path.name}.{os.getpid()}")
        try:
            draft.write_text(cursor + "\n")
            draft.replace(self._path)
        except OSError as error:
            raise ew.EightwayError("file", f"Cannot write the cursor: {error}.") from error
        self.text = cursor


class Keeping:
    """`start` runs something that has to finish before this peer leaves."""

    def __init__(
        self,
        session: ew.Session,
        own_id: str,
        folder: str | None,
        emit: Callable[[str, dict[str, object]], None],
        start: Callable[[Coroutine[None, None, None]], None],
    ) -> None:
        self.session, self.own_id, self.folder = session, own_id, folder
        self.emit, self.start = emit, start
        self.caught_up = asyncio.Event()
        self.receipts: asyncio.Task[None] | None = None
        self.history: ew.History | None = None
        self.cursor_file: CursorFile | None = None
        # Items that the cursor has passed, but that are not shown or not fetched yet.
        self.unfinished = 0
        self.failed = False

    async def follow(self, last: int | None, cursor_file: CursorFile | None) -> None:
        """Returns when the session has been left."""
        after = cursor_file.text if cursor_file else None
        self.history = self.session.history(last=last, after=after or None)
        self.cursor_file = cursor_file
        self.watch_receipts()
        tasks = [asyncio.create_task(job) for job in (self.show(self.history), self.keep_saving())]
        try:
            done, _ = await asyncio.wait(tasks, return_when="FIRST_COMPLETED")
            for task in done:
                task.result()
        finally:
            for task in tasks:
                task.cancel()

    def watch_receipts(self) -> None:
        if not self.receipts or self.receipts.done():
            self.receipts = asyncio.create_task(self.show_receipts())

    def close(self) -> None:
        if self.receipts:
            self.receipts.cancel()
        self.save_cursor()

    def save_cursor(self) -> None:
        """It never gets ahead, so a peer that is killed may repeat a little but misses nothing."""
        if self.history and self.cursor_file and not self.unfinished:
            if (cursor := self.history.cursor) != self.cursor_file.text:
                self.cursor_file.save(cursor)

    async def keep_saving(self) -> None:
        while True:
            self.save_cursor()
            await asyncio.sleep(SAVE_INTERVAL)

    async def show(self, history: ew.History) -> None:
        async for item in history:
            self.unfinished += 1
            match item:
                case ew.KeptMessage(sender, topic, data, id, time):
                    fields = written(sender, time) | standing(sender) | content(data)
                    self.emit("kept", {"message_id": id, "topic": topic, **fields})
                case ew.StateChange(topic, key, value, author, time):
                    body: dict[str, object] = {"text": None} if value is None else content(value)
                    fields = body | written(author, time) | standing(author)
                    self.emit("state", {"topic": topic, "key": key, **fields})
                case ew.SharedFile():
                    file = {"message_id": item.id, "name": item.name, "size": item.size}
                    fields = written(item.sender, item.time) | standing(item.sender)
                    self.emit("kept_file", fields | file)
                    if self.folder and item.sender.id != self.own_id:
                        self.unfinished += 1
                        self.start(self.fetch(item, self.folder))
                case ew.Forgotten(id, sender, time):
                    self.emit("forgotten", {"message_id": id, **written(sender, time)})
                case ew.HistoryGap():
                    self.emit("history_gap", {})
                case ew.CaughtUp():
                    self.emit("caught_up", {})
                    self.caught_up.set()
            self.unfinished -= 1

    async def fetch(self, file: ew.SharedFile, folder: str) -> None:
        fields: dict[str, object] = {"from": file.sender.id, "name": file.name}
        try:
            path = str(await file.save(folder))
            self.emit("file", fields | {"size": file.size, "path": path, "message_id": file.id})
        except ew.EightwayError as error:
            self.emit("file_failed", fields | why(error))
            if error.reason not in ("cancelled", "declined"):
                self.failed = True
            # Unless the box no longer has it, another run may do better.
            if error.reason != "expired":
                return
        self.unfinished -= 1

    async def show_receipts(self) -> None:
        # If this fails, so does whatever else needs the store, which then says why.
        with contextlib.suppress(ew.EightwayError):
            async for receipt in self.session.receipts():
                fields = written(receipt.reader, receipt.time)
                self.emit("receipt", {"message_id": receipt.file_id, **fields})

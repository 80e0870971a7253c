"""Files that a box keeps for the whole session."""

import contextlib
import hashlib
import os
from datetime import datetime
from pathlib import Path

from . import _files
from ._core.file_requests import Fetch, Share
from ._core.names import sized
from ._core.records import Entry, FileOffer
from ._core.rights import transfer_refusal
from ._core.signals import MAX_NAME
from ._core.wire import message_id
from ._descriptors import CHANGED, CachedFile
from ._files import BLOCK, DAMAGED, Progress, disk_error
from ._kept import Author, HistoryItem, author_of, time_of
from ._request_driver import RequestDriver
from ._session_driver import SessionDriver


async def share(
    driver: SessionDriver, path: Path, name: str, life: int, progress: Progress | None
) -> None:
    sized(name, "The name", 0, MAX_NAME)
    driver.check()
    if refusal := transfer_refusal(driver.core.rights, is_stream=False):
        raise refusal
    with contextlib.closing(_files.open_source(path)) as file:
        try:
            offer = FileOffer(file.status.st_size, await _digest(file), name)
            await _upload(driver, Share(driver.core.store.channel, offer, life), file, progress)
        except OSError as error:
            raise disk_error(error) from error


async def _read(file: CachedFile, offset: int, count: int) -> bytes:
    if block := await file.read(count, offset):
        return block
    raise CHANGED._copy()


async def _digest(file: CachedFile) -> bytes:
    digest, size = hashlib.sha256(), file.status.st_size
    while file.position < size:
        digest.update(await _read(file, file.position, min(BLOCK, size - file.position)))
    return digest.digest()


async def _upload(
    driver: SessionDriver, upload: Share, file: CachedFile, progress: Progress | None
) -> None:
    size, reported = file.status.st_size, -1

    def has_news() -> bool | None:
        return upload.is_over or bool(upload.wanted) or upload.stored != reported or None

    with contextlib.closing(RequestDriver(driver, upload)) as request:
        while await request.until(has_news) and not upload.is_over:
            if upload.stored != reported:
                reported = upload.stored
                if progress and reported < size:
                    progress(reported, size)
            if wanted := upload.wanted:
                upload.supply(await _read(file, wanted.start, len(wanted)), wanted.start)
        upload.check()
    if progress:
        progress(size, size)


class SharedFile(HistoryItem):
    """A file in the history. Nothing is fetched until it is saved."""

    def __init__(self, driver: SessionDriver, entry: Entry, offer: FileOffer) -> None:
        self._driver, self._entry, self._offer = driver, entry, offer

    def __repr__(self) -> str:
        return f"SharedFile(sender={self.sender!r}, name={self.name!r}, size={self.size})"

    @property
    def id(self) -> str:
        """The same on every box."""
        return message_id(self._entry.sender, self._entry.number, 0)

    @property
    def sender(self) -> Author:
        """Who shared it."""
        return author_of(self._entry)

    @property
    def name(self) -> str:
        """The sender's own text, and not a path."""
        return self._offer.name

    @property
    def size(self) -> int:
        """In bytes. No more than this is ever written."""
        return self._offer.size

    @property
    def time(self) -> datetime | None:
        """As `KeptMessage.time`."""
        return time_of(self._entry)

    async def save(self, folder: str | os.PathLike[str], progress: Progress | None = None) -> Path:
        """Fetches it to a safe name that overwrites nothing, and returns the path.

        The file appears only once it is whole, and its sender is then told. This goes on through
        failovers, and waits if the box has yet to get the file or the relay does not keep. It
        raises `expired` if the box no longer has the file.
        """
        driver = self._driver
        fetch = Fetch(driver.core.store.channel, self._entry.id, self.size)
        with contextlib.closing(RequestDriver(driver, fetch)) as request:

            async def read() -> bytes:
                return await request.until(fetch.read)

            try:
                path = await _files.store(folder, self.name, self.size, read, self._check, progress)
            except OSError as error:
                raise disk_error(error) from error
        driver.core.send_receipt(self.id)
        driver.uplink.changed()
        return path

    def _check(self, digest: bytes) -> None:
        if digest != self._offer.digest:
            raise DAMAGED._copy()

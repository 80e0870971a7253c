"""Keeps few files open, however many are being transferred."""

import asyncio

# asyncio would import it on first use, which takes a descriptor.
import concurrent.futures.thread  # noqa: F401
import contextlib
import errno
import os
import threading
from collections import OrderedDict
from collections.abc import Iterator
from pathlib import Path

from ._core.errors import EightwayError

MAX_IDLE = 32
# Without O_NONBLOCK, a pipe that has taken a file's place would block the thread for good.
FLAGS = getattr(os, "O_BINARY", 0) | getattr(os, "O_NONBLOCK", 0)
REPLACED = EightwayError("file", "The file was changed, deleted or replaced during the transfer.")
CHANGED = EightwayError("file", "the file was changed while it was sent")


def _idle_limit() -> int:
    allowed = os.sysconf("SC_OPEN_MAX") if hasattr(os, "sysconf") else -1
    return MAX_IDLE if allowed < 0 else min(MAX_IDLE, allowed // 8)


class DescriptorCache:
    """The descriptors that no thread is using, oldest first."""

    def __init__(self) -> None:
        self._idle: OrderedDict[CachedFile, int] = OrderedDict()
        self._lock = threading.Lock()

    def open(self, path: Path, flags: int) -> int:
        try:
            return os.open(path, flags | FLAGS, 0o666)
        except OSError as error:
            if error.errno not in (errno.EMFILE, errno.ENFILE):
                raise
        self._trim(0)
        return os.open(path, flags | FLAGS, 0o666)

    def take(self, file: "CachedFile") -> int | None:
        with self._lock:
            return self._idle.pop(file, None)

    def put(self, file: "CachedFile", descriptor: int) -> None:
        with self._lock:
            self._idle[file] = descriptor
        self._trim(_idle_limit())

    def _trim(self, limit: int) -> None:
        while True:
            with self._lock:
                if len(self._idle) <= limit:
                    return
                file, descriptor = self._idle.popitem(last=False)
            file.release(descriptor)


CACHE = DescriptorCache()


class CachedFile:
    """A file that is read or written, and reopened by its path if the cache closed it.

    Only the executor's threads take descriptors from the cache, which bounds those in use.
    """

    def __init__(self, path: Path, flags: int) -> None:
        self.position = 0
        self._path, self._flags = path.absolute(), flags & ~(os.O_CREAT | os.O_EXCL)
        self._closed = False
        self._error: OSError | None = None
        descriptor = CACHE.open(self._path, flags)
        try:
            self.status = os.fstat(descriptor)
        except OSError:
            os.close(descriptor)
            raise
        CACHE.put(self, descriptor)

    async def read(self, count: int, offset: int | None = None) -> bytes:
        return await asyncio.to_thread(self._read, count, offset)

    async def write(self, data: bytes) -> None:
        await asyncio.to_thread(self._write, data)

    async def sync(self) -> None:
        await asyncio.to_thread(self._sync)

    def close(self) -> None:
        self._closed = True
        if (descriptor := CACHE.take(self)) is not None:
            self.release(descriptor)

    def release(self, descriptor: int) -> None:
        try:
            os.close(descriptor)
        except OSError as error:
            self._error = error  # A network file system may report a failed write only here.

    def _read(self, count: int, offset: int | None) -> bytes:
        with self._descriptor() as descriptor:
            if offset is not None:
                self.position = os.lseek(descriptor, offset, os.SEEK_SET)
            data = os.read(descriptor, count)
            if not self._is_same(os.fstat(descriptor)):
                raise CHANGED._copy()
            self.position += len(data)
            return data

    def _write(self, data: bytes) -> None:
        with self._descriptor() as descriptor:
            while data:
                count = os.write(descriptor, data)
                self.position += count
                data = data[count:]

    def _sync(self) -> None:
        with self._descriptor() as descriptor:
            os.fsync(descriptor)

    @contextlib.contextmanager
    def _descriptor(self) -> Iterator[int]:
        if self._error:
            raise self._error
        descriptor = CACHE.take(self)
        if descriptor is None:
            descriptor = self._reopen()
        try:
            yield descriptor
        finally:
            CACHE.put(self, descriptor)
            # A task that is cancelled closes the file without waiting for this thread.
            if self._closed:
                self.close()

    def _is_same(self, found: os.stat_result) -> bool:
        known = self.status
        # A new file is often given the inode of one that has just been removed.
        is_unchanged = (found.st_size, found.st_mtime_ns) == (known.st_size, known.st_mtime_ns)
        return os.path.samestat(found, known) and (is_unchanged or bool(self._flags & os.O_WRONLY))

    def _reopen(self) -> int:
        try:
            descriptor = CACHE.open(self._path, self._flags)
        except FileNotFoundError:
            raise REPLACED._copy() from None
        try:
            if not self._is_same(os.fstat(descriptor)):
                raise REPLACED._copy()
            os.lseek(descriptor, self.position, os.SEEK_SET)
        except BaseException:
            os.close(descriptor)
            raise
        return descriptor

"""Files, from disk to disk."""

import contextlib
import hashlib
import os
import secrets
import stat
from collections.abc import Awaitable, Callable
from itertools import count
from pathlib import Path

from ._core.errors import EightwayError
from ._core.names import invalid, safe_file_name
from ._descriptors import CHANGED, CachedFile
from ._session_driver import SessionDriver
from ._streams import CANCELLED, DECLINED, OnWait, TransferReader, TransferWriter

# Called with the bytes completed and the total.
Progress = Callable[[int, int], object]

BLOCK = 256_000
DAMAGED = EightwayError("damaged", "The file's size or SHA-256 is wrong.")


def disk_error(error: OSError) -> EightwayError:
    """Without the path, since the other peer is told too."""
    return EightwayError("file", f"{error.strerror or 'The disk failed'}.")


def default_name(path: Path) -> str:
    return os.fsencode(path.name).decode(errors="replace")


def open_source(path: Path) -> CachedFile:
    try:
        # Checked before opening, which would block on a pipe.
        if not stat.S_ISREG(path.stat().st_mode):
            raise EightwayError("file", f"{path} is not a regular file.")
        return CachedFile(path, os.O_RDONLY)
    except (OSError, ValueError) as error:
        raise EightwayError("file", f"Cannot read the file: {error}.") from error


async def send(
    driver: SessionDriver,
    path: Path,
    to: str,
    name: str,
    progress: Progress | None,
    on_wait: OnWait | None,
) -> None:
    with contextlib.closing(open_source(path)) as file:
        size = file.status.st_size
        writer = TransferWriter(driver, to, name, size)
        try:
            with writer.changes.reported_to(on_wait):
                await _write(file, writer, progress)
        except OSError as error:
            writer.abort(disk_error(error))
            raise disk_error(error) from error
        except BaseException as error:
            writer.abort(error if isinstance(error, EightwayError) else CANCELLED)
            raise
    if progress:
        progress(size, size)


async def _write(file: CachedFile, writer: TransferWriter, progress: Progress | None) -> None:
    out, size, digest = writer.state, file.status.st_size, hashlib.sha256()
    await writer.until(lambda: out.accepted)
    while out.sent < size:
        if progress:
            progress(out.received, size)
        block = await file.read(min(BLOCK, size - out.sent))
        if not block:
            raise CHANGED._copy()
        digest.update(block)
        await writer.write(block)
    writer.end(digest.digest())
    await writer.until(lambda: out.done)


def _publish(draft: Path, name: str) -> Path:
    plain = draft.with_name(name)
    numbered = (plain.with_stem(f"{plain.stem} ({number})") for number in count(2))
    path = plain
    while True:
        try:
            try:
                os.link(draft, path)
            except FileExistsError:
                raise
            except OSError:
                # FAT has no hard links, so claim the name and then replace the claim.
                path.touch(exist_ok=False)
                draft.replace(path)
            return path
        except FileExistsError:
            path = next(numbered)


async def store(
    folder: str | os.PathLike[str],
    name: str,
    size: int,
    read: Callable[[], Awaitable[bytes]],
    check: Callable[[bytes], None],
    progress: Progress | None,
) -> Path:
    """Writes a draft until `read` gives nothing, and names it unless `check` refuses its hash."""
    absolute, digest = Path(folder).absolute(), hashlib.sha256()
    absolute.mkdir(parents=True, exist_ok=True)
    # A file that waits for its turn has nothing on the disk.
    data = await read()
    draft = absolute / f".eightway-{secrets.token_hex(8)}.part"
    try:
        with contextlib.closing(CachedFile(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL)) as file:
            while data:
                digest.update(data)
                await file.write(data)
                if progress:
                    progress(file.position, size)
                data = await read()
            if file.position != size:
                raise DAMAGED._copy()
            await file.sync()
            check(digest.digest())
        return Path(folder) / _publish(draft, safe_file_name(name)).name
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


class IncomingFile(TransferReader):
    """An event: `sender` offers a file. Its `name` is the sender's own text, and not a path."""

    _saving = False

    @property
    def size(self) -> int:
        """In bytes. No more than this is ever written."""
        return self._state.size or 0

    async def save(
        self,
        folder: str | os.PathLike[str],
        progress: Progress | None = None,
        *,
        on_wait: OnWait | None = None,
    ) -> Path:
        """Stores it under a safe name that overwrites nothing, and returns the path.

        The file appears only once it is whole. Cancelling this cancels the transfer. The
        callbacks are those of `Session.send_file`.
        """
        if self._saving:
            raise invalid("A file can be saved only once.")
        self._saving = True
        try:
            with self._changes.reported_to(on_wait):
                path = await store(folder, self.name, self.size, self._read, self._check, progress)
        except OSError as error:
            self._reject(disk_error(error))
            raise disk_error(error) from error
        except BaseException as error:
            self._reject(error if isinstance(error, EightwayError) else CANCELLED)
            raise
        self._driver.core.transfers.stored(self._state)
        self._driver.uplink.changed()
        return path

    def decline(self, message: str = DECLINED.message) -> None:
        """Turns it down, as letting go of it does, and tells the sender why."""
        self._reject(EightwayError("declined", message))

    def _check(self, digest: bytes) -> None:
        if digest != self._state.digest:
            raise DAMAGED._copy()
        if self._state.error:
            raise self._state.error._copy()

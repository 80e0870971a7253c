"""Reads histories, and shares and fetches files, as the simulator asks."""

import tempfile
from base64 import b64encode
from pathlib import Path

import eightway as ew
from eightway import _shared_files
from eightway._session_driver import SessionDriver
from observer import Fields, Observer, failure


def _encoded(data: bytes | None) -> Fields:
    return {} if data is None else {"bytes": b64encode(data).decode()}


def _described(item: ew.HistoryItem) -> Fields:
    match item:
        case ew.KeptMessage():
            return {"item": "message", "name": item.id, "topic": item.topic, **_encoded(item.data)}
        case ew.StateChange():
            return {"item": "state", "name": item.key, "topic": item.topic, **_encoded(item.data)}
        case ew.SharedFile():
            return {"item": "file", "name": item.id, "topic": ""}
        case ew.Forgotten():
            return {"item": "forgotten", "name": item.id}
    return {"item": "gap" if isinstance(item, ew.HistoryGap) else "caughtUp"}


class KeptItems:
    """One client's readers, and the files that they have given."""

    def __init__(self, observer: Observer, folder: Path) -> None:
        self._observer, self._folder = observer, folder
        self._files: dict[str, ew.SharedFile] = {}

    async def read(self, session: ew.Session, call: Fields) -> None:
        report, handle = self._observer.report, call["handle"]
        try:
            history = session.history(last=call.get("number"), after=call.get("message"))
            async for item in history:
                if isinstance(item, ew.SharedFile):
                    self._files[item.id] = item
                report("kept", handle=handle, message=history.cursor, **_described(item))
        except ew.EightwayError as error:
            report("kept", handle=handle, item="failed", **failure(error))

    async def share(self, driver: SessionDriver, content: bytes, name: str, life: int) -> None:
        with tempfile.NamedTemporaryFile(dir=self._folder, buffering=0) as file:
            file.write(content)
            await _shared_files.share(driver, Path(file.name), name, life, None)

    async def fetch(self, driver: SessionDriver, id: str) -> Fields:
        # The reader that gave it may have been in another session.
        given = self._files[id]
        path = await ew.SharedFile(driver, given._entry, given._offer).save(self._folder)
        content = path.read_bytes()
        path.unlink()
        return _encoded(content)

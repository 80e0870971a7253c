"""The keys of one topic, kept up to date whether or not the app is looking."""

from collections import OrderedDict

from . import relay_frames as frames
from .cursor import Cursor
from .history_reader import KEYS, HistoryReader, Marker, Query
from .notes import VALUE
from .records import Entry
from .store_requests import StoreChannel


class StateReader(HistoryReader):
    def __init__(self, channel: StoreChannel, topic: str) -> None:
        super().__init__(channel, Query(KEYS, (topic,)))
        self.values: dict[str, Entry] = {}
        # Whether it has caught up for the first time.
        self.is_ready = False
        # Only the latest write to each key, so an app that never looks costs no more than the map.
        self._changes: OrderedDict[str, Entry | None] = OrderedDict()
        # The keys whose values the app has been given, and which still stand.
        self._reported: set[str] = set()
        # What has come while all keys are being read.
        self._fresh: dict[str, Entry] | None = {}

    def next_change(self) -> tuple[str, Entry | None] | None:
        """The entry is None for a key that is gone with no removal to show for it."""
        if not self._changes:
            self.check()
            return None
        key, entry = self._changes.popitem(last=False)
        if key in self.values:
            self._reported.add(key)
        else:
            self._reported.discard(key)
        return key, entry

    def handle(self, frame: frames.Answer) -> None:
        super().handle(frame)
        while item := self.next():
            if item is Marker.GAP:
                # A removal may have been in it.
                self._fresh = {}
                self._start(Cursor())
                self.stop()
            elif item is Marker.CAUGHT_UP:
                self._replace_all()
            elif item[0].note.is_keyed:
                self._write(item[0])

    def cancel(self) -> None:
        self._changes.clear()
        super().cancel()

    def _write(self, entry: Entry) -> None:
        if self._fresh is None:
            self._change(entry.note.key, entry)
        elif entry.note.kind == VALUE:
            self._fresh[entry.note.key] = entry
        else:
            self._fresh.pop(entry.note.key, None)

    def _replace_all(self) -> None:
        fresh, self._fresh, self.is_ready = self._fresh or {}, None, True
        for key in sorted(self.values.keys() - fresh.keys()):
            self._change(key, None)
        for entry in sorted(fresh.values(), key=lambda entry: (entry.id.stamp, entry.id.log)):
            self._change(entry.note.key, entry)

    def _change(self, key: str, entry: Entry | None) -> None:
        old, new = self.values.get(key), entry if entry and entry.note.kind == VALUE else None
        # One write may be in two logs, and is sent again by a box that was behind.
        if (old and (old.sender, old.number)) == (new and (new.sender, new.number)):
            return
        if new:
            self.values[key] = new
        else:
            del self.values[key]
        self._changes.pop(key, None)
        if new or key in self._reported:
            self._changes[key] = entry

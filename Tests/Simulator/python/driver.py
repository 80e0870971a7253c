"""Runs Python clients for the simulator. DriverProtocol.swift describes what the two exchange."""

import gc
import json
import os
import sys
import tempfile
import traceback
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[3] / "clients/python/src"))

from guest import Guest  # noqa: E402
from observer import Fields  # noqa: E402


def serve(folder: Path) -> None:
    guests: dict[int, Guest] = {}
    for line in sys.stdin.buffer:
        request = json.loads(line)
        reports: list[Fields]
        try:
            if request["isFirst"]:
                while guests:
                    guests.popitem()[1].stop()
                gc.collect()
            if request["client"] not in guests:
                guests[request["client"]] = Guest(request["calls"].pop(0), folder)
            reports = guests[request["client"]].run(request["calls"], request["backlog"])
        except Exception:
            reports = [{"kind": "error", "message": traceback.format_exc()}]
        sys.stdout.buffer.write(json.dumps(reports).encode() + b"\n")
        sys.stdout.buffer.flush()
    for guest in guests.values():
        guest.stop()


if __name__ == "__main__":
    # Only between runs, so that no finalizer runs at a moment that the seed did not choose.
    gc.disable()
    gc.freeze()
    os.fsync = lambda fd: None
    with tempfile.TemporaryDirectory(prefix="eightway-simulator-") as folder:
        serve(Path(folder))

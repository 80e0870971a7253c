"""Eightway beside NATS, Mosquitto and a floor. Usage: compare.py [RUNS [WORKLOAD...]]"""

import json
import statistics
import sys
from typing import NamedTuple

from servers import BUILD, Servers


class Workload(NamedTuple):
    settings: str
    figure: str  # The one that is judged.
    target: float  # How many times better than the best of the rivals it should be.
    rivals: tuple = ("nats",)  # `tcp` is Eightway in reliable mode.
    systems: tuple = ("eightway", "nats", "mosquitto", "floor")
    hold: int = 0  # How long the floor holds a write, in ms: about what the relay comes to.


def groups(sessions):
    return f"peers={8 * sessions} sessions={sessions} rate=30 duration=2s"


FAN = "peers=8 senders=1 rate=max duration=1500ms size="
WORKLOADS = {
    "capacity": Workload("", "sessions", 2, hold=30),
    "groups-32": Workload(groups(32), "cpu_ns", 1.3, hold=5),
    "datagrams-32": Workload(
        groups(32) + " mode=unreliable", "cpu_ns", 1, ("tcp",), ("eightway", "tcp", "floor"), 5
    ),
    "websockets-32": Workload(
        groups(32) + " websocket", "cpu_ns", 1.2, systems=("eightway", "nats", "floor"), hold=5
    ),
    "groups-128": Workload(groups(128), "p99_us", 2, hold=15),
    "ping": Workload("peers=2 rate=echo duration=1s", "p50_us", 1, ("nats", "mosquitto")),
    "single-64": Workload(FAN + "64 single", "cpu_ns", 1.5),
    "fanout-64": Workload(FAN + "64", "cpu_ns", 4),
    "fanout-1k": Workload(FAN + "1024", "cpu_ns", 1.6),
    "fanout-64k": Workload(FAN + "65536", "cpu_ns", 2),
    "idle": Workload("peers=5000 sessions=625 senders=0 duration=3s", "kib_per_peer", 1.3),
}
COLUMNS = [
    "cpu_ns",
    "p50_us",
    "p99_us",
    "kib_per_peer",
    "per_second",
    "server_busy",
    "generator_busy",
    "generator_lag_us",
]
CAPACITY_P99_US = 50_000


def figures(report):
    relay, latency, generator = report["relay"], report["latency"], report["generator"]
    values = [relay.get("cpu_ns", 0), latency["p50_us"], latency["p99_us"], relay["kib_per_peer"]]
    values += [report["deliveries_per_second"], relay["busy"]]
    values += [generator["busy"], generator["lag_p99_us"]]
    faults = sum(report[kind] for kind in ["lost", "repeated", "reordered", "damaged", "unsent"])
    return dict(zip(COLUMNS, values, strict=True)) | {"lost": faults}


def measure(system, workload):
    if system == "tcp":
        return measure("eightway", workload._replace(settings=workload.settings + " mode=reliable"))
    words = workload.settings.split()
    with Servers(
        system, batches="rate=max" in words, hold=workload.hold, web="websocket" in words
    ) as servers:
        return figures(servers.measure(workload.settings))


def capacity(system, workload):
    """Bisects to within 3%. `beyond`, the least load that failed, shows whose limit it is."""
    carried, failed = (8, None), (512, None)
    while failed[0] > carried[0] * 1.03 + 1:
        sessions = round((carried[0] * failed[0]) ** 0.5)
        run = measure(system, workload._replace(settings=groups(sessions)))
        if run["p99_us"] < CAPACITY_P99_US and run["lost"] == 0:
            carried = sessions, run
        else:
            failed = sessions, run
    if not carried[1] or not failed[1]:
        raise RuntimeError(f"the capacity of {system} is outside 8 to 512 sessions")
    return carried[1] | {"sessions": carried[0], "beyond": failed[1] | {"sessions": failed[0]}}


def summarize(runs):
    """Medians, but every loss."""
    row = {key: [run[key] for run in runs] for key in runs[0]}
    ways = {"lost": sum, "beyond": summarize}
    return {key: ways.get(key, statistics.median)(values) for key, values in row.items()}


def show(workload, system, row):
    numbers = "".join(f"{row[column]:17,.2f}" for column in COLUMNS)
    sessions = f"  at {row['sessions']:.0f} sessions" if "sessions" in row else ""
    print(f"{workload:14}{system:11}{numbers}{row['lost']:6}{sessions}", flush=True)
    if "beyond" in row:
        show("", "  beyond", row["beyond"])


def judge(name, cells):
    """How many times better than the best rival Eightway is, that rival, and the verdict."""
    workload = WORKLOADS[name]
    own, power = cells[name, "eightway"], -1 if workload.figure == "sessions" else 1
    ratio, rival = min(
        ((cells[name, rival][workload.figure] / own[workload.figure]) ** power, rival)
        for rival in workload.rivals
    )
    for failed in (row["beyond"] for row in [own, cells[name, rival]] if "beyond" in row):
        if failed["server_busy"] < 0.95 or failed["generator_lag_us"] > CAPACITY_P99_US / 4:
            return ratio, rival, "INCONCLUSIVE, since the server may not be the limit"
    return ratio, rival, "met" if ratio >= workload.target and own["lost"] == 0 else "MISSED"


def plot(verdicts):
    """Each bar is how many times better Eightway is, with a mark at the target."""
    parts = []
    for row, (name, (ratio, rival, _)) in enumerate(verdicts.items()):
        workload = WORKLOADS[name]
        y, width, mark = 34 + 28 * row, min(ratio, 5) * 76, 250 + workload.target * 76
        parts += [
            f'<text x="240" y="{y + 14}" text-anchor="end">'
            f"{name}: {workload.figure} against {rival}</text>",
            f'<rect x="250" y="{y}" width="{width:.0f}" height="19" fill="#2f7df6"/>',
            f'<path d="M{mark:.0f} {y - 3}v25" stroke="#d27d00" stroke-width="2"/>',
            f'<text x="{max(250 + width, mark) + 8:.0f}" y="{y + 14}">{ratio:.2f}×</text>',
        ]
    title = "How many times better than the rival; the orange mark is the target"
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 700 {40 + 28 * len(verdicts)}" '
        f'font-family="sans-serif" font-size="11" fill="gray"><text x="250" y="18">{title}</text>\n'
        + "\n".join(parts)
        + "</svg>\n"
    )


def main(runs=5, *names):
    names, cells = names or list(WORKLOADS), {}
    print(f"{'workload':14}{'system':11}" + "".join(f"{key:>17}" for key in COLUMNS) + "  lost")
    for name in names:
        workload = WORKLOADS[name]
        run = capacity if workload.figure == "sessions" else measure
        results = {system: [] for system in workload.systems}
        for system in workload.systems * int(runs):
            results[system].append(run(system, workload))
        for system, result in results.items():
            cells[name, system] = summarize(result)
            show(name, system, cells[name, system])

    print()
    verdicts = {name: judge(name, cells) for name in names}
    for name, (ratio, rival, verdict) in verdicts.items():
        workload = WORKLOADS[name]
        print(
            f"{name:14}{workload.figure:14}{ratio:6.2f} times better than {rival:11}"
            f"target {workload.target}: {verdict}"
        )
    rows = [{"system": system, "workload": name} | row for (name, system), row in cells.items()]
    (BUILD / "bench.json").write_text(json.dumps({"rows": rows}, indent=1) + "\n")
    (BUILD / "bench.svg").write_text(plot(verdicts))


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Eightway beside NATS and Mosquitto. Usage: compare.py [RUNS [WORKLOAD...]]"""

import json
import statistics
import sys

from servers import BUILD, Servers

SYSTEMS = ["eightway", "nats", "mosquitto"]
FAN = "peers=8 senders=1 rate=max duration=1500ms size="
# Each has its settings, the figure that is judged, the rival, and the ratio to beat it by.
WORKLOADS = {
    "fanout-64": (FAN + "64", "cpu_ns", "nats", 2),
    "fanout-1k": (FAN + "1024", "cpu_ns", "nats", 1.5),
    "fanout-64k": (FAN + "65536", "cpu_ns", "nats", 1.5),
    "groups-32": ("peers=256 sessions=32 rate=30 duration=2s", "cpu_ns", "nats", 1.2),
    "groups-128": ("peers=1024 sessions=128 rate=30 duration=2s", "p99_us", "nats", 2),
    "ping": ("peers=2 rate=echo duration=1s", "p50_us", "mosquitto", 1),
    "idle": ("peers=5000 sessions=625 senders=0 duration=3s", "kib_per_peer", "nats", 1.3),
}
COLUMNS = [
    "cpu_ns",
    "p50_us",
    "p99_us",
    "kib_per_peer",
    "per_second",
    "server_busy",
    "generator_busy",
]


def figures(report):
    relay, latency = report["relay"], report["latency"]
    values = [relay.get("cpu_ns", 0), latency["p50_us"], latency["p99_us"], relay["kib_per_peer"]]
    values += [report["deliveries_per_second"], relay["busy"], report["generator"]["busy"]]
    faults = sum(report[kind] for kind in ["lost", "repeated", "reordered", "damaged"])
    return dict(zip(COLUMNS, values, strict=True)) | {"lost": faults}


def summarize(system, workload, runs):
    """Medians, but every loss."""
    medians = {column: statistics.median(run[column] for run in runs) for column in COLUMNS}
    return {
        "system": system,
        "workload": workload,
        **medians,
        "lost": sum(run["lost"] for run in runs),
    }


def plot(ratios):
    """Each bar is the rival's figure divided by Eightway's, with a mark at the target."""
    parts = []
    for row, (workload, ratio) in enumerate(ratios.items()):
        _, figure, rival, target = WORKLOADS[workload]
        y, width, mark = 34 + 28 * row, min(ratio, 5) * 76, 250 + target * 76
        parts += [
            f'<text x="240" y="{y + 14}" text-anchor="end">'
            f"{workload}: {figure} against {rival}</text>",
            f'<rect x="250" y="{y}" width="{width:.0f}" height="19" fill="#2f7df6"/>',
            f'<path d="M{mark:.0f} {y - 3}v25" stroke="#d27d00" stroke-width="2"/>',
            f'<text x="{max(250 + width, mark) + 8:.0f}" y="{y + 14}">{ratio:.2f}×</text>',
        ]
    title = "How many times better than the rival; the orange mark is the target"
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 700 {40 + 28 * len(ratios)}" '
        f'font-family="sans-serif" font-size="11" fill="gray"><text x="250" y="18">{title}</text>\n'
        + "\n".join(parts)
        + "</svg>\n"
    )


def main(runs=5, *workloads):
    rows, ratios = [], {}
    print(
        f"{'workload':12}{'system':11}" + "".join(f"{column:>15}" for column in COLUMNS) + "  lost"
    )
    for workload in workloads or WORKLOADS:
        settings, figure, rival, _ = WORKLOADS[workload]
        results = {system: [] for system in SYSTEMS}
        for system in SYSTEMS * int(runs):
            with Servers(system, batches=workload.startswith("fanout")) as servers:
                results[system].append(figures(servers.measure(settings)))
        cells = {system: summarize(system, workload, results[system]) for system in SYSTEMS}
        for system, row in cells.items():
            numbers = "".join(f"{row[column]:15,.2f}" for column in COLUMNS)
            print(f"{workload:12}{system:11}{numbers}{row['lost']:6}", flush=True)
        rows += cells.values()
        ratios[workload] = cells[rival][figure] / cells["eightway"][figure]

    print()
    for workload, ratio in ratios.items():
        _, figure, rival, target = WORKLOADS[workload]
        verdict = "met" if ratio >= target else "MISSED"
        print(
            f"{workload:12}{figure:14}{ratio:6.2f} times better than {rival:11}"
            f"target {target}: {verdict}"
        )
    (BUILD / "bench.json").write_text(json.dumps({"rows": rows}, indent=1) + "\n")
    (BUILD / "bench.svg").write_text(plot(ratios))


if __name__ == "__main__":
    main(*sys.argv[1:])

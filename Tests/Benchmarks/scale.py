"""How Eightway's costs grow. Usage: scale.py [MEASUREMENT...]"""

import json
import statistics
import struct
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from pathlib import Path

from compare import FAN, WORKLOADS, figures
from servers import Servers

BRIDGE = "bridges: [{from: bench/s0, to: bench/far}]"


def show(title, report):
    row, join = figures(report), report["join"]
    print(
        f"{title}: joined in {report['all_joined_seconds']:.2f} s "
        f"(p50 {join['p50_us'] / 1000:.0f} ms each), "
        f"{row['kib_per_peer']:.1f} KiB a peer, {row['cpu_ns']:,.0f} ns a delivery, "
        f"p99 {row['p99_us'] / 1000:.1f} ms, {report['delivered']:,} delivered, {row['lost']} lost",
        *report["problems"],
        flush=True,
    )


def crowd():
    for peers in [1000, 10_000]:
        with Servers("eightway") as servers:
            show(
                f"{peers} peers",
                servers.measure(
                    f"peers={peers} sessions={peers // 8} rate=0.2 duration=8s", "full"
                ),
            )


def storm():
    with Servers("eightway") as servers:

        def restart(phase):
            if phase == "sending":
                time.sleep(3)
                servers.processes[0].kill()
                servers.processes[0].wait()
                servers.start(0)

        report = servers.measure("peers=10000 sessions=1250 rate=0.2 duration=10s", "full", restart)
    outage = report["outage"]
    print(
        f"restart under 10,000 peers: {outage['count']} back, "
        f"half in {outage['p50_us'] / 1e6:.1f} s and all in "
        f"{outage['max_us'] / 1e6:.1f} s, {report['delivered']:,} delivered, "
        f"{figures(report)['lost']} lost",
        *report["problems"],
    )


def session():
    for peers, senders, rate in [(100, 10, 20), (1000, 10, 2), (100, 100, 2), (1000, 1000, 0.03)]:
        with Servers("eightway") as servers:
            settings = (
                f"peers={peers} senders={senders} rate={rate} duration={max(5, 1 / rate):.0f}s"
            )
            show(f"one session of {peers}, {senders} sending", servers.measure(settings, "full"))


def forwarding():
    routes = {
        "one relay": ("eightway", 1, ""),
        "a bridge": ("eightway", 1, BRIDGE),
        "one link": ("eightway", 2, ""),
        "three hops": ("eightway", 4, ""),
        "two NATS nodes": ("nats", 2, ""),
    }
    results = {name: [] for name in routes}
    for name in list(routes) * 3:
        system, count, settings = routes[name]
        flag = " bridged" * bool(settings)
        runs = []
        for load in [FAN + "64", "peers=8 senders=1 rate=1000 duration=1s"]:
            with Servers(system, count, settings=settings) as servers:
                runs.append(figures(servers.measure(load + flag)))
        results[name].append(
            (runs[0]["cpu_ns"], runs[1]["p50_us"], runs[0]["lost"] + runs[1]["lost"])
        )
    for name, runs in results.items():
        cpu, latency, lost = zip(*runs, strict=True)
        print(
            f"{name}: {statistics.median(cpu):.0f} ns a delivery, "
            f"p50 {statistics.median(latency):.0f} µs, {sum(lost)} lost"
        )


def client():
    rates = []
    for _ in range(3):
        with Servers("eightway") as servers:
            rates.append(servers.measure("", "client")["per_second"])
    print(f"EightwayClient: {statistics.median(rates):,.0f} messages a second")


def allocations():
    with tempfile.TemporaryDirectory() as folder:
        library, counts = Path(folder, "count.so"), Path(folder, "counts")
        subprocess.run(
            [
                "gcc",
                "-O2",
                "-shared",
                "-fPIC",
                "-o",
                library,
                Path(__file__).with_name("allocations.c"),
            ],
            check=True,
        )
        counts.write_bytes(bytes(16))

        def read():
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                "http://127.0.0.1:7809/status.json?limit=0"
            ) as answer:
                deliveries = json.load(answer)["totals"]["deliveries"]
            return deliveries, *struct.unpack("2q", counts.read_bytes())

        for workload in ["fanout-64", "fanout-64k", "groups-32"]:
            readings = []
            timers = [
                threading.Timer(delay, lambda r=readings: r.append(read())) for delay in [2, 5]
            ]
            with Servers(
                "eightway", environment={"LD_PRELOAD": str(library), "ALLOCATIONS": str(counts)}
            ) as servers:
                servers.measure(
                    WORKLOADS[workload].settings + " duration=6s",
                    on_phase=lambda phase, timers=timers: [
                        t.start() for t in timers if phase == "sending"
                    ],
                )
            deliveries, own, libraries = (b - a for a, b in zip(*readings, strict=True))
            print(
                f"{workload}: {own / deliveries:.4f} allocations a delivery, "
                f"and {libraries / deliveries:.4f} in OpenSSL and libuv"
            )


if __name__ == "__main__":
    for name in sys.argv[1:] or [
        "crowd",
        "storm",
        "session",
        "forwarding",
        "client",
        "allocations",
    ]:
        globals()[name]()

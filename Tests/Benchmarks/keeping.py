"""Keeping beside JetStream, on the disk of the build folder. Usage: keeping.py [RUNS]"""

import statistics
import sys

from servers import BUILD, Servers

SETTINGS = {
    "eightway": "services: {bench: {open: true, keep: true}}",
    "nats": "jetstream {store_dir: store}",
}
# Messages and topics. Where topics take turns, Eightway cannot store two messages as one row.
WORKLOADS = {
    "thousand": (1000, 1),
    "million": (1_000_000, 1),
    "thousand-mixed": (1000, 2),
    "million-mixed": (1_000_000, 2),
}
COLUMNS = ["kept_per_second", "read_per_second", "last_100_ms", "confirm_ms"]


def measure(system, messages, topics):
    with Servers(system, settings=SETTINGS[system], parent=BUILD) as servers:
        return servers.measure(f"keeping {messages} {topics}")


def main(runs=3):
    print(f"{'workload':16}{'system':10}" + "".join(f"{column:>18}" for column in COLUMNS))
    for workload, shape in WORKLOADS.items():
        results = {system: [] for system in SETTINGS}
        for system in list(SETTINGS) * int(runs):
            results[system].append(measure(system, *shape))
        for system, rows in results.items():
            medians = (statistics.median(row[column] for row in rows) for column in COLUMNS)
            print(f"{workload:16}{system:10}" + "".join(f"{m:18,.2f}" for m in medians), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Large messages, files and chat over impaired links, beside a plain TLS copy.

$EIGHTWAY is the program to measure. Exits with 1 if a target is missed.
"""

import argparse
import json
import multiprocessing
import statistics
import sys
import time

from harness import REPOSITORY
from link_run import Profile, measure
from sites import ROUTES

PROFILES = {
    "64k": Profile("64 kbit/s, 200 ms", 64e3, 0.2, 200_000),
    "256k": Profile("256 kbit/s, 600 ms", 256e3, 0.6, 780_000),
    "1m-2s": Profile("1 Mbit/s, 2 s", 1e6, 2, 1_800_000),
    "2m-loss": Profile("2 Mbit/s, 100 ms, 2% loss", 2e6, 0.1, 2_600_000, loss=0.02),
    "1m-loss": Profile("1 Mbit/s, 100 ms, 10% loss", 1e6, 0.1, 900_000, loss=0.1),
    "10m-jitter": Profile("10 Mbit/s, 200 to 300 ms", 10e6, 0.2, 30_000_000, jitter=0.1),
    "10m-600ms": Profile("10 Mbit/s, 600 ms", 10e6, 0.6, 27_000_000),
    "50m": Profile("50 Mbit/s, 20 ms", 50e6, 0.02, 60_000_000, seconds=10),
    "flapping": Profile(
        "1 Mbit/s, 100 ms, out for 7 s in 25", 1e6, 0.1, 2_400_000, outage=7, period=25
    ),
}
LOADS = ["message", "file"]
TARGET = 0.8
# A run on a link of up to this rate shares the machine with this many in all.
CONCURRENCY = {2e6: 70, 10e6: 7, 50e6: 2}
# Seconds between starts, so that starting processes does not hold up the runs under way.
STAGGER = 0.25
# A link that was this many seconds late makes a result doubtful.
LAG = 0.1
# A result that takes more seconds than this has lost its worker.
RESULT_SECONDS = 900
RESULTS = REPOSITORY / ".build/bench-links.json"


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    for flag, choices in {"--links": [*PROFILES], "--routes": ROUTES, "--loads": LOADS}.items():
        parser.add_argument(flag, nargs="+", choices=choices, default=choices)
    parser.add_argument(
        "--directions",
        nargs="+",
        choices=["down", "up"],
        default=["down"],
        help="down, the default, is from near to far",
    )
    parser.add_argument(
        "--copies", type=int, default=3, help="how many runs give the median on a lossy link"
    )
    return parser.parse_args()


def plan(options):
    cases = [
        ("plain", "plain"),
        *((route, load) for route in options.routes for load in options.loads),
    ]
    return [
        dict(link=link, direction=direction, route=route, load=load)
        for direction in options.directions
        for link in options.links
        for route, load in cases
        for _ in range(options.copies if PROFILES[link].loss else 1)
    ]


def perform(case):
    result = measure(PROFILES[case["link"]], case["direction"], case["route"], case["load"])
    outcome = result.get("problem") or f"{result['seconds']:.1f} s"
    sys.stderr.write(f"{' '.join(dict.fromkeys(case.values()))}: {outcome}\n")
    return case | result


def perform_all(cases):
    waves, runs = {rate: [] for rate in CONCURRENCY}, []
    for case in cases:
        waves[min(rate for rate in waves if rate >= PROFILES[case["link"]].rate)].append(case)
    for rate, wave in waves.items():
        if not wave:
            continue
        with multiprocessing.Pool(min(len(wave), CONCURRENCY[rate])) as pool:
            started = []
            for case in wave:
                started.append(pool.apply_async(perform, [case]))
                time.sleep(STAGGER)
            runs += [each.get(RESULT_SECONDS) for each in started]
    return runs


def summarize(runs):
    """The median of each case's copies, or a problem if any of them had one."""
    groups, summary = {}, {}
    for run in runs:
        groups.setdefault((run["link"], run["direction"], run["route"], run["load"]), []).append(
            run
        )
    for key, copies in groups.items():
        if problems := [copy["problem"] for copy in copies if "problem" in copy]:
            count = f" ({len(problems)} of {len(copies)})" * (len(copies) > 1)
            summary[key] = {"problem": problems[0] + count}
            continue
        summary[key] = {"seconds": statistics.median(copy["seconds"] for copy in copies)}
        for name in ["median", "p95", "worst"]:
            summary[key][name] = statistics.median(copy["chat"][name] for copy in copies)
    return summary


def judge(profile, plain, result):
    """Returns the cells for speed and for chat, and the misses."""
    if "problem" in result:
        return result["problem"], "", [result["problem"]]
    share = plain["seconds"] / result["seconds"] if "seconds" in plain else None
    misses = []
    if not profile.outage:
        if share and share < TARGET:
            misses.append(f"{share:.1%} of the plain copy's speed, under {TARGET:.0%}")
        if result["worst"] >= profile.chat_limit:
            misses.append(f"chat took {result['worst']:.2f} s, over {profile.chat_limit:.2f} s")
    return f"{share:.0%}" if share else f"{result['seconds']:.0f} s", chat_cell(result), misses


def chat_cell(result):
    return "" if "problem" in result else "{median:.2f} / {p95:.2f} / {worst:.2f}".format(**result)


def speed(profile, plain):
    if "problem" in plain:
        return plain["problem"]
    rate = profile.size * 8 / plain["seconds"]
    return f"{rate / 1e6:.2f} Mbit/s" if rate >= 1e6 else f"{rate / 1e3:.0f} kbit/s"


def report(options, summary, direction):
    """Prints a table, and returns the misses."""
    head = ["Link", "Route", *(load.title() for load in options.loads)]
    head += [*(f"Chat beside the {load}" for load in options.loads), "Chat limit"]
    print(f"\n{'Near to far' if direction == 'down' else 'Far to near'}.", end=" ")
    print("Speed is a share of the plain copy's.", end=" ")
    print("Chat delay is in seconds: median / 95th percentile / worst.\n")
    print(f"| {' | '.join(head)} |\n{'|---' * len(head)}|")
    misses = []
    for link in options.links:
        profile, plain = PROFILES[link], summary[link, direction, "plain", "plain"]
        if "problem" in plain:
            misses.append(f"{link} {direction} plain: {plain['problem']}")
        count = len(options.loads)
        limit = "none" if profile.outage else f"{profile.chat_limit:.2f}"
        baseline = [speed(profile, plain)] * count + [chat_cell(plain)] * count
        print(f"| {' | '.join([profile.title, 'plain copy', *baseline, limit])} |")
        for route in options.routes:
            shares, chats = [], []
            for load in options.loads:
                share, chat, missed = judge(profile, plain, summary[link, direction, route, load])
                shares.append(share)
                chats.append(chat)
                misses += [f"{link} {direction} {route} {load}: {miss}" for miss in missed]
            print(f"| {' | '.join(['', route, *shares, *chats, ''])} |")
    return misses


def main():
    options, began = parse_options(), time.monotonic()
    runs = perform_all(plan(options))
    summary = summarize(runs)
    misses = [miss for each in options.directions for miss in report(options, summary, each)]
    RESULTS.parent.mkdir(exist_ok=True)
    RESULTS.write_text(json.dumps({"misses": misses, "runs": runs}) + "\n")
    print(f"\n{len(runs)} runs took {time.monotonic() - began:.0f} s. Each is in {RESULTS}.")
    if late := [run["lag"] for run in runs if run.get("lag", 0) > LAG]:
        print(f"The machine was busy: it delayed {len(late)} links, by up to {max(late):.2f} s.")
    for miss in misses:
        print("MISS", miss)
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())

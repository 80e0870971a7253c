"""What a role with every kind of limit costs in `fanout-64`. Usage: roles.py [RUNS]"""

import os
import statistics
import subprocess
import sys

from compare import WORKLOADS, figures
from servers import BUILD, Servers

# Its rates are counted, but never reached. Any key will do for the service's.
ROLE = '{topics: [""], messages_per_second: 1000000000, bytes_per_second: 1TB, files: false}'
SETTINGS = f"services: {{bench: {{key_file: links.key, roles: {{sender: {ROLE}}}}}}}"
MINT = "pass bench --config 0.conf --role sender --session *"


def measure(credential):
    with Servers("eightway", batches=True, settings=SETTINGS) as servers:
        command = [BUILD / "release/eightway", *MINT.split()]
        made = subprocess.run(command, cwd=servers.folder, check=True, capture_output=True)
        (servers.folder / "pass").write_bytes(made.stdout)
        os.environ["KEY_FILE"] = str(servers.folder / credential)
        return figures(servers.measure(WORKLOADS["fanout-64"].settings))["cpu_ns"]


def main(runs=9):
    pairs = [(measure("links.key"), measure("pass")) for _ in range(int(runs))]
    key, role = map(statistics.median, zip(*pairs, strict=True))
    print(f"CPU per delivery: {key:.1f} ns with the key, and {role:.1f} ns with a pass")
    print(f"{role / key - 1:+.1%}, where the goal is under +5%")


if __name__ == "__main__":
    main(*sys.argv[1:])

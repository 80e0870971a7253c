"""Plants each bug of mutants.toml in turn, and fails unless the simulation catches every one.

All of them are compiled into one copy of the sources, each behind a switch, so there is one build.
    run.py BUILD_COMMAND...
"""

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
COPY = ROOT / ".build/mutants"
MUTANTS = tomllib.loads(Path(__file__).with_name("mutants.toml").read_text())
# Of each shape. Most bugs show at once in some shape, so each round tries them all.
ROUNDS = [range(1, 20), range(20, 100), range(100, 500), range(500, 2000)]
SWITCH = """import Glibc

package let plantedMutant = getenv("MUTANT").map { String(cString: $0) }
"""


def plant():
    for folder in ["Sources", "Tests", "Examples", "clients", "scripts"]:
        shutil.rmtree(COPY / folder, ignore_errors=True)
        shutil.copytree(ROOT / folder, COPY / folder)
    shutil.copy(ROOT / "Package.swift", COPY)
    (COPY / "Sources/EightwayWire/PlantedMutant.swift").write_text(SWITCH)
    for name, mutant in MUTANTS.items():
        path = COPY / f"Sources/Eightway{mutant['file']}"
        text = path.read_text()
        if (count := text.count(mutant["old"])) != 1:
            sys.exit(f"{name}: its `old` text is in {mutant['file']} {count} times, not once.")
        new = mutant["new"].replace("PLANTED", f'(plantedMutant == "{name}")')
        path.write_text(text.replace(mutant["old"], new))


def first_failure(mutant, seeds):
    """What the audit said, or None. A trap or a hang proves nothing, and so is an error."""
    settings = {
        "MUTANT": mutant,
        "SEEDS": str(len(seeds)),
        "FIRST_SEED": str(seeds[0]),
        "STOP": "1",
    }
    done = subprocess.run(
        [COPY / ".build/release/EightwaySimulator"],
        env=os.environ | settings,
        capture_output=True,
        text=True,
        timeout=3600,
    )
    failure = next((line for line in done.stdout.splitlines() if " failed: " in line), None)
    if done.returncode != 0 and failure is None:
        sys.exit(f"{mutant}: the simulator ended with {done.returncode}\n{done.stderr[-2000:]}")
    return failure


def main():
    plant()
    subprocess.run([*sys.argv[1:], "--product", "EightwaySimulator"], cwd=COPY, check=True)
    if failure := first_failure("none", range(1, 100)):
        sys.exit(f"With no bug switched on: {failure}")
    missed = 0
    for name in MUTANTS:
        failure = next(filter(None, (first_failure(name, seeds) for seeds in ROUNDS)), None)
        missed += failure is None
        print(f"{name}: {failure[:150] if failure else 'NOT CAUGHT'}", flush=True)
    print(f"{len(MUTANTS) - missed} passed, {missed} failed")
    sys.exit(missed > 0)


main()

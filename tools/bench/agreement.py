#!/usr/bin/env python3
"""The simulator against real TCP. One scenario, an impulse, runs in the simulator and then between network
namespaces whose lines have the same rate and latency. It needs root.

It prints a table, writes it with its plot to --out, and fails if the two differ by more than 15% in time or 5% in
bytes, or rank the codecs otherwise.
"""

import argparse
import csv
import itertools
import os
import random
import re
import sqlite3
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import astuple, dataclass
from math import inf
from pathlib import Path
from statistics import median

from namespaces import Line, burst_bytes, network, run_ranks

TIME_TOLERANCE, BYTES_TOLERANCE = 0.15, 0.05
MOST_ELEMENTS = 1 << 21  # with more, `auto` at 100 Mbit/s outruns two cores that also carry the network
SLOW_MBIT = 20  # faster settings need the processor, and run one at a time
HERE = Path(__file__).resolve().parent


@dataclass(frozen=True)
class Setting:
    nodes: int
    mbit: float
    ms: float
    elements: int

    def __str__(self) -> str:
        return f"{self.nodes}:{self.mbit:g}:{self.ms:g}:{self.elements}"


def sized(nodes: int, mbit: float, ms: float, seconds: float = 2) -> Setting:
    """With an update that, as plain floats, keeps the first node's line busy for about that long."""
    elements = round(seconds * mbit * 1e6 / 32 / min(3, nodes - 1) / 1024) * 1024
    return Setting(nodes, mbit, ms, min(elements, MOST_ELEMENTS))


SETTINGS = [
    sized(2, 100, 0),
    sized(4, 1, 0),
    sized(2, 1, 80),
    sized(4, 3, 40),
    sized(4, 10, 20),
    sized(3, 10, 80),
    sized(4, 30, 5),
    sized(2, 100, 40),
]


def drawn(count: int, seed: int) -> list[Setting]:
    draw = random.Random(seed)
    return [
        sized(
            draw.randint(2, 4), round(10 ** draw.uniform(0, 2), 1), draw.randint(0, 80), draw.uniform(0.5, 3)
        )
        for _ in range(count)
    ]


@dataclass(frozen=True)
class Outcome:
    seconds: float
    bytes_to_target: float
    bytes_in_all: float


@dataclass(frozen=True)
class Row:
    setting: Setting
    codec: str
    simulated: Outcome
    real: Outcome
    quickest: float
    slowest: float

    def errors(self) -> list[float]:
        pairs = zip(astuple(self.simulated), astuple(self.real), strict=True)
        return [simulated / real - 1 for simulated, real in pairs]


def outcomes(folder: Path) -> dict[str, list[Outcome]]:
    """A target that was never reached counts as infinitely late."""
    found: dict[str, list[Outcome]] = {}
    with closing(sqlite3.connect(folder / "stbench.db")) as database:
        query = "SELECT codec, time_to_target, bytes_to_target, bytes_sent FROM summary ORDER BY run_id"
        for codec, *figures in database.execute(query):
            found.setdefault(codec, []).append(Outcome(*(inf if each is None else each for each in figures)))
    return found


def middle(runs: list[Outcome]) -> Outcome:
    return Outcome(*map(median, zip(*map(astuple, runs), strict=True)))


def command(given: argparse.Namespace, setting: Setting, folder: Path, **more: object) -> list[str]:
    keys = {
        "network.nodes": setting.nodes,
        "network.bandwidth": f"{setting.mbit}Mbit/s",
        "network.latency": f"{setting.ms}ms",
        "network.slow_start": "yes",
        "network.burst": burst_bytes(setting.mbit * 1e6),
        "workload.elements": setting.elements,
        "engine.codec": given.codecs,
        "network.settle": "3s",  # for TCP's window to shrink again after the joining
        "engine.tree": "arrival",  # between equal hosts, noise decides who moves
        "run.seed": f"1..{given.seeds}",
        "run.overshoot": "no",
    } | {f"run.{key}": value for key, value in more.items()}
    scenario = HERE.parents[1] / "scenarios/impulse.ini"
    flags = [f"--set={key}={value}" for key, value in keys.items()]
    return [given.stbench, "run", str(scenario), "--no-plot", "--jobs=1", f"--out={folder}", *flags]


def simulate(
    given: argparse.Namespace, setting: Setting, seconds: float, speeds: str
) -> dict[str, list[Outcome]]:
    with tempfile.TemporaryDirectory() as folder:
        length = f"{seconds:.2f}s"
        words = command(given, setting, Path(folder), duration=length, sample=length, calibration=speeds)
        if (ended := subprocess.run(words, capture_output=True, text=True)).returncode:
            raise SystemExit(ended.stderr)
        return outcomes(Path(folder))


def run_for_real(given: argparse.Namespace, setting: Setting, seconds: float) -> dict[str, list[Outcome]]:
    lines = [Line(setting.mbit * 1e6, setting.mbit * 1e6, setting.ms)] * setting.nodes
    with tempfile.TemporaryDirectory() as name, network(lines, given.congestion, given.queue) as hosts:
        folder, length = Path(name), f"{seconds:.2f}s"
        run_ranks(
            hosts, command(given, setting, folder, backend="tcp", duration=length, sample=length), folder
        )
        return outcomes(folder)


def plan(given: argparse.Namespace, setting: Setting) -> tuple[float, dict[str, list[Outcome]]]:
    """How long a run lasts: twice the slowest codec's time and a second, in which most have come to rest."""
    with tempfile.NamedTemporaryFile() as speeds:
        timing = [
            given.stbench,
            "codecs",
            "--csv",
            f"--codec={given.codecs}",
            f"--elements={setting.elements}",
        ]
        subprocess.run(timing, stdout=speeds, check=True)
        slowest = max(
            run.seconds for runs in simulate(given, setting, 60, speeds.name).values() for run in runs
        )
        if slowest == inf:
            raise SystemExit(f"in {setting} a codec does not reach the target in a minute")
        return 2 * slowest + 1, simulate(given, setting, 2 * slowest + 1, speeds.name)


def measure(given: argparse.Namespace) -> list[Row]:
    plans = {setting: plan(given, setting) for setting in given.settings}

    def compare(setting: Setting) -> list[Row]:
        seconds, simulated = plans[setting]
        real = run_for_real(given, setting, seconds)
        print(f"{setting} is done", file=sys.stderr)
        times = {codec: [run.seconds for run in runs] for codec, runs in real.items()}
        return [
            Row(setting, codec, middle(simulated[codec]), middle(runs), min(times[codec]), max(times[codec]))
            for codec, runs in real.items()
        ]

    with ThreadPoolExecutor(1) as fast, ThreadPoolExecutor(given.jobs) as slow:
        pending = [(fast if setting.mbit > SLOW_MBIT else slow).submit(compare, setting) for setting in plans]
        return [row for each in pending for row in each.result()]


def table(rows: list[Row]) -> str:
    lines = [
        "| nodes | Mbit/s | ms | elements | codec | simulated s | real s | real range "
        "| time | bytes to target | bytes in all |",
        "|--:|--:|--:|--:|---|--:|--:|--:|--:|--:|--:|",
    ]
    for row in rows:
        cells = [
            *str(row.setting).split(":"),
            row.codec,
            f"{row.simulated.seconds:.3f}",
            f"{row.real.seconds:.3f}",
            f"{row.quickest:.3f} to {row.slowest:.3f}",
            *(f"{error:+.1%}" for error in row.errors()),
        ]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines) + "\n"


def verdicts(rows: list[Row]) -> list[tuple[bool, str]]:
    found = []
    measures = {"time": TIME_TOLERANCE, "bytes to target": BYTES_TOLERANCE, "bytes in all": BYTES_TOLERANCE}
    for index, (name, tolerance) in enumerate(measures.items()):
        errors = [abs(row.errors()[index]) for row in rows]
        within = sum(error <= tolerance for error in errors)
        spread = f"median {median(errors):.1%}, worst {max(errors):.1%}"
        found.append(
            (within == len(rows), f"{name}: {within} of {len(rows)} within {tolerance:.0%}; {spread}")
        )
    settings = {row.setting for row in rows}
    swapped = {
        a.setting
        for a, b in itertools.combinations(rows, 2)
        if a.setting == b.setting
        and (a.simulated.seconds < b.simulated.seconds) != (a.real.seconds < b.real.seconds)
    }
    return [
        *found,
        (not swapped, f"ranking: the same in {len(settings - swapped)} of {len(settings)} settings"),
    ]


def plot(rows: list[Row], folder: Path) -> None:
    with (folder / "agreement.csv").open("w") as file:
        sides = [f"{side}_{name}" for side in ("simulated", "real") for name in Outcome.__annotations__]
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["setting", "codec", *sides])
        writer.writerows(
            [row.setting, row.codec, *astuple(row.simulated), *astuple(row.real)] for row in rows
        )
    codecs = " ".join(dict.fromkeys(row.codec for row in rows))
    variables = f"codecs='{codecs}'; time_tolerance={TIME_TOLERANCE}; bytes_tolerance={BYTES_TOLERANCE}"
    subprocess.run(["gnuplot", "-e", variables, HERE / "agreement.gp"], cwd=folder, check=True)


def read_setting(text: str) -> Setting:
    found = re.fullmatch(r"(\d+):(\d+\.?\d*):(\d+\.?\d*):(\d+)", text)
    if not found or not 2 <= int(found[1]) <= 64:
        raise argparse.ArgumentTypeError(
            f'"{text}" is not NODES:MBIT:MS:ELEMENTS with 2 to 64 nodes, as in 4:10:40:65536'
        )
    return Setting(int(found[1]), float(found[2]), float(found[3]), int(found[4]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("settings", nargs="*", type=read_setting, metavar="NODES:MBIT:MS:ELEMENTS")
    parser.add_argument("--random", type=int, metavar="SEED", help="eight settings drawn at random instead")
    parser.add_argument("--codecs", default="raw,int8,auto")
    parser.add_argument("--seeds", type=int, default=3, help="runs of each, whose median counts")
    parser.add_argument("--congestion", default="cubic", help="TCP's congestion control")
    parser.add_argument(
        "--queue",
        choices=["fair", "host"],
        default="fair",
        help="an uplink's queue; see namespaces.py",
    )
    parser.add_argument("--jobs", type=int, default=3, help="slow settings at a time")
    parser.add_argument("--stbench", default=str(HERE.parents[1] / "stbench"))
    parser.add_argument("--out", type=Path, default=Path("results/agreement"))
    given = parser.parse_args()
    if os.geteuid() != 0:
        parser.error("network namespaces need root")
    given.settings = given.settings or (SETTINGS if given.random is None else drawn(8, given.random))
    given.out.mkdir(parents=True, exist_ok=True)

    rows = measure(given)
    report = table(rows) + "\n" + "".join(f"{text}\n" for _, text in verdicts(rows))
    print(report, end="")
    (given.out / "agreement.md").write_text(report)
    plot(rows, given.out)
    sys.exit(not all(holds for holds, _ in verdicts(rows)))


if __name__ == "__main__":
    main()

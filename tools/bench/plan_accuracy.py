#!/usr/bin/env python3
"""`stbench plan` beside runs at full size. It prints each figure as planned and as measured, and fails if one is
further off than the tolerance. The memory needs the Python package, and about 3 GB at 50M elements."""

import argparse
import json
import multiprocessing
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from multiprocessing.queues import SimpleQueue
from multiprocessing.synchronize import Barrier
from pathlib import Path
from typing import Any

# Bandwidths are in bits for each element and second, so that a size changes nothing else. A step takes 1 s.
NETWORKS = {
    "mesh": "nodes = 4\nbandwidth = {2}",
    "sites": "nodes = 4\ntopology = clusters\nclusters = 3\nbandwidth = {2}\nlocal_bandwidth = {6}",
    "mixed": "nodes = 4\nbandwidth = {6}\n[node 2]\nbandwidth = {1}\n[node 3]\nuplink = {2}",
    "many": "nodes = 12\nbandwidth = {4}",
}
EQUAL = {"mesh", "many"}  # real processes on one machine are dealt as these are
SETTLED_S, STEADY_S, ABSENT_S, DEALING_S = 9, 16, 2, 10

# For a random walk, the squared error over that of one step of all the others is the lag.
LAG = f"""SELECT avg(error * error * step * nodes / (nodes - 1)) FROM samples JOIN runs USING (run_id)
          WHERE t BETWEEN {SETTLED_S} AND {STEADY_S} - 0.01"""
JOIN = """SELECT min(t) - (SELECT t FROM events WHERE kind = 'start') FROM events
          WHERE kind = 'join' AND t > (SELECT t FROM events WHERE kind = 'start')"""


def stbench(*words: str | Path) -> str:
    return subprocess.run([PROGRAM, *words], check=True, stdout=subprocess.PIPE, text=True).stdout


def write_scenario(folder: Path, network: str, elements: int) -> Path:
    rates = [f"{bits * elements}bit/s" for bits in range(7)]
    path = folder / "job.ini"
    path.write_text(
        "[run]\nsample = 0.7s\novershoot = no\n"
        f"[workload]\ntype = walk\ndistribution = uniform\nelements = {elements}\nstep_time = 1s\n"
        f"[network]\n{NETWORKS[network].format(*rates)}\n"
    )
    return path


def run_at_full_size(scenario: Path, plan: dict[str, Any], emulated: bool) -> tuple[float, float]:
    """The lag, and then the time that the plan's node takes to join again after a crash."""
    end = round(STEADY_S + ABSENT_S + 2.5 * plan["join_s"])
    settings = [
        f"run.duration={end}s",
        f"workload.steps={end}",
        f"faults.{STEADY_S}s=crash {plan['join_node']}",
        f"faults.{STEADY_S + ABSENT_S}s=join {plan['join_node']}",
        *(["run.backend=tcp", "network.emulate=yes"] if emulated else []),
    ]
    out = scenario.parent / "results"
    stbench("run", scenario, "--out", out, "--no-plot", *(f"--set={setting}" for setting in settings))
    with sqlite3.connect(out / "stbench.db") as db:
        lag, join = (db.execute(sql).fetchone()[0] for sql in (LAG, JOIN))
    return lag, join or float("inf")


def resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")


def member(address: str, elements: int, nodes: int, done: Barrier, grown: "SimpleQueue[int]") -> None:
    import numpy as np

    import sharedtensor

    update = np.random.default_rng(os.getpid()).random(elements, np.float32)
    before = resident_bytes()
    options = f"expect={nodes} bitrate={2 * elements}bit/s"
    table = sharedtensor.create_or_fetch(address, np.zeros(elements, np.float32), options)
    time.sleep(DEALING_S)
    for _ in range(4):
        table.add(update)
        time.sleep(1)
    grown.put(resident_bytes() - before)
    done.wait()
    os._exit(0)


def most_memory(folder: Path, elements: int, nodes: int) -> float:
    """The most that one of so many real processes grows, on equal lines like the job's."""
    done = multiprocessing.Barrier(nodes, timeout=120)
    grown: multiprocessing.SimpleQueue[float] = multiprocessing.SimpleQueue()
    arguments = (f"unix:{folder}/table", elements, nodes, done, grown)
    members = [multiprocessing.Process(target=member, args=arguments) for _ in range(nodes)]
    for process in members:
        process.start()
        time.sleep(1)
    for process in members:
        process.join()
    if any(process.exitcode for process in members):
        sys.exit("a member failed")
    return max(grown.get() for _ in members)


def check(network: str, elements: int, emulated: bool) -> list[float]:
    with tempfile.TemporaryDirectory() as name:
        scenario = write_scenario(Path(name), network, elements)
        plan = json.loads(stbench("plan", scenario, "--no-plot", "--json"))
        lag, join = run_at_full_size(scenario, plan, emulated)
        pairs = [(plan["lag_steps"], lag), (plan["join_s"], join)]
        if network in EQUAL:
            pairs += [
                (plan["memory_bytes"] / 1e6, most_memory(Path(name), elements, len(plan["members"])) / 1e6)
            ]
    cells = "".join(f"{planned:9.2f} /{measured:7.2f}" for planned, measured in pairs)
    print(f"{network + ', emulated' * emulated:16}{elements:10}{cells}", flush=True)
    return [abs(planned / measured - 1) for planned, measured in pairs]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stbench")
    parser.add_argument("--millions", type=int, nargs="+", default=[1, 10, 50], help="of elements")
    parser.add_argument("--networks", nargs="+", default=list(NETWORKS), choices=NETWORKS)
    parser.add_argument("--emulate", action="store_true", help="on real sockets, and not in the simulator")
    parser.add_argument("--tolerance", type=float, default=0.15)
    asked = parser.parse_args()
    PROGRAM = asked.stbench
    print(f"{'planned / measured':26}{'lag (steps)':>18}{'join (s)':>18}{'memory (MB)':>18}")
    errors = [
        error
        for millions in asked.millions
        for network in asked.networks
        for error in check(network, millions * 1_000_000, asked.emulate)
    ]
    print(f"The worst is off by {max(errors):.0%}.")
    sys.exit(not all(error <= asked.tolerance for error in errors))

#!/usr/bin/env python3
"""`stbench probe` against namespaces whose lines are known. It prints how far off each figure is, and fails if one
is further than the tolerance. The last host takes no calls, as behind a firewall. It needs root."""

import argparse
import csv
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from namespaces import Host, Line, network, run_ranks

NETWORKS = {
    "near": [Line(4e6, 8e6, 2), Line(6e6, 3e6, 4), Line(1e6, 6e6, 8)],
    "wide": [Line(100e6, 100e6, 1), Line(40e6, 80e6, 20), Line(10e6, 50e6, 80), Line(1e6, 8e6, 40)],
}
FIREWALL = """table ip wall { chain input {
    type filter hook input priority 0; tcp flags & (syn | ack) == syn reject with tcp reset; }; }"""


def truths(hosts: list[Host], lines: list[Line]) -> dict[tuple[str, str], tuple[float | None, float]]:
    """Half the round trip in ms, and Mbit/s. A line can be seen to carry no more than its partners do."""
    named = {host.address: line for host, line in zip(hosts, lines, strict=True)}
    paths = {
        (a, b): (
            (named[a].latency_ms + named[b].latency_ms) / 2,
            min(named[a].up_bps, named[b].down_bps) / 1e6,
        )
        for a in named
        for b in named
        if a != b
    }
    found: dict[tuple[str, str], tuple[float | None, float]] = dict(paths)
    for host, line in named.items():
        others = [other for other in named if other != host]
        found[host, "*"] = None, min(line.up_bps / 1e6, sum(paths[host, other][1] for other in others))
        found["*", host] = None, min(line.down_bps / 1e6, sum(paths[other, host][1] for other in others))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stbench")
    parser.add_argument("--network", choices=NETWORKS, default="wide")
    parser.add_argument("--congestion", default="cubic")
    parser.add_argument("--duration", default="1s")
    parser.add_argument("--share", type=float, default=0.1, help="the tolerance of a bandwidth")
    parser.add_argument("--ms", type=float, default=1, help="and of a latency")
    given = parser.parse_args()
    if os.geteuid() != 0:
        parser.error("network namespaces need root")

    lines = NETWORKS[given.network]
    with tempfile.TemporaryDirectory() as folder, network(lines, given.congestion) as hosts:
        subprocess.run(["ip", "netns", "exec", hosts[-1].namespace, "nft", FIREWALL], check=True)
        file = Path(folder, "network.csv")
        said = run_ranks(
            hosts, [given.stbench, "probe", str(file), f"--duration={given.duration}"], Path(folder)
        )
        rows = {(row["from"], row["to"]): row for row in csv.DictReader(file.read_text().splitlines()[1:])}

    holds = said.count(f"cannot reach {hosts[-1].address}") == len(hosts) - 1
    for path, (ms, mbit) in truths(hosts, lines).items():
        share = float(rows[path]["mbit_per_s"]) / mbit - 1
        late = 0 if ms is None else float(rows[path]["latency_ms"]) - ms
        holds &= abs(share) <= given.share and 0 <= late <= given.ms
        latency = "" if ms is None else f"{ms:6g} ms {late:+.2f}"
        print(f"{path[0]:>9} to {path[1]:9} {mbit:4g} Mbit/s {share:+6.1%}{latency}")
    sys.exit(None if holds else f"That is too far off. The probe said:\n{said}")


if __name__ == "__main__":
    main()

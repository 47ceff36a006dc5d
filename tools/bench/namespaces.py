"""Hosts as network namespaces, with the kernel's own TCP and rate limits. Needs root.

    host -> tbf, its uplink -> router -> tbf, the other's downlink -> the other's latency -> other host

The latency is netem's, or where the kernel lacks that, delay_line.py's.
"""

import itertools
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

PACKET = 1500
QUEUE_MS = 200
FAIR_SHARE_BYTES = 4096
SERIAL = itertools.count()


@dataclass(frozen=True)
class Line:
    up_bps: float
    down_bps: float
    latency_ms: float  # of all that arrives by it


@dataclass(frozen=True)
class Host:
    namespace: str
    address: str


def burst_bytes(rate_bps: float) -> int:
    """A packet, and half a millisecond more so that a late timer loses nothing."""
    return PACKET + round(rate_bps / 8 * 0.0005)


def batch(program: str, namespace: str, *lines: str) -> None:
    subprocess.run([program, "-n", namespace, "-batch", "-"], input="\n".join(lines), text=True, check=True)


def set_ipv4(namespace: str, files: str, value: int) -> None:
    script = f"echo {value} | tee /proc/sys/net/ipv4/{files} >/dev/null"
    subprocess.run(["ip", "netns", "exec", namespace, "sh", "-c", script], check=True)


def add_namespace(stack: ExitStack) -> str:
    name = f"st-{os.getpid()}-{next(SERIAL)}"
    subprocess.run(["ip", "netns", "add", name], check=True)
    stack.callback(subprocess.run, ["ip", "netns", "del", name])
    set_ipv4(name, "conf/*/rp_filter", 0)
    set_ipv4(name, "ip_forward", 1)
    batch("ip", name, "link set lo up")
    return name


def has_netem(namespace: str) -> bool:
    trial = ["tc", "-n", namespace, "qdisc", "add", "dev", "lo", "root", "netem"]
    return subprocess.run(trial, stderr=subprocess.DEVNULL).returncode == 0


def limit(device: str, rate_bps: float, ethernet: bool, under: str = "root") -> str:
    """The rate is that of IP packets, as in a scenario."""
    return (
        f"qdisc add dev {device} {under} {'stab overhead -14' * ethernet} "
        f"tbf rate {rate_bps:.0f}bit burst {burst_bytes(rate_bps)} latency {QUEUE_MS}ms"
    )


def add_uplink(router: str, index: int, host: Host, rate_bps: float, congestion: str) -> None:
    port = f"up{index}"
    batch(
        "ip",
        host.namespace,
        f"link add cable type veth peer name {port} address 02:00:00:00:00:01 netns {router}",
        f"address add {host.address}/32 dev cable",
        "link set cable gso_max_segs 1 up",
        "neighbour add 10.99.0.254 lladdr 02:00:00:00:00:01 dev cable",
        f"route add 10.99.0.0/24 via 10.99.0.254 dev cable onlink congctl {congestion}",
    )
    batch("ip", router, f"link set {port} up")
    batch("tc", host.namespace, limit("cable", rate_bps, ethernet=True))


def add_delay_lines(stack: ExitStack, router: str, lines: Sequence[Line]) -> None:
    words = [f"down{index}:inlet{index}:{line.latency_ms}" for index, line in enumerate(lines)]
    command = [
        "ip",
        "netns",
        "exec",
        router,
        sys.executable,
        str(Path(__file__).with_name("delay_line.py")),
        *words,
    ]
    process = stack.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
    if not (process.stdout and process.stdout.readline()):
        raise SystemExit("this kernel has neither netem nor TUN devices")


def add_downlink(router: str, index: int, host: Host, line: Line, netem: bool) -> None:
    port, inlet = f"down{index}", f"inlet{index}"
    batch(
        "ip",
        router,
        *[f"link add {port} type veth peer name {inlet}"] * netem,
        f"link set {inlet} netns {host.namespace} up",
        f"link set {port} txqueuelen 10000 up",
        f"route add {host.address} dev {port}",
    )
    if netem:
        delay = f"qdisc add dev {port} root handle 1: netem delay {line.latency_ms}ms limit 100000"
        batch("tc", router, delay, limit(port, line.down_bps, ethernet=True, under="parent 1:"))
    else:
        batch("tc", router, limit(port, line.down_bps, ethernet=False))


@contextmanager
def network(lines: Sequence[Line], congestion: str = "cubic", queue: str = "host") -> Iterator[list[Host]]:
    """An uplink's queue is in its host, whose TCP keeps it short. With the `queue` "host", a connection may have more
    packets there the faster it already is. With "fair" all have as many, which stands in for fq_codel."""
    with ExitStack() as stack:
        router = add_namespace(stack)
        hosts = [Host(add_namespace(stack), f"10.99.0.{1 + index}") for index in range(len(lines))]
        batch("ip", router, "address add 10.99.0.254/32 dev lo")
        if not (netem := has_netem(router)):
            add_delay_lines(stack, router, lines)
        for index, (host, line) in enumerate(zip(hosts, lines, strict=True)):
            add_uplink(router, index, host, line.up_bps, congestion)
            add_downlink(router, index, host, line, netem)
            if queue == "fair":
                set_ipv4(host.namespace, "tcp_limit_output_bytes", FAIR_SHARE_BYTES)
        yield hosts


def run_ranks(hosts: Sequence[Host], command: Sequence[str], folder: Path) -> str:
    """Runs it on each host, with the variables that torchrun would set. Returns what they all printed."""
    job = {
        "WORLD_SIZE": str(len(hosts)),
        "MASTER_ADDR": hosts[0].address,
        "MASTER_PORT": "29500",
        "LOCAL_RANK": "0",
    }
    with ExitStack() as stack:
        log = stack.enter_context((folder / "log").open("w"))
        ranks = []
        for rank, host in enumerate(hosts):
            environment = os.environ | job | {"RANK": str(rank), "XDG_STATE_HOME": str(folder)}
            launch = ["ip", "netns", "exec", host.namespace, *command]
            ranks.append(
                stack.enter_context(subprocess.Popen(launch, env=environment, stdout=log, stderr=log))
            )
            stack.callback(ranks[-1].terminate)
        failed = ranks[0].wait()
    said = (folder / "log").read_text()
    if failed:
        raise SystemExit(f"{' '.join(command)} failed:\n{said}")
    return said

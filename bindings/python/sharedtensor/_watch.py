"""What an operator sees of a member: its blocks, links and log, and what it reports to stbench."""

import logging
import os
import threading
from dataclasses import dataclass, fields
from typing import Any, SupportsFloat

from . import _arrays, _native
from ._errors import NotFiniteError

_LEVELS = {b"0": logging.INFO, b"1": logging.WARNING}


@dataclass(frozen=True)
class Link:
    """The figures of the C library's st_link_stat. `address` is the peer's, or "" if it does not listen."""

    address: str
    to_parent: float
    members: float
    rtt_s: float
    rate_bps: float
    owed: float
    overshoot: float
    bytes_sent: float
    bytes_received: float
    shard: float


@dataclass(frozen=True)
class Block:
    """Whole rows of a tensor, which one shard's tree carries. `server` is an index into `servers`, or None."""

    first: int
    elements: int
    shard: int
    server: int | None


def blocks_of(member: "_native.Member", tensor: int) -> list[Block]:
    return [
        Block(first, elements, shard, None if server < 0 else server)
        for first, elements, shard, server in _native.layout(member, tensor)
    ]


def links_of(member: "_native.Member") -> list[Link]:
    links: list[Link] = []
    try:
        while True:
            figures = [_native.link_stat(member, len(links), field.name) for field in fields(Link)[1:]]
            links.append(Link(_native.address(member, len(links)), *figures))
    except NotFiniteError:  # ST_ERANGE: there are no more
        return links


def report(*, loss: SupportsFloat) -> None:
    """Tells the stbench that started this program its latest loss. Without stbench it does nothing."""
    number: Any = loss
    _native.report("loss", float(number.detach() if _arrays.is_torch(number) else number))


def open_log(logger: logging.Logger) -> int:
    """A pipe for the engine's lines. A thread passes them to the logger until it is closed."""
    source, sink = os.pipe()
    os.set_blocking(sink, False)
    threading.Thread(target=_forward, args=(source, logger), name="sharedtensor log", daemon=True).start()
    return sink


def _forward(source: int, logger: logging.Logger) -> None:
    rest = b""
    while read := os.read(source, 1 << 16):
        *lines, rest = (rest + read).split(b"\0")
        for line in lines:
            logger.log(_LEVELS.get(line[:1], logging.ERROR), "%s", line[1:].decode(errors="replace"))
    os.close(source)

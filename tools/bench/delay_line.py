"""What netem's delay does, for a kernel that lacks it: each packet that leaves by one TUN device enters by another,
that much later. It stops when its input ends. Usage: delay_line.py FROM:TO:MILLISECONDS...

VDE's wirefilter takes four processes for a packet, and at 100 Mbit/s drops some. This takes one, and drops none.
"""

import fcntl
import os
import select
import struct
import sys
import time
from collections import deque
from contextlib import suppress

TUNSETIFF, IFF_TUN, IFF_NO_PI = 0x400454CA, 0x1, 0x1000


def attach(device: str) -> int:
    descriptor = os.open("/dev/net/tun", os.O_RDWR | os.O_NONBLOCK)
    fcntl.ioctl(descriptor, TUNSETIFF, struct.pack("16sH22x", device.encode(), IFF_TUN | IFF_NO_PI))
    return descriptor


class DelayLine:
    def __init__(self, source: str, sink: str, milliseconds: str) -> None:
        self.source, self.sink, self.delay_s = attach(source), attach(sink), float(milliseconds) / 1000
        self.packets: deque[tuple[float, bytes]] = deque()

    def fileno(self) -> int:
        return self.source

    def take(self) -> None:
        with suppress(BlockingIOError):
            while True:
                self.packets.append((time.monotonic() + self.delay_s, os.read(self.source, 2048)))

    def release(self) -> None:
        while self.packets and self.packets[0][0] <= time.monotonic():
            os.write(self.sink, self.packets.popleft()[1])


def main() -> None:
    lines = [DelayLine(*word.split(":")) for word in sys.argv[1:]]
    with suppress(PermissionError):  # a few milliseconds' lateness would end TCP's slow start
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(10))
    print("ready", flush=True)
    while True:
        due = min((line.packets[0][0] for line in lines if line.packets), default=None)
        ready = select.select([sys.stdin, *lines], [], [], due and max(0, due - time.monotonic()))[0]
        if sys.stdin in ready:
            return
        for line in lines:
            if line in ready:
                line.take()
            line.release()


if __name__ == "__main__":
    main()

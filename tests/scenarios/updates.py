"""What stbench reads from files, through the program dump_updates."""

import os
import subprocess
from typing import NamedTuple

import numpy as np

BUILD = os.environ["ST_BUILD"]


class Read(NamedTuple):
    about: str
    initial: dict
    steps: list


def dump(path, series="checkpoints", tensors=""):
    return subprocess.run([f"{BUILD}/tests/dump_updates", path, series, tensors], capture_output=True)


def read(path, **choice):
    done = dump(path, **choice)
    assert done.returncode == 0, done.stderr
    head, _, floats = done.stdout.partition(b"\n\n")
    about, *lines = head.decode().split("\n")
    shapes = {name: tuple(map(int, shape)) for name, *shape in (line.split("\t") for line in lines)}
    ends = np.cumsum([np.prod(shape, dtype=int) for shape in shapes.values()])
    tables = [
        {
            name: part.reshape(shapes[name])
            for name, part in zip(shapes, np.split(row, ends[:-1]), strict=True)
        }
        for row in np.frombuffer(floats, np.float32).reshape(-1, ends[-1])
    ]
    return Read(about, tables[0], tables[1:])


def assert_same(got, expected):
    assert got.keys() == expected.keys()
    for name, array in expected.items():
        np.testing.assert_array_equal(got[name], np.asarray(array).astype(np.float32), strict=True)


def refusal(path, **choice):
    done = dump(path, **choice)
    assert done.returncode == 1
    return done.stderr.decode()

"""Feeds generator.yaml with noisy waves, each labelled by its frequency. It needs only the standard library."""

import math
import os
import random
import struct
import sys
from collections.abc import Sequence

POINTS = 64
FREQUENCIES = 4
STRUCT_CODES = {"<f4": "f", "<i8": "q"}


def write_npy(dtype: str, shape: tuple[int, ...], values: Sequence[float]) -> None:
    """Writes one field to stdout as a .npy record."""
    header = repr({"descr": dtype, "fortran_order": False, "shape": shape}).encode() + b"\n"
    data = struct.pack(f"<{len(values)}{STRUCT_CODES[dtype]}", *values)
    sys.stdout.buffer.write(b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header + data)


def main(dataset: str, count: int) -> None:
    # A resumed run starts its pass again, so the draws must depend on nothing but these three.
    rng = random.Random(f"{os.environ['PIPE_SEED']} {os.environ['PIPE_PASS']} {dataset}")
    for _ in range(count):
        label, phase = rng.randrange(FREQUENCIES), rng.uniform(0, math.tau)
        step = math.tau * (label + 1) / POINTS
        wave = [math.sin(phase + step * i) + rng.gauss(0, 1) for i in range(POINTS)]
        write_npy("<f4", (POINTS,), wave)
        write_npy("<i8", (), [label])


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))

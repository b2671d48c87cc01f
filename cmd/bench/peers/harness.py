"""What the peers share: the data and the command line."""

import argparse
import ctypes
import gzip
import json
import os
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image, ImageSequence

type Epoch = Callable[[], float | None]  # runs one epoch and returns its loss, if it has one

CORES = len(os.sched_getaffinity(0))
MEAN, STD = np.float32([123.675, 116.28, 103.53]), np.float32([58.395, 57.12, 57.375])


def fashion() -> tuple[np.ndarray, np.ndarray]:
    def read(name: str, header: int) -> np.ndarray:
        path = Path(os.environ["PIPE_BENCH_FASHION"], f"train-{name}-ubyte.gz")
        return np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=header)

    images = read("images-idx3", 16).reshape(-1, 28, 28, 1)
    return images / np.float32(255), read("labels-idx1", 8).astype(np.int64)


def isbi(stack: str) -> np.ndarray:
    with Image.open(Path(os.environ["PIPE_BENCH_ISBI"], f"{stack}.tif")) as tiff:
        return np.stack([np.array(page) for page in ImageSequence.Iterator(tiff)])


def jpegs() -> tuple[list[str], list[int]]:
    paths = sorted(Path(os.environ["PIPE_BENCH_JPEGS"]).glob("*/*.jpg"))
    return [str(path) for path in paths], [int(path.parent.name) for path in paths]


def keep_freed_memory() -> None:
    """Stops glibc from unmapping big buffers after every step, as preloading tcmalloc would."""
    m_trim_threshold, m_top_pad, m_mmap_max, m_arena_max = -1, -2, -4, -8
    mallopt = ctypes.CDLL(None).mallopt
    for option, value in (m_trim_threshold, 2**31 - 1), (m_top_pad, 2**26), (m_mmap_max, 0), (m_arena_max, 1):
        mallopt(option, value)


def main(*makers: Callable[[int], Epoch]) -> None:
    workloads = {maker.__name__.replace("_", "-"): maker for maker in makers}
    parser = argparse.ArgumentParser(description="Runs the work of specs/NAME.yaml.")
    parser.add_argument("name", choices=workloads)
    parser.add_argument("--samples", type=int, required=True, help="the samples in an epoch")
    parser.add_argument("--epochs", type=int, required=True, help="where a workload only predicts, the images")
    parser.add_argument("--out", type=Path, required=True, help="a folder for metrics.jsonl")
    args = parser.parse_args()
    epoch = workloads[args.name](args.samples)
    args.out.mkdir(parents=True, exist_ok=True)
    with open(args.out / "metrics.jsonl", "w", buffering=1) as log:
        for number in range(1, args.epochs + 1):
            print(json.dumps({"epoch": number, "loss": epoch()}), file=log)

#!/usr/bin/env python3
"""Checks pipe on this machine's GPU, times it beside PyTorch, and writes one report. Takes under 8 minutes."""

import argparse
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

HERE = Path(__file__).resolve().parent
WORK = Path(tempfile.gettempdir()) / f"pipe-gpu-{os.getpid()}"
PIPE = str(WORK / "pipe")
TOTAL_SECONDS = 460
LAST_CHARACTERS = 12_000  # of each part's output, that the report keeps
OWN_KERNELS = {"PIPE_LIBRARIES_OWN_KERNELS": "true"}

Vars = Mapping[str, int | list[int]]
FULL: dict[str, Vars] = {
    "cnn": {"samples": 12800, "rounds": 10, "batch": 128},
    "unet": {"samples": 16, "rounds": 4, "batch": 4, "size": 572, "mask": 388, "filters": [64, 128, 256, 512, 1024]},
}
SMALL: dict[str, Vars] = {
    "cnn": {"samples": 2, "rounds": 1, "batch": 2},
    "unet": {"samples": 8, "rounds": 2, "batch": 2, "size": 36, "mask": 20, "filters": [4, 8]},
}


@dataclass
class Part:
    title: str
    seconds: int
    command: list[str]
    environment: dict[str, str] = field(default_factory=dict)
    metrics: Path | None = None  # a file that gains a line each epoch, if the part is timed
    samples: int = 0  # in an epoch


def pipe_run(net: str, variables: Vars, out: Path, *settings: str) -> list[str]:
    overrides = [*settings, *(f"vars.{name}={value}" for name, value in variables.items())]
    flags = [f"--set={override}" for override in overrides]
    return [PIPE, "run", str(HERE / f"{net}.yaml"), "--device=cuda", f"--out={out}", *flags]


def checks() -> list[Part]:
    commands = {"self-test": [PIPE, "devices", "--selftest", "--device=cuda"]}
    if (conformance := HERE / "conformance" / "check").exists():
        cases = ["layer-*", "loss-*", "optim-*", "train-*"]
        commands["conformance"] = [sys.executable, str(conformance), PIPE, *cases, "--device", "cuda"]
    paths: dict[str, dict[str, str]] = {"own kernels": OWN_KERNELS, "libraries": {}}
    return [Part(f"{name}, {path}", 60, commands[name], paths[path]) for name in commands for path in paths]


def races(sizes: dict[str, Vars], precision: str) -> list[Part]:
    parts = []
    for net, variables in sizes.items():
        samples, rounds = variables["samples"], variables["rounds"]
        assert isinstance(samples, int) and isinstance(rounds, int)
        ours, theirs = WORK / f"{net}-{precision}", WORK / f"{net}-{precision}.jsonl"
        command = pipe_run(net, variables, ours, f"device.precision={precision}", "device.deterministic=false")
        peer = [sys.executable, str(HERE / "torch_peer.py"), net, precision, json.dumps(variables), str(theirs)]
        parts += [
            Part(f"{net}, {precision}, pipe", 40, command, {}, ours / "metrics.jsonl", samples * rounds),
            Part(f"{net}, {precision}, PyTorch", 60, peer, {}, theirs, samples * rounds),
        ]
    return parts


def sanitized() -> list[Part]:
    sanitizer = shutil.which("compute-sanitizer") or str(WORK / "compute-sanitizer")
    return [
        Part(
            f"compute-sanitizer, {tool}",
            45,
            [sanitizer, "--tool", tool, "--error-exitcode", "1", *pipe_run("unet", SMALL["unet"], WORK / tool)],
            OWN_KERNELS,
        )
        for tool in ["memcheck", "racecheck"]
    ]


def comparison(small: bool) -> Part:
    command = [PIPE, "compare", str(HERE / "prefetch-ab.yaml"), "--device=cuda", "--prefetch=none,host,device"]
    command.append(f"--out={WORK / 'compare'}")
    if small:
        command += ["--trials=2", "--set=vars.batch=2", "--set=data.train.source.generate.fields.x.shape=[4, 8]"]
    return Part("compare, the prefetch example", 45, command)


def wait(process: subprocess.Popen[bytes], part: Part, deadline: float) -> str:
    """Gives the outcome. Speed is taken from the end of the first epoch to that of the last, so start-up drops out."""
    marks: dict[int, float] = {}  # when the file first had each number of lines
    while True:
        status = process.poll()
        if part.metrics and part.metrics.exists() and (lines := part.metrics.read_bytes().count(b"\n")):
            marks.setdefault(lines, time.monotonic())
        if status is not None:
            break
        if time.monotonic() > deadline:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            return "FAILED: out of time"
        time.sleep(0.001 if part.metrics else 0.05)
    if status != 0:
        return f"FAILED: status {status}"
    if not part.metrics:
        return "ok"
    if len(marks) < 2:
        return "FAILED: too short to time"
    first, last = min(marks), max(marks)
    return f"{(last - first) * part.samples / (marks[last] - marks[first]):,.1f} samples/s"


def perform(part: Part, deadline: float) -> tuple[str, str]:
    """Gives the outcome and the output."""
    if time.monotonic() >= deadline:
        return "FAILED: no time left", ""
    # pipe looks for cuBLASLt and cuDNN among this Python's packages.
    environment = {"VIRTUAL_ENV": sys.prefix, **os.environ, **part.environment}
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        try:
            process = subprocess.Popen(part.command, stdout=log, stderr=log, env=environment, start_new_session=True)
        except OSError as error:
            return "FAILED: did not start", f"{error}\n"
        outcome = wait(process, part, min(deadline, time.monotonic() + part.seconds))
        log.seek(0)
        return outcome, log.read()[-LAST_CHARACTERS:]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true", help="scale down, to try this script on the stand-in driver")
    parser.add_argument("--report", type=Path, default=Path("gpu-report.md"))
    options = parser.parse_args()
    deadline, sizes = time.monotonic() + TOTAL_SECONDS, SMALL if options.small else FULL
    summary = f"# pipe {(HERE / 'version').read_text().strip()}{', scaled down' if options.small else ''}\n\n"
    summary += "| part | outcome | seconds |\n|---|---|---|\n"
    details, failed = "", False
    WORK.mkdir(mode=0o700)
    try:
        subprocess.run(["tar", "-xzf", HERE / "programs.tar.gz", "-C", WORK], check=True)
        for part in [
            Part("devices", 20, [PIPE, "devices"]),
            *checks(),
            *races(sizes, "tf32"),
            *sanitized(),
            comparison(options.small),
            *races(sizes, "float32"),
        ]:
            start = time.monotonic()
            outcome, output = perform(part, deadline)
            print(f"{part.title}: {outcome}", flush=True)
            failed |= outcome.startswith("FAILED")
            summary += f"| {part.title} | {outcome} | {time.monotonic() - start:.0f} |\n"
            details += f"\n## {part.title}\n\n```\n$ {' '.join(part.command)}\n{output}```\n"
            options.report.write_text(summary + details)
    finally:
        shutil.rmtree(WORK)
    print(f"The report is {options.report}")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())

"""Runs one part, times it, and judges its outcome."""

import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass

from parts import Part

# pipe still gives right results when it passes a library over, so only its log tells.
FALLBACK = re.compile(r".*(falling back|own kernels take its place).*")


@dataclass
class Result:
    part: Part
    failure: str = ""
    speed: float | None = None  # in samples/s
    seconds: float = 0
    output: str = ""

    @property
    def outcome(self) -> str:
        if self.failure:
            return f"FAILED: {self.failure}"
        return "ok" if self.speed is None else f"{self.speed:,.1f} samples/s"


def perform(part: Part, deadline: float, patience: float = 1) -> Result:
    """The deadline is on the monotonic clock. Patience multiplies the part's own limit."""
    result, start = Result(part), time.monotonic()
    if start >= deadline:
        return Result(part, "no time left")
    # pipe looks for cuBLASLt and cuDNN among this Python's packages.
    environment = {"VIRTUAL_ENV": sys.prefix, **os.environ, "PIPE_LOG_LEVEL": "info", **part.environment}
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        try:
            process = subprocess.Popen(part.command, stdout=log, stderr=log, env=environment, start_new_session=True)
        except OSError as error:
            return Result(part, "did not start", output=f"{error}\n")
        wait(process, result, min(deadline, start + part.seconds * patience))
        log.seek(0)
        result.output, result.seconds = log.read(), time.monotonic() - start
    if part.log and part.log.exists():
        result.output = part.log.read_text(errors="replace") + result.output
    result.failure = result.failure or fault_in(result.output, part)
    return result


def wait(process: subprocess.Popen[bytes], result: Result, deadline: float) -> None:
    """Speed is taken from the end of the first epoch to that of the last, so start-up and compiling drop out."""
    metrics = result.part.metrics
    marks: dict[int, float] = {}  # when the file first had each number of lines
    while True:
        status = process.poll()
        if metrics and metrics.exists() and (lines := metrics.read_bytes().count(b"\n")):
            marks.setdefault(lines, time.monotonic())
        if status is not None:
            break
        if time.monotonic() > deadline:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            result.failure = "out of time"
            return
        time.sleep(0.001 if metrics else 0.05)
    if status != 0:
        result.failure = f"status {status}"
    elif metrics and len(marks) < 2:
        result.failure = "too short to time"
    elif metrics:
        first, last = min(marks), max(marks)
        result.speed = (last - first) * result.part.samples / (marks[last] - marks[first])


def fault_in(output: str, part: Part) -> str:
    if fallbacks := [match[0] for match in FALLBACK.finditer(output)]:
        return f"{len(fallbacks)} fell back, the first with: {fallbacks[0]}"
    if missing := [word for word in part.needs if word not in output]:
        return f"there is no {' and no '.join(missing)}"
    if part.writes and not (part.writes.exists() and part.writes.read_bytes().count(b"\n") > 1):
        return f"{part.writes.name} has no rows"
    return ""

#!/usr/bin/env python3
"""Times pipe on this machine's GPU beside PyTorch, checks it, and writes a report. Takes under 10 minutes."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from parts import HERE, Schedule
from perform import Result, perform
from report import report, transcript

# The timings end by the first of these, in seconds from the start, and the checks by the second.
TIMINGS_END, CHECKS_END = 400, 570


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true", help="scale down, to try this script on the stand-in driver")
    parser.add_argument("--out", type=Path, default=Path("gpu-report"), help="the folder for the results")
    options = parser.parse_args()
    start, patience = time.monotonic(), 5 if options.small else 1  # The stand-in is slow even on small nets.
    title = f"pipe {(HERE / 'version').read_text().strip()}{', scaled down' if options.small else ''}"
    options.out.mkdir(parents=True, exist_ok=True)
    results: list[Result] = []

    with tempfile.TemporaryDirectory(prefix="pipe-gpu-") as work:
        subprocess.run(["tar", "-xzf", HERE / "programs.tar.gz", "-C", work], check=True)
        schedule = Schedule(Path(work), options.out.resolve(), options.small)
        for w in schedule.workloads:
            schedule.kernel_times(w).unlink(missing_ok=True)

        def record(result: Result) -> None:
            """Writes all that there is so far, so that a run that is cut short still leaves a report."""
            print(f"{result.part.title}: {result.outcome}", flush=True)
            results.append(result)
            (options.out / "report.md").write_text(report(title, schedule, results), encoding="utf-8")
            (options.out / "output.txt").write_text(transcript(results), encoding="utf-8")

        for part in schedule.timings():
            record(perform(part, start + TIMINGS_END * patience, patience))
        with ThreadPoolExecutor(max((os.cpu_count() or 1) // 2, 1)) as pool:
            for result in pool.map(lambda p: perform(p, start + CHECKS_END * patience, patience), schedule.checks()):
                record(result)

    print(f"The report is {options.out / 'report.md'}")
    return int(any(result.failure for result in results))


if __name__ == "__main__":
    sys.exit(main())

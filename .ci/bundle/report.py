"""Writes the results as Markdown."""

import csv
from collections.abc import Iterable
from pathlib import Path

from parts import COMPILED, EAGER, PIPE, Schedule, Workload
from perform import Result

SLOWEST = 25  # the kernels of each net that the report shows


def table(header: list[str], rows: Iterable[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |\n" for line in lines)


def race(w: Workload, results: list[Result]) -> list[str]:
    speeds = {r.part.title: r.speed for r in results if not r.failure}
    ours, eager, compiled = (speeds.get(f"{w.title}, {name}") for name in (PIPE, EAGER, COMPILED))
    row = [w.title, *(f"{speed:,.1f}" if speed else "none" for speed in (ours, eager, compiled))]
    row += [f"{ours / theirs:.2f}×" if ours and theirs else "none" for theirs in (eager, compiled)]
    verdict = "not measured" if not (ours and eager) else "met" if ours >= w.goal * eager else "missed"
    return [*row, f"{w.goal:g}×: {verdict}"]


def slowest_kernels(path: Path) -> str:
    with path.open(newline="") as file:
        kernels = [k for k in csv.DictReader(file) if k["program"].startswith("train")]  # A run also predicts.
    kernels.sort(key=lambda k: -float(k["microseconds"]))
    total = sum(float(k["microseconds"]) for k in kernels)
    rows = []
    for k in kernels[:SLOWEST]:
        us = max(float(k["microseconds"]), 1e-3)
        rates = [f"{int(k['bytes']) / us / 1e3:,.0f}", f"{int(k['flops']) / us / 1e6:,.1f}"]
        rows.append([f"{us:,.1f}", f"{us / max(total, us):.1%}", *rates, k["layer"], k["op"], k["implementation"]])
    header = ["µs", "share", "GB/s", "TFLOP/s", "layer", "op", "implementation"]
    return f"A step's {len(kernels)} launches take {total / 1000:,.2f} ms. All are in {path.name}.\n\n{table(header, rows)}"


def report(title: str, schedule: Schedule, results: list[Result]) -> str:
    header = ["samples/s", PIPE, EAGER, COMPILED, "over eager", "over compiled", "goal over eager"]
    sections = [
        f"# {title}\n",
        table(header, (race(w, results) for w in schedule.workloads)),
        table(["part", "outcome", "seconds"], ([r.part.title, r.outcome, f"{r.seconds:.0f}"] for r in results)),
    ]
    for w in schedule.workloads:
        if (path := schedule.kernel_times(w)).exists():
            sections.append(f"## The slowest kernels: {w.title}\n\n{slowest_kernels(path)}")
    return "\n".join(sections)


def transcript(results: list[Result]) -> str:
    return "".join(f"==== {r.part.title}: {r.outcome}\n$ {' '.join(r.part.command)}\n{r.output}\n" for r in results)

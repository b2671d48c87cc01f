"""What the bundle runs: the timings, one after another, and then the checks, side by side."""

import json
import shutil
import sys
from dataclasses import dataclass, field
from pathlib import Path

HERE = Path(__file__).resolve().parent
OWN_KERNELS = {"PIPE_LIBRARIES_OWN_KERNELS": "true"}
PATHS = {"own kernels": OWN_KERNELS, "libraries": {}}
PIPE, EAGER, COMPILED = "pipe", "eager PyTorch", "torch.compile"

Vars = dict[str, int | list[int]]


@dataclass
class Workload:
    """A net, whose spec is NET.yaml. An epoch is so many rounds over so many samples."""

    net: str
    precision: str
    goal: float  # times the speed of eager PyTorch
    samples: int
    rounds: int
    sizes: Vars

    @property
    def title(self) -> str:
        return f"{self.net}, {self.precision}"

    @property
    def variables(self) -> Vars:
        return {"samples": self.samples, "rounds": self.rounds, **self.sizes}


def resnet_sizes(batch: int, size: int, classes: int, widths: list[int]) -> Vars:
    return {"batch": batch, "size": size, "classes": classes, **{f"width{i + 1}": w for i, w in enumerate(widths)}}


def gpt_sizes(batch: int, context: int, **model: int) -> Vars:
    return {"batch": batch, "context": context, **model}


FULL = [
    Workload("resnet", "bfloat16", 1.2, 512, 20, resnet_sizes(256, 224, 1000, [64, 128, 256, 512])),
    Workload(
        "unet", "bfloat16", 1.2, 16, 16, {"batch": 4, "size": 572, "mask": 388, "filters": [64, 128, 256, 512, 1024]}
    ),
    Workload("cnn", "tf32", 3, 12800, 20, {"batch": 128}),
    Workload("gpt", "bfloat16", 1.2, 64, 4, gpt_sizes(16, 1024, vocabulary=50304, width=768, depth=12, heads=12)),
]
SMALL = [
    Workload("resnet", "bfloat16", 1.2, 2, 1, resnet_sizes(2, 32, 4, [8, 8, 8, 8])),
    Workload("unet", "bfloat16", 1.2, 2, 1, {"batch": 2, "size": 36, "mask": 20, "filters": [8, 8]}),
    Workload("cnn", "tf32", 3, 2, 1, {"batch": 2}),
    Workload("gpt", "bfloat16", 1.2, 2, 1, gpt_sizes(2, 128, vocabulary=32, width=16, depth=1, heads=2)),
]


@dataclass
class Part:
    title: str
    seconds: int  # the most that it may take
    command: list[str]
    environment: dict[str, str] = field(default_factory=dict)
    needs: tuple[str, ...] = ()  # what its output must mention
    writes: Path | None = None  # a table that it must add rows to
    log: Path | None = None  # more of its output
    metrics: Path | None = None  # a file that gains a line each epoch, if the part is timed
    samples: int = 0  # in an epoch


class Schedule:
    """Makes the parts. The folder work holds the programs and the runs, and results gets the kernels' times."""

    def __init__(self, work: Path, results: Path, small: bool) -> None:
        self.work, self.results, self.small = work, results, small
        self.pipe = str(work / "pipe")
        self.workloads = SMALL if small else FULL

    def timings(self) -> list[Part]:
        """The most telling come first, in case time runs out."""
        return [
            Part("devices", 30, [self.pipe, "devices", "--device=cuda"], needs=("cuBLASLt", "cuDNN")),
            *(part for w in self.workloads for part in (self.ours(w), self.peer(w, EAGER, 45))),
            *(self.profile(w) for w in self.workloads),
            *(self.peer(w, COMPILED, 100) for w in self.workloads),
            self.comparison(),
        ]

    def checks(self) -> list[Part]:
        self_test = Part("self-test", 150, [self.pipe, "devices", "--selftest", "--device=cuda"])
        return [self_test, *self.conformance(), *self.sanitized()]

    def run(self, w: Workload, title: str, *settings: str) -> list[str]:
        variables = (f"vars.{name}={value}" for name, value in w.variables.items())
        flags = [f"--set={s}" for s in (f"device.precision={w.precision}", *variables, *settings)]
        return [self.pipe, "run", str(HERE / f"{w.net}.yaml"), "--device=cuda", f"--out={self.work / title}", *flags]

    def ours(self, w: Workload) -> Part:
        title = f"{w.title}, {PIPE}"
        command = self.run(w, title, "device.deterministic=false")
        return Part(title, 45, command, metrics=self.work / title / "metrics.jsonl", samples=w.samples * w.rounds)

    def peer(self, w: Workload, name: str, seconds: int) -> Part:
        title = f"{w.title}, {name}"
        metrics = self.work / f"{title}.jsonl"
        command = [sys.executable, str(HERE / "torch_peer.py"), w.net, w.precision, json.dumps(w.variables)]
        command += [str(metrics), *(["--compile"] if name == COMPILED else [])]
        return Part(title, seconds, command, metrics=metrics, samples=w.samples * w.rounds)

    def kernel_times(self, w: Workload) -> Path:
        return self.results / f"kernels-{w.net}.csv"

    def profile(self, w: Workload) -> Part:
        title = f"{w.title}, each kernel's time"
        command = self.run(w, title, "device.deterministic=false", "vars.rounds=2", "train.epochs=2")
        return Part(
            title, 30, command, {"PIPE_LIBRARIES_KERNEL_TIMES": str(self.kernel_times(w))}, writes=self.kernel_times(w)
        )

    def comparison(self) -> Part:
        command = [self.pipe, "compare", str(HERE / "examples" / "prefetch-ab.yaml"), "--device=cuda"]
        command += ["--prefetch=none,host,device", f"--out={self.work / 'compare'}"]
        if self.small:
            command += ["--trials=2", "--set=vars.batch=2", "--set=data.train.source.generate.fields.x.shape=[4, 8]"]
        return Part("compare, the prefetch example", 45, command)

    def conformance(self) -> list[Part]:
        """The checker drops what pipe logs, and with it any fallback, so pipe runs through a script that keeps it."""
        if not (checker := HERE / "conformance" / "check").exists():
            return []
        cases = ["layer-conv2d-3x3", "train-accumulate"] if self.small else ["layer-*", "loss-*", "optim-*", "train-*"]
        command = [sys.executable, str(checker), str(self.work / "logged-pipe"), *cases, "--device=cuda"]
        logs = {path: self.work / f"conformance, {path}.log" for path in PATHS}
        return [
            Part(f"conformance, {path}", 150, command, {**PATHS[path], "BUNDLE_LOG": str(log)}, log=log)
            for path, log in logs.items()
        ]

    def sanitized(self) -> list[Part]:
        """Only memcheck runs with the libraries: it would show a workspace or a tensor that is too small for them."""
        sanitizer = shutil.which("compute-sanitizer") or str(self.work / "compute-sanitizer")
        resnet, unet, _, gpt = SMALL
        parts = []
        for w, precision in (resnet, "bfloat16"), (gpt, "bfloat16"), (unet, "float16"), (unet, "float32"):
            for tool, path in ("memcheck", "libraries"), ("memcheck", "own kernels"), ("racecheck", "own kernels"):
                title = f"compute-sanitizer, {tool}, {w.net}, {precision}, {path}"
                run = self.run(w, title, f"device.precision={precision}", "train.epochs=1")
                parts.append(Part(title, 100, [sanitizer, "--tool", tool, "--error-exitcode", "1", *run], PATHS[path]))
        return parts

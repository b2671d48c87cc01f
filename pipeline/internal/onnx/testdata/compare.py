"""Prints, as JSON, how far onnxruntime is from pipe for each folder that is named.

A folder holds model.onnx, the batches in inputs.npz, and pipe's output.npy. With a table.csv, its columns are the one batch.
"""

import csv
import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime


def batches_in(folder: Path, inputs: list[Any]) -> list[dict[str, Any]]:
    if (folder / "table.csv").exists():
        with open(folder / "table.csv", newline="") as file:
            rows = list(csv.DictReader(file))
        types = {"tensor(string)": np.str_, "tensor(float)": np.float32, "tensor(double)": np.float64}
        cells = {i.name: np.array([row[i.name] or "nan" for row in rows]) for i in inputs}
        return [{i.name: cells[i.name].astype(types[i.type]).reshape(-1, *i.shape[1:]) for i in inputs}]
    saved = np.load(folder / "inputs.npz")
    numbers = sorted({int(key.split(".")[0]) for key in saved})
    return [{i.name: saved[f"{number}.{i.name}"] for i in inputs} for number in numbers]


def distance(folder: Path) -> float:
    path = str(folder / "model.onnx")
    onnx.checker.check_model(path, full_check=True)
    session = onnxruntime.InferenceSession(path)
    outputs = [session.run(["output"], inputs)[0] for inputs in batches_in(folder, session.get_inputs())]
    got, want = np.concatenate(outputs), np.load(folder / "output.npy")
    if got.shape != want.shape or np.ptp(want) == 0:
        raise ValueError(f"{folder}: got {got.shape}, want {want.shape} that varies")
    return float(np.abs(got - want).max())


if __name__ == "__main__":
    print(json.dumps([distance(Path(folder)) for folder in sys.argv[1:]]))

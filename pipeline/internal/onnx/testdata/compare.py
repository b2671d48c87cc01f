"""Prints, as JSON, how far onnxruntime is from pipe for each folder that is named.

A folder holds model.onnx, the batches in inputs.npz, and pipe's output.npy.
"""

import json
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime


def distance(folder: Path) -> float:
    path = str(folder / "model.onnx")
    onnx.checker.check_model(path, full_check=True)
    session = onnxruntime.InferenceSession(path)
    batches = np.load(folder / "inputs.npz")
    outputs = []
    for batch in sorted({int(key.split(".")[0]) for key in batches}):
        inputs = {i.name: batches[f"{batch}.{i.name}"] for i in session.get_inputs()}
        outputs.append(session.run(["output"], inputs)[0])
    got, want = np.concatenate(outputs), np.load(folder / "output.npy")
    if got.shape != want.shape or np.ptp(want) == 0:
        raise ValueError(f"{folder}: got {got.shape}, want {want.shape} that varies")
    return float(np.abs(got - want).max())


if __name__ == "__main__":
    print(json.dumps([distance(Path(folder)) for folder in sys.argv[1:]]))

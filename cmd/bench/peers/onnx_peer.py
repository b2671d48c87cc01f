"""The predicting workloads in ONNX Runtime, on models that are exported from the PyTorch peer's."""

import os
import warnings
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path

import numpy as np
import onnxruntime

import harness
from harness import Epoch


def exported(model: str, example: np.ndarray) -> Path:
    """The file of a model in torch_models. Only the first run, which is not measured, imports PyTorch to make it."""
    path = Path(os.environ["PIPE_BENCH_SCRATCH"], f"{model}.onnx")
    if not path.exists():
        import torch

        import torch_models
        from torch_layers import folded

        module, inputs = folded(getattr(torch_models, model)()), (torch.from_numpy(example),)
        with warnings.catch_warnings(action="ignore"):  # that tracing fixes the shapes, which is wanted
            torch.onnx.export(module, inputs, path, input_names=["x"], opset_version=18, dynamo=False)
    return path


def predict(model: Path, images: Iterator[np.ndarray]) -> Epoch:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = harness.CORES
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])

    def image() -> None:
        session.run(None, {"x": next(images)})

    return image


def unet_infer(_: int) -> Epoch:
    pages = harness.isbi("test-volume")[:, None, None]
    return predict(exported("Segmenter", pages[0]), iter(pages))


def resnet_infer(_: int) -> Epoch:
    images = np.random.default_rng(0).standard_normal((16, 1, 3, 224, 224), np.float32)
    return predict(exported("Classifier", images[0]), cycle(images))


if __name__ == "__main__":
    harness.keep_freed_memory()
    harness.main(unet_infer, resnet_infer)

"""How the PyTorch peer trains and predicts: channels last, with fused Adam, eager or compiled."""

import ctypes
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from statistics import fmean

import torch
from torch import Tensor, nn

from harness import Epoch
from torch_layers import folded

type Batches = Callable[[], Iterator[list[Tensor]]]


def in_form(work: Callable[..., Tensor], compiled: bool, freezing: bool = False) -> Callable[..., Tensor]:
    """Compiles at the first call, inside the epoch that is not timed. $PIPE_BENCH_FORM overrules `compiled`."""
    if not {"": compiled, "eager": False, "compiled": True}[os.environ.get("PIPE_BENCH_FORM", "")]:
        return work
    from torch._inductor import config, cpu_vec_isa  # slow to import

    # conda-forge keeps SLEEF outside libtorch. So inductor's test of vector code fails, and it quietly emits scalars.
    if (sleef := Path(sys.prefix, "lib/libsleef.so")).exists():
        ctypes.CDLL(sleef, ctypes.RTLD_GLOBAL)
    config.cpp.vec_isa_ok = True
    assert cpu_vec_isa.pick_vec_isa(), "torch.compile would not use vector instructions"
    config.freezing = freezing  # weights become constants, packed once for oneDNN
    torch._dynamo.config.error_on_recompile = True
    work = torch.compile(work, fullgraph=True, dynamic=False)
    return work


def channels_last(model: nn.Module) -> nn.Module:
    volumes = any(weight.ndim == 5 for weight in model.parameters())
    return model.to(memory_format=torch.channels_last_3d if volumes else torch.channels_last)


def channels_first(field: Tensor) -> Tensor:
    """Views a batch of images or volumes with PyTorch's order of axes. In memory the channels stay last."""
    return field.movedim(-1, 1) if field.is_floating_point() else field


def adam(parameters: Iterable[Tensor], rate: float = 1e-3, decay: float = 0) -> torch.optim.Adam:
    """With Keras's epsilon, and AdamW's decay."""
    return torch.optim.Adam(parameters, rate, eps=1e-7, weight_decay=decay, decoupled_weight_decay=True, fused=True)


def step(optimizer: torch.optim.Optimizer, loss: Tensor) -> float:
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    return float(loss.item())


def train(
    model: nn.Module,
    loss: Callable[[Tensor, Tensor], Tensor],
    batches: Batches,
    *,
    compiled: bool,
    decay: float = 0,
    bfloat16: bool = False,
) -> Epoch:
    optimizer = adam(channels_last(model).parameters(), decay=decay)

    def forward(x: Tensor, y: Tensor) -> Tensor:
        with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
            return loss(model(x), y)

    work = in_form(forward, compiled)
    return lambda: fmean(step(optimizer, work(*map(channels_first, batch))) for batch in batches())


def predict(model: nn.Module, images: Iterator[Tensor], *, compiled: bool) -> Epoch:
    torch.set_grad_enabled(False)
    work = in_form(channels_last(folded(model)), compiled, freezing=True)

    def image() -> None:
        work(next(images))

    return image

"""What the PyTorch peer's models are made of, with Keras's initial weights."""

from collections.abc import Callable
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

# On AMD, MKL does without AVX-512, and its float32 products are half as fast as oneDNN's. With AVX2 alone MKL wins.
ONEDNN_PRODUCTS = torch.backends.cpu.get_cpu_capability() == "AVX512"


def init[M: (nn.Linear, nn.Conv2d, nn.Conv3d, nn.ConvTranspose2d, nn.ConvTranspose3d)](
    layer: M, fill: Callable[[Tensor], Tensor] = nn.init.xavier_uniform_
) -> M:
    fill(layer.weight)
    if layer.bias is not None:
        nn.init.zeros_(layer.bias)
    return layer


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """F.linear as a 1x1 convolution, so that oneDNN does it, where that is the faster."""
    if not ONEDNN_PRODUCTS or torch.is_autocast_enabled("cpu"):  # bfloat16 products go to oneDNN anyway
        return F.linear(x, weight, bias)
    image = x.reshape(len(x) if x.ndim > 2 else 1, -1, 1, x.shape[-1]).permute(0, 3, 1, 2)
    return F.conv2d(image, weight[..., None, None], bias).permute(0, 2, 3, 1).reshape(*x.shape[:-1], -1)


class Linear(nn.Linear):
    """For layers large enough to gain by `linear`."""

    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias)


def table(rows: int, width: int) -> nn.Parameter:
    return nn.Parameter(torch.empty(rows, width).uniform_(-0.05, 0.05))


def dense(*units: int) -> nn.Sequential:
    layers = [part for a, b in pairwise(units) for part in (init(nn.Linear(a, b)), nn.ReLU(True))]
    return nn.Sequential(nn.Flatten(), *layers[:-1])


def conv_pool(a: int, b: int, kernel: int = 3, padding: int = 0) -> nn.Module:
    """Pooling before ReLU gives the same numbers for a quarter of the ReLU's work."""
    return nn.Sequential(init(nn.Conv2d(a, b, kernel, padding=padding)), nn.MaxPool2d(2), nn.ReLU(True))


class Residual(nn.Module):
    def __init__(self, *body: nn.Module, shortcut: nn.Module | None = None) -> None:
        super().__init__()
        self.body, self.shortcut = nn.Sequential(*body), shortcut or nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return self.body(x).add_(self.shortcut(x))


class ConvNorm(nn.Sequential):
    def __init__(self, a: int, b: int, kernel: int, stride: int = 1, groups: int = 1) -> None:
        conv = nn.Conv2d(a, b, kernel, stride, kernel // 2, groups=groups, bias=False)
        super().__init__(init(conv, nn.init.kaiming_normal_), nn.BatchNorm2d(b, 1e-3, 0.01))


def folded(model: nn.Module) -> nn.Module:
    """Readies a model to predict, with each batch norm folded into its convolution."""
    for layer in list(model.eval().modules()):
        if isinstance(layer, ConvNorm):
            layer[0] = fuse_conv_bn_eval(layer[0], layer.pop(1))
    return model.requires_grad_(False)


def pooled_head(width: int, classes: int) -> list[nn.Module]:
    return [nn.AdaptiveAvgPool2d(1), nn.Flatten(), init(nn.Linear(width, classes))]


class SqueezeExcite(nn.Module):
    def __init__(self, width: int, narrow: int) -> None:
        super().__init__()
        self.squeeze, self.excite = init(nn.Linear(width, narrow)), init(nn.Linear(narrow, width))

    def forward(self, x: Tensor) -> Tensor:
        return x * self.excite(F.silu(self.squeeze(x.mean((2, 3))))).sigmoid()[..., None, None]


class PerPixel(nn.Sequential):
    """Applies layers that expect the channels last. In that memory format it copies nothing."""

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.movedim(1, -1)).movedim(-1, 1)


class Attention(nn.Module):
    def __init__(self, width: int, heads: int, causal: bool) -> None:
        super().__init__()
        self.heads, self.causal = heads, causal
        self.qkv, self.output = init(Linear(width, 3 * width)), init(Linear(width, width))
        for part in self.qkv.weight.data.chunk(3):  # three layers in one product
            nn.init.xavier_uniform_(part)

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = (part.transpose(1, 2) for part in self.qkv(x).unflatten(2, (3, self.heads, -1)).unbind(2))
        return self.output(F.scaled_dot_product_attention(q, k, v, is_causal=self.causal).transpose(1, 2).flatten(2))


class Transformer(nn.Module):
    def __init__(self, width: int, depth: int, heads: int, causal: bool) -> None:
        super().__init__()
        self.branches, self.norm = nn.ModuleList(), nn.LayerNorm(width)
        for _ in range(depth):
            up, down = init(Linear(width, 4 * width)), init(Linear(4 * width, width))
            self.branches.append(nn.Sequential(nn.LayerNorm(width), Attention(width, heads, causal)))
            self.branches.append(nn.Sequential(nn.LayerNorm(width), up, nn.GELU(), down))

    def forward(self, x: Tensor) -> Tensor:
        for branch in self.branches:
            x = x + branch(x)
        return self.norm(x)

"""Trains the net of resnet.yaml, unet.yaml, cnn.yaml or gpt.yaml in PyTorch, as a careful user would.

The data stays on the card, which favours PyTorch: pipe uploads every batch.
"""

import argparse
import json
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

EPOCHS = 4


def cnn() -> nn.Module:
    return nn.Sequential(
        *convolution(1, 32),
        nn.MaxPool2d(2),
        *convolution(32, 64),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Linear(64 * 5 * 5, 128),
        nn.ReLU(inplace=True),
        nn.Linear(128, 10),
    )


def convolution(channels: int, filters: int) -> list[nn.Module]:
    return [nn.Conv2d(channels, filters, 3), nn.ReLU(inplace=True)]


def level(channels: int, filters: int) -> nn.Module:
    return nn.Sequential(*convolution(channels, filters), *convolution(filters, filters))


class UNet(nn.Module):
    def __init__(self, filters: list[int]) -> None:
        super().__init__()
        upwards = list(pairwise(reversed(filters)))
        self.encoders = nn.ModuleList(level(a, b) for a, b in pairwise([1, *filters]))
        self.enlargers = nn.ModuleList(nn.ConvTranspose2d(a, b, 2, stride=2) for a, b in upwards)
        self.decoders = nn.ModuleList(level(2 * b, b) for _, b in upwards)
        self.head = nn.Conv2d(filters[0], 2, 1)

    def forward(self, x: Tensor) -> Tensor:
        skips: list[Tensor] = []
        for encoder in self.encoders:
            skips.append(encoder(nn.functional.max_pool2d(skips[-1], 2) if skips else x))
        x = skips.pop()
        for enlarger, decoder in zip(self.enlargers, self.decoders, strict=True):
            x, skip = enlarger(x).relu_(), skips.pop()
            start = (skip.shape[-1] - x.shape[-1]) // 2
            middle = slice(start, start + x.shape[-1])
            x = decoder(torch.cat([x, skip[:, :, middle, middle]], dim=1))
        return self.head(x)


def conv_norm(channels: int, filters: int, kernel: int, stride: int) -> list[nn.Module]:
    return [nn.Conv2d(channels, filters, kernel, stride, kernel // 2, bias=False), nn.BatchNorm2d(filters)]


class Residual(nn.Module):
    def __init__(self, channels: int, filters: int, stride: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(
            *conv_norm(channels, filters, 3, stride), nn.ReLU(inplace=True), *conv_norm(filters, filters, 3, 1)
        )
        self.shortcut = nn.Sequential(*conv_norm(channels, filters, 1, stride)) if stride > 1 else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return self.branch(x).add_(self.shortcut(x)).relu_()


def resnet(widths: list[int], classes: int) -> nn.Module:
    layers = [*conv_norm(3, widths[0], 7, 2), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1)]
    for i, (channels, filters) in enumerate(pairwise([widths[0], *widths])):
        layers += [Residual(channels, filters, 2 if i else 1), Residual(filters, filters, 1)]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(widths[-1], classes))


class Block(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.qkv = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.output = nn.Linear(width, width)
        up, down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)
        self.mlp = nn.Sequential(nn.LayerNorm(width), up, nn.GELU(), down)

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = (part.transpose(1, 2) for part in self.qkv(x).unflatten(2, (3, self.heads, -1)).unbind(2))
        attended = nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.output(attended.transpose(1, 2).flatten(2))
        return x + self.mlp(x)


class GPT(nn.Module):
    """Gives logits as [batch · context, vocabulary], which cross entropy reads without a copy."""

    def __init__(self, vocabulary: int, context: int, width: int, depth: int, heads: int) -> None:
        super().__init__()
        self.tokens = nn.Parameter(0.02 * torch.randn(vocabulary, width))
        self.positions = nn.Parameter(0.02 * torch.randn(context, width))
        self.blocks = nn.Sequential(*(Block(width, heads) for _ in range(depth)), nn.LayerNorm(width))

    def forward(self, x: Tensor) -> Tensor:
        x = self.blocks(nn.functional.embedding(x, self.tokens) + self.positions)
        return nn.functional.linear(x.flatten(0, 1), self.tokens)


def images(count: int, size: int, channels: int) -> Tensor:
    """Their channels are last in memory."""
    return torch.rand(count, size, size, channels).permute(0, 3, 1, 2)


def workload(net: str, v: dict[str, Any]) -> tuple[nn.Module, Tensor, Tensor]:
    """Gives the model, the inputs and the labels."""
    n = v["samples"]
    if net == "resnet":
        model = resnet([v[f"width{i}"] for i in range(1, 5)], v["classes"])
        return model, images(n, v["size"], 3), torch.randint(v["classes"], (n,))
    if net == "unet":
        return UNet(v["filters"]), images(n, v["size"], 1), torch.randint(2, (n, v["mask"], v["mask"]))
    if net == "gpt":
        tokens, following = torch.randint(v["vocabulary"], (2, n, v["context"]))
        return GPT(v["vocabulary"], v["context"], v["width"], v["depth"], v["heads"]), tokens, following
    return cnn(), images(n, 28, 1), torch.randint(10, (n,))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("net", choices=["resnet", "unet", "cnn", "gpt"])
    parser.add_argument("precision", choices=["tf32", "bfloat16"])
    parser.add_argument("variables", type=json.loads, help="the spec's vars, as JSON")
    parser.add_argument("metrics", type=Path, help="gains a line when each epoch has finished on the device")
    parser.add_argument("--compile", action="store_true")
    options = parser.parse_args()
    v, on_card = options.variables, torch.cuda.is_available()
    device = torch.device("cuda" if on_card else "cpu")
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = True

    model, inputs, labels = workload(options.net, v)
    batches = list(zip(inputs.to(device).split(v["batch"]), labels.to(device).split(v["batch"]), strict=True))
    model.to(device, memory_format=torch.channels_last)
    rule = torch.optim.AdamW if options.net in ("resnet", "gpt") else torch.optim.Adam
    optimizer = rule(model.parameters(), lr=1e-4, fused=on_card)
    print(f"PyTorch {torch.__version__} on {device}, {sum(p.numel() for p in model.parameters())} parameters")

    def loss_of(x: Tensor, y: Tensor) -> Tensor:
        with torch.autocast(device.type, torch.bfloat16, enabled=options.precision == "bfloat16"):
            return nn.functional.cross_entropy(model(x), y.flatten() if options.net == "gpt" else y)

    # The small net is bound by launches, which that mode replays as a CUDA graph.
    mode = "reduce-overhead" if options.net == "cnn" else "default"
    forward = torch.compile(loss_of, mode=mode) if options.compile else loss_of
    for _ in range(EPOCHS):
        for x, y in batches * v["rounds"]:
            optimizer.zero_grad()
            loss = forward(x, y)
            loss.backward()
            optimizer.step()
        line = json.dumps({"loss": loss.item()})
        with options.metrics.open("a") as file:
            print(line, file=file)


if __name__ == "__main__":
    main()

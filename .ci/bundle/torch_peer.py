"""Trains the net of cnn.yaml or unet.yaml in eager PyTorch, as a careful user would.

    torch_peer.py cnn|unet PRECISION VARS METRICS_FILE

VARS is the spec's vars as JSON. A line is added to the file when each epoch has finished on the device.
"""

import json
import sys
from itertools import pairwise
from pathlib import Path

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


def main(name: str, precision: str, variables: str, metrics: str) -> None:
    v = json.loads(variables)
    on_card = torch.cuda.is_available()
    device = torch.device("cuda" if on_card else "cpu")
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = precision == "tf32"

    if name == "cnn":
        model, size, labels = cnn(), 28, torch.randint(10, (v["samples"],))
    else:
        model, size, labels = UNet(v["filters"]), v["size"], torch.randint(2, (v["samples"], v["mask"], v["mask"]))
    images = torch.rand(v["samples"], size, size, 1)
    if on_card:
        images, labels = images.pin_memory(), labels.pin_memory()
    batches = list(zip(images.permute(0, 3, 1, 2).split(v["batch"]), labels.split(v["batch"]), strict=True))
    model.to(device, memory_format=torch.channels_last)
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-4, fused=on_card)
    print(f"PyTorch {torch.__version__} on {device}, {sum(p.numel() for p in model.parameters())} parameters")

    for _ in range(EPOCHS):
        for x, y in batches * v["rounds"]:
            loss = nn.functional.cross_entropy(model(x.to(device, non_blocking=True)), y.to(device, non_blocking=True))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        line = json.dumps({"loss": loss.item()})
        with Path(metrics).open("a") as file:
            print(line, file=file)


if __name__ == "__main__":
    main(*sys.argv[1:])

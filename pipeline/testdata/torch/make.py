"""Saves a PyTorch model's state dict here, with an input and the model's output for it."""

from pathlib import Path

import numpy as np
import torch
from torch import nn


class Net(nn.Module):  # type: ignore[misc, unused-ignore]
    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Sequential(
            nn.Conv2d(3, 4, (3, 2), stride=2, padding=1),
            nn.BatchNorm2d(4),
            nn.Conv2d(4, 8, 3, padding=1, groups=4),
            nn.ConvTranspose2d(8, 4, 2, stride=2),
        )
        self.mixer = nn.MultiheadAttention(4, 2, batch_first=True)
        self.norm = nn.BatchNorm1d(148)
        self.fc = nn.Linear(148, 5)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        maps = self.features(x)
        tokens = maps.flatten(2).transpose(1, 2)
        mixed = self.mixer(tokens, tokens, tokens)[0][:, 0]
        return self.fc(self.norm(torch.cat([mixed, maps.flatten(1)], 1)))  # type: ignore[no-any-return, unused-ignore]


def main() -> None:
    torch.manual_seed(0)
    here, net, x = Path(__file__).parent, Net(), torch.randn(4, 3, 5, 4)
    with torch.no_grad():
        for parameter in net.parameters():
            parameter.normal_(0, 0.4)
        net(x)  # Moves the batch norms' averages.
        y = net.eval()(x)
    torch.save({"epoch": 3, "state_dict": nn.DataParallel(net).state_dict()}, here / "net.pt")
    np.save(here / "x.npy", x.permute(0, 2, 3, 1).contiguous().numpy())
    np.save(here / "y.npy", y.numpy())


main()

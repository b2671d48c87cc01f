"""Writes references.npz: what torchvision, timm and transformers make of small pictures, at fixed draws.

Run it in this folder, with those three and Pillow installed. Every array has its channels last.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import timm.data
import torch
import torchvision.transforms.v2.functional as F
from PIL import Image
from torch import Tensor
from torchvision.transforms import v2
from transformers import AutoImageProcessor

Cases = Iterator[tuple[str, Tensor]]

MOVES = ("Identity", "ShearX", "ShearY", "TranslateX", "TranslateY", "Rotate")


def picture(height: int, width: int) -> Tensor:
    """Waves under noise, which use only a part of each channel's range, with a few pixels of grey."""
    noise = torch.rand(3, height, width, generator=torch.Generator().manual_seed(height))
    y, x = torch.meshgrid(torch.arange(height), torch.arange(width), indexing="ij")
    waves = torch.stack([torch.sin(x / 3), torch.cos(y / 4), torch.sin((x + y) / 5)])
    values = (90 + 70 * waves + 85 * noise).to(torch.uint8)
    values[:, 0, :4] = values[0, 0, :4]
    return values


def rand_augment(kinds: dict[str, Tensor]) -> Cases:
    op = v2.RandAugment()
    for name, (magnitudes, signed) in op._AUGMENTATION_SPACE.items():
        for kind, x in kinds.items():
            if name in MOVES and kind != "rgb":
                continue
            bins = magnitudes(31, *x.shape[1:])
            for magnitude in (9, -23) if kind == "rgb" else (14,):
                amount = 0.0 if bins is None else float(bins[abs(magnitude)]) * (-1 if signed and magnitude < 0 else 1)
                y = op._apply_image_or_video_transform(x, name, amount, op.interpolation, op._fill)
                yield f"rand_augment {kind} {name} {magnitude}", y


def colours(kinds: dict[str, Tensor]) -> Cases:
    for kind, x in kinds.items():
        y = F.adjust_brightness(
            F.adjust_saturation(F.adjust_contrast(F.adjust_hue(x, 0.13), 1.31), 0.63),
            1.17,
        )
        yield f"jitter {kind}", y
        yield f"hue {kind}", F.adjust_hue(x, -0.42)
        yield f"blur {kind}", F.gaussian_blur(x, [9, 9], [1.3, 1.3])
    yield "gamma", F.adjust_gamma(kinds["float"], 0.7)


def bicubic(x: Tensor) -> Cases:
    for height, width in (7, 9), (25, 14):
        planes = [Image.fromarray(plane.numpy()).resize((width, height), Image.Resampling.BICUBIC) for plane in x]
        yield f"bicubic {height} {width}", torch.from_numpy(np.stack([np.asarray(plane) for plane in planes]))


def preprocess(photos: dict[str, Tensor]) -> Cases:
    for model in sorted(Path("models").iterdir()):
        config: dict[str, Any] = json.loads((model / "config.json").read_text())
        for kind, x in photos.items():
            photo = F.to_pil_image(x).convert("RGB")
            if "pretrained_cfg" in config:
                y = timm.data.create_transform(
                    **timm.data.resolve_data_config(pretrained_cfg=config["pretrained_cfg"])
                )(photo)
            else:
                y = AutoImageProcessor.from_pretrained(model, backend="pil")(photo, return_tensors="pt").pixel_values[0]
            yield f"preprocess {model.name} {kind}", y


def main() -> None:
    rgb = picture(19, 22)
    kinds = {"rgb": rgb, "grey": rgb[:1], "float": rgb / 255}
    photos = {
        "wide": (picture(23, 41) > 128).to(torch.uint8) * 255,
        "tall": picture(37, 26),
        "tiny": picture(5, 7)[:1],
    }
    cases = [
        *kinds.items(),
        *photos.items(),
        *rand_augment(kinds),
        *colours(kinds),
        *bicubic(rgb / 255),
        *preprocess(photos),
    ]
    np.savez_compressed(
        "references.npz",
        allow_pickle=False,
        **{name: np.ascontiguousarray(x.permute(1, 2, 0).numpy()) for name, x in cases},
    )


if __name__ == "__main__":
    main()

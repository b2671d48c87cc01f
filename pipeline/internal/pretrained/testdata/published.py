"""Holds pipe to timm and transformers on real published models, from the raw photo or text to the output.

    python published.py PIPE OWNER/NAME... [--photo FILE]...

Hugging Face's own client downloads each model. The script prints a table, and fails if an output is off by more than 1e-3.
"""

import argparse
import csv
import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
import transformers
from huggingface_hub import hf_hub_download
from PIL import Image

TOLERANCE = 1e-3
LENGTH = 48
PROMPT = "The best way to learn a language is"
TEXTS = [
    "The quick brown fox jumps over the lazy dog.",
    "Café owners in Zürich don't close before 22:00, do they?",
    "short",
    "  Two spaces,\ta tab, and 東京 🙂; then a sentence that is a good deal longer than the others.",
]

# An output of the layer, and what the reference gives for it.
Outputs = Iterator[tuple[str, torch.Tensor]]


def draw_photos(folder: Path) -> None:
    """Writes a wide, a tall and a small picture, each with detail at several scales."""
    random = np.random.default_rng(0)
    for i, size in enumerate([(500, 375), (333, 481), (160, 120)]):
        layers = [Image.fromarray(random.integers(0, 256, (n, n, 3), np.uint8)).resize(size) for n in (4, 4, 16, 90)]
        Image.fromarray(np.mean([np.asarray(layer) for layer in layers], 0).astype(np.uint8)).save(
            folder / f"{i}.jpg", quality=90
        )


def image_outputs(model: str, config: dict[str, Any], photos: list[Any]) -> Outputs:
    if "architecture" in config:
        net = timm.create_model(f"hf-hub:{model}", pretrained=True).eval()
        transform = timm.data.create_transform(**timm.data.resolve_model_data_config(net))
        batch = torch.stack([transform(photo) for photo in photos])
        yield "features", net.forward_features(batch).permute(0, 2, 3, 1)
        yield "logits", net(batch)
        return
    inputs = transformers.AutoImageProcessor.from_pretrained(model, backend="pil")(photos, return_tensors="pt")
    features = transformers.AutoModel.from_pretrained(model)(**inputs).last_hidden_state
    yield "features", features.permute(0, 2, 3, 1) if features.ndim == 4 else features
    if (head := config["architectures"][0]).endswith("Classification"):
        yield "logits", getattr(transformers, head).from_pretrained(model)(**inputs).logits


def text_outputs(model: str, config: dict[str, Any]) -> Outputs:
    """Each text goes through by itself, so the reference has no padding. Its outputs are then padded with NaN."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    for output, kind in [("features", "AutoModel"), ("logits", config["architectures"][0])]:
        net = getattr(transformers, kind).from_pretrained(model, dtype=torch.float32)
        rows = [net(tokenizer(text, return_tensors="pt").input_ids)[0][0] for text in TEXTS]
        yield (
            output,
            torch.stack([torch.nn.functional.pad(row, (0, 0, 0, LENGTH - len(row)), value=torch.nan) for row in rows]),
        )


def predict(pipe: str, work: Path, data: dict[str, Any], layer: dict[str, str]) -> torch.Tensor:
    spec = {"data": {"predict": data}, "model": {"layers": [{"pretrained": layer}]}, "predict": {"save": "output.npy"}}
    (work / "spec.yaml").write_text(json.dumps(spec))
    shutil.rmtree(work / "run", ignore_errors=True)
    subprocess.run(
        [pipe, "run", work / "spec.yaml", "--out", work / "run", "--device", "cpu", "--log-level", "warn"],
        check=True,
        stdout=subprocess.PIPE,
    )
    return torch.from_numpy(np.load(work / "run" / "output.npy"))


def continues_alike(pipe: str, run: Path, name: str) -> bool:
    """Compares the likeliest text, token by token."""
    prompt = transformers.AutoTokenizer.from_pretrained(name)(PROMPT, return_tensors="pt")
    net = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    want = net.generate(**prompt, do_sample=False, max_new_tokens=50)[0, prompt.input_ids.shape[1] :].tolist()
    command = [pipe, "generate", str(run), "--prompt", PROMPT, "--tokens", "50", "--temperature", "0", "--json"]
    got = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)["tokens"]
    print(f"| {name} | greedy text | {len(want)} tokens | {'the same' if got == want else 'differs'} |", flush=True)
    return bool(got == want)


def compare(pipe: str, work: Path, name: str) -> bool:
    config = json.loads(Path(hf_hub_download(name, "config.json")).read_text())
    model = Path(
        hf_hub_download(name, "model.safetensors")
    ).parent  # Loading the references puts the other files there.
    data: dict[str, Any]
    if "vocab_size" in config:
        field = {"columns": "text", "tokenizer": str(model)}
        batch = {"size": 4, "pad": {"x": config.get("pad_token_id") or 0}, "lengths": [LENGTH]}
        data = {"source": {"csv": {"path": "texts.csv", "fields": {"x": field}}}, "stages": [{"batch": batch}]}
        outputs = text_outputs(name, config)
    else:
        data = {
            "source": {"images": {"image": "photos"}},
            "stages": [{"map": [{"preprocess": str(model)}]}, {"batch": 4}],
        }
        outputs = image_outputs(
            name, config, [Image.open(path).convert("RGB") for path in sorted((work / "photos").iterdir())]
        )
    agrees = True
    for output, want in outputs:
        got, known = predict(pipe, work, data, {"from": str(model), "output": output}), ~want.isnan()
        error = float((got - want)[known].abs().max()) if got.shape == want.shape else torch.inf
        print(f"| {name} | {output} | {want[known].abs().max():.3g} | {error:.1e} |", flush=True)
        agrees &= error <= TOLERANCE
    if config.get("model_type") in ("gpt2", "llama"):
        agrees &= continues_alike(pipe, work / "run", name)
    return agrees


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pipe")
    parser.add_argument("names", nargs="+")
    parser.add_argument("--photo", action="append", default=[], help="a colour photo to add to the drawn ones")
    args = parser.parse_args()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    with tempfile.TemporaryDirectory() as scratch, torch.no_grad():
        work = Path(scratch)
        (work / "photos").mkdir()
        draw_photos(work / "photos")
        for photo in args.photo:
            shutil.copy(photo, work / "photos")
        with open(work / "texts.csv", "w", newline="", encoding="utf-8") as table:
            csv.writer(table, quoting=csv.QUOTE_ALL).writerows([["text"], *([text] for text in TEXTS)])
        print("| model | output | largest value | largest difference |\n|---|---|--:|--:|")
        differing = [name for name in args.names if not compare(args.pipe, work, name)]
    if differing:
        sys.exit(f"differ by more than {TOLERANCE}: {', '.join(differing)}")


if __name__ == "__main__":
    main()

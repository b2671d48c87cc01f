"""Writes models.jsonl: tiny models of each family, and what timm and transformers compute with them.

It also writes one of them with torch.save, as gpt2.bin.
Otherwise the weights and the inputs are not stored. They follow from their names, by the formula that the Go tests use too.
"""

import json
import math
import tempfile
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import timm
import torch
import transformers
from safetensors.torch import load_file, save_file

Settings = dict[str, Any]

RATE = 0.1
TOKENS = [[3, 1, 4, 0, 5, 9], [2, 6, 5, 3, 0, 0], [1, 1, 7, 8, 2, 3]]
PRESENT = [[1, 1, 1, 1, 1, 1], [1, 1, 1, 1, 0, 0], [0, 0, 1, 1, 1, 1]]


def values(name: str, shape: Sequence[int]) -> torch.Tensor:
    i = torch.arange(math.prod(shape), dtype=torch.float64)
    x = torch.sin(zlib.crc32(name.encode()) % 1000 + i * i * 0.37)
    if name.endswith("running_var") or (len(shape) == 1 and name.endswith("weight")):
        x = 1 + x / 2
    elif name.endswith("weight"):
        x = x * 1.5 / math.sqrt(math.prod(shape[1:]))
    return x.float().reshape(shape)


def filled(tensors: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    return {name: values(name, t.shape) for name, t in tensors.items() if t.is_floating_point()}


def before_and_after(model: Any, run: Callable[[], torch.Tensor]) -> Settings:
    """Gives the outputs at the start, and after one step of SGD."""

    def outputs() -> list[float]:
        model.eval()
        return [round(x, 5) for x in run().flatten().tolist()]

    before = outputs()
    model.train()
    torch.tanh(run() + 0.3).mean().backward()
    torch.optim.SGD(model.parameters(), RATE).step()
    return {"before": before, "after": outputs()}


def from_timm(architecture: str, output: str, **args: Any) -> Settings:
    args = {"layers": [1, 2, 1, 1], "channels": [4, 4, 6, 8], **args}
    model = timm.create_model(architecture, num_classes=2, **args)
    tensors = filled(model.state_dict())
    model.load_state_dict(tensors, strict=False)
    image = [70, 50, args.get("in_chans", 3)]
    x = values("x", [3, *image]).permute(0, 3, 1, 2)

    def run() -> torch.Tensor:
        y: torch.Tensor = model.forward_head(model.forward_features(x), output == "pooled")
        return y

    return {
        "name": architecture,
        "config": {"architecture": architecture, "model_args": args},
        "shapes": {name: list(t.shape) for name, t in tensors.items()},
        "output": output,
        "image": image,
        **before_and_after(model, run),
    }


def from_transformers(architecture: str, output: str, image: list[int] | None = None, **settings: Any) -> Settings:
    kind = getattr(transformers, architecture)
    with tempfile.TemporaryDirectory() as folder:
        kind(kind.config_class(**settings)).save_pretrained(folder)
        tensors = filled(load_file(f"{folder}/model.safetensors"))
        save_file(tensors, f"{folder}/model.safetensors", {"format": "pt"})
        model = kind.from_pretrained(folder, attn_implementation="eager")
        config = json.loads(Path(folder, "config.json").read_text())
    present = torch.tensor(PRESENT)

    def run() -> torch.Tensor:
        if image:
            result = model(values("x", [3, *image]).permute(0, 3, 1, 2))
        else:
            result = model(torch.tensor(TOKENS), attention_mask=present)
        y: torch.Tensor
        if "start_logits" in result:
            y = torch.stack([result.start_logits, result.end_logits], -1)
        elif output == "logits":
            y = result.get("logits", result.get("prediction_logits"))
        else:
            y = result.last_hidden_state
        if output == "pooled":
            last = (present * torch.arange(6)).argmax(1)
            return y[:, 0] if image else y[torch.arange(3), last]
        if image:
            return y.permute(0, 2, 3, 1) if y.ndim == 4 else y
        return y * present[..., None] if y.ndim == 3 else y

    return {
        "name": architecture,
        "config": config,
        "shapes": {name: list(t.shape) for name, t in tensors.items()},
        "output": output,
        "image": image,
        **before_and_after(model, run),
    }


def cases() -> list[Settings]:
    sizes: dict[str, Any] = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
    quiet: dict[str, Any] = {**sizes, "hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}
    text: dict[str, Any] = {"vocab_size": 10, "max_position_embeddings": 8, "intermediate_size": 6}
    bert: dict[str, Any] = {**quiet, **text}
    distil: dict[str, Any] = {**sizes, "vocab_size": 10, "hidden_dim": 6, "dropout": 0, "attention_dropout": 0}
    gpt2: dict[str, Any] = {**sizes, "vocab_size": 10, "n_positions": 8, "bos_token_id": 1, "eos_token_id": 1}
    gpt2 |= {"resid_pdrop": 0, "embd_pdrop": 0, "attn_pdrop": 0}
    llama: dict[str, Any] = {**sizes, **text, "num_key_value_heads": 1}
    linear: dict[str, Any] = {"rope_type": "linear", "rope_theta": 30.0, "factor": 3.0}
    llama3: dict[str, Any] = {"rope_type": "llama3", "rope_theta": 20.0, "factor": 4.0}
    llama3 |= {"low_freq_factor": 0.3, "high_freq_factor": 0.7, "original_max_position_embeddings": 7}
    vision: dict[str, Any] = {**quiet, "patch_size": 4, "image_size": 12}
    resnet: dict[str, Any] = {"embedding_size": 4, "hidden_sizes": [8, 12], "depths": [1, 2]}
    build = from_transformers
    return [
        from_timm("resnet18", "logits", in_chans=1),
        from_timm("seresnext26t_32x4d", "pooled", cardinality=2, base_width=64, stem_width=4),
        build("ResNetForImageClassification", "logits", [20, 18, 3], **resnet, downsample_in_bottleneck=True),
        build("ResNetModel", "features", [20, 18, 3], **resnet, layer_type="basic", downsample_in_first_stage=True),
        build(
            "ViTModel",
            "pooled",
            [8, 12, 3],
            **quiet,
            intermediate_size=6,
            patch_size=[2, 4],
            image_size=[8, 12],
            qkv_bias=False,
        ),
        build("Dinov2ForImageClassification", "logits", [9, 20, 3], **vision, use_swiglu_ffn=True),
        build("BertForPreTraining", "logits", **bert, hidden_act="gelu_new"),
        build("BertForMaskedLM", "logits", **bert, tie_word_embeddings=False),
        build("BertForSequenceClassification", "logits", **bert | {"num_hidden_layers": 2}),
        build("BertForNextSentencePrediction", "logits", **bert),
        build("BertForTokenClassification", "logits", **bert),
        build("BertForQuestionAnswering", "logits", **bert),
        build("RobertaForMaskedLM", "logits", **bert, hidden_act="relu"),
        build("RobertaForTokenClassification", "logits", **bert),
        build("DistilBertForMaskedLM", "logits", **distil),
        build("DistilBertForQuestionAnswering", "logits", **distil, qa_dropout=0),
        build("GPT2LMHeadModel", "logits", **gpt2, tie_word_embeddings=False, n_inner=6),
        build("GPT2ForSequenceClassification", "logits", **gpt2, pad_token_id=0),
        build(
            "LlamaModel", "pooled", **llama, rope_parameters=linear, attention_bias=True, mlp_bias=True, pad_token_id=3
        ),
        build("LlamaForCausalLM", "logits", **llama, rope_parameters=llama3, tie_word_embeddings=True),
    ]


if __name__ == "__main__":
    here, models = Path(__file__).parent, cases()
    lines = (json.dumps(model, separators=(",", ":")) + "\n" for model in models)
    (here / "models.jsonl").write_text("".join(lines))
    shapes = next(m["shapes"] for m in models if m["name"] == "GPT2LMHeadModel")
    torch.save({name: values(name, shapes[name]) for name in shapes}, here / "gpt2.bin")

"""Puts the files that pipe reads of each model into Hugging Face's cache: python download.py OWNER/NAME..."""

import contextlib
import sys

from huggingface_hub import hf_hub_download
from huggingface_hub.errors import EntryNotFoundError

for name in sys.argv[1:]:
    for required in ("config.json", "model.safetensors"):
        hf_hub_download(name, required)
    for optional in ("preprocessor_config.json", "tokenizer.json", "tokenizer_config.json"):
        with contextlib.suppress(EntryNotFoundError):
            hf_hub_download(name, optional)

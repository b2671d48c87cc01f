"""Records what Hugging Face's tokenizers makes of varied strings, for TestAgreesWithTokenizers.

python testdata/agree.py testdata 60                        small tokenizers, which have every setting between them
python testdata/agree.py FOLDER 10000 OWNER/NAME...         published ones as well
PIPE_TOKENIZER_CASES=FOLDER go test -v -run Agrees
"""

import gzip
import json
import random
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, trainers
from tokenizers import normalizers as norm
from tokenizers import pre_tokenizers as pre
from tokenizers import processors as post

MAX_LENGTH = 12

TEXT = """the of and to in is that it was for The Of IT unaffable tokenization internationalization e-mail U.S.A.
don't I'm we'll THEY'RE it's I'D 'tis o'clock 'ſ x_y https://example.org/a?b=c 0 7 42 2024 3.14159 1,000,000 ½ ² Ⅷ ٣٤ １２
café CAFÉ naïve Ångström İstanbul ıI STRAẞE straße ΟΔΥΣΣΕΥΣ ǅ ﬁne Việt привет ЁЖ שָׁלוֹם مَرْحَبًا नमस्ते สวัสดี 한국어
日本語 がぎぐ ｶﾞ 中文字 𠀀 㐀 豈 😀 👩‍👩‍👧 👍🏽 🇫🇷 ❤️ ∑ € © ™ ## ##ing Ġ ▁ ▁the <0x41> ... !? -- “ ” — ¿ 。 、 $ ^ `"""
WORDS = TEXT.split()
ODD = [
    "e\u0301",
    "a\u0323\u0301",
    "a\u0301\u0323",
    "\u0301",
    "\u1112\u1161\u11ab",
    "\u212b",
    "\ufffd",
    "\ufeff",
    "\U000e0001",
]
CONTROLS = list("\x00\x01\x08\x1b\x1c\x7f\x80\xad\u200b\u200d\u202e\ue000")
SPACES = (
    [" "] * 24
    + [""] * 8
    + ["  ", "   ", " \n", "\n\n", "\r\n", "\n ", *"\n\t\r\x0b\x0c\x85\xa0\u1680\u2003\u2028\u3000"]
)


def piece(rng: random.Random, added: list[str]) -> str:
    """Draws a word, or something that is hardly one."""
    kind = rng.random()
    if kind < 0.68:
        return rng.choice(WORDS)
    if kind < 0.78:
        return rng.choice(ODD + CONTROLS)
    if kind < 0.86:
        token = rng.choice(added)
        return rng.choice([token, token, token, token.lower(), token[:-1]])
    if kind < 0.87:
        return (rng.choice(WORDS) * 300)[: rng.choice([99, 100, 101, 300])]
    points = (rng.randrange(rng.choice([0x80, 0x800, 0x10000, 0x20000, 0x110000])) for _ in range(rng.randint(1, 4)))
    return "".join(chr(c) for c in points if not 0xD800 <= c < 0xE000)


def strings(count: int, added: list[str], seed: int) -> Iterator[str]:
    """Draws texts of up to 16 pieces."""
    rng = random.Random(seed)
    for _ in range(count):
        parts = [part for _ in range(rng.randint(0, 16)) for part in (rng.choice(SPACES), piece(rng, added))]
        yield "".join(parts[rng.randint(0, 1) :]) + rng.choice(["", rng.choice(SPACES)])


def small(model: Any, trainer: Any, **parts: Any) -> Tokenizer:
    """Trains a tokenizer on text that is not split, so that its tokens cross the borders of words and a wrong one shows."""
    tokenizer = Tokenizer(model)
    if "normalizer" in parts:
        tokenizer.normalizer = parts["normalizer"]
    tokenizer.pre_tokenizer = parts.pop("trained_with", pre.WhitespaceSplit())
    tokenizer.train_from_iterator(strings(400, ["<s>"], seed=0), trainer)
    tokenizer.pre_tokenizer = None
    for name, part in parts.items():
        setattr(tokenizer, name, part)
    tokenizer.add_special_tokens([AddedToken("<mask>", lstrip=True), AddedToken("<|end|>", rstrip=True)])
    tokenizer.add_tokens(
        [AddedToken("Café", normalized=True), AddedToken("it", single_word=True), "<mask>ed", "and to"]
    )
    return tokenizer


SPECIALS = ["[UNK]", "<s>", "</s>"]
LLAMA3 = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"


def word_piece(**parts: Any) -> Tokenizer:
    """Makes a tokenizer of BERT's kind."""
    trainer = trainers.WordPieceTrainer(
        vocab_size=600, limit_alphabet=150, special_tokens=SPECIALS, show_progress=False
    )
    return small(models.WordPiece(), trainer, **parts)


def byte_level(model: Any, alphabet: bool = True, **parts: Any) -> Tokenizer:
    """Makes a tokenizer of GPT-2's kind."""
    letters = {"initial_alphabet": pre.ByteLevel.alphabet()} if alphabet else {"limit_alphabet": 120}
    trainer = trainers.BpeTrainer(vocab_size=600, special_tokens=SPECIALS, show_progress=False, **letters)
    whole = pre.ByteLevel(add_prefix_space=False, use_regex=False)
    return small(model, trainer, trained_with=whole, decoder=decoders.ByteLevel(), **parts)


def small_tokenizers() -> Iterator[tuple[str, Tokenizer]]:
    """Gives tokenizers that have every implemented setting between them."""
    first = post.TemplateProcessing("<s> $A", special_tokens=[("<s>", 1)])
    words, unsplit = pre.ByteLevel(add_prefix_space=False), pre.ByteLevel(add_prefix_space=False, use_regex=False)
    yield (
        "bert",
        word_piece(
            normalizer=norm.BertNormalizer(),
            pre_tokenizer=pre.BertPreTokenizer(),
            post_processor=post.BertProcessing(("</s>", 2), ("<s>", 1)),
            decoder=decoders.WordPiece(),
        ),
    )
    yield (
        "bert-cased",
        word_piece(
            normalizer=norm.BertNormalizer(clean_text=False, handle_chinese_chars=False, lowercase=False),
            pre_tokenizer=pre.WhitespaceSplit(),
            decoder=decoders.WordPiece(cleanup=False),
        ),
    )
    yield (
        "wordpiece",
        word_piece(
            normalizer=norm.Sequence([norm.NFD(), norm.Lowercase(), norm.StripAccents()]),
            pre_tokenizer=pre.Sequence([pre.Whitespace(), pre.Digits()]),
        ),
    )
    yield "gpt2", byte_level(models.BPE(), pre_tokenizer=words, post_processor=post.ByteLevel())
    yield (
        "roberta",
        byte_level(
            models.BPE(unk_token="[UNK]", fuse_unk=True),
            alphabet=False,
            pre_tokenizer=pre.ByteLevel(add_prefix_space=True),
            post_processor=post.RobertaProcessing(("</s>", 2), ("<s>", 1)),
        ),
    )
    yield "smollm", byte_level(models.BPE(), alphabet=False, pre_tokenizer=pre.Sequence([pre.Digits(True), words]))
    yield (
        "llama3",
        byte_level(
            models.BPE(ignore_merges=True),
            pre_tokenizer=pre.Sequence([pre.Split(Regex(LLAMA3), "isolated"), unsplit]),
            post_processor=post.Sequence([post.ByteLevel(), first]),
        ),
    )


def record(path: Path, file: str, count: int) -> None:
    """Writes a tokenizer.json with its cases."""
    whole, cut = Tokenizer.from_str(file), Tokenizer.from_str(file)
    for tokenizer in whole, cut:
        tokenizer.no_padding()
    whole.no_truncation()
    cut.enable_truncation(MAX_LENGTH)
    added = [token.content for _, token in sorted(whole.get_added_tokens_decoder().items())]
    cases = []
    for text in strings(count, added, seed=1):
        ids = whole.encode(text, add_special_tokens=False).ids
        decoded = whole.decode(ids, skip_special_tokens=False)
        cases.append({"text": text, "ids": ids, "sequence": cut.encode(text).ids, "decoded": decoded})
    contents = json.dumps({"file": file, "max_length": MAX_LENGTH, "cases": cases})
    path.write_bytes(gzip.compress(contents.encode(), compresslevel=6, mtime=0))


def main() -> None:
    """Writes a file for each tokenizer."""
    folder, count, published = Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3:]
    folder.mkdir(parents=True, exist_ok=True)
    for name, tokenizer in small_tokenizers():
        record(folder / f"small-{name}.json.gz", tokenizer.to_str(), count)
    for name in published:
        file = Path(hf_hub_download(name, "tokenizer.json")).read_text(encoding="utf-8")
        record(folder / f"{name.split('/')[1]}.json.gz", file, count)


if __name__ == "__main__":
    main()

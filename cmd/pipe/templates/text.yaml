# Trains a small GPT to continue a text, one character at a time. So that "pipe run" works at once, it starts with the
# YAML files in its own folder, such as this one, and learns them by heart. Then try:
#
#   pipe generate RUN_DIR --prompt "model:" --temperature 0.5
version: 1
name: text
seed: 1

vars:
  text: "*.y*ml"   # put your own text here: a file, a folder or a glob, ideally of a megabyte or more
  context: 64      # how many characters the model sees at once
  width: 128

data:
  train:
    source:
      # For words and their parts, name a published tokenizer in both sources, as in tokenizer: hf://openai-community/gpt2
      text: {path: $text, context: $context, tokenizer: characters, part: [0, 0.9], shift: 1}
    stages: [shuffle, repeat, batch: 12, prefetch_to_device]
  validation:
    source:
      text: {path: $text, context: $context, tokenizer: characters, part: [0.9, 1]}
    stages: [batch: 12]

model:
  layers:
    - embedding: {name: tokens, vocabulary: 256, size: $width}   # at least as many as the tokenizer has
    - position_embedding
    - transformer: {depth: 4, heads: 4, causal: true, init: uniform}   # causal: no character sees those after it
    - dense: {tie: tokens}
loss: cross_entropy
metrics: [perplexity]
optimizer:
  adamw:
    learning_rate:
      cosine_decay: {initial: 2e-3, alpha: 0.1, warmup_steps: 100}
    beta2: 0.99
    clip_norm: 1
train: {epochs: 4, steps_per_epoch: 200}
device: {precision: tf32}   # lets a GPU use its tensor cores; a CPU computes in float32

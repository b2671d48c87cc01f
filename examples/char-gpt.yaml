# A character-level GPT, with the sizes and the recipe that nanoGPT uses on a CPU. Give it a text of a megabyte or so,
# and then let it write:
#
#   pipe run examples/char-gpt.yaml --set vars.text=input.txt --out runs/gpt
#   pipe generate runs/gpt --prompt "The " --temperature 0.8
version: 1
seed: 1
vars: {text: input.txt, context: 64, width: 128, depth: 4, rate: 1e-3}

data:
  train:
    # With shift: 1, a sample may start at any character.
    source:
      text: {path: $text, context: $context, tokenizer: characters, part: [0, 0.9], shift: 1}
    stages: [shuffle, repeat, batch: 12, prefetch_to_device]
  validation:
    source:
      text: {path: $text, context: $context, tokenizer: characters, part: [0.9, 1]}
    stages: [batch: 12]

model:
  layers:
    # The vocabulary may be larger than the number of different characters in the text.
    - embedding: {name: tokens, vocabulary: 128, size: $width}
    - position_embedding
    - transformer: {depth: $depth, heads: 4, causal: true, bias: false, init: uniform}
    - dense: {tie: tokens, bias: false}
loss: cross_entropy
metrics: [perplexity]
optimizer:
  adamw:
    learning_rate:
      cosine_decay: {initial: $rate, alpha: 0.1, warmup_steps: 100}
    beta2: 0.99
    epsilon: 1e-8
    clip_norm: 1
    weight_decay: 0.1
    groups:
      - {match: ["*.gamma", "*.beta"], weight_decay: 0}
train: {epochs: 4, steps_per_epoch: 500}

# Adapts GPT-2 to the style of a text with LoRA, which trains a quarter of a percent of its weights:
#
#   pipe run examples/gpt2-lora.yaml --set vars.text=input.txt --out runs/lora
#   pipe generate runs/lora --prompt "The " --temperature 0.8
version: 1
seed: 1
vars: {text: input.txt, context: 128, model: hf://openai-community/gpt2}

data:
  train:
    source:
      text: {path: $text, context: $context, tokenizer: $model, part: [0, 0.95]}
    stages: [shuffle, repeat, batch: 4, prefetch_to_device]
  validation:
    source:
      text: {path: $text, context: $context, tokenizer: $model, part: [0.95, 1]}
    stages: [batch: 4]

model:
  layers:
    - pretrained: {from: $model, output: logits}
  lora: {rank: 8, alpha: 16}
loss: cross_entropy
metrics: [perplexity]
optimizer: {adamw: 2e-3}
train: {epochs: 2, steps_per_epoch: 100}

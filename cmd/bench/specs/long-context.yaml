# A narrow GPT on 2,048 tokens at a time, where attention outweighs the dense layers.
extends: gpt.yaml
vars: {samples: 4}
data:
  train:
    source:
      generate:
        fields:
          x: &tokens {shape: [2048], dtype: int32, fill: {integers: 256}}
          y: *tokens
    stages:
      - cache
      - shuffle
      - batch: 1
      - prefetch_to_device
model:
  layers:
    - embedding: {name: tokens, vocabulary: 256, size: 128}
    - position_embedding
    - transformer: {depth: 2, heads: 4, causal: true}
    - dense: {tie: tokens, bias: false}

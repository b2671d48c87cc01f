# Two blocks of GPT-2 small: an embedding, layer norm, attention, GELU and cross entropy.
vars: {batch: 16, context: 256, vocabulary: 8192}
data:
  train:
    source:
      generate:
        count: $batch
        fields:
          x: &tokens {shape: [$context], dtype: int32, fill: {integers: $vocabulary}}
          y: *tokens
    stages:
      - batch: $batch
      - prefetch_to_device
model:
  layers:
    - embedding: {name: tokens, vocabulary: $vocabulary, size: 768}
    - position_embedding
    - transformer: {depth: 2, heads: 12, causal: true}
    - dense: {tie: tokens, bias: false}
loss: cross_entropy
optimizer:
  adamw: {learning_rate: 1e-4, weight_decay: 0.1}
train: {epochs: 1}
device: {precision: bfloat16}

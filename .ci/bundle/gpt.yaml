# GPT-2 small, on generated tokens, with its vocabulary padded to a multiple of 64. torch_peer.py trains the same net.
vars: {samples: 64, rounds: 4, batch: 16, context: 1024, vocabulary: 50304, width: 768, depth: 12, heads: 12}
data:
  train:
    source:
      generate:
        count: $samples
        fields: &fields
          x: &tokens {shape: [$context], dtype: int32, fill: {integers: {high: $vocabulary}}}
          y: *tokens
    stages:
      - cache
      - repeat: $rounds
      - batch: $batch
      - prefetch_to_device
  test: # Without it, the run's report would read every logit of an epoch on the host.
    source:
      generate: {count: 1, fields: *fields}
    stages:
      - batch: 1
model:
  layers:
    - embedding: {name: tokens, vocabulary: $vocabulary, size: $width}
    - position_embedding
    - transformer: {depth: $depth, heads: $heads, causal: true}
    - dense: {tie: tokens, bias: false}
loss: cross_entropy
optimizer:
  adamw: {learning_rate: 1e-4, weight_decay: 0.1}
train: {epochs: 4}

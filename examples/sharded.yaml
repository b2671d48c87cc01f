# A small transformer that does not fit in one device's memory, and trains on four shards that each hold a part of it.
# It needs no files:
#
#   pipe plan examples/sharded.yaml --verify                      # shows each tensor's layout, and compares with one device
#   pipe run examples/sharded.yaml
#   pipe run examples/sharded.yaml --set device.mesh.shards=1     # is refused, and says what would fit
version: 1
vars: {count: 256}

data:
  train:
    source:
      generate:
        count: $count
        fields: {x: {shape: [16], dtype: int32, fill: {integers: 256}}}
    stages: [{batch: 4}]

model:
  layers:
    - embedding: {name: tokens, vocabulary: 256, size: 256}
    - position_embedding
    - transformer: {depth: 4, heads: 4, causal: true}
    - dense: {tie: tokens, bias: false}
loss: {cross_entropy: {target: x}}   # It learns to copy its input, which is enough to show that it trains.
metrics: [{accuracy: {target: x}}]
optimizer: adamw

device:
  mesh: {shards: 4}
  memory_limit: 24MiB
  cuda: {logical: 4}

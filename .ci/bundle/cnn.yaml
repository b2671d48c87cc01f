# A small image classifier, on generated data. torch_peer.py trains the same net.
vars: {samples: 12800, rounds: 10, batch: 128}
data:
  train:
    source:
      generate:
        count: $samples
        fields:
          image: {shape: [28, 28, 1], fill: uniform}
          label: {dtype: int32, fill: {integers: {high: 10}}}
    stages:
      - cache
      - repeat: $rounds
      - batch: $batch
      - prefetch_to_device
model:
  layers:
    - conv2d: {filters: 32, kernel: 3, activation: relu}
    - max_pool2d: 2
    - conv2d: {filters: 64, kernel: 3, activation: relu}
    - max_pool2d: 2
    - flatten
    - dense: {units: 128, activation: relu}
    - dense: 10
loss: cross_entropy
optimizer:
  adam: {learning_rate: 1e-4}
train: {epochs: 4, steps_per_execution: 50}

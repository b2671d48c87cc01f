# Three steps, however many replicas there are.
data:
  train:
    source:
      generate:
        count: 64
        fields:
          x: {shape: [6], fill: uniform}
          label: {shape: [], dtype: int32, fill: {integers: {high: 3}}}
    stages:
      - batch: 2
model:
  layers:
    - dense: {units: 40, activation: relu}
    - dense: 3
loss: cross_entropy
optimizer:
  adam: {learning_rate: 0.01}
train: {epochs: 1, steps_per_epoch: 3}

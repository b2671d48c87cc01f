# Trains on samples that another program generates. It needs Python 3:
#
#   pipe run examples/generator.yaml
version: 1
seed: 1

x-fields: &fields
  - {name: x, shape: [64], dtype: float32}
  - {name: label, shape: [], dtype: int64}

data:
  train:
    source:
      command: {run: [python3, generator.py, train, 4096], fields: *fields}
    stages:
      - batch: 64
      - prefetch_to_device
  validation:
    source:
      command: {run: [python3, generator.py, validation, 512], fields: *fields}
    stages:
      - cache # keeps the first pass, so that every epoch is validated on the same samples
      - batch: 256

model:
  layers:
    - dense: {units: 64, activation: relu}
    - dense: 4
loss: cross_entropy
metrics: [accuracy]
optimizer:
  adam: {learning_rate: 3e-3}
train: {epochs: 4}

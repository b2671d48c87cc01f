# Trains a small CNN to classify the shape in a synthetic picture. It needs no files:
#
#   pipe run examples/quickstart.yaml
version: 1
seed: 1

data:
  train:
    source:
      shapes: {count: 8192, size: 32}
    stages:
      - shuffle
      - map:
          - rescale: 1/255
      - batch: 64
      - prefetch_to_device
  validation:
    source:
      shapes: {count: 1024, size: 32}
    stages:
      - map:
          - rescale: 1/255
      - batch: 256

model:
  layers:
    - conv2d: {filters: 16, padding: same, activation: relu}
    - max_pool2d
    - conv2d: {filters: 32, padding: same, activation: relu}
    - max_pool2d
    - conv2d: {filters: 64, padding: same, activation: relu}
    - conv2d: {filters: 64, padding: same, activation: relu}
    - global_avg_pool2d
    - dense: 10
loss: cross_entropy
metrics: [accuracy]
optimizer:
  adam:
    learning_rate:
      cosine_decay: {initial: 5e-3, warmup_steps: 50}
train: {epochs: 5}
callbacks: [throughput]

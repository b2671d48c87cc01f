# Names the shape in a drawn picture. Check it with "pipe validate", and train it with "pipe run".
version: 1
name: classify
seed: 1
vars: {size: 32, batch: 64}   # change one with --set vars.batch=128

data:
  train:
    source:
      shapes: {count: 8192, size: $size}
      # For your own images, with a folder for each class:
      # image_folder: path/to/images
    stages:
      - shuffle
      - map: &prepare
          - resize: $size
          - rescale: 1/255
      - batch: $batch
      - prefetch_to_device
  validation:   # has no source, since validation_split holds its samples out
    stages:
      - map: *prepare
      - batch: $batch

model:
  layers:
    - conv2d: {filters: 16, padding: same, activation: relu}
    - max_pool2d
    - conv2d: {filters: 32, padding: same, activation: relu}
    - max_pool2d
    - conv2d: {filters: 64, padding: same, activation: relu}
    - conv2d: {filters: 64, padding: same, activation: relu}
    - global_avg_pool2d
    - dense: 10   # a logit for each class
loss: cross_entropy
metrics: [accuracy]
optimizer:
  adam:
    learning_rate:
      cosine_decay: {initial: 5e-3, warmup_steps: 50}
train: {epochs: 5, validation_split: 0.125}
device: {precision: tf32}   # lets a GPU use its tensor cores; a CPU computes in float32
callbacks: [throughput, checkpoint]

# Gives each pixel of a drawn picture a class. After "pipe run", report.html shows the masks.
version: 1
name: segment
seed: 1
vars: {size: 32, batch: 16}

data:
  train:
    source:
      shapes: {count: 2048, size: $size}
      # For your own images, paired by name with masks of class numbers:
      # images: {image: path/to/images, mask: path/to/masks}
    stages:
      - shuffle
      - map:
          - random_crop: {field: [image, mask], size: $size, padding: 2}   # one draw moves both
          - rescale: 1/255
      - batch: $batch
      - prefetch_to_device
  validation:   # has no source, since validation_split holds its samples out
    stages:
      - map:
          - crop_or_pad: {field: [image, mask], size: $size}
          - rescale: 1/255
      - batch: $batch

model:
  layers:
    - unet: {classes: 10, filters: [16, 32, 64], padding: same, norm: batch}
loss: cross_entropy
metrics: [accuracy, iou]
optimizer:
  adam:
    learning_rate:
      cosine_decay: {initial: 5e-3, warmup_steps: 50}
train: {epochs: 6, validation_split: 0.125}
device: {precision: tf32}   # lets a GPU use its tensor cores; a CPU computes in float32
callbacks:
  - throughput
  - checkpoint: {monitor: val_iou, best_only: true}

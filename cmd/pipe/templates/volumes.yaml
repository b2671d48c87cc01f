# Gives each voxel of a drawn volume a class. After "pipe run", report.html shows slices of the worst cases.
version: 1
name: volumes
seed: 1
vars: {patch: 16, size: 32}

data:
  train:
    source:
      shapes: {count: 40, size: $size, depth: $size}
      # For your own scans, paired by name with masks of class numbers:
      # volumes: {fields: {image: imagesTr, mask: labelsTr}, spacing: 1}
    stages:
      - map: [standardize]
      - cache
      - shuffle
      - patches: {size: $patch, count: 8, foreground: 0.5}   # half of them are centred on something to find
      - shuffle: 64
      - map:
          - random_flip: {field: [image, mask], vertical: true, depth: true}   # one draw moves both
      - batch: 4
      - prefetch_to_device
  validation:   # has no source, since validation_split holds its samples out
    stages:
      - map:
          - standardize
          - crop_or_pad: {field: [image, mask], size: $size}
      - batch: 1

model:
  layers:
    - unet: {classes: 3, filters: [16, 32], padding: same, norm: batch}
loss: dice_ce
metrics:
  - hard_dice: {background: false, per_class: true}
optimizer:
  adam:
    learning_rate:
      cosine_decay: 1e-2
train: {epochs: 6, validation_split: 0.2, validation_every: 2}
device: {precision: tf32}   # lets a GPU use its tensor cores; a CPU computes in float32
callbacks:
  - throughput
  - checkpoint: {monitor: val_hard_dice, best_only: true}

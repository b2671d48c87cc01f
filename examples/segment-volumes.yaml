# A 3-D U-Net that finds a ball and a box in drawn volumes. It trains on small volumes, and then predicts larger ones by
# blended tiles. Each result is a NIfTI file in the run's folder masks.
#
#   pipe run examples/segment-volumes.yaml
version: 1
name: segment-volumes
vars: {count: 64, size: 24}

x-scale: &scale {rescale: {scale: 1/64, offset: -1.5}}
data:
  train:
    source:
      shapes: {count: $count, size: $size, depth: $size}
    stages:
      - shuffle
      - map:
          - *scale
          - random_flip: {field: [image, mask], vertical: true, depth: true}
          - random_rotate: {field: [image, mask], degrees: 20, fill: {image: -0.2}, probability: 0.3}
      - batch: 2
      - prefetch_to_device
  validation:
    source:
      shapes: {count: 8, size: $size, depth: $size}
    stages:
      - map: [*scale]
      - batch: 2
  predict:
    source:
      shapes: {count: 2, size: 48, depth: 32}
    stages:
      - map: [*scale]

model:
  layers:
    - unet: {classes: 3, filters: [16, 32], padding: same}
loss: dice_ce
metrics:
  - hard_dice: {background: false, per_class: true}
optimizer:
  adam:
    learning_rate:
      cosine_decay: 5e-3
train: {epochs: 4}
predict:
  tile: {size: $size, overlap: 8, blend: gaussian}
  ops: [argmax, largest_component]
  save: masks

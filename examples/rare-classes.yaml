# Segments pictures in which some classes are rare and some pixels have no label:
#
#   scenes/images/7.jpg
#   scenes/masks/7.png     0 is background, 1 and 2 are the rare classes, 255 is unlabelled
#
#   pipe run examples/rare-classes.yaml --set vars.dir=scenes
version: 1
seed: 1
vars: {dir: scenes, size: 128, unlabelled: 255}

x-prepare: &prepare
  map:
    - resize: $size
    - resize: {field: mask, size: $size, method: nearest} # bilinear would blend class numbers
    - rescale: 1/255

data:
  train:
    source:
      images:
        image: {path: "${dir}/images", channels: 3}
        mask: "${dir}/masks"
    stages:
      - shuffle
      - *prepare
      - map:
          - random_flip: {field: [image, mask]}
          # A rotation leaves empty corners. They are not background, so fill marks them as unlabelled.
          - random_rotate: {field: [image, mask], degrees: 30, fill: {mask: $unlabelled}}
      - batch: 8
      - prefetch_to_device
  validation:
    stages: [*prepare, batch: 8]

model:
  layers:
    - unet: {classes: 3, filters: [16, 32, 64], padding: same}
loss:
  cross_entropy: {class_weights: [1, 5, 10], ignore: $unlabelled}
metrics:
  # A model that predicts only background gets a high accuracy, but an iou of at most 1/3.
  - accuracy: {ignore: $unlabelled}
  - iou: {ignore: $unlabelled}
optimizer:
  adam: {learning_rate: 3e-3}
train: {epochs: 30, validation_split: 0.2}
callbacks:
  - throughput
  - checkpoint: {monitor: val_iou, best_only: true}

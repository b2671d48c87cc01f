# Trains a new head on a frozen, published image model, which needs few photos and little time:
#
#   pipe run examples/pretrained-photos.yaml --set vars.photos=DIR --set vars.classes=5
version: 1
seed: 1
vars: {photos: photos, classes: 3, model: hf://timm/resnet18.a1_in1k}

data:
  train:
    source: {image_folder: $photos}
    stages: [shuffle, map: [random_flip, preprocess: $model], batch: 16, prefetch_to_device]
  validation:
    stages: [map: [preprocess: $model], batch: 32]

model:
  layers:
    - pretrained: {name: body, from: $model, trainable: false}
    - dense: $classes
loss: cross_entropy
metrics: [accuracy]
optimizer: {adam: 1e-2}
train: {epochs: 3, validation_split: 0.2}

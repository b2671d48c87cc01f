# Trains a ResNet-18 (He, Zhang, Ren and Sun, 2015) on photos of any size, with one folder for each class:
#
#   photos/cat/0001.jpg
#   photos/dog/rex.png
#
#   pipe run examples/resnet.yaml --set vars.dir=photos --set vars.classes=2 --out runs/resnet
version: 1
seed: 1
vars: {dir: photos, classes: 10, size: 224, batch: 32, rate: 1e-3, width1: 64, width2: 128, width3: 256, width4: 512}

data:
  train:
    source:
      image_folder: $dir
    stages:
      - shuffle
      - map:
          - random_resized_crop: {size: $size, scale: [0.35, 1]}
          - random_flip
          - cast: uint8 # so that a GPU is sent a quarter of the bytes, and normalizes them itself
          - normalize # its mean and std are measured on the training photos, and saved in the run's spec.yaml
      - batch: $batch
      - prefetch_to_device
  validation: # needs no source, because validation_split holds out some of the training photos
    stages:
      - map:
          - resize: {size: $size, keep_aspect: true, antialias: true}
          - crop_or_pad: $size
          - cast: uint8
          - normalize
      - batch: $batch

model:
  blocks:
    conv_norm:
      params: [filters, kernel, stride]
      layers:
        - conv2d: {name: conv, filters: $filters, kernel: $kernel, stride: $stride, padding: same, bias: false, init: he_normal}
        - batch_norm: {name: norm, momentum: 0.9, epsilon: 1e-5}
    basic: # a residual block that keeps the shape
      params: [filters]
      layers:
        - conv_norm: {name: first, filters: $filters, kernel: 3, stride: 1}
        - activation: relu
        - conv_norm: {name: second, filters: $filters, kernel: 3, stride: 1}
        - add: [input, second]
        - activation: relu
    down: # a residual block that halves the height and width, so its shortcut needs a convolution too
      params: [filters]
      layers:
        - conv_norm: {name: first, filters: $filters, kernel: 3, stride: 2}
        - activation: relu
        - conv_norm: {name: second, filters: $filters, kernel: 3, stride: 1}
        - conv_norm: {name: shortcut, input: input, filters: $filters, kernel: 1, stride: 2}
        - add: [shortcut, second]
        - activation: relu
    resnet18:
      layers:
        - conv_norm: {name: stem, filters: $width1, kernel: 7, stride: 2}
        - activation: relu
        - max_pool2d: {size: 3, stride: 2, padding: same}
        - basic: $width1
        - basic: $width1
        - down: $width2
        - basic: $width2
        - down: $width3
        - basic: $width3
        - down: $width4
        - basic: $width4
        - global_avg_pool2d
  layers:
    - resnet18: {name: body}
    - dense: {name: head, units: $classes}
loss: cross_entropy
metrics: [accuracy]
optimizer:
  adamw:
    weight_decay: 0.05
    learning_rate:
      cosine_decay: {initial: $rate, warmup_steps: 10} # falls to 0 by the last step
train: {epochs: 30, validation_split: 0.2}
callbacks: [throughput, checkpoint]

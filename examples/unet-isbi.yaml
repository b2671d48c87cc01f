# Graphcore's U-Net recipe for ISBI 2012, which segments membranes in electron micrographs. It trains 5 folds of 2,100
# updates each, for which Graphcore reports a Dice score of 0.8917. At full size it needs a GPU.
#
# The data are by Cardona and others (2010, PLoS Biology 8(10): e1000502), for non-commercial use. Get train-volume.tif,
# train-labels.tif and test-volume.tif from https://downloads.imagej.net/ISBI-2012-challenge.zip, and then run:
#
#   pipe run examples/unet-isbi.yaml --set vars.dir=THEIR/FOLDER
version: 1
name: unet-isbi
seed: 0
vars: {dir: isbi2012}

x-image: &image               # resizes 512 to 388 and pads to 572, so that the 388×388 output covers the whole image
  map:
    - rescale: {scale: 2/255, offset: -1}
    - resize: 388
    - crop_or_pad: 572
x-mask: &mask
  map:
    - rescale: {field: mask, scale: 1/255}
    - resize: {field: mask, size: 388}
    - threshold: {field: mask, at: 0.5}

data:
  train:
    source:
      images:
        image: "${dir}/train-volume.tif"
        mask: "${dir}/train-labels.tif"
    stages:
      - *image
      - *mask
      - cache
      - shuffle
      - repeat
      - map:
          - crop_or_pad: {field: mask, size: 572}
          - random_flip: {field: [image, mask], horizontal: true, vertical: true}
          - random_zoom: {field: [image, mask], margin: 0.3}
          - random_brightness: 0.2
          - clip: {min: -1, max: 1}
          - crop_or_pad: {field: mask, size: 388}
      - batch: {size: 1, drop_remainder: true}
      - prefetch_to_device
  validation:
    stages:
      - *image
      - *mask
      - batch: 1
  predict:
    source:
      images: {image: "${dir}/test-volume.tif"}
    stages:
      - *image
      - batch: 1

model:
  layers:
    - unet: {name: net, classes: 2, dropout: 0.5}
loss: dice_ce
metrics: [dice, cross_entropy]
optimizer:
  sgd:
    momentum: 0.99
    learning_rate:
      exponential_decay: {initial: 0.0024, decay_steps: 2100, decay_rate: 0.9}
train: {epochs: 210, steps_per_epoch: 10, steps_per_execution: 10, accumulate: 24, folds: 5}
callbacks:
  - throughput
  - checkpoint: {monitor: val_dice, best_only: true, weights_only: true}

predict:
  weights: best
  save: predictions/test-masks.tif
  ops:
    - argmax
    - resize: 512
    - rescale: {scale: 255, offset: 0.5}   # cast truncates, so adding 0.5 rounds as PIL does
    - cast: uint8

device:
  mesh: {replicas: 1, stages: 4}
  split_after: [net.enc1.pool, net.dec0.up, net.dec2.up]
  schedule: grouped
  precision: float16
  loss_scale: 128
  stochastic_rounding: true
  check_numerics: true
  recompute: true
  workspace: [0.7, 0.3, 0.45, 0.7]
  optimize_for: speed
  cuda:
    logical: 4                # so that one card can hold all four stages
    partials: float16         # a CPU always sums in float32

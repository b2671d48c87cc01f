# Trains a denoiser: it sees a picture with noise added, and learns to give back the clean one. It needs no files:
#
#   pipe run examples/denoise.yaml
version: 1
seed: 1
vars: {count: 2048, size: 32}

x-corrupt: &corrupt
  map:
    - rescale: 1/255
    - random_noise: {std: 0.2, into: noisy} # image stays clean, and is the target

data:
  train:
    source:
      shapes: {count: $count, size: $size}
    stages: [shuffle, *corrupt, batch: 16, prefetch_to_device]
  validation:
    source:
      shapes: {count: 128, size: $size}
    stages: [*corrupt, batch: 32]
  predict:
    source:
      shapes: {count: 8, size: $size}
    stages: [*corrupt, batch: 8]

model:
  input: noisy
  layers:
    - conv2d: {filters: 16, kernel: 3, padding: same, activation: relu}
    - conv2d: {filters: 16, kernel: 3, padding: same, activation: relu}
    - conv2d: {filters: 3, kernel: 3, padding: same, name: correction}
    - add: [noisy, correction]
loss: {mse: {target: image}} # giving back the noisy picture would score 0.2² = 0.04
optimizer:
  adam:
    learning_rate:
      cosine_decay: {initial: 5e-3, warmup_steps: 20}
train: {epochs: 5}

predict:
  save: denoised # a folder of PNGs, in the run's folder
  ops:
    - rescale: {scale: 255, offset: 0.5}
    - cast: uint8

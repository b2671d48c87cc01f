# Trains on two sources at once: many clean pictures, and a few noisy ones like those that the model will meet. Mixing
# gives the few a third of each batch, although they are an eighth of the data. It needs no files:
#
#   pipe run examples/mix.yaml
version: 1
seed: 1
vars: {clean: 3584, noisy: 512, weights: [2, 1]}

x-clean: &clean
  map: [rescale: 1/255]
x-noisy: &noisy
  map: [rescale: 1/255, random_noise: 0.3]

data:
  train:
    source:
      mix:
        weights: $weights
        of:
          - source: {shapes: {count: $clean, size: 32}}
            stages: [shuffle, *clean] # each pass starts a part anew, so without shuffle it would never reach the end
          - source: {shapes: {count: $noisy, size: 32}}
            stages: [shuffle, *noisy] # a part that ends starts again, with new noise
    stages: [batch: 32, prefetch_to_device]
  validation:
    source: {shapes: {count: 512, size: 32}}
    stages: [*noisy, batch: 64]

model:
  layers:
    - conv2d: {filters: 16, activation: relu}
    - max_pool2d
    - conv2d: {filters: 32, activation: relu}
    - max_pool2d
    - conv2d: {filters: 64, activation: relu}
    - global_avg_pool2d
    - dense: 10
loss: cross_entropy
metrics: [accuracy]
optimizer: {adam: 5e-3}
train: {epochs: 6}

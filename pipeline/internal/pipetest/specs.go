package pipetest

// Segmenter has all that makes results hard to repeat: shuffling, augmentation, dropout, batch statistics, skip
// connections and a short last batch.
const Segmenter = `
seed: 5
vars: {batch: 4}
data:
  train:
    source: {shapes: {count: 22, size: 16}}
    stages:
      - shuffle
      - map:
          - rescale: 1/255
          - random_flip: {field: [image, mask]}
          - random_brightness: 0.1
      - batch: $batch
      - prefetch_to_device
  validation:
    source: {shapes: {count: 7, size: 16}}
    stages: [{map: [{rescale: 1/255}]}, {batch: 2}]
model:
  layers:
    - unet: {name: net, classes: 10, filters: [4, 8], padding: same, dropout: 0.2, norm: batch}
loss: dice_ce
metrics: [accuracy, iou]
optimizer: {sgd: {learning_rate: 0.05, momentum: 0.5, clip_norm: 1}}
train: {epochs: 2}
`

// Classifier is a small CNN with a validation set.
const Classifier = `
data:
  train:
    source: {shapes: {count: 64, size: 16}}
    stages: [{map: [{rescale: 1/255}]}, {batch: 16}]
  validation:
    source: {shapes: {count: 50, size: 16}}
    stages: [{map: [{rescale: 1/255}]}, {batch: 8}]
model: {layers: [{conv2d: 4}, flatten, {dense: 10}]}
loss: cross_entropy
metrics: [accuracy]
optimizer: adam
train: {epochs: 2}
`

// Overshoot moves w from 0 by 1 each epoch, so that val_miss, which is |w - 3|, goes 2, 1, 0, 1, 2, 3…
const Overshoot = `
x-data: &data
  source: {generate: {count: 1, fields: {x: {shape: [1], fill: ones}}}}
  stages: [{batch: 1}]
data: {train: *data, validation: *data}
model:
  parameters: {w: {shape: []}}
  layers: [{expr: x * w}]
loss: {expr: -sum(output)}
metrics: [{expr: {name: miss, value: abs(w - 3)}}]
optimizer: {sgd: 1}
train: {epochs: 9}
`

# Predicts a number from a row of others. It makes its own rows, so "pipe run" works at once.
version: 1
name: tabular
seed: 1

data:
  train:
    source:
      generate:
        count: 8192
        fields:
          x: {shape: [8], fill: {normal: {mean: 5, std: 3}}}
      # For your own table, put this in place of generate, and remove both lines with expr:
      # csv:
      #   path: houses.csv
      #   fields: {x: [rooms, area, age], y: price}
    stages:
      - shuffle
      - map:
          - expr: {field: y, value: "mean(abs(x - 5))"}
          - normalize   # by the mean and deviation of each column of the training rows
      - batch: 64
      - prefetch_to_device
  validation:   # has no source, since validation_split holds its samples out
    stages:
      - map:
          - expr: {field: y, value: "mean(abs(x - 5))"}
          - normalize
      - batch: 256

model:
  layers:
    - dense: {units: 64, activation: relu}
    - dense: {units: 64, activation: relu}
    - dense: 1   # for classes: a unit for each, and loss: cross_entropy
loss: mse
metrics: [mae]
optimizer: adam
train: {epochs: 30, validation_split: 0.2}
device: {precision: tf32}   # lets a GPU use its tensor cores; a CPU computes in float32
callbacks:
  - early_stopping: {patience: 3, restore_best: true}

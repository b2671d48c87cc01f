# Many small steps, with every kind of state that a checkpoint must hold.
vars: {delay: 1ms}
data:
  train:
    source: {shapes: {count: 46, size: 16}}
    stages:
      - shuffle
      - map: {ops: [{delay: $delay}, {rescale: 1/255}, random_flip], workers: 2}
      - batch: 4
      - prefetch_to_device: 2
  validation:
    source: {shapes: {count: 10, size: 16}}
    stages: [{map: [{rescale: 1/255}]}, {batch: 3}]
model:
  layers: [{conv2d: 4}, batch_norm, {activation: tanh}, global_avg_pool2d, {dropout: 0.2}, {dense: 10}]
loss: cross_entropy
metrics: [accuracy]
optimizer: {sgd: {learning_rate: 0.1, momentum: 0.5}}
train: {epochs: 8, accumulate: 2}
callbacks:
  - checkpoint: {every_steps: 1}
  - reduce_lr_on_plateau: {patience: 1, factor: 0.5}
  - csv_logger

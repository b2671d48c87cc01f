version: 1
name: sample
data:
  train:
    source:
      generate:
        count: 12
        fields:
          x: {shape: [3], fill: normal}
          label:
            dtype: int32
            fill:
              integers: {high: 2}
    stages:
      - shuffle
      - map:
          ops:
            - delay: {duration: 20ms}
      - batch: {size: 2}
  validation:
    source:
      generate:
        count: 4
        fields:
          x: {shape: [3], fill: normal}
          label:
            dtype: int32
            fill:
              integers: {high: 2}
    stages:
      - batch: {size: 4}
model:
  layers:
    - dense: {units: 3, bias: false}
    - batch_norm
    - {dropout: 0.2}
    - {dense: 2}
loss: cross_entropy
metrics: [accuracy, iou]
optimizer:
  adam:
    learning_rate:
      cosine_decay: {initial: 0.05, decay_steps: 24}
    epsilon: 0.01
train: {epochs: 4}
callbacks:
  - checkpoint: {keep: 1}
  - early_stopping: {patience: 9, restore_best: true}
  - reduce_lr_on_plateau: {factor: 0.5, patience: 1}
device: {loss_scale: dynamic}

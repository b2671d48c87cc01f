# A bag of 32 words over a table of 200,000 rows. Adam moves every row at every step, so the update takes most of the time.
vars: {samples: 4096}
data:
  train:
    source:
      generate:
        count: $samples
        fields:
          x: {shape: [32], dtype: int32, fill: {integers: 200000}}
          y: {dtype: int32, fill: {integers: 10}}
    stages:
      - cache
      - shuffle
      - batch: 256
      - prefetch_to_device
model:
  layers:
    - embedding: {vocabulary: 200000, size: 64}
    - global_avg_pool1d
    - dense: {units: 128, activation: relu}
    - dense: 10
loss: cross_entropy
optimizer:
  adam: {learning_rate: 1e-3}
train: {epochs: 1}

# A ResNet-18 at 64x64, trained on noise that is drawn afresh for each batch.
vars: {samples: 128, batch: 32, size: 64}
data:
  train:
    source:
      generate:
        count: 60000
        fields:
          image: {shape: [$size, $size, 3], fill: uniform}
          label: {dtype: int32, fill: {integers: 10}}
    stages:
      - shuffle
      - take: $samples
      - batch: $batch
      - prefetch_to_device
model:
  blocks:
    conv_norm:
      params: [filters, kernel, stride, padding]
      layers:
        - conv2d: {filters: $filters, kernel: $kernel, stride: $stride, padding: $padding, bias: false, init: he_normal}
        - batch_norm: {momentum: 0.9, epsilon: 1e-5}
    basic:
      params: [filters]
      layers:
        - conv_norm: {filters: $filters, kernel: 3, stride: 1, padding: 1}
        - activation: relu
        - conv_norm: {name: body, filters: $filters, kernel: 3, stride: 1, padding: 1}
        - add: [input, body]
        - activation: relu
    down:
      params: [filters]
      layers:
        - conv_norm: {filters: $filters, kernel: 3, stride: 2, padding: 1}
        - activation: relu
        - conv_norm: {name: body, filters: $filters, kernel: 3, stride: 1, padding: 1}
        - conv_norm: {name: shortcut, input: input, filters: $filters, kernel: 1, stride: 2, padding: 0}
        - add: [shortcut, body]
        - activation: relu
  layers:
    - conv_norm: {filters: 64, kernel: 7, stride: 2, padding: 3}
    - activation: relu
    - max_pool2d: {size: 3, stride: 2, padding: 1}
    - basic: 64
    - basic: 64
    - down: 128
    - basic: 128
    - down: 256
    - basic: 256
    - down: 512
    - basic: 512
    - global_avg_pool2d
    - dense: 10
loss: cross_entropy
optimizer:
  adam: {learning_rate: 1e-3}
train: {epochs: 1}

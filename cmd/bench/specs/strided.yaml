# An autoencoder at 64x64 in the manner of DCGAN: 4x4 convolutions at stride 2 on the way down, and transposed ones on the way up.
vars: {samples: 192}
data:
  train:
    source:
      generate:
        count: $samples
        fields:
          x: &image {shape: [64, 64, 3], fill: normal}
          y: *image
    stages:
      - cache
      - shuffle
      - batch: 32
      - prefetch_to_device
model:
  layers:
    - conv2d: {filters: 32, kernel: 4, stride: 2, padding: 1, activation: leaky_relu}
    - conv2d: {filters: 64, kernel: 4, stride: 2, padding: 1, activation: leaky_relu}
    - conv2d: {filters: 128, kernel: 4, stride: 2, padding: 1, activation: leaky_relu}
    - conv2d_transpose: {filters: 64, kernel: 4, padding: 1, activation: relu}
    - conv2d_transpose: {filters: 32, kernel: 4, padding: 1, activation: relu}
    - conv2d_transpose: {filters: 3, kernel: 4, padding: 1}
loss: mse
optimizer:
  adam: {learning_rate: 1e-3}
train: {epochs: 1}

# LeNet-5 on Fashion-MNIST: 5x5 kernels over very few channels.
extends: mlp.yaml
vars: {samples: 15360}
model:
  layers:
    - conv2d: {filters: 6, kernel: 5, padding: 2, activation: relu}
    - max_pool2d: 2
    - conv2d: {filters: 16, kernel: 5, activation: relu}
    - max_pool2d: 2
    - flatten
    - dense: {units: 120, activation: relu}
    - dense: {units: 84, activation: relu}
    - dense: 10

# A plain network of 7x7 and 5x5 convolutions at 64x64, in the manner of AlexNet.
extends: mbconv.yaml
vars: {samples: 128}
model:
  blocks: null
  layers:
    - conv2d: {filters: 32, kernel: 7, padding: 3, activation: relu}
    - max_pool2d: 2
    - conv2d: {filters: 64, kernel: 5, padding: 2, activation: relu}
    - max_pool2d: 2
    - conv2d: {filters: 96, kernel: 5, padding: 2, activation: relu}
    - max_pool2d: 2
    - conv2d: {filters: 96, kernel: 7, padding: 3, activation: relu}
    - global_avg_pool2d
    - dense: 10

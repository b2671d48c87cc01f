# A small network whose channel counts, image size and batch size are all odd, so that they fill no whole vector.
extends: resnet18.yaml
vars: {samples: 1984, batch: 31, size: 45}
model:
  blocks: null
  layers:
    - conv2d: {filters: 19, activation: relu}
    - max_pool2d: 2
    - conv2d: {filters: 37, activation: relu}
    - max_pool2d: 2
    - conv2d: {filters: 75, activation: relu}
    - max_pool2d: 2
    - flatten
    - dense: {units: 101, activation: relu}
    - dense: 10

# A short MobileNet at 64x64: depthwise and pointwise convolutions, each with batch norm, and four strides of 2.
extends: resnet18.yaml
vars: {samples: 384}
model:
  blocks:
    basic: null
    down: null
    separable:
      params: [filters, stride]
      layers:
        - depthwise_conv2d: {stride: $stride, padding: 1, bias: false, init: he_normal}
        - batch_norm: {momentum: 0.9, epsilon: 1e-5}
        - activation: relu
        - conv_norm: {filters: $filters, kernel: 1, stride: 1, padding: 0}
        - activation: relu
  layers:
    - conv_norm: {filters: 32, kernel: 3, stride: 2, padding: 1}
    - activation: relu
    - separable: {filters: 64, stride: 1}
    - separable: {filters: 128, stride: 2}
    - separable: {filters: 128, stride: 1}
    - separable: {filters: 256, stride: 2}
    - separable: {filters: 256, stride: 1}
    - separable: {filters: 512, stride: 2}
    - separable: {filters: 512, stride: 1}
    - global_avg_pool2d
    - dense: 10

# A short ResNeXt at 64x64: 1x1 bottlenecks around 3x3 convolutions in 32 groups of 4, 8 and 16 channels.
extends: mbconv.yaml
vars: {samples: 96}
model:
  blocks:
    mbconv: null
    residual: null
    normed:
      params: [width, kernel, stride, padding, groups]
      layers:
        - conv2d: {filters: $width, kernel: $kernel, stride: $stride, padding: $padding, groups: $groups, bias: false, init: he_normal}
        - batch_norm
    branch:
      params: [narrow, wide, stride]
      layers:
        - normed: {width: $narrow, kernel: 1, stride: 1, padding: 0, groups: 1}
        - activation: relu
        - normed: {width: $narrow, kernel: 3, stride: $stride, padding: 1, groups: 32}
        - activation: relu
        - normed: {width: $wide, kernel: 1, stride: 1, padding: 0, groups: 1}
    keep:
      params: [narrow, wide]
      layers:
        - branch: {name: body, narrow: $narrow, wide: $wide, stride: 1}
        - add: [body, input]
        - activation: relu
    widen:
      params: [narrow, wide, stride]
      layers:
        - branch: {name: body, narrow: $narrow, wide: $wide, stride: $stride}
        - normed: {name: shortcut, input: input, width: $wide, kernel: 1, stride: $stride, padding: 0, groups: 1}
        - add: [body, shortcut]
        - activation: relu
  layers:
    - normed: {width: 64, kernel: 7, stride: 2, padding: 3, groups: 1}
    - activation: relu
    - max_pool2d: {size: 3, stride: 2, padding: 1}
    - widen: {narrow: 128, wide: 256, stride: 1}
    - keep: {narrow: 128, wide: 256}
    - widen: {narrow: 256, wide: 512, stride: 2}
    - keep: {narrow: 256, wide: 512}
    - widen: {narrow: 512, wide: 1024, stride: 2}
    - global_avg_pool2d
    - dense: 10

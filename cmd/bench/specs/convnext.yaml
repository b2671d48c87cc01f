# A small ConvNeXt at 64x64: 7x7 depthwise kernels, and layer norm and GELU on images.
extends: mbconv.yaml
vars: {samples: 128}
model:
  blocks:
    mbconv: null
    residual: null
    block:
      params: [width, wide]
      layers:
        - depthwise_conv2d: {kernel: 7, padding: 3}
        - layer_norm
        - dense: {units: $wide, activation: gelu}
        - dense: {name: body, units: $width}
        - add: [input, body]
    down:
      params: [width]
      layers:
        - layer_norm
        - conv2d: {filters: $width, kernel: 2, stride: 2}
  layers:
    - conv2d: {filters: 48, kernel: 4, stride: 4}
    - layer_norm
    - block: {width: 48, wide: 192}
    - block: {width: 48, wide: 192}
    - down: 96
    - block: {width: 96, wide: 384}
    - block: {width: 96, wide: 384}
    - down: 192
    - block: {width: 192, wide: 768}
    - block: {width: 192, wide: 768}
    - global_avg_pool2d
    - layer_norm
    - dense: 10

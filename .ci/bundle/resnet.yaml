# The ResNet-18 example, on generated photos. torch_peer.py trains the same net.
extends: examples/resnet.yaml # which .ci/gpu-bundle copies into the bundle
vars: {samples: 512, rounds: 20, batch: 256, size: 224, classes: 1000}
data:
  train:
    source:
      generate:
        count: $samples
        fields:
          image: {shape: [$size, $size, 3], dtype: uint8, fill: {integers: {high: 256}}}
          label: {dtype: int32, fill: {integers: {high: $classes}}}
    stages:
      - cache
      - repeat: $rounds
      - map: [{rescale: 1/255}]
      - batch: $batch
      - prefetch_to_device
  validation: null
metrics: []
train: {epochs: 4, validation_split: null}
callbacks: []

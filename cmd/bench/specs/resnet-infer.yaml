# ResNet-18 at 224x224 and batch 1, in float32, from its initial weights: 11,699,112 parameters.
# There are no epochs here, so the benchmark varies the number of images: --set vars.images=N.
extends: resnet-bf16.yaml
vars: {samples: 1, images: 2, classes: 1000}  # samples: what one more image adds
data:
  train: null
  predict:
    source:
      generate: {count: 16, fields: {image: {shape: [224, 224, 3], fill: normal}}}
    stages:
      - cache
      - repeat: 1000
      - take: $images
      - batch: 1
      - prefetch_to_device
loss: null
optimizer: null
train: null
device: null
predict: {save: classes.npy, ops: [argmax]}

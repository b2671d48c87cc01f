# A 2-D U-Net with group norm, whose 32 groups hold 2, 4 and 8 channels.
data:
  train:
    source:
      generate:
        count: 8
        fields:
          image: {shape: [128, 128, 3], fill: normal}
          mask: {shape: [128, 128], dtype: int32, fill: {integers: 2}}
    stages:
      - batch: 8
      - prefetch_to_device
model:
  layers:
    - unet: {classes: 2, filters: [64, 128, 256], padding: same, norm: group}
loss: cross_entropy
optimizer:
  adam: {learning_rate: 1e-3}
train: {epochs: 1}
device: {precision: bfloat16}

# A 3-D U-Net with instance norm, trained on Dice and cross entropy.
data:
  train:
    source:
      generate:
        count: 2
        fields:
          image: {shape: [64, 64, 64, 1], fill: normal}
          mask: {shape: [64, 64, 64], dtype: int32, fill: {integers: 3}}
    stages:
      - batch: 2
      - prefetch_to_device
model:
  layers:
    - unet: {classes: 3, filters: [32, 64, 128], padding: same, norm: instance}
loss: dice_ce
optimizer:
  adam: {learning_rate: 1e-3}
train: {epochs: 1}
device: {precision: bfloat16}

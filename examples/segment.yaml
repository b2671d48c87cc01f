# Trains a small U-Net to segment synthetic pictures, giving each pixel a class. It needs no files:
#
#   pipe peek examples/segment.yaml --save batch.png    # shows what the model will see
#   pipe run examples/segment.yaml
version: 1
seed: 1
vars: {count: 2048, size: 32}

x-scale: &scale
  map:
    - rescale: 1/255

data:
  train:
    source:
      shapes: {count: $count, size: $size}
    stages:
      - shuffle
      - *scale
      - map:
          - random_flip: {field: [image, mask]} # flips the image and its mask together
      - batch: 16
      - prefetch_to_device
  validation:
    source:
      shapes: {count: 128, size: $size}
    stages: [*scale, batch: 32]
  predict:
    source:
      shapes: {count: 8, size: $size}
    stages: [*scale, batch: 8]

model:
  layers:
    - unet: {classes: 10, filters: [16, 32, 64], padding: same, norm: group}
loss: {dice_ce: {target: mask}}
metrics: [accuracy, iou]
optimizer:
  adam:
    learning_rate:
      cosine_decay: {initial: 5e-3, warmup_steps: 20}
train: {epochs: 5}
callbacks: [throughput]

predict:
  save: masks # a folder of PNGs, in the run's folder
  ops:
    - argmax
    - rescale: 25 # turns the ten class numbers into visibly different greys
    - cast: uint8

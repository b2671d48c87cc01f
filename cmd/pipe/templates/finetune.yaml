# Fine-tunes a published image model on your photos. The first run downloads the model.
version: 1
name: finetune
seed: 1

vars:
  photos: photos   # a folder that holds a folder of photos for each class
  classes: 3
  model: hf://timm/resnet18.a1_in1k   # or microsoft/resnet-50, google/vit-base-patch16-224, facebook/dinov2-small, …

data:
  train:
    source: {image_folder: $photos}
    stages:
      - shuffle
      - map:
          - random_resized_crop: {size: 224, scale: [0.5, 1]}
          - random_flip
          - preprocess: $model   # the size and the scale that the model was trained with
      - batch: 32
      - prefetch_to_device
  validation:
    stages: [map: [preprocess: $model], batch: 32]

model:
  layers:
    - pretrained: {name: body, from: $model}   # add trainable: false to train only the head, which is faster
    - dense: {name: head, units: $classes}
loss: cross_entropy
metrics: [accuracy]
optimizer:
  adamw:
    learning_rate: {cosine_decay: 3e-3}
    groups:
      - {match: "body.*", learning_rate_scale: 0.1}
train: {epochs: 3, validation_split: 0.2}
callbacks: [checkpoint]
device: {precision: tf32}   # lets a GPU use its tensor cores; a CPU computes in float32

# Segments the anterior and the posterior hippocampus in MRI scans, much as nnU-Net does: five folds of a 3-D U-Net with
# instance norm, whose ensemble predicts the test scans, with flips.
#
# The data is Task04_Hippocampus of the Medical Segmentation Decathlon, from medicaldecathlon.com. It is the work of
# Vanderbilt University Medical Center, under CC BY-SA 4.0; cite Simpson and others (2019), arXiv:1902.09063.
# The folder must hold imagesTr, labelsTr and imagesTs.
#
#   pipe run examples/hippocampus.yaml --set vars.data=path/to/Task04_Hippocampus
#
# The masks in the run's folder predictions lie on their scans' own grids.
version: 1
name: hippocampus
vars: {data: Task04_Hippocampus, size: [48, 64, 48], filters: [16, 32, 64]}

x-frame: &frame
  crop_or_pad: {field: [image, mask], size: $size}
data:
  train:
    source:
      volumes:
        fields: {image: "${data}/imagesTr", mask: "${data}/labelsTr"}
        spacing: 1
    stages:
      - map: [standardize, *frame]
      - cache
      - shuffle
      - map:
          - random_flip: {field: [image, mask]}   # left and right; the two classes differ from front to back
          - random_rotate: {field: [image, mask], degrees: 15, probability: 0.3}
          - random_zoom: {field: [image, mask], margin: 0.1, probability: 0.3}
          - random_contrast: {lower: 0.8, upper: 1.25, probability: 0.3}
      - batch: 2
      - prefetch_to_device
  validation:
    stages:
      - map: [standardize, *frame]
      - batch: 2
  predict:
    source:
      volumes:
        fields: {image: "${data}/imagesTs"}
        spacing: 1
    stages:
      - map: [standardize, {crop_or_pad: $size}]
      - batch: 2

model:
  layers:
    - unet: {classes: 3, filters: $filters, padding: same, norm: instance}
loss: dice_ce
metrics:
  - hard_dice: {background: false, per_class: true}
optimizer:
  adam:
    learning_rate:
      cosine_decay: 1e-2
train: {epochs: 20, folds: 5, validation_every: 5}
predict:
  flips: [2]
  ensemble: true
  ops: [argmax, largest_component]
  save: predictions
